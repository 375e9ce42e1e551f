"""Long work in pieces, between which progress is reported."""

from collections.abc import Callable, Iterator


def ignore_progress(share: float) -> None:
    """Stands in where nobody watches."""


def chunks(
    count: int, size: int, advance: Callable[[float], None] = ignore_progress
) -> Iterator[slice]:
    """Slices short enough that progress shows and Ctrl-C is heard between compiled calls."""
    for start in range(0, count, size):
        yield slice(start, start + size)
        advance(min(size, count - start) / count)
