"""A network's input coding for a host without floats, which has each feature as a whole number."""

import math
from dataclasses import dataclass, field

import numpy as np

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.coding.integers import IntegerCoding
from spikewright.model.data.coding.levels import ScaledCoding
from spikewright.model.data.coding.waves import WaveCoding
from spikewright.model.numeric.arithmetic import Array

_SCALE_DIGITS = 7  # 255 times two such scales and a feature of 32 bits fits in 64
_LEAST_WHOLE_SCALE = 128


@dataclass(frozen=True)
class FixedPointCoding:
    """A feature is (value − origin) × factor, rounded to 32 bits.

    Attributes:
        factors: For each column, or one for all.
        origins: For each of those.
        bits: If the core takes the features themselves, their width. Otherwise it takes levels.
        full_scales: For levels: the feature that becomes 255, in each column or in all.
        signed: For levels: each feature becomes a positive and a negative input.
    """

    factors: list[float]
    origins: list[float]
    bits: int = 0
    full_scales: list[int] = field(default_factory=list)
    signed: bool = False

    def apply(self, values: Array) -> Array:
        """The features of samples in the user's units, with a row for each sample."""
        table = (values.reshape(-1, len(self.factors)) - np.array(self.origins)) * self.factors
        limits = np.iinfo(np.int32)
        whole: Array = np.rint(table).clip(limits.min, limits.max).astype(np.int32)
        return whole.reshape(len(values), -1)


def _factor_for(full_scale: float) -> float:
    """1 for a sensor's whole numbers, and otherwise a power of ten that keeps enough digits."""
    if full_scale == int(full_scale) and _LEAST_WHOLE_SCALE <= full_scale < 10**_SCALE_DIGITS:
        return 1
    return 10.0 ** (_SCALE_DIGITS - 1 - math.floor(math.log10(full_scale)))


def time_factor(duration: float) -> float:
    """What an event's time is multiplied by, so that a recording's times are whole and fit."""
    is_fit = _LEAST_WHOLE_SCALE <= duration < 1 << 31
    return 1 if is_fit else _factor_for(duration)


def fixed_point_coding(codebook: Codebook) -> FixedPointCoding | None:
    """None for address events, which are no features."""
    coding = codebook.coding
    if isinstance(coding, ScaledCoding):
        factors = [_factor_for(each) for each in coding.full_scale]
        scales = np.rint(np.multiply(coding.full_scale, factors)).astype(int).tolist()
        origins = [0.0] * len(factors)
        return FixedPointCoding(factors, origins, full_scales=scales, signed=coding.signed)
    if isinstance(coding, WaveCoding):
        return FixedPointCoding([(1 << 15) / coding.amplitude], [0], bits=16)
    if isinstance(coding, IntegerCoding):
        factors = [10.0**decimals for decimals in coding.decimals]
        return FixedPointCoding(factors, coding.origins, coding.bits)
    return None
