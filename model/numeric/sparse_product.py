"""A float32 matrix product that skips the zeros of its left factor.

Each row of the result is summed in one fixed order, so it does not depend on the other rows.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import kernel, open_arrays
from spikewright.model.numeric.nonzero import list_nonzero

_VECTOR = 8
_TILE = 14 * _VECTOR  # columns of the right factor, whose sums fill all but two of AVX2's registers
_BAND = 64  # rows of a tile that stay in the first-level cache


@intrinsic  # type: ignore[untyped-decorator]
def _sum_tile(typing: Any, factors: Any, offsets: Any, right: Any, result: Any) -> Any:
    """result[:_TILE] += Σ factors[n] × right[offsets[n]:][:_TILE], with the sums in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        factors, offsets, right, result = open_arrays(context, builder, signature, arguments)
        vector = ir.VectorType(ir.FloatType(), _VECTOR)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), _VECTOR), None)

        def vectors_at(start: Any) -> list[Any]:
            first = builder.bitcast(start, vector.as_pointer())
            return [cgutils.gep(builder, first, n) for n in range(_TILE // _VECTOR)]

        results = vectors_at(result.data)
        totals = [cgutils.alloca_once_value(builder, builder.load(p, align=4)) for p in results]
        with cgutils.for_range(builder, factors.nitems) as loop:
            factor = builder.load(builder.gep(factors.data, [loop.index]))
            lane = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
            spread = builder.shuffle_vector(lane, lane, first_lane)
            start = builder.gep(right.data, [builder.load(builder.gep(offsets.data, [loop.index]))])
            for total, part in zip(totals, vectors_at(start), strict=True):
                scaled = builder.fmul(spread, builder.load(part, align=4), flags=["contract"])
                builder.store(builder.fadd(builder.load(total), scaled, flags=["contract"]), total)
        for total, place in zip(totals, results, strict=True):
            builder.store(builder.load(total), place, align=4)

    return types.void(factors, offsets, right, result), emit


@kernel
def _multiply(left: Array, right: Array, result: Array) -> None:
    rows, width = result.shape
    factors = np.empty(left.size + 1, np.float32)
    offsets = np.empty(left.size + 1, np.int32)
    bands = max(-(-len(right) // _BAND), 1)
    starts = np.zeros(bands * rows + 1, np.int64)
    columns = np.empty(_BAND, np.uint32)
    count = 0
    for band in range(bands):
        for row in range(rows):
            values = left[row, band * _BAND : (band + 1) * _BAND]
            for j in columns[: list_nonzero(values, columns)]:
                factors[np.uint64(count)] = values[j]
                offsets[np.uint64(count)] = (band * _BAND + j) * _TILE
                count += 1
            starts[band * rows + row + 1] = count
    sums = np.empty((rows, _TILE), np.float32)
    # A copy of the tile, aligned to cache lines, is read faster than the tile in place.
    space = np.empty((len(right) + 1) * _TILE, np.float32)
    packed = space[-np.int64(space.ctypes.data) % 64 // 4 :]
    for tile in range(0, width, _TILE):
        column = min(tile, width - _TILE)  # the last tile overlaps the one before it
        for j in range(len(right)):
            source = right[j, column:]
            target = packed[j * _TILE :]
            for i in range(_TILE):
                target[i] = source[i]
        sums[:] = 0
        for band in range(bands):
            for row in range(rows):
                span = slice(starts[band * rows + row], starts[band * rows + row + 1])
                _sum_tile(factors[span], offsets[span], packed, sums[row])
        for row in range(rows):
            source = sums[row]
            target = result[row, column:]
            for i in range(_TILE):
                target[i] = source[i]


def sparse_product(left: Array, right: Array) -> Array:
    """`left @ right` in float32. Its time is in proportion to the nonzero values of `left`."""
    if left.ndim != 2 or right.ndim != 2 or left.shape[1] != len(right):
        raise ValueError(f"cannot multiply shapes {left.shape} and {right.shape}")
    width = right.shape[1]
    if width < _TILE:
        right = np.pad(right, ((0, 0), (0, _TILE - width)))
    left = np.ascontiguousarray(left, np.float32)
    right = np.ascontiguousarray(right, np.float32)
    result = np.empty((len(left), right.shape[1]), np.float32)
    _multiply(left, right, result)
    return result[:, :width]
