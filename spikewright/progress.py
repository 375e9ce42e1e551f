"""Progress of long work, on standard error: a bar on a terminal, and plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress, TimeElapsedColumn

_LOG_SECONDS = 15


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each share of the work, out of 1, that gets done."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task, logged = bar.add_task(escape(title), total=1), time.monotonic()
        if not console.is_terminal:
            console.print(f"{title}...")

        def advance(share: float) -> None:
            nonlocal logged
            bar.advance(task, share)
            if not console.is_terminal and time.monotonic() - logged > _LOG_SECONDS:
                logged = time.monotonic()
                console.print(f"{title}: {bar.tasks[0].percentage:.0f}%")

        yield advance
