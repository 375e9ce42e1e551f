"""Conversion between stored weights and the compute format, as tables that kernels index.

A weight is stored as a *code*, a bit pattern of the weight format, and decoded to a *value* in the
wider compute format for arithmetic. *Dither* is the random bits of stochastic rounding.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spikewright.model.design.keys import FLOAT_FRACTION, Formats
from spikewright.model.numeric.arithmetic import Array, Value
from spikewright.model.numeric.formats import DITHER_BITS, Fixed, Float32
from spikewright.model.numeric.jit import with_float_version

DITHER_MASK = (1 << DITHER_BITS) - 1


class Codec(NamedTuple):
    """The lookup tables between a weight format and a compute format. Both are empty for floats.

    Attributes:
        values: The value of each code. A posit's NaR gives 0.
        fine_codes: The code of each value, with `DITHER_BITS` fraction bits to add dither to.
    """

    values: Array
    fine_codes: Array


@lru_cache(maxsize=8)
def build_codec(formats: Formats) -> Codec:
    """The tables for a design's formats and rounding. They are cached, so do not change them."""
    weight = formats.weight
    compute = formats.compute
    if isinstance(weight, Float32):
        return Codec(np.zeros(0, np.int32), np.zeros(0, np.int32))
    assert isinstance(compute, Fixed)
    reals = compute.decode(compute.all_codes())
    if formats.rounding == "stochastic":
        fine_codes = weight.encode_finely(reals)
    else:
        fine_codes = weight.encode(reals) << DITHER_BITS
    values = compute.encode(weight.decode(weight.all_codes()))
    return Codec(values.astype(np.int32), fine_codes.astype(np.int32))


def _decode_float(code: Value, codec: Codec) -> Value:
    return code * float(1 << FLOAT_FRACTION)


@with_float_version(_decode_float)
def decode(code: Value, codec: Codec) -> Value:
    """The compute value of a weight code."""
    return np.int64(codec.values[code])


def _encode_float(value: Value, codec: Codec, dither: int) -> Value:
    return np.float32(value / (1 << FLOAT_FRACTION))


@with_float_version(_encode_float)
def encode(value: Value, codec: Codec, dither: Value) -> Value:
    """The weight code of a compute value. With nearest rounding the dither has no effect."""
    return (np.int64(codec.fine_codes[value]) + (dither & DITHER_MASK)) >> DITHER_BITS


def quantise_weights(weights: Array, formats: Formats) -> Array:
    """The nearest codes of real weights, which are stored times `weight_scale`."""
    scaled = weights * formats.weight_scale
    if isinstance(formats.weight, Float32):
        return scaled.astype(np.float32)
    return formats.weight.encode(scaled).astype(np.int16)


def decode_weights(codes: Array, formats: Formats) -> Array:
    """The compute value of every code."""
    if isinstance(formats.weight, Float32):
        return codes * np.float32(1 << FLOAT_FRACTION)
    return build_codec(formats).values[codes]
