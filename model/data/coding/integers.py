"""Features as the bytes of whole numbers, which `columns` and a sensor's filter bank take."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from spikewright.model.chunks import chunks
from spikewright.model.data.coding.levels import CHUNK_VALUES
from spikewright.model.numeric.arithmetic import Array

_CALIBRATION_VALUES = 1 << 21
_LEAST_ROWS = 256
_OUTLIER_SHARE = 1 / 256
_OUTLIER_REACH = 8  # of the other values' range. A value further out sets no scale.
_LEAST_STEPS = 256  # in a column's range, below which it is counted from its middle
_EXPONENTS = (-300, 300)
_STRAY_SHARE = 0.9
_STRAY_ROWS = 8


def _largest_exponents(peaks: Array, bits: int) -> Array:
    """For each peak, the highest power of ten that it can be multiplied by in so many bits."""
    room = (1 << bits - 1) / np.where(peaks > 0, peaks, 1)
    return np.asarray(np.floor(np.log10(room)).clip(*_EXPONENTS), int)


def _count_decimals(table: Array, most: Array) -> Array:
    """For each column, the fewest decimals that write all its values, but at most `most`."""
    decimals = most.copy()
    tolerance = 2 * np.finfo(table.dtype if table.dtype.kind == "f" else np.float64).eps
    unsettled = np.flatnonzero(most > 0)
    for trial in range(int(most.max())):
        scaled = table[:, unsettled].astype(np.float64) * 10.0**trial
        is_whole = (abs(scaled - np.rint(scaled)) <= tolerance * abs(scaled)).all(axis=0)
        decimals[unsettled[is_whole]] = trial
        unsettled = unsettled[~is_whole & (most[unsettled] > trial + 1)]
    return decimals


@dataclass(frozen=True)
class IntegerCoding:
    """A value is sent as (value − origin) × 10**decimals, rounded, with its low byte first.

    A sensor's whole numbers that fit are thus sent as they are, and 21.37 °C as 2137.

    Attributes:
        bits: The width of each number. A value past that is held to it.
        origins: For each column or channel. It is 0 unless the values vary too little for that.
        decimals: For each column or channel.
        lows: Its least value in training.
        highs: Its greatest.
    """

    bits: int
    origins: list[float]
    decimals: list[int]
    lows: list[float]
    highs: list[float]
    raster: ClassVar[bool] = False
    mixes_units: ClassVar[bool] = True

    @classmethod
    def calibrate(cls, table: Array, bits: int) -> Self:
        """For training values with a column for each quantity."""
        lows = table.min(axis=0).astype(np.float64)
        highs = table.max(axis=0).astype(np.float64)
        rows = max(_CALIBRATION_VALUES // table.shape[1], _LEAST_ROWS)
        spaced = table[:: -(-len(table) // rows)]
        margin = int(_OUTLIER_SHARE * len(spaced))
        ordered = np.sort(spaced, axis=0)
        low, high = ordered[[margin, -1 - margin]].astype(np.float64)
        reach = np.where(high > low, _OUTLIER_REACH * (high - low), np.inf)
        least = np.maximum(lows, low - reach)
        most = np.minimum(highs, high + reach)
        exponents = _largest_exponents(np.maximum(most, -least), bits)
        decimals = _count_decimals(spaced, exponents + 1)
        # Such a column is like 101,325 Pa ± 40 in 16 bits.
        is_offset = (decimals > exponents) & ((most - least) * 10.0**exponents < _LEAST_STEPS)
        origins = np.where(is_offset, ordered[len(ordered) // 2].astype(np.float64), 0)
        exponents = _largest_exponents(np.maximum(most - origins, origins - least), bits)
        decimals = _count_decimals(spaced, exponents)
        return cls(bits, origins.tolist(), decimals.tolist(), lows.tolist(), highs.tolist())

    def find_stray(self, features: Array) -> tuple[int, float, float, float] | None:
        """A column that lies far outside its training range, its median, and that range's ends.

        It must do so in nearly every row. Among a few samples, which may be true anomalies, most
        other columns must too.
        """
        table = features.reshape(-1, len(self.lows))
        lows = np.array(self.lows)
        highs = np.array(self.highs)
        spans = highs - lows
        outside = (table < lows - spans) | (table > highs + spans)
        stray = (outside.mean(axis=0) >= _STRAY_SHARE) & (spans > 0)
        if not stray.any() or (len(features) < _STRAY_ROWS and 2 * stray.sum() <= len(stray)):
            return None
        column = int(stray.argmax())
        return column, float(np.median(table[:, column])), float(lows[column]), float(highs[column])

    def apply(self, features: Array) -> Array:
        """Bytes, as samples × 1 × inputs."""
        table = features.reshape(-1, len(self.lows))
        values = np.empty(table.shape, f"<i{self.bits // 8}")
        limits = np.iinfo(values.dtype)
        scales = 10.0 ** np.array(self.decimals)
        origins = np.array(self.origins)
        for rows in chunks(len(table), max(1, CHUNK_VALUES // 16 // table.shape[1])):
            values[rows] = np.rint((table[rows] - origins) * scales).clip(limits.min, limits.max)
        return values.reshape(len(features), 1, -1).view(np.uint8)
