"""Energy a sample: counted operations and accesses, times a technology's prices."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from spikewright.energy.cells import Cells
from spikewright.energy.prices import price_block, price_memory
from spikewright.energy.technology import Technology
from spikewright.model.activity import PHASES, Events, Phase, Workload
from spikewright.model.learner import Learner

KINDS = ("memory", "logic", "clock", "leakage")


@dataclass(frozen=True)
class Item:
    name: str
    phase: Phase
    kind: str
    part: str  # the memory or block
    count: float  # a sample
    pj_each: float
    source: str


class Estimate:
    def __init__(self, learner: Learner, cells: dict[str, Cells], technology: Technology) -> None:
        self.learner, self.cells, self.technology = learner, cells, technology
        design = learner.design
        self.lanes, self.clock_mhz = design.hardware.lanes, design.energy.clock_mhz
        self.copies = {name: self.lanes if learner.is_in_every_lane(name) else 1 for name in cells}
        self.blocks = {
            name: price_block(technology, design.formats, name, cells[name]) for name in cells
        }
        self.memories = {
            memory: price_memory(technology, memory, self.lanes) for memory in learner.memories()
        }

    def _dynamic_items(self, phase: Phase, work: Workload) -> Iterator[Item]:
        for (memory, access), traffic in work.traffic.items():
            price = self.memories[memory]
            count = traffic.words if price.per_word else traffic.values
            name = f"{memory.name} {access}"
            yield Item(name, phase, "memory", memory.name, count, price.pj[access], price.source)
        for name, count in work.operations.items():
            block = self.blocks[name]
            yield Item(name, phase, "logic", name, count, block.operation_pj, block.source)

    def _static_items(self, phase: Phase, cycles: float) -> Iterator[Item]:
        clock_pj = self.technology.logic.clock_pj_per_flip_flop
        if clock_pj is not None:
            flip_flops = sum(self.copies[name] * c.flip_flops for name, c in self.cells.items())
            source = f"estimated: {flip_flops} flip-flops, no clock gating"
            yield Item("clock", phase, "clock", "clock", cycles, flip_flops * clock_pj, source)
        for part, leakage_nw in self._totals("leakage_nw").items():
            source = f"estimated: {leakage_nw / 1000:.3g} µW at {self.clock_mhz:g} MHz"
            cycle_pj = leakage_nw / self.clock_mhz / 1000
            yield Item(f"{part} leakage", phase, "leakage", "leakage", cycles, cycle_pj, source)

    def _totals(self, figure: str) -> dict[str, float]:
        """A figure over all logic and over all memory, where the technology has it."""
        parts = {
            "logic": [(getattr(p, figure), self.copies[name]) for name, p in self.blocks.items()],
            "memory": [(getattr(price, figure), 1) for price in self.memories.values()],
        }
        return {
            part: sum(value * copies for value, copies in rows)
            for part, rows in parts.items()
            if all(value is not None for value, _ in rows)
        }

    def _inventory(self) -> dict[str, Any]:
        return {
            "blocks": {
                name: asdict(cells) | {"cells": cells.total, "copies": self.copies[name]}
                for name, cells in self.cells.items()
            },
            "memories": [
                {
                    "name": memory.name,
                    "depth": memory.depth(self.lanes),
                    "width": memory.width(self.lanes),
                    "bytes": memory.size_bytes,
                    "retained": memory.retained,
                    "tiling": price.tiling,
                }
                for memory, price in self.memories.items()
            ],
            "area_um2": self._totals("area_um2"),
        }

    def summarise(self, activity: dict[Phase, Events]) -> dict[str, Any]:
        """The content of `energy.json`. A phase that does not run on the chip has no total."""
        summary: dict[str, Any] = {"technology": self.technology.name, "clock_mhz": self.clock_mhz}
        items: list[Item] = []
        for phase in PHASES:
            work = self.learner.schedule(phase, activity[phase])
            priced = []
            if work is not None:
                priced = [
                    *self._dynamic_items(phase, work),
                    *self._static_items(phase, work.cycles),
                ]
            items += [item for item in priced if item.count]
            total = sum(item.count * item.pj_each for item in priced)
            summary[f"{phase}_pj_per_sample"] = total if work else None
            summary[f"{phase}_cycles_per_sample"] = work.cycles if work else None
        return summary | {"items": [asdict(item) for item in items]} | self._inventory()
