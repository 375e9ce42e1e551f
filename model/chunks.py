"""Long work in pieces, between which progress is reported, or which run side by side."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_SHARED_VALUES = 1 << 16  # less work is not worth a thread


def ignore_progress(share: float) -> None:
    """The default callback for progress, which does nothing."""


def chunks(
    count: int, size: int, advance: Callable[[float], None] = ignore_progress
) -> Iterator[slice]:
    """Cut `count` items into slices of `size`, and tell `advance` the share that each one was.

    Compiled code cannot be interrupted, so calling it on slices lets progress show and Ctrl-C work.
    """
    for start in range(0, count, size):
        yield slice(start, start + size)
        advance(min(size, count - start) / count)


def evenly_spaced(total: int, count: int) -> NDArray[np.int64]:
    """The places of `count` among `total` items, from the first on; or of all, if that is fewer."""
    count = min(count, total)
    return np.arange(count) * total // count


def on_all_cores[Part](work: Callable[[slice], Part], count: int, values: int) -> list[Part]:
    """Share `count` items of `values` values in all among threads, and list each one's result.

    `work` must release the GIL, as kernels do. With `OMP_NUM_THREADS=1` there is one thread.
    """
    cores = 1 if os.environ.get("OMP_NUM_THREADS") == "1" else os.process_cpu_count() or 1
    threads = min(cores, count, values // _LEAST_SHARED_VALUES)
    if threads <= 1:
        return [work(slice(0, count))]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, chunks(count, -(-count // threads))))


def in_pieces[Part](
    work: Callable[[NDArray[Any], NDArray[Any]], Part],
    samples: NDArray[Any],
    outputs: NDArray[Any],
    size: int,
) -> Iterator[Part]:
    """Yield `work(samples[rows], outputs[rows])` for all rows, `size` at a time, on all cores."""

    def share(given: NDArray[Any], filled: NDArray[Any]) -> list[Part]:
        return on_all_cores(lambda own: work(given[own], filled[own]), len(given), given.size)

    for rows in chunks(len(samples), size):
        yield from share(samples[rows], outputs[rows])


def map_rows(function: Callable[..., Any], samples: NDArray[Any], *constants: Any) -> NDArray[Any]:
    """`function(samples, *constants)` on all cores, for a kernel that gives a row a sample."""
    parts: list[NDArray[Any]] = on_all_cores(
        lambda rows: function(samples[rows], *constants), len(samples), samples.size
    )
    return np.concatenate(parts) if parts[1:] else parts[0]
