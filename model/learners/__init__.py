"""Learners, found by name: `rule.kind = "a-b"` is the `LEARNER` of the module `a_b` here."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from spikewright.model.errors import InputError, suggest

if TYPE_CHECKING:
    from spikewright.model.learner import Learner

KINDS = [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def find_learner(kind: str) -> "type[Learner]":
    if kind not in KINDS:
        raise InputError(f"kind cannot be '{kind}'. {suggest(kind, KINDS)}")
    learner: type[Learner] = importlib.import_module(f"{__name__}.{kind.replace('-', '_')}").LEARNER
    return learner
