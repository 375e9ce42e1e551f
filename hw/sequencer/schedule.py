"""A core's accesses, operations and cycles, as sums of the golden model's events.

Each step of a core's program names the event that says how often it runs. So the schedule is read
off the hardware, and the core's counters check it against the model.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spikewright.hw.sequencer.workload import Traffic, Workload
from spikewright.model.errors import InputError
from spikewright.model.stages.activity import Events, Memory, Phase


@dataclass(frozen=True)
class Count:
    """A weighted sum of events. `train:name` counts in that phase only."""

    terms: Mapping[str, float] = field(default_factory=dict)

    def __add__(self, other: Count) -> Count:
        names = {**self.terms, **other.terms}
        sums = {name: self.terms.get(name, 0) + other.terms.get(name, 0) for name in names}
        return Count({name: factor for name, factor in sums.items() if factor})

    def __mul__(self, factor: float) -> Count:
        return Count({name: own * factor for name, own in self.terms.items() if factor})

    def __sub__(self, other: Count) -> Count:
        return self + other * -1

    def expand(self, meanings: Mapping[str, Count]) -> Count:
        """The same count, with each name in `meanings` replaced by what it stands for."""
        parts = (
            (meanings[name].expand(meanings) if name in meanings else event(name)) * factor
            for name, factor in self.terms.items()
        )
        return sum(parts, NEVER)

    def under(self, prefix: str) -> Count:
        """The same count of one stage's events, by their names in a whole network."""
        terms = {}
        for term, factor in self.terms.items():
            only, colon, name = term.rpartition(":")
            terms[term if name == "samples" else f"{only}{colon}{prefix}{name}"] = factor
        return Count(terms)

    def evaluate(self, phase: Phase, events: Events, lanes: int) -> float:
        """Its value in a phase. An event may have a count for 1 lane, for 2, and so on."""
        total = 0.0
        for term, factor in self.terms.items():
            only, _, name = term.rpartition(":")
            if only not in ("", phase):
                continue
            if name not in events:
                raise InputError(f"This run did not count '{name}'. Train it again.")
            by_lanes = np.atleast_1d(events[name])
            total += factor * by_lanes[min(lanes, len(by_lanes)) - 1].item()
        return total


def event(name: str) -> Count:
    """Once for each of the model's events of this name. `train:name` counts only in learning."""
    return Count({name: 1})


NEVER = Count()
SAMPLES = event("samples")
LEARNED = event("train:samples")
CYCLES = "cycles"


@dataclass(frozen=True)
class Schedule:
    """What is known of a stage or a whole core without its netlist.

    Attributes:
        lanes: The most values in a word of memory.
        memories: Those that the host can reach, in the order of their numbers, and then the others.
        copies: How many units there are of each block.
        counters: What each counter gains: `CYCLES`, "<memory> read", "<memory> write", and each
            block. In a chain, `CYCLES` is summed over the stages, and each stage before the rule
            also has its own.
        values: The values that a memory's reads and writes use, where those are of whole words.
        learns: The rule learns on the core.
        checksums: The name of each checksum's register, and the stage whose output it sums.
        owners: The stage that each counter counts in, if that is not the rule.
    """

    lanes: int
    memories: list[Memory]
    copies: dict[str, int]
    counters: dict[str, Count]
    values: dict[str, Count]
    learns: bool = False
    checksums: dict[str, str] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_chain(cls, stages: dict[str, Schedule], *, learns: bool) -> Schedule:
        """A core's schedule, from those of its stages by name."""
        *fixed, rule = stages
        counters = {CYCLES: sum((own.counters[CYCLES] for own in stages.values()), NEVER)}
        owners: dict[str, str] = {}
        for stage, own in stages.items():
            named = {f"{stage} {CYCLES}": own.counters[CYCLES]} if stage != rule else {}
            named |= {name: count for name, count in own.counters.items() if name != CYCLES}
            counters |= named
            owners |= dict.fromkeys(named, stage) if stage != rule else {}
        memories = [memory for own in stages.values() for memory in own.memories]
        return cls(
            lanes=stages[rule].lanes,
            memories=sorted(memories, key=lambda memory: not memory.retained),
            copies={name: n for own in stages.values() for name, n in own.copies.items()},
            counters=counters,
            values={name: n for own in stages.values() for name, n in own.values.items()},
            learns=learns,
            checksums={f"{stage} checksum": stage for stage in fixed},
            owners=owners,
        )

    @property
    def counter_names(self) -> list[str]:
        """The counters and then the checksums, in the order of their registers."""
        return [*self.counters, *self.checksums]

    def event_names(self) -> set[str]:
        """Every event that it is a sum of."""
        counts = (*self.counters.values(), *self.values.values())
        return {term.rpartition(":")[2] for count in counts for term in count.terms}

    def with_events_under(self, prefix: str) -> Schedule:
        """A stage's schedule, with its events named as in a whole network."""
        counters = {name: count.under(prefix) for name, count in self.counters.items()}
        values = {name: count.under(prefix) for name, count in self.values.items()}
        return replace(self, counters=counters, values=values)

    def with_more_cycles(self, cycles: Count) -> Schedule:
        """The same, but busy for these cycles too."""
        return replace(self, counters=self.counters | {CYCLES: self.counters[CYCLES] + cycles})

    def count(self, phase: Phase, events: Events, samples: float = 1) -> dict[str, float]:
        """What each counter gains from `samples` samples that caused `events`."""
        events = events | {"samples": samples}
        return {name: c.evaluate(phase, events, self.lanes) for name, c in self.counters.items()}

    def slowest_stage_cycles(self, phase: Phase, events: Events) -> float:
        """The cycles of a mean sample in the stage that sets the pace of a stream of them."""
        counts = self.count(phase, events)
        fixed = [counts[f"{stage} {CYCLES}"] for stage in self.checksums.values()]
        return max([*fixed, counts[CYCLES] - sum(fixed)])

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
    def from_json(cls, keys: dict[str, Any]) -> Schedule:
        """The inverse of `dataclasses.asdict`."""
        counts: dict[str, Any] = {
            table: {name: Count(**count) for name, count in keys[table].items()}
            for table in ("counters", "values")
        }
        counts["memories"] = [Memory(**each) for each in keys["memories"]]
        return cls(**keys | counts)
