"""Memories, and the accesses, operations and cycles that a learner's events come to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from spikewright.model.arithmetic import Array

Phase: TypeAlias = Literal["train", "inference"]
PHASES: tuple[Phase, ...] = ("train", "inference")
Events: TypeAlias = dict[str, float]


def take_counts(names: Sequence[str], counts: Array) -> Events:
    """A kernel's counters by name. They restart at zero."""
    events: Events = dict(zip(names, counts.tolist(), strict=False))
    counts[...] = 0
    return events


@dataclass(frozen=True)
class Memory:
    """`rows` rows of `columns` values. It has one port, and a write mask for each value."""

    name: str
    rows: int
    columns: int
    bits: int
    retained: bool = True  # false for what restarts with each sample

    @property
    def size_bytes(self) -> int:
        return math.ceil(self.rows * self.columns * self.bits / 8)

    def words_per_row(self, lanes: int) -> int:
        return math.ceil(self.columns / lanes)

    def depth(self, lanes: int) -> int:
        return self.rows * self.words_per_row(lanes)

    def width(self, lanes: int) -> int:
        return min(lanes, self.columns) * self.bits


@dataclass
class Traffic:
    """The same accesses counted two ways, since a technology may charge for either."""

    values: float = 0
    words: float = 0


@dataclass
class Workload:
    """What one sample costs in one phase."""

    lanes: int
    traffic: dict[tuple[Memory, str], Traffic] = field(default_factory=lambda: defaultdict(Traffic))
    operations: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    cycles: float = 0

    def access(
        self,
        memory: Memory,
        kind: Literal["read", "write"],
        rows: float,
        values: float | None = None,
    ) -> None:
        """Touch `values` values (by default all) in `rows` rows. A word costs a port one cycle."""
        values = rows * memory.columns if values is None else values
        traffic = self.traffic[memory, kind]
        traffic.values += values
        traffic.words += min(rows * memory.words_per_row(self.lanes), values)

    def modify(self, memory: Memory, rows: float, values: float | None = None) -> None:
        self.access(memory, "read", rows, values)
        self.access(memory, "write", rows, values)

    def operate(self, count: float, *blocks: str) -> None:
        for block in blocks:
            self.operations[block] += count

    def sweep(self, memory: Memory, rows: float, ports_cycles: int = 1) -> None:
        """Spend the time to pass over rows. Reading and then writing a word takes two cycles."""
        self.cycles += rows * memory.words_per_row(self.lanes) * ports_cycles
