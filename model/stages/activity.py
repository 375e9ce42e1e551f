"""What a stage keeps, and what it counts: its memories, and its events in each phase."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from spikewright.model.numeric.arithmetic import Array

type Phase = Literal["train", "inference"]
PHASES: tuple[Phase, ...] = ("train", "inference")
type Events = dict[str, Any]  # counts by name, or tables that a rule's hardware tallies


def take_counts(names: Sequence[str], counts: Array) -> Events:
    """A kernel's counters by name. They restart at zero."""
    events: Events = dict(zip(names, counts.tolist(), strict=False))
    counts[...] = 0
    return events


def bits_for(highest: int) -> int:
    """The bits that hold every whole number from 0 to `highest`. It is at least 1."""
    return max(highest.bit_length(), 1)


@dataclass(frozen=True)
class Memory:
    """`rows` rows of `columns` values, each of `bits` bits.

    How the values are grouped into words is for the hardware to say.
    """

    name: str
    rows: int
    columns: int
    bits: int
    retained: bool = True  # false for what restarts with each sample
    signed: bool = False
    transposed: bool = False  # the state's array is columns × rows
    highest: int | None = None  # where a core relies on a bound below that of the bits
    dependent: bool = False  # its values must agree with other state, so no test makes them up

    def under(self, prefix: str) -> Memory:
        """The same memory, with a prefix to its name."""
        return replace(self, name=prefix + self.name)

    @property
    def size_bytes(self) -> int:
        """The size of its values, packed."""
        return math.ceil(self.rows * self.columns * self.bits / 8)
