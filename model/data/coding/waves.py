"""Sound as the bytes of 16-bit values, which the front end `filter-bank` takes."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from spikewright.model.chunks import chunks
from spikewright.model.data.coding.levels import CHUNK_VALUES, sample_peaks
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_PCM_SCALE = 1 << 15
_FAR_TOO_LOUD = 8


@dataclass(frozen=True)
class WaveCoding:
    """Each value becomes two inputs: the low and then the high byte of a signed 16-bit number.

    Attributes:
        amplitude: The value that becomes 32,768.
    """

    amplitude: float
    raster: ClassVar[bool] = False
    mixes_units: ClassVar[bool] = False

    @classmethod
    def calibrate(cls, features: Array) -> Self:
        """Floats within ±1 and 16-bit integers keep their usual scale. Other sound fills it."""
        if features[0].size != features.shape[1]:
            raise InputError(
                f"front_end.mode = 'sound' takes one channel, but a sample has "
                f"shape {features.shape[1:]}. Give samples × time, or use 'sensor'."
            )
        peak = float(sample_peaks(features).max())
        usual = 1 if features.dtype.kind == "f" else _PCM_SCALE
        return cls(float(max(usual, peak)))

    def apply(self, features: Array) -> Array:
        """Bytes, as samples × 1 × inputs. A value past the amplitude is clipped."""
        if (usual := np.median(sample_peaks(features))) > _FAR_TOO_LOUD * self.amplitude:
            raise InputError(
                f"The samples peak at about {usual:.3g}, and sound in training within "
                f"{self.amplitude:.3g}. Give them in the units of the training data."
            )
        waves = features.reshape(len(features), 1, -1)
        values = np.empty(waves.shape, "<i2")
        for rows in chunks(len(waves), max(1, CHUNK_VALUES // waves.shape[2])):
            scaled = np.rint(waves[rows] * (_PCM_SCALE / self.amplitude))
            values[rows] = scaled.clip(-_PCM_SCALE, _PCM_SCALE - 1)
        return values.view(np.uint8)
