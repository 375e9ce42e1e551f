"""Scaling a sum by the inverse length of a vector, with a table in place of a divider."""

import numpy as np

from spikewright.model.jit import inline

ROOT_INDEX_BITS = 8
ROOT_BITS = 14  # an entry is 2**14 / √index, at the middle of the index's interval
ROOT_TABLE = np.rint(2**ROOT_BITS / np.sqrt(np.arange(1 << ROOT_INDEX_BITS).clip(64) + 0.5)).astype(
    np.int64
)
MANTISSA_BITS = 11
UP_BITS = ROOT_INDEX_BITS - 2  # lifts even a sum of 1 into the table's range
ROOT_FRACTION = ROOT_BITS - UP_BITS // 2


@inline
def inverse_root(squares: int) -> tuple[int, int]:
    """1/√squares ≈ mantissa / 2**(ROOT_FRACTION + exponent), within 0.5%. Zero counts as one."""
    index, exponent = squares << UP_BITS, 0
    while index >> ROOT_INDEX_BITS:
        index, exponent = index >> 2, exponent + 1
    return ROOT_TABLE[index], exponent


@inline
def scale_sum(total: int, mantissa: int, exponent: int, shift: int, high: int) -> int:
    """`total` times an inverse root, over 2**shift more, rounded down and saturated."""
    return min(max((total * mantissa) >> (ROOT_FRACTION + shift + exponent), -high - 1), high)
