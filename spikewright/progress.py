"""Progress of long work, on standard error: a bar on a terminal, and plain lines in a log."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, TimeElapsedColumn

_LOG_SECONDS = 15
_QUIET = ContextVar("quiet", default=False)
type Advance = Callable[[float], None]


@contextmanager
def quietly() -> Iterator[None]:
    """Show no progress, as in a worker."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


@contextmanager
def show_progress(title: str) -> Iterator[Advance]:
    """Yields a function to call with each share of the work, out of 1, that gets done."""
    console = Console(stderr=True, markup=False, highlight=False, quiet=_QUIET.get())
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(escape(title), total=1)
        logged = time.monotonic()
        if not console.is_terminal:
            console.print(f"{title}...")

        def advance(share: float) -> None:
            nonlocal logged
            bar.advance(task, share)
            if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                console.print(f"{title}: {bar.tasks[0].percentage:.0f}%")

        yield advance


def for_each[Done](
    title: str, names: list[str], work: Callable[[str, Advance], Done]
) -> dict[str, Done]:
    """The work is done by outside programs, so threads are enough to use every core."""
    pool = ThreadPoolExecutor(os.cpu_count())
    with show_progress(title) as advance:

        def work_on(name: str) -> Done:
            shares: list[float] = []

            def note(share: float) -> None:
                if interrupted:
                    raise KeyboardInterrupt
                shares.append(share)
                advance(share / len(names))

            done = work(name, note)
            note(1 - sum(shares))
            return done

        interrupted = False
        try:
            return dict(zip(names, pool.map(work_on, names), strict=True))
        finally:
            interrupted = True
            pool.shutdown(cancel_futures=True)
