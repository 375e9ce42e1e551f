"""A table's columns as overlapping tuning curves: the front end `columns`.

A cosine sees neither a sample's size nor its offset. Here each column has a few inputs, and its
value decides which two of them are active, so that every difference in value turns the sample.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spikewright.model.data.coding.levels import CHUNK_VALUES
from spikewright.model.numeric.arithmetic import Array

_LEAST_CURVES = 5
_LEAST_INPUTS = 32  # a table of few columns gets more curves, and so finer steps
_QUANTILES = np.array([0, 1 / 256, 1 / 64, *np.arange(1, 16) / 16, 63 / 64, 255 / 256, 1])
_BULK = (3, -4)  # the knots at 1/16 and 15/16
_LONGEST_SEGMENT = 0.25  # of the bulk's span
_RANK_SHARE = 0.25  # the weight of a segment's share of the samples, against that of its length
_CALIBRATION_ROWS = 100_000
_STEPS = 256  # between the centres of two curves
_RISING = np.rint(255 * np.sin(np.pi / 2 * np.arange(_STEPS + 1) / _STEPS) ** 2).astype(np.uint8)
_STRAY_SHARE = 0.9
_STRAY_ROWS = 8


@dataclass(frozen=True)
class ColumnCoding:
    """Each column's value becomes a place from 0 to 1, which lights the two nearest curves.

    Attributes:
        knots: For each column, rising values in its own units. A constant column has one.
        places: The place of each knot. Values between knots are interpolated.
        curves: The inputs of each column: cos² curves, with centres evenly spaced from 0 to 1.
    """

    knots: list[list[float]]
    places: list[list[float]]
    curves: int
    mixes_units = True
    raster = False

    @classmethod
    def calibrate(cls, features: Array) -> Self:
        """Choose each column's knots, which are quantiles of the training `features`.

        The segment between two knots gets a part of the range from 0 to 1 for its length, but only
        up to a limit, so that an outlier cannot squeeze the other values together. It also gets
        some for its share of the samples, which keeps small values apart where a column spans
        several decades.
        """
        table = features.reshape(len(features), -1)
        spaced = table[:: -(-len(table) // _CALIBRATION_ROWS)]
        ranks = np.rint(_QUANTILES * (len(spaced) - 1)).astype(int)
        quantiles = np.sort(spaced, axis=0)[ranks].astype(np.float64)
        quantiles[0] = table.min(axis=0)
        quantiles[-1] = table.max(axis=0)
        knots = []
        places = []
        for values in quantiles.T:
            lengths = np.diff(values)
            span = values[_BULK[1]] - values[_BULK[0]] or _median_or_one(lengths[lengths > 0])
            room = (1 - _RANK_SHARE) * np.minimum(lengths / span, _LONGEST_SEGMENT)
            room += _RANK_SHARE * np.diff(_QUANTILES)
            ends = np.cumsum(room[lengths > 0])
            knots.append(np.unique(values).tolist())
            places.append([0.0, *(ends / ends[-1:]).round(6).tolist()])
        return cls(knots, places, max(_LEAST_CURVES, _LEAST_INPUTS // table.shape[1]))

    def find_stray_column(self, features: Array) -> tuple[int, float, float] | None:
        """A column that lies far outside its training range, with the two ends of that range.

        It must do so in nearly every sample. Among a few samples, which may be true anomalies,
        most other columns must too.
        """
        table = features.reshape(len(features), -1)
        lows = np.array([knots[0] for knots in self.knots])
        highs = np.array([knots[-1] for knots in self.knots])
        spans = highs - lows
        outside = (table < lows - spans) | (table > highs + spans)
        stray = (outside.mean(axis=0) >= _STRAY_SHARE) & (spans > 0)
        if not stray.any() or (len(table) < _STRAY_ROWS and 2 * stray.sum() <= len(stray)):
            return None
        column = int(stray.argmax())
        return column, float(lows[column]), float(highs[column])

    def apply(self, features: Array) -> Array:
        """Levels, as samples × 1 × inputs. A value past the training range counts as its end."""
        table = features.reshape(len(features), -1)
        levels = np.zeros((*table.shape, self.curves), np.uint8)
        rows = max(1024, CHUNK_VALUES // table.shape[1])
        for start in range(0, len(table), rows):
            self._fill(table[start : start + rows], levels[start : start + rows])
        return levels.reshape(len(table), 1, -1)

    def _fill(self, table: Array, levels: Array) -> None:
        samples = np.arange(len(table))
        last = self.curves - 1
        for column, (knots, places) in enumerate(zip(self.knots, self.places, strict=True)):
            if len(knots) == 1:  # it would only make all samples look more alike
                continue
            steps = np.rint(np.interp(table[:, column], knots, places) * last * _STEPS).astype(int)
            lower = np.minimum(steps // _STEPS, last - 1)
            rising = _RISING[steps - lower * _STEPS]
            levels[samples, column, lower] = 255 - rising
            levels[samples, column, lower + 1] = rising


def _median_or_one(lengths: Array) -> float:
    """Stands in for the span of a column that is nearly always the same."""
    return float(np.quantile(lengths, 0.5, method="lower")) if len(lengths) else 1.0
