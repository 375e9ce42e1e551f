"""Address events as the bytes of their words, which the front end `events` takes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spikewright.model.numeric.arithmetic import Array


@dataclass(frozen=True)
class EventCoding:
    """The reader has made each event a word of 32 bits, which is sent low byte first."""

    raster: ClassVar[bool] = False
    mixes_units: ClassVar[bool] = False

    def apply(self, features: Array) -> Array:
        """Bytes, as samples × 1 × inputs."""
        return np.ascontiguousarray(features[:, None], "<u4").view(np.uint8)
