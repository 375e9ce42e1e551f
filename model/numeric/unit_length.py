"""Scaling a sum by the inverse length of a vector, with a table in place of a divider."""

import numpy as np

from spikewright.model.numeric.jit import inline

INDEX_BITS = 6  # the leading bits of the sum of squares choose an entry,
BETWEEN_BITS = 8  # and the next ones interpolate toward the following entry
UP_BITS = INDEX_BITS + BETWEEN_BITS - 2  # lifts even a sum of 1 into the table's range
ROOT_FRACTION = 14
MANTISSA_BITS = ROOT_FRACTION + 1
FULL_SCALE_SQUARED = 255**2  # stands for the squared length where inputs are not normalised
_FIRST = 1 << (INDEX_BITS - 2)
_ENTRIES = np.rint(2**ROOT_FRACTION / np.sqrt(np.arange(4 * _FIRST + 1).clip(_FIRST) / _FIRST))
ROOT_TABLE = _ENTRIES[:-1].astype(np.int64)
FALL_TABLE = -np.diff(_ENTRIES).astype(np.int64)


def total_bits(value_bits: int, level_bits: int, fan_in: int) -> int:
    """The width of a signed sum of `fan_in` products, each of a weight and an input level."""
    return value_bits + level_bits + (fan_in - 1).bit_length()


def squares_bits(peak: int, fan_in: int) -> int:
    """The width of a sum of `fan_in` squares of values whose magnitude is at most `peak`."""
    return (fan_in * peak**2).bit_length()


def exponent_bits(squares_width: int) -> int:
    """The width of `inverse_root`'s exponent, for a sum of squares of `squares_width` bits."""
    return (squares_width // 2).bit_length()


@inline
def inverse_root(squares: int) -> tuple[int, int]:
    """The mantissa and exponent of 1/√squares, within 0.05%. Zero counts as one.

    The value is `mantissa / 2**(ROOT_FRACTION + exponent)`.
    """
    leading = squares << UP_BITS
    exponent = 0
    while leading >> (INDEX_BITS + BETWEEN_BITS):
        leading = leading >> 2
        exponent = exponent + 1
    index = leading >> BETWEEN_BITS
    between = leading & ((1 << BETWEEN_BITS) - 1)
    return ROOT_TABLE[index] - ((FALL_TABLE[index] * between) >> BETWEEN_BITS), exponent


@inline
def scale_sum(total: int, mantissa: int, exponent: int, shift: int, high: int) -> int:
    """`total` divided by a vector's length and by `2**shift`, rounded down and saturated.

    Args:
        total: A sum of products.
        mantissa, exponent: The inverse of the length, from `inverse_root`.
        shift: Further bits to drop. If it is negative, the result gains fraction bits.
        high: The largest result. The least is `-high - 1`.
    """
    return min(max((total * mantissa) >> (ROOT_FRACTION + shift + exponent), -high - 1), high)
