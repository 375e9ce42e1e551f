"""Pricing a core's parts from the toggles of its gates, on real samples.

A *part* is a kind of block, or *control*: all the logic that is in no block and no memory. After
layout, the cells of each memory are a part too.
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from spikewright.energy.estimate import logic_items
from spikewright.energy.gates.mapping import Mapped, cache_name, map_core
from spikewright.energy.gates.netlist import Netlist
from spikewright.energy.gates.simulator import GateLink, Toggles
from spikewright.energy.gates.wires import estimate_wires, layout_prices
from spikewright.energy.liberty.files import LibraryFile
from spikewright.energy.prices import PartPrice
from spikewright.energy.technology import LayoutPrices
from spikewright.hw.hardware import CONTROL, Hardware, tally_events
from spikewright.hw.sequencer.schedule import CYCLES
from spikewright.hw.sequencer.workload import Workload
from spikewright.model.cache import cached_text, digest_sources
from spikewright.model.chunks import ignore_progress
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import PHASES, Events, Phase
from spikewright.model.training.loop import mean_events
from spikewright.sim.core.lockstep import Lockstep, affordable_samples

_CYCLES = 400_000  # to simulate in each phase
_PERIOD_LIMIT = 64
_SOURCES = digest_sources(Path(__file__).parents[1])
KINDS = ("logic", "clock")


@dataclass(frozen=True)
class Stimulus:
    """Real samples, for a trained learner to go on with.

    Attributes:
        samples, targets: The levels of the samples to learn, and their right outputs.
        test_samples: The levels of the samples to predict.
    """

    samples: Array
    targets: Array
    test_samples: Array

    def half(self, number: int) -> Stimulus:
        """Every other sample from `number`, 0 or 1. The halves overlap only if there is one."""
        return Stimulus(*(a[number % len(a) :: 2] for a in vars(self).values()))


@dataclass(frozen=True)
class Measured:
    """What the gates did in one phase of a simulation, summed over its samples.

    Attributes:
        samples: The number of samples.
        counts: Each block's operations, each memory's accesses, and control's cycles.
        pj: The energy, by kind (`logic` or `clock`) and then by part.
        events: The model's events in a mean sample.
        toggles: What each net did.
    """

    samples: int
    counts: dict[str, float]
    pj: dict[str, dict[str, float]]
    events: Events
    toggles: Toggles


def _mean_events(model: Network, samples: Array, targets: Array | None) -> Events:
    """The events of a mean one of `samples`, which `model` learns or else predicts."""
    phase: Phase = "inference" if targets is None else "train"
    model.take_events(phase)
    if targets is None:
        model.predict(samples)
    else:
        model.learn(samples, targets)
    return mean_events(tally_events(model.design, model.take_events(phase)), len(samples))


class Gates(ABC):
    """The gates of the core `hardware`, in the Liberty library `file`, to simulate and price.

    Attributes:
        comparisons: The values that the last simulation compared with the model.
    """

    is_laid_out: bool

    def __init__(self, hardware: Hardware, file: LibraryFile) -> None:
        self.hardware = hardware
        self.file = file
        self.comparisons = 0

    @property
    @abstractmethod
    def netlist(self) -> Netlist:
        """The cells, with their data from the library."""

    @property
    @abstractmethod
    def wires(self) -> Array:
        """The pF of each net, beyond its pins."""

    @abstractmethod
    def idle_pj(self) -> float | None:
        """The energy of a cycle in which the core rests, if its clock can stop."""

    @cached_property
    def toggle_prices(self) -> dict[str, Array]:
        """`Netlist.toggle_prices`, computed once."""
        return self.netlist.toggle_prices(self.wires, is_laid_out=self.is_laid_out)

    def price_toggles(self, toggles: Toggles) -> dict[str, dict[str, float]]:
        """The pJ of `toggles`, by kind and part.

        A clock that pulses in every cycle follows no block's work, so it is charged to control.
        """
        prices = self.toggle_prices
        edges = toggles.edges
        clocks = np.array(list(self.netlist.clocks))
        runs_always = edges[clocks] == 2 * toggles.cycles
        steady = clocks[runs_always]
        gated = clocks[~runs_always]
        is_data = ~np.isin(np.arange(len(edges)), clocks)
        clock = {part: float(pj[gated] @ edges[gated]) for part, pj in prices.items()}
        clock[CONTROL] += sum(float(pj[steady] @ edges[steady]) for pj in prices.values())
        return {
            "logic": {part: float(pj @ (edges * is_data)) for part, pj in prices.items()},
            "clock": clock,
        }

    def open_link(self) -> GateLink:
        """A new simulation, just after reset."""
        return GateLink(self.netlist, None if self.is_laid_out else self.hardware.schedule)

    def simulate(
        self,
        trained: Network,
        stimulus: Stimulus,
        advance: Callable[[float], None] = ignore_progress,
    ) -> dict[Phase, Measured]:
        """Run `stimulus` through the gates, from the state of `trained`, and measure each phase.

        A copy of the model runs beside them. It fails if the gates differ from that in a
        prediction, a counter or the state. `advance` is told each share that is done.
        """
        schedule = self.hardware.schedule
        results = {}
        link = self.open_link()
        lockstep = Lockstep(trained.copy(), link)
        phases: list[Phase] = ["inference", "train"] if schedule.learns else ["inference"]
        for phase in phases:
            learns = phase == "train"
            samples = stimulus.samples if learns else stimulus.test_samples
            targets = stimulus.targets if learns else None
            count = max(affordable_samples(trained, samples, targets, _CYCLES), 4)
            period = min(trained.period, _PERIOD_LIMIT) if learns else 1
            rows = np.arange(count + -count % period) % len(samples)
            targets = None if targets is None else targets[rows]
            events = _mean_events(lockstep.model.copy(), samples[rows], targets)
            if targets is not None:
                lockstep.learn(samples[rows], targets, lambda share: advance(0.8 * share))
            else:
                lockstep.predict(samples[rows], lambda share: advance(0.2 * share))
            found = lockstep.counts[phase]
            counts = {name: float(found[name]) for name in schedule.copies}
            counts |= {
                each.name: found[f"{each.name} read"] + found[f"{each.name} write"]
                for each in schedule.memories
            }
            counts[CONTROL] = found[CYCLES]
            toggles = link.take_toggles()
            pj = self.price_toggles(toggles)
            results[phase] = Measured(len(rows), counts, pj, events, toggles)
        self.comparisons = lockstep.comparisons
        return results

    def leakage_and_area(self, part: str) -> tuple[float, float]:
        """The leakage in nW and the area in µm² of all copies of a part."""
        cells = [each.cell for each in self.netlist.instances if each.part == part]
        return sum(cell.leakage_nw for cell in cells), sum(cell.area_um2 for cell in cells)

    def price_parts(self, runs: dict[Phase, Measured]) -> dict[str, PartPrice]:
        """The price of each part, from what `simulate` measured."""

        def area_of_one(part: str) -> float:
            return areas[part][1] / copies[part]

        def each_pj(kind: str, part: str, phase: Phase) -> float:
            """The energy of one operation of a block, or of one cycle of control.

            A block that is idle in this phase takes its price from the other phase, and its stray
            toggles are charged to control.
            """
            run = runs.get(phase, runs["inference"])
            pj = run.pj[kind]
            counts = run.counts
            if part == CONTROL:
                idle = sum(value for name, value in pj.items() if not counts[name])
                return (pj[CONTROL] + idle) / counts[CONTROL]
            if busy := next((each for each in (run, *runs.values()) if each.counts[part]), None):
                return busy.pj[kind].get(part, 0) / busy.counts[part]
            # It never ran, so it costs as much for its area as the blocks that did.
            worked = [name for name in pj if counts[name] and name != CONTROL]
            area = sum(counts[name] * area_of_one(name) for name in worked)
            return sum(pj[name] for name in worked) / area * area_of_one(part) if area else 0

        copies = self.hardware.copies()
        if self.is_laid_out:
            copies |= {memory.name: 1 for memory in self.hardware.memories()}
        areas = {part: self.leakage_and_area(part) for part in copies}
        gates = "gates and extracted wires" if self.is_laid_out else "gates and modelled wires"
        parts = {}
        for part in copies:
            logic = {phase: each_pj("logic", part, phase) for phase in PHASES}
            clock = {phase: each_pj("clock", part, phase) for phase in PHASES}
            ran = any(run.counts[part] for run in runs.values())
            how = f"simulated {gates}" if ran else "the area of a block that never ran,"
            parts[part] = PartPrice(
                logic, clock, f"estimated: {how} of {self.file.name}", *areas[part]
            )
        path_ns = self.netlist.critical_path_ns(self.wires if self.is_laid_out else None)
        parts[CONTROL] = replace(parts[CONTROL], critical_path_ns=path_ns, idle_pj=self.idle_pj())
        return parts

    def figures(self, prices: dict[str, PartPrice]) -> dict[str, Any]:
        """The `netlist` of `energy.json`."""
        return {
            "cells": len(self.netlist.instances),
            "flip_flops": len(self.netlist.flip_flops),
            "clock_gates": len(self.netlist.clock_gates),
            "critical_path_ns": prices[CONTROL].critical_path_ns,
        }


class GateLevel(Gates):
    """A core that Yosys maps, with its memories left out, and with a model of its wires.

    Mapping is slow, so it waits until something needs the netlist.
    """

    is_laid_out = False

    @cached_property
    def mapped(self) -> Mapped:
        """Yosys's mapping of the core."""
        return map_core(self.hardware, self.file)

    @cached_property
    def netlist(self) -> Netlist:
        """That mapping, with each cell's data from the library."""
        return Netlist(self.mapped.module, self.file.library, self.hardware.schedule)

    @cached_property
    def wires(self) -> Array:
        """What layout is expected to add to each net."""
        return estimate_wires(self.netlist)

    def idle_pj(self) -> float | None:
        """That of the one gate before the whole core."""
        return layout_prices(self.netlist).idle_pj

    def characterise(
        self,
        trained: Network,
        stimulus: Stimulus,
        advance: Callable[[float], None] = ignore_progress,
    ) -> tuple[dict[str, PartPrice], dict[str, Any], LayoutPrices]:
        """Each part's price after `simulate`, the netlist's `figures`, and its `layout_prices`.

        All three are cached.
        """

        def measure() -> str:
            prices = self.price_parts(self.simulate(trained, stimulus, advance))
            parts = {name: asdict(price) for name, price in prices.items()}
            layout = layout_prices(self.netlist).model_dump()
            return json.dumps([parts, self.figures(prices), layout])

        arrays = [*trained.state().values(), *vars(stimulus).values()]
        # The prices name their library, so a renamed one needs an entry of its own.
        inputs = [ascii([self.file.name, _SOURCES]).encode(), *(each.tobytes() for each in arrays)]
        seen = hashlib.sha256(b"".join(inputs)).hexdigest()[:16]
        name = f"{cache_name(self.hardware, self.file)}-{seen}-{_CYCLES}.json"
        parts, figures, layout = json.loads(cached_text(name, measure))
        prices = {name: PartPrice(**price) for name, price in parts.items()}
        return prices, figures, LayoutPrices(**layout)


def compare(
    prices: dict[str, PartPrice], runs: dict[Phase, Measured]
) -> dict[Phase, dict[str, float]]:
    """By phase, one sample's pJ as counts times `prices`, beside what the gates took in `runs`."""
    compared = {}
    for phase, run in runs.items():
        operations = {name: run.counts[name] for name in prices if name != CONTROL}
        items = list(logic_items(prices, phase, Workload(0, {}, operations, run.counts[CONTROL])))
        figures: dict[str, float] = {"samples": run.samples}
        for kind in KINDS:
            estimated = sum(item.count * item.pj_each for item in items if item.kind == kind)
            figures[f"{kind}_pj_estimated"] = estimated / run.samples
            figures[f"{kind}_pj_gate_level"] = sum(run.pj[kind].values()) / run.samples
        compared[phase] = figures
    return compared
