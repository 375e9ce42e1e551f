"""The energy of one sample: counted operations and accesses, times their prices."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from spikewright.energy.cells import CellCounts
from spikewright.energy.memory_prices import MemoryPrice, MemoryTable
from spikewright.energy.prices import PartPrice
from spikewright.hw.hardware import CONTROL, Hardware
from spikewright.hw.sequencer.words import depth_of, width_of
from spikewright.hw.sequencer.workload import Workload
from spikewright.hw.shell.core import REST_CYCLES
from spikewright.model.stages.activity import PHASES, Events, Memory, Phase

KINDS = ("memory", "logic", "clock", "leakage")
_IN_EVERY_CYCLE = (f"{CONTROL} clock", "memories clock")
_SOUND_BYTES = 2
_SYNAPTIC = ("accumulator", "weighted_sum")


@dataclass(frozen=True)
class EnergyItem:
    """One line of the estimate: something that a sample does, how often, and at what price.

    Attributes:
        name: What the report calls it, such as `weights read`.
        phase: `train` or `inference`.
        kind: One of `KINDS`.
        part: The memory or block that it is charged to, or else `clock` or `leakage`.
        count: The accesses, operations or cycles in a mean sample.
        pj_each: The energy of one of them.
        source: Where that price is from, starting with `quoted` or `estimated`.
    """

    name: str
    phase: Phase
    kind: str
    part: str
    count: float
    pj_each: float
    source: str


def logic_items(prices: dict[str, PartPrice], phase: Phase, work: Workload) -> Iterator[EnergyItem]:
    """The logic and clock items of `work`: each block's operations, and the cycles of control."""
    counts = dict(work.operations) | ({CONTROL: work.cycles} if CONTROL in prices else {})
    for name, count in counts.items():
        price = prices[name]
        yield EnergyItem(name, phase, "logic", name, count, price.logic_pj[phase], price.source)
        if price.clock_pj:
            source = (
                f"estimated: clock pulses for {'a cycle' if name == CONTROL else 'an operation'}"
            )
            yield EnergyItem(
                f"{name} clock", phase, "clock", "clock", count, price.clock_pj[phase], source
            )


def fastest_clock_mhz(path_ns: float) -> float:
    """The fastest clock that a path of this delay meets, rounded down to three digits."""
    limit = 1000 / path_ns
    decimals = 2 - math.floor(math.log10(limit))
    return round(math.floor(limit * 10.0**decimals) / 10.0**decimals, decimals)


