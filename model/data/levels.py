"""Features of any range as the 8-bit levels that a chip takes in."""

from dataclasses import dataclass

import numpy as np

from spikewright.model.arithmetic import Array

_CHUNK_VALUES = 1 << 22


@dataclass(frozen=True)
class InputCoding:
    """`full_scale` becomes level 255. Signed features become a positive and a negative channel."""

    full_scale: float
    signed: bool
    raster: bool

    def apply(self, features: Array) -> Array:
        """Samples × frames × inputs. A sample beyond full scale is scaled down as a whole."""
        frames = features.reshape(len(features), features.shape[1] if self.raster else 1, -1)
        if frames.dtype == np.uint8 and self.full_scale == 255 and not self.signed:
            return np.ascontiguousarray(frames)
        levels = np.empty((*frames.shape[:2], frames.shape[2] * (1 + self.signed)), np.uint8)
        rows = max(1, _CHUNK_VALUES // frames[0].size)
        for start in range(0, len(frames), rows):
            chunk = frames[start : start + rows].astype(np.float64)
            if self.signed:
                chunk = np.concatenate([chunk, -chunk], axis=2)
            peaks = np.maximum(chunk.max(axis=(1, 2), keepdims=True), self.full_scale)
            levels[start : start + rows] = np.rint(chunk.clip(0) * (255 / peaks))
        return levels
