"""The arithmetic primitives that every rule is written in.

Neurons and rules compute in one fixed-point format, the design's *compute format*. A value is held
as a count of that format's least significant bit: with 12 fraction bits, 1.5 is 6144. A `float32`
design keeps the same scale, but nothing is rounded.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload
from numpy.typing import NDArray

from spikewright.model.numeric.int32 import INT32, to_int32, to_int64
from spikewright.model.numeric.jit import INLINE, inline, with_float_version

type Array = NDArray[Any]
type Value = Any  # an int, or a float in a float32 design


def _widen_float(value: Value) -> Value:
    return float(value)


@with_float_version(_widen_float)
def widen(value: Value) -> Value:
    """An array element as a 64-bit number, so that NumPy and Numba compute alike."""
    return to_int64(value)


def promote(value: Value) -> Value:
    """An array element with room to compute in: 32 bits if it has 16 or fewer, else as `widen`.

    What is computed from 32 bits stays in them, which is several times as fast in a loop. So store
    values in 16 bits only if every product of them fits. Outside Numba this is `widen`.
    """
    return widen(value)


@overload(promote, jit_options=INLINE)
def _compile_promote(value):  # type: ignore[no-untyped-def]
    if isinstance(value, types.Integer) and value.bitwidth <= 16:
        return lambda value: to_int32(value)
    return lambda value: widen(value)


def like(example: Value, value: Value) -> Value:
    """`value`, which must fit, as the same kind of number as `example`. Outside Numba, `value`."""
    return value


@overload(like, jit_options=INLINE)
def _compile_like(example, value):  # type: ignore[no-untyped-def]
    if example == INT32:
        return lambda example, value: to_int32(value)
    return lambda example, value: value


def _shift_down_float(value: Value, bits: int, offset: int) -> Value:
    return value * (1.0 / (1 << bits))


@with_float_version(_shift_down_float)
def shift_down(value: Value, bits: int, offset: int) -> Value:
    """`value / 2**bits`, rounded down after adding `offset`: 0, a half, or random bits."""
    return (value + offset) >> bits


@inline
def clamp(value: Value, low: int, high: int) -> Value:
    """Saturate `value` to the range from `low` to `high`, both included."""
    return min(max(value, low), high)


class Leak(NamedTuple):
    """The share `multiplier / 2**shift` that a state loses in a time step: 1/4 is `Leak(1, 2)`."""

    multiplier: int
    shift: int

    @classmethod
    def from_time_constant(cls, tau: float) -> Leak:
        """1/tau to eight significant bits. A power of two becomes a plain shift."""
        if tau == float("inf"):
            return cls(0, 0)
        shift = 7 + int(np.ceil(np.log2(tau)))
        multiplier = round((1 << shift) / tau)
        spare = (multiplier & -multiplier).bit_length() - 1
        return cls(multiplier >> spare, shift - spare)


@inline
def leaked(value: Value, leak: Leak) -> Value:
    """The leak's share of `value`, rounded down."""
    return shift_down(value * leak.multiplier, leak.shift, 0)
