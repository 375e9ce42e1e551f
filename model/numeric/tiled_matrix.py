"""A matrix of integers, laid out for its product with a vector that has many zeros.

A *tile* is 32 rows. It is stored column by column, so a zero in the vector costs no read at all.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from spikewright.model.numeric.arithmetic import Array, Value, widen
from spikewright.model.numeric.jit import INLINE, inline, open_arrays, routine
from spikewright.model.numeric.nonzero import list_nonzero

_CACHE_LINE = 64
_TILE_BITS = 5
_TILE = 1 << _TILE_BITS
# AVX2 interleaves two columns in this order of rows without a further shuffle.
_ROW_ORDER = np.arange(_TILE).reshape(-1, 2, 2, 4).swapaxes(1, 2).ravel()


class TiledMatrix(NamedTuple):
    """The matrix, with scratch for one thread's products.

    Attributes:
        tiles: Tiles × columns × the rows of a tile.
        listed, factors: Scratch for the places and the values of the vector's nonzero entries.
        sums: Scratch for the rows of one tile.
    """

    tiles: Array
    listed: Array
    factors: Array
    sums: Array

    @classmethod
    def of(cls, matrix: Array) -> TiledMatrix:
        """A copy of rows × columns."""
        padded = np.pad(matrix, ((0, -len(matrix) % _TILE), (0, 0)))
        # A column of a tile that straddles two lines of the cache takes longer to read.
        space = np.empty(padded.size + _CACHE_LINE, matrix.dtype)
        aligned = space[-space.ctypes.data % _CACHE_LINE // space.itemsize :][: padded.size]
        tiles = aligned.reshape(-1, matrix.shape[1], _TILE)
        tiles[...] = padded.reshape(-1, _TILE, matrix.shape[1]).swapaxes(1, 2)
        return cls.around(tiles)

    @classmethod
    def around(cls, tiles: Array) -> TiledMatrix:
        """New scratch around `tiles`, which it shares."""
        room = tiles.shape[1] + 1
        sums = np.zeros(_TILE, np.int32)
        return cls(tiles, np.zeros(room, np.uint32), np.zeros(room, tiles.dtype), sums)


@inline
def put(matrix: TiledMatrix, row: int, column: int, value: Value) -> None:
    """Set one entry."""
    matrix.tiles[np.uint64(row >> _TILE_BITS), np.uint64(column), np.uint64(row % _TILE)] = value


@intrinsic  # type: ignore[untyped-decorator]
def _emit_sums(typing: Any, tile: Any, listed: Any, factors: Any, sums: Any) -> Any:
    """`_sum_columns`, two columns at a time, which x86 multiplies and adds in one instruction."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        tile, listed, factors, sums = open_arrays(context, builder, signature, arguments)
        word = ir.IntType(32)

        def vector_at(array: Any, count: int, index: Any) -> Any:
            kind = ir.VectorType(array.data.type.pointee, count)
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])

        def pick(first: Any, second: Any, places: Any) -> Any:
            order = ir.VectorType(word, len(places))([int(place) for place in places])
            return builder.shuffle_vector(first, second, order)

        total = cgutils.alloca_once_value(builder, ir.VectorType(word, _TILE)(None))
        with cgutils.for_range(builder, builder.udiv(listed.nitems, listed.nitems.type(2))) as loop:
            two = builder.load(vector_at(listed, 2, loop.index), align=1)
            places = (builder.extract_element(two, word(n)) for n in (0, 1))
            a, b = (builder.load(vector_at(tile, _TILE, place), align=1) for place in places)
            pair = builder.load(vector_at(factors, 2, loop.index), align=1)
            operands = (
                pick(a, b, (_ROW_ORDER[:, None] + [0, _TILE]).ravel()),
                pick(pair, pair, [0, 1] * _TILE),
            )
            wide = ir.VectorType(word, 2 * _TILE)
            terms = builder.mul(*(builder.sext(each, wide) for each in operands))
            added = builder.add(*(pick(terms, terms, range(n, 2 * _TILE, 2)) for n in (0, 1)))
            builder.store(builder.add(builder.load(total), added), total)
        ordered = pick(builder.load(total), builder.load(total), np.argsort(_ROW_ORDER))
        builder.store(ordered, vector_at(sums, _TILE, word(0)), align=1)

    return types.void(tile, listed, factors, sums), emit


def _sum_columns(tile: Array, listed: Array, factors: Array, sums: Array) -> None:
    """Fill `sums` from an even number of `listed` columns, each times its factor."""
    sums[:] = factors[: len(listed)].astype(np.int64) @ tile[listed]


@overload(_sum_columns, jit_options=INLINE)
def _compile_sums(tile, listed, factors, sums):  # type: ignore[no-untyped-def]
    return lambda tile, listed, factors, sums: _emit_sums(tile, listed, factors, sums)


@routine
def multiply(matrix: TiledMatrix, rows: Array, vector: Array, span: int, totals: Array) -> int:
    """Fill the start of `totals` with the product of `vector` and each of the ascending `rows`.

    Any `span` products, which is an even number, must sum within 32 bits. Returns the number of
    nonzero entries, whose places are left in `matrix.listed`.
    """
    tiles, listed, factors, sums = matrix
    count = list_nonzero(vector, listed)
    for n in range(count):
        factors[n] = vector[listed[n]]
    listed[count] = 0
    factors[count] = 0
    even = count + count % 2
    for place in range(len(rows)):
        totals[place] = 0
    for first in range(0, even, span):
        part = listed[first : min(first + span, even)]
        summed = -1
        for place in range(len(rows)):
            tile = widen(rows[place]) >> _TILE_BITS
            if tile != summed:
                _sum_columns(tiles[tile], part, factors[first:], sums)
                summed = tile
            totals[place] += sums[widen(rows[place]) & (_TILE - 1)]
    return count
