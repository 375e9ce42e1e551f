"""Memories, and the accesses, operations and cycles that a learner's events come to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from spikewright.model.numeric.arithmetic import Array

Phase: TypeAlias = Literal["train", "inference"]
PHASES: tuple[Phase, ...] = ("train", "inference")
Access: TypeAlias = Literal["read", "write"]
# An event that depends on the number of lanes has a count for each: 1 lane, 2 lanes, and so on.
Events: TypeAlias = dict[str, Any]


def take_counts(names: Sequence[str], counts: Array) -> Events:
    """A kernel's counters by name. They restart at zero."""
    events: Events = dict(zip(names, counts.tolist(), strict=False))
    counts[...] = 0
    return events


def bits_for(highest: int) -> int:
    return max(highest.bit_length(), 1)


@dataclass(frozen=True)
class Memory:
    """`rows` rows of `columns` values. It has one port, and a write mask for each value.

    A word holds one value for each lane. The words of the first lanes come first, row by row.
    """

    name: str
    rows: int
    columns: int
    bits: int
    retained: bool = True  # false for what restarts with each sample
    signed: bool = False
    transposed: bool = False  # the state's array is columns × rows
    highest: int | None = None  # where a core relies on a bound below that of the bits

    @property
    def size_bytes(self) -> int:
        return math.ceil(self.rows * self.columns * self.bits / 8)

    def words_per_row(self, lanes: int) -> int:
        return math.ceil(self.columns / lanes)

    def values_per_word(self, lanes: int) -> int:
        return min(lanes, self.columns)

    def depth(self, lanes: int) -> int:
        return self.rows * self.words_per_row(lanes)

    def width(self, lanes: int) -> int:
        return self.values_per_word(lanes) * self.bits


@dataclass
class Traffic:
    """The same accesses counted two ways, since a technology may charge for either."""

    values: float = 0
    words: float = 0


@dataclass
class Workload:
    """What samples cost in one phase."""

    lanes: int
    traffic: dict[tuple[Memory, str], Traffic] = field(default_factory=lambda: defaultdict(Traffic))
    operations: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    cycles: float = 0

    def access(self, memory: Memory, kind: Access, rows: float) -> None:
        """Read or write whole rows, at one word a cycle."""
        traffic = self.traffic[memory, kind]
        words = rows * memory.words_per_row(self.lanes)
        traffic.values += rows * memory.columns
        traffic.words += words
        self.cycles += words

    def operate(self, count: float, *blocks: str) -> None:
        for block in blocks:
            self.operations[block] += count
