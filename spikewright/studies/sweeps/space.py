"""The keys that a sweep varies, and its constraints."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from spikewright.model.design.file import parse_value
from spikewright.model.errors import InputError

POINTS_LIMIT = 10_000
Choices = dict[str, list[Any]]
Changes = dict[str, Any]


def parse_choices(texts: Iterable[str]) -> Choices:
    """Each text is `key=a,b,c`, where an entry may be `low:high:step` or a TOML list."""
    choices: Choices = {}
    for text in texts:
        key, _, written = (part.strip() for part in text.partition("="))
        if key.lower() in choices:
            raise InputError(f"--vary names {key} twice. Give all of its values at once.")
        values = [value for entry in _split(written) for value in _expand(entry)]
        if not (key and values):
            raise InputError(
                f"--vary {text}: write key=values, such as network.hidden=100,200 or 100:400:100."
            )
        choices[key.lower()] = values
    return choices


def _split(written: str) -> list[str]:
    """At each comma outside brackets. One pair of brackets around all values is dropped."""
    inner = re.sub(r"^\[([^][]*|\s*\[.*]\s*)]$", r"\1", written)
    return re.findall(r"(?:\[[^]]*]|[^,])+", inner)


def _expand(text: str) -> list[Any]:
    if not (found := re.fullmatch(r"(\d+):(\d+)(?::([1-9]\d*))?", text.strip())):
        return [parse_value(text)] if text.strip() else []
    values = range(int(found[1]), int(found[2]) + 1, int(found[3] or 1))
    if values[POINTS_LIMIT:]:
        raise InputError(f"{text} has over {POINTS_LIMIT:,} values, the limit. Use a larger step.")
    return list(values)


def check_choices(choices: Mapping[str, Iterable[Any]]) -> Choices:
    """Each key's values as a plain list with no repeat. Refuses a key that has none."""
    checked: Choices = {}
    for key, values in choices.items():
        if key.strip().lower() in ("seed", "data.evaluate_on"):
            raise InputError(f"A sweep sets {key} itself. For several seeds, use --seeds.")
        plain = [
            v.item() if hasattr(v, "item") else v
            for v in ([values] if isinstance(values, str) else values)
        ]
        checked[key] = [value for place, value in enumerate(plain) if value not in plain[:place]]
    if not (checked and all(checked.values())):
        raise InputError("A sweep needs values to try, such as --vary network.hidden=100,200,400.")
    return checked


def grid(choices: Choices) -> list[Changes]:
    """Every combination of the keys' values. Refuses more than `POINTS_LIMIT` of them."""
    if (size := math.prod(map(len, choices.values()))) > POINTS_LIMIT:
        raise InputError(
            f"The grid has {size:,} points, and the limit is {POINTS_LIMIT:,}. Use --trials."
        )
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


@dataclass(frozen=True)
class Constraints:
    """What a point must meet to be on the front. None sets no limit.

    Attributes:
        min_accuracy: On validation data, from 0 to 1.
        max_bytes: Of all memories together.
        board: The name of a board that the core must fit.
    """

    min_accuracy: float | None = None
    max_bytes: int | None = None
    board: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= (self.min_accuracy or 0) <= 1:
            raise InputError(
                f"An accuracy is from 0 to 1, and {self.min_accuracy:g} is not. "
                "For 95%, write 0.95."
            )
