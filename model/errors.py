"""The errors that Spikewright reports with a message, and never with a traceback."""

import difflib
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class SpikewrightError(Exception):
    """The base of our errors. `exit_status` is what the command line ends with."""

    exit_status: int


class CoreError(SpikewrightError):
    """A core differs from its model, or breaks the protocol of its ports."""

    exit_status = 1


class InputError(SpikewrightError, ValueError):
    """Bad input or a missing tool. The message names the cause and the fix."""

    exit_status = 2


class ToolError(SpikewrightError):
    """A program that we run, such as Yosys or a sweep's worker, failed or crashed."""

    exit_status = 3


class WrongDesignError(InputError, CoreError):
    """A core was built for another design.

    On a board that is the user's input. A check of Verilog counts it as a difference.
    """


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to `word`, and then all of them."""
    names = list(choices)
    nearest = difflib.get_close_matches(str(word).lower(), names, n=1, cutoff=0)
    return f"Did you mean '{nearest[0]}'? The choices are: {', '.join(names)}."


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Put `path` before the message of any plain `InputError` that is raised within."""
    try:
        yield
    except InputError as error:
        if type(error) is not InputError or str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: {error}") from None


def require_extra(user: str, extra: str, *modules: str) -> None:
    """Refuse if one of the optional `modules` that `user` needs is missing. `extra` has them."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{user} needs {module}. Run `pip install '.[{extra}]'` in Spikewright's folder."
            )
