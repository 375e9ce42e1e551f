"""The one exception that means "the user can fix this"."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or a missing tool. The message names the cause and the fix."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to `word`, and then all of them."""
    names = list(choices)
    nearest = difflib.get_close_matches(str(word).lower(), names, n=1, cutoff=0)
    return f"Did you mean '{nearest[0]}'? The choices are: {', '.join(names)}."