class Estimate:
    """The energy, latency and area of one core under one set of prices.

    Args:
        hardware: The core.
        parts: The price of each kind of block, and of control.
        table: The prices of memories, or the price of each.

    Attributes:
        clock_mhz: The design's clock, or a lower one if the critical path cannot meet that.
        memories: The price of each of the core's memories.
    """

    def __init__(
        self,
        hardware: Hardware,
        parts: dict[str, PartPrice],
        table: MemoryTable | dict[Memory, MemoryPrice],
    ) -> None:
        design = hardware.network.design
        self.hardware = hardware
        self.parts = parts
        self.lanes = design.hardware.lanes
        self.clock_mhz = design.energy.clock_mhz
        self._notes = []
        path_ns = max((price.critical_path_ns or 0 for price in parts.values()), default=0)
        if path_ns * self.clock_mhz > 1000:
            self.clock_mhz = fastest_clock_mhz(path_ns)
            self._notes.append(
                f"A critical path of {path_ns:.2f} ns cannot meet the design's clock of "
                f"{design.energy.clock_mhz:g} MHz. Latency, power and leakage energy are given at "
                f"{self.clock_mhz:g} MHz."
            )
        if isinstance(table, MemoryTable):
            table = table.price_all(hardware.memories(), self.lanes)
        self.memories = table

    def _totals(self, figure: str) -> dict[str, float]:
        """A figure over all logic and over all memory, where the technology has it."""
        parts = {
            "logic": [getattr(price, figure) for price in self.parts.values()],
            "memory": [getattr(price, figure) for price in self.memories.values()],
        }
        return {part: sum(values) for part, values in parts.items() if None not in values}

    def sram_items(self, phase: Phase, work: Workload) -> Iterator[EnergyItem]:
        """What `work` costs inside the SRAMs."""
        for (memory, access), traffic in work.traffic.items():
            price = self.memories[memory]
            name = f"{memory.name} {access}"
            count = traffic.words if price.per_word else traffic.values
            pj = price.pj[access]
            yield EnergyItem(name, phase, "memory", memory.name, count, pj, price.source)

    def cell_items(self, phase: Phase, work: Workload) -> Iterator[EnergyItem]:
        """What `work` costs in standard cells and wires, those of the memories included."""
        yield from logic_items(self.parts, phase, work)
        for (memory, access), traffic in work.traffic.items():
            price = self.memories[memory]
            name = f"{memory.name} {access}"
            source = price.source
            if price.pj[access]:
                name += " wires"
                source = "estimated: the cells and wires between the logic and this SRAM"
            pj = price.cells_pj.get((phase, access), 0)
            yield EnergyItem(name, phase, "memory", memory.name, traffic.words, pj, source)
        pj = sum(price.cycle_pj for price in self.memories.values())
        source = "estimated: the clock tree's branches to the memories"
        yield EnergyItem("memories clock", phase, "clock", "clock", work.cycles, pj, source)

    def items(self, phase: Phase, work: Workload) -> list[EnergyItem]:
        """Every item that costs energy in `work`, which is one sample's workload in `phase`."""
        items = [*self.cell_items(phase, work), *self.sram_items(phase, work)]
        for part, leakage_nw in self._totals("leakage_nw").items():
            source = f"estimated: {leakage_nw / 1000:.3g} µW at {self.clock_mhz:g} MHz"
            cycle_pj = leakage_nw / self.clock_mhz / 1000
            items.append(
                EnergyItem(
                    f"{part} leakage", phase, "leakage", "leakage", work.cycles, cycle_pj, source
                )
            )
        return [item for item in items if item.count and item.pj_each]

    def by_kind(self, phase: Phase, events: Events) -> dict[str, float]:
        """The pJ that one sample's `events` cost, by kind. It is empty for a phase off the chip."""
        work = self.hardware.workload(phase, events)
        totals = dict[str, float]()
        for item in self.items(phase, work) if work else []:
            totals[item.kind] = totals.get(item.kind, 0) + item.count * item.pj_each
        return totals

    def _wakings(self) -> int:
        """How often the clock starts in a sample. A microphone gives its values one at a time."""
        network = self.hardware.network
        return network.shape.inputs // _SOUND_BYTES if network.design.data.rate else 1

    def average_power_mw(self, work: Workload) -> dict[str, float] | None:
        """By cause, the power of a device that does `work` at the design's rate, and else rests.

        It is None if the core cannot keep up.
        """
        rate = self.hardware.network.design.energy.samples_per_second
        spare_cycles = 1e6 * self.clock_mhz - rate * work.cycles
        if spare_cycles < 0:
            return None
        items = [item for item in self.items("inference", work) if item.kind != "leakage"]
        running_pj = sum(item.pj_each for item in items if item.name in _IN_EVERY_CYCLE)
        control = self.parts.get(CONTROL)
        idle_pj = running_pj if control is None or control.idle_pj is None else control.idle_pj
        winding_down = min(rate * self._wakings() * REST_CYCLES, spare_cycles)
        pj = {
            "samples": rate * sum(item.count * item.pj_each for item in items),
            "waking": winding_down * running_pj,
            "idle_clock": (spare_cycles - winding_down) * idle_pj,
            "leakage": 1000 * sum(self._totals("leakage_nw").values()),
        }
        return {cause: each / 1e9 for cause, each in pj.items() if each}

    def inventory(self, cells: dict[str, CellCounts]) -> dict[str, Any]:
        """The `blocks` and `memories` of `energy.json`, given the `cells` of each part."""
        copies = self.hardware.copies()
        return {
            "blocks": {
                name: asdict(own)
                | {
                    "cells": own.total,
                    "copies": copies[name],
                    "area_um2": self.parts[name].area_um2,
                }
                for name, own in cells.items()
            },
            "memories": [
                {
                    "name": memory.name,
                    "depth": depth_of(memory, self.lanes),
                    "width": width_of(memory, self.lanes),
                    "bytes": memory.size_bytes,
                    "retained": memory.retained,
                    "tiling": price.tiling,
                    "outside": price.outside,
                }
                for memory, price in self.memories.items()
            ],
        }

    def summarise(self, activity: dict[Phase, Events]) -> dict[str, Any]:
        """The figures of `energy.json`. A phase that does not run on the chip has none."""
        summary: dict[str, Any] = {"clock_mhz": self.clock_mhz, "lanes": self.lanes, "items": []}
        for phase in PHASES:
            names = (
                "pj_per_sample",
                "cycles_per_sample",
                "latency_us",
                "power_mw",
                "pj_per_synaptic_operation",
            )
            figures: list[float | None] = [None] * len(names)
            if work := self.hardware.workload(phase, activity[phase]):
                items = self.items(phase, work)
                summary["items"] += map(asdict, items)
                pj = sum(item.count * item.pj_each for item in items)
                us = work.cycles / self.clock_mhz
                operations = sum(work.operations.get(name, 0) for name in _SYNAPTIC)
                figures = [
                    pj,
                    work.cycles,
                    us,
                    pj / us / 1000 if us else None,
                    pj / operations if operations else None,
                ]
            summary |= {
                f"{phase}_{name}": value for name, value in zip(names, figures, strict=True)
            }
        rate = self.hardware.network.design.energy.samples_per_second
        work = self.hardware.workload("inference", activity["inference"])
        by_cause = self.average_power_mw(work) if work else None
        notes = list(self._notes)
        if work and by_cause is None:
            notes.append(
                f"At {self.clock_mhz:g} MHz the core is busy for over a second with {rate:g} "
                "samples, so there is no average power. Lower energy.samples_per_second."
            )
        return summary | {
            "samples_per_second": rate,
            "average_power_mw": None if by_cause is None else sum(by_cause.values()),
            "average_power_mw_by_cause": by_cause or {},
            "area_um2": self._totals("area_um2"),
            "leakage_nw": self._totals("leakage_nw"),
            "has_rtl": self.hardware.has_rtl,
            "warnings": notes
            + [
                f"The memory '{memory.name}': {price.outside}."
                for memory, price in self.memories.items()
                if price.outside
            ],
        }
