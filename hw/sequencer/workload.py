"""The accesses, operations and cycles that a network's events come to."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from spikewright.hw.sequencer.words import words_per_row
from spikewright.model.stages.activity import Memory

type Access = Literal["read", "write"]


@dataclass
class Traffic:
    """The same accesses counted two ways, since a technology may charge for either."""

    values: float = 0
    words: float = 0


@dataclass
class Workload:
    """What samples cost in one phase.

    Attributes:
        lanes: The most values in a word of memory.
        traffic: By memory, and by "read" or "write".
        operations: The uses of each block, by name.
        cycles: Clock cycles.
    """

    lanes: int
    traffic: dict[tuple[Memory, str], Traffic] = field(default_factory=lambda: defaultdict(Traffic))
    operations: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    cycles: float = 0

    def access(self, memory: Memory, kind: Access, rows: float) -> None:
        """Read or write whole rows, at one word a cycle."""
        traffic = self.traffic[memory, kind]
        words = rows * words_per_row(memory, self.lanes)
        traffic.values += rows * memory.columns
        traffic.words += words
        self.cycles += words

    def operate(self, count: float, *blocks: str) -> None:
        """Use each of the blocks `count` times. That adds no cycles."""
        for block in blocks:
            self.operations[block] += count
