"""Progress of long work, on standard error: a bar on a terminal, and plain lines in a log."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Self

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, TimeElapsedColumn

_LOG_SECONDS = 15
_REFRESH_SECONDS = 0.2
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


class Background[Done]:
    """Jobs that run in threads from now on, while the caller does something else.

    Each job gets a function to call with each share of its work, out of 1, that gets done. Once
    the `with` block is left, that call raises `KeyboardInterrupt`, and so stops the job.

    Args:
        jobs: Their work should be done by outside programs, since threads share one core.
        threads: How many run at once. By default, one for each core.
    """

    def __init__(
        self, jobs: Sequence[Callable[[Advance], Done]], threads: int | None = None
    ) -> None:
        self._shares = [0.0] * len(jobs)
        self._stopped = False
        self._pool = ThreadPoolExecutor(threads or os.process_cpu_count())
        self._futures = [self._pool.submit(self._run, *each) for each in enumerate(jobs)]

    def _run(self, number: int, job: Callable[[Advance], Done]) -> Done:
        def advance(share: float) -> None:
            if self._stopped:
                raise KeyboardInterrupt
            self._shares[number] += share

        done = job(advance)
        self._shares[number] = 1
        return done

    def results(self, title: str) -> list[Done]:
        """Wait for each job's result, and meanwhile show their progress under `title`."""
        shown = 0.0
        with show_progress(title) as advance:
            for future in self._futures:
                while wait([future], _REFRESH_SECONDS).not_done:
                    done = sum(self._shares) / len(self._shares)
                    advance(done - shown)
                    shown = done
                future.result()  # so that an error does not wait for the later jobs
        return [future.result() for future in self._futures]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._pool.shutdown(cancel_futures=True)


def for_each[Done](
    title: str, names: list[str], work: Callable[[str, Advance], Done]
) -> dict[str, Done]:
    """The result of `work` for each name, as jobs of a `Background` that is waited for at once."""
    with Background([partial(work, name) for name in names]) as jobs:
        return dict(zip(names, jobs.results(title), strict=True))
