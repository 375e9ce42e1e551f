"""Numba compilation of the golden model, with a cache that sees edits to any model file."""

import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import serialize
from numba.extending import overload, register_jitable

from spikewright.model.cache import cache_folder, digest_sources, read_entry, write_entry

SOURCE_DIGEST = digest_sources(Path(__file__).parents[1])
INLINE = {"_nrt": False, "error_model": "numpy", "forceinline": True}  # options for Numba


class _KernelFiles:
    """One kernel's machine code, as a cache entry for each signature.

    It replaces the index and data files of Numba's `cache`. Those have no checksum, and damaged
    machine code aborts the process or computes wrongly.
    """

    def __init__(self, cache: Any) -> None:
        self._folder = Path(cache.cache_path, cache._impl.filename_base)
        self._source_stamp = cache._impl.locator.get_source_stamp()

    def _path(self, key: object) -> Path:
        inputs = repr((numba.__version__, self._source_stamp, key))
        return self._folder / hashlib.sha256(inputs.encode()).hexdigest()[:16]

    def save(self, key: object, code: object) -> None:
        write_entry(self._path(key), serialize.dumps((key, code)))

    def load(self, key: object) -> object:
        content = read_entry(self._path(key))
        if content is None:
            return None
        saved_key, code = pickle.loads(content)
        return code if saved_key == key else None  # two types can have one name


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache its machine code between runs."""
    config: Any = numba.config
    if config.DISABLE_JIT:
        return function
    # Numba checks only the function's own file for edits. It reads the folder while decorating,
    # so the user's own Numba code keeps its usual cache.
    usual_folder = config.CACHE_DIR
    config.CACHE_DIR = str(cache_folder() / "numba" / SOURCE_DIGEST)
    try:
        compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    finally:
        config.CACHE_DIR = usual_folder
    compiled._cache._cache_file = _KernelFiles(compiled._cache)
    return cast(Function, compiled)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function, which must allocate nothing. From Python, it runs as Python."""
    # Counting references to a layer's arrays on every call would cost more than the call's work.
    return cast(Function, register_jitable(_nrt=False, error_model="numpy")(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """A small routine, inlined so that the loop around it pays no call and can vectorise."""
    return cast(Function, register_jitable(**INLINE)(function))


def open_arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments of an intrinsic that takes only arrays, each with its `data` and `nitems`."""
    pairs = zip(signature.args, arguments, strict=True)
    return [context.make_array(kind)(context, builder, value) for kind, value in pairs]


def with_float_version[Function: Callable[..., Any]](
    real: Callable[..., Any],
) -> Callable[[Function], Function]:
    """Make an integer primitive call `real` instead when its first argument is a float.

    One kernel thus serves both the quantised designs and the `float32` reference.
    """

    def combine(integer: Function) -> Function:
        def primitive(value: Any, *rest: Any) -> Any:
            return (real if isinstance(value, float | np.floating) else integer)(value, *rest)

        inline(real)
        inline(integer)

        @overload(primitive, jit_options=INLINE)
        def choose(value, *rest):  # type: ignore[no-untyped-def]
            chosen = real if isinstance(value, numba.types.Float) else integer
            return lambda value, *rest: chosen(value, *rest)

        primitive.__doc__ = integer.__doc__
        return cast(Function, primitive)

    return combine
