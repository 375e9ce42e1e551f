"""A core's accesses, operations and cycles, as sums of the golden model's events.

Each step of a core's program names the event that says how often it runs. So the schedule is read
off the hardware, and the core's counters check it against the model.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from spikewright.model.errors import InputError
from spikewright.model.stages.activity import Events, Memory, Phase, Traffic, Workload


@dataclass(frozen=True)
class Count:
    """A weighted sum of events. `train:name` counts in that phase only."""

    terms: Mapping[str, float] = field(default_factory=dict)

    def __add__(self, other: "Count") -> "Count":
        names = {**self.terms, **other.terms}
        sums = {name: self.terms.get(name, 0) + other.terms.get(name, 0) for name in names}
        return Count({name: factor for name, factor in sums.items() if factor})

    def __mul__(self, factor: float) -> "Count":
        return Count({name: own * factor for name, own in self.terms.items() if factor})

    def __sub__(self, other: "Count") -> "Count":
        return self + other * -1

    def expand(self, meanings: Mapping[str, "Count"]) -> "Count":
        """The same count, with each name in `meanings` replaced by what it stands for."""
        parts = (
            (meanings[name].expand(meanings) if name in meanings else event(name)) * factor
            for name, factor in self.terms.items()
        )
        return sum(parts, NEVER)

    def evaluate(self, phase: Phase, events: Events, lanes: int) -> float:
        total = 0.0
        for term, factor in self.terms.items():
            only, _, name = term.rpartition(":")
            if only not in ("", phase):
                continue
            if name not in events:
                raise InputError(f"This run did not count '{name}'. Train it again.")
            by_lanes = events[name] if hasattr(events[name], "__len__") else [events[name]]
            total += factor * by_lanes[min(lanes, len(by_lanes)) - 1]
        return total


def event(name: str) -> Count:
    return Count({name: 1})


NEVER = Count()
SAMPLES = event("samples")
LEARNED = event("train:samples")
CYCLES = "cycles"


@dataclass(frozen=True)
class Schedule:
    """What is known of a core without its netlist."""

    lanes: int
    learns: bool
    memories: list[Memory]
    copies: dict[str, int]  # of each unit
    counters: dict[str, Count]  # CYCLES, "<memory> read", "<memory> write", and each unit
    values: dict[str, Count]  # the values that a memory's accesses use

    def count(self, phase: Phase, events: Events, samples: float = 1) -> dict[str, float]:
        """What each counter gains from `samples` samples that caused `events`."""
        events = events | {"samples": samples}
        return {name: c.evaluate(phase, events, self.lanes) for name, c in self.counters.items()}

    def workload(self, phase: Phase, events: Events) -> Workload | None:
        """The cost of a mean sample, or None if the phase does not run on the chip."""
        if phase == "train" and not self.learns:
            return None
        counts = self.count(phase, events)
        events = events | {"samples": 1}
        traffic: dict[tuple[Memory, str], Traffic] = defaultdict(Traffic)
        for memory in self.memories:
            for kind in ("read", "write"):
                if (name := f"{memory.name} {kind}") in counts:
                    values = self.values[name].evaluate(phase, events, self.lanes)
                    traffic[memory, kind] = Traffic(values, counts[name])
        operations = {name: counts[name] for name in self.copies}
        return Workload(self.lanes, traffic, operations, counts[CYCLES])

    @classmethod
    def from_json(cls, keys: dict[str, Any]) -> "Schedule":
        counts = {
            table: {name: Count(**count) for name, count in keys[table].items()}
            for table in ("counters", "values")
        }
        memories = [Memory(**each) for each in keys["memories"]]
        return cls(keys["lanes"], keys["learns"], memories, keys["copies"], **counts)
