"""Listing the nonzero entries of an array, in a time that mostly follows their number."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, overload

from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import INLINE, routine

_BLOCK = 64


@intrinsic  # type: ignore[untyped-decorator]
def _nonzero_bits(typing: Any, flags: Any, start: Any) -> Any:
    """A word whose bit n says whether `flags[start + n]` is nonzero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        block = ir.VectorType(array.data.type.pointee, _BLOCK)
        place = builder.bitcast(builder.gep(array.data, [arguments[1]]), block.as_pointer())
        is_float = isinstance(signature.args[0].dtype, types.Float)
        compare = builder.fcmp_unordered if is_float else builder.icmp_unsigned
        nonzero = compare("!=", builder.load(place, align=1), block(None))
        return builder.bitcast(nonzero, ir.IntType(_BLOCK))

    return types.uint64(flags, types.intp), emit


@routine
def _list_singly(flags: Array, indices: Array) -> int:
    count = np.uint64(0)  # an unsigned index needs no check for counting from the end
    for i in range(len(flags)):
        indices[count] = i
        count += np.uint64(flags[i] != 0)
    return int(np.int64(count))


@routine
def _list_by_blocks(flags: Array, indices: Array) -> int:
    if len(flags) < _BLOCK:
        return _list_singly(flags, indices)
    count = np.uint64(0)
    for start in range(0, len(flags), _BLOCK):
        loaded = min(start, len(flags) - _BLOCK)  # the last block overlaps the one before it
        bits = _nonzero_bits(flags, loaded) >> np.uint64(start - loaded)
        while bits:
            indices[count] = start + np.int64(trailing_zeros(bits))
            count += np.uint64(1)
            bits &= bits - np.uint64(1)
    return int(np.int64(count))


def list_nonzero(flags: Array, indices: Array) -> int:
    """Put the indices of the nonzero flags at the start of `indices`, and return their number."""
    return _list_singly(flags, indices)


@overload(list_nonzero, jit_options=INLINE)
def _compile_list_nonzero(flags, indices):  # type: ignore[no-untyped-def]
    if flags.is_contig:
        return lambda flags, indices: _list_by_blocks(flags, indices)
    return lambda flags, indices: _list_singly(flags, indices)
