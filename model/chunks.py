"""Long work in pieces, between which progress is reported."""

from collections.abc import Callable, Iterator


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
