"""Features of any range as the 8-bit levels that a chip takes in."""

from dataclasses import dataclass

import numpy as np

from spikewright.model.arithmetic import Array
from spikewright.model.errors import InputError

_CHUNK_VALUES = 1 << 22
_UNLIKE = 8


@dataclass(frozen=True)
class InputCoding:
    """`full_scale` becomes level 255. Signed features become a positive and a negative channel."""

    full_scale: list[float]  # one for all features, or one for each
    signed: bool
    raster: bool

    @classmethod
    def calibrate(cls, features: Array, *, signed: bool, raster: bool) -> "InputCoding":
        """Columns whose peaks differ widely are in different units, so each gets its own scale."""
        if raster and features.ndim < 3:
            raise InputError("data.layout = 'raster' needs samples × steps × inputs. Use 'vector'.")
        peaks = np.maximum(features.max(axis=0).astype(float), -features.min(axis=0).astype(float))
        peak = peaks.max() or 1.0
        if features.ndim == 2 and peaks.any() and np.median(peaks[peaks > 0]) < peak / _UNLIKE:
            return cls(np.where(peaks > 0, peaks, peak).tolist(), signed, raster)
        return cls([float(peak)], signed, raster)

    def apply(self, features: Array) -> Array:
        """Samples × frames × inputs. A sample beyond full scale is scaled down as a whole."""
        frames = features.reshape(len(features), features.shape[1] if self.raster else 1, -1)
        if frames.dtype == np.uint8 and self.full_scale == [255] and not self.signed:
            return np.ascontiguousarray(frames)
        levels = np.empty((*frames.shape[:2], frames.shape[2] * (1 + self.signed)), np.uint8)
        rows = max(1, _CHUNK_VALUES // frames[0].size)
        for start in range(0, len(frames), rows):
            chunk = frames[start : start + rows].astype(np.float64) * 255 / self.full_scale
            if self.signed:
                chunk = np.concatenate([chunk, -chunk], axis=2)
            peaks = np.maximum(chunk.max(axis=(1, 2), keepdims=True), 255)
            levels[start : start + rows] = np.rint(chunk.clip(0) * (255 / peaks))
        return levels
