"""Learners, found by name: `rule.kind = "a-b"` is the `LEARNER` of the module `a_b` here."""

import importlib
import pkgutil
import re
import runpy
from pathlib import Path
from typing import TYPE_CHECKING

from spikewright.model.errors import InputError, suggest

if TYPE_CHECKING:
    from spikewright.model.learner import Learner

KINDS = [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]
REGISTERED: "dict[str, type[Learner]]" = {}


def known_kinds() -> list[str]:
    return [*KINDS, *REGISTERED]


def register_learner(kind: str, learner: "type[Learner]") -> None:
    """Make `rule.kind = kind` mean your own subclass of `Learner`."""
    if kind in KINDS or not re.fullmatch(r"[a-z][a-z0-9_-]*", kind):
        raise InputError(f"'{kind}' is taken, or is not a word in lower case. Choose another kind.")
    REGISTERED[kind] = learner


def run_plugin(path: Path) -> None:
    """Run a Python file that registers learners. No design file or checkpoint can ask for this."""
    before = dict(REGISTERED)
    try:
        runpy.run_path(str(path))
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{path} failed with {error!r}. Run it by itself to see where.") from None
    if before == REGISTERED:
        raise InputError(f"{path} registers no learner. Call spikewright.register_learner in it.")


def find_learner(kind: str) -> "type[Learner]":
    if kind in REGISTERED:
        return REGISTERED[kind]
    if kind not in KINDS:
        raise InputError(
            f"kind cannot be '{kind}'. {suggest(kind, known_kinds())} Your own needs --plugin."
        )
    learner: type[Learner] = importlib.import_module(f"{__name__}.{kind.replace('-', '_')}").LEARNER
    return learner
