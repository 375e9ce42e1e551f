"""Features of any range as 8-bit levels, one input for each: the front end `none`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spikewright.model.chunks import chunks
from spikewright.model.numeric.arithmetic import Array

CHUNK_VALUES = 1 << 22
_UNLIKE = 8  # a value this many times another is of another size altogether


def sample_peaks(features: Array) -> Array:
    """The largest magnitude in each sample."""
    rows = features.reshape(len(features), -1)
    return np.asarray(np.maximum(rows.max(axis=1).astype(float), -rows.min(axis=1).astype(float)))


@dataclass(frozen=True)
class ScaledCoding:
    """The coding in which a level is in proportion to its feature.

    Attributes:
        full_scale: The value that becomes level 255: one for all features, or one for each.
        signed: Each feature becomes a positive and a negative input.
        raster: A sample's first axis is time.
    """

    full_scale: list[float]
    signed: bool
    raster: bool

    @classmethod
    def calibrate(cls, features: Array, *, raster: bool) -> Self:
        """Choose the full scale from the training `features`.

        Columns whose peaks differ widely are in different units, so each gets its own scale. A
        sample far larger than 99% of the others is an outlier, and sets no scale.
        """
        signed = bool(features.min() < 0)
        sizes = sample_peaks(features)
        usual = np.quantile(sizes, 0.99, method="lower")
        if 0 < _UNLIKE * usual < sizes.max():
            features = features[sizes <= _UNLIKE * usual]
        peaks = np.maximum(features.max(axis=0).astype(float), -features.min(axis=0).astype(float))
        peak = peaks.max() or 1.0
        if features.ndim == 2 and peaks.any() and np.median(peaks[peaks > 0]) < peak / _UNLIKE:
            return cls(np.where(peaks > 0, peaks, peak).tolist(), signed, raster)
        return cls([float(peak)], signed, raster)

    @property
    def mixes_units(self) -> bool:
        """Whether each feature has a scale of its own."""
        return len(self.full_scale) > 1

    def apply(self, features: Array) -> Array:
        """Levels, as samples × frames × inputs. A sample past full scale is scaled down whole."""
        frames = features.reshape(len(features), features.shape[1] if self.raster else 1, -1)
        if frames.dtype == np.uint8 and self.full_scale == [255] and not self.signed:
            return np.ascontiguousarray(frames)
        levels = np.empty((*frames.shape[:2], frames.shape[2] * (1 + self.signed)), np.uint8)
        for rows in chunks(len(frames), max(1, CHUNK_VALUES // frames[0].size)):
            chunk = frames[rows].astype(np.float64) * 255 / self.full_scale
            if self.signed:
                chunk = np.concatenate([chunk, -chunk], axis=2)
            peaks = np.maximum(chunk.max(axis=(1, 2), keepdims=True), 255)
            levels[rows] = np.rint(chunk.clip(0) * (255 / peaks))
        return levels
