"""Pricing a core's parts from the toggles of its mapped gates, on real samples.

A *part* is a kind of block, or *control*: all the logic that is in no block and no memory.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spikewright.energy.estimate import logic_items
from spikewright.energy.gates.mapping import Mapped, cache_name, map_core
from spikewright.energy.gates.netlist import Netlist
from spikewright.energy.gates.simulator import GateLink
from spikewright.energy.liberty.files import LibraryFile
from spikewright.energy.prices import PartPrice
from spikewright.hw.hardware import CONTROL, Hardware
from spikewright.hw.sequencer.schedule import CYCLES
from spikewright.hw.sequencer.workload import Workload
from spikewright.model.cache import cached_text
from spikewright.model.chunks import ignore_progress
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import PHASES, Phase
from spikewright.sim.core.lockstep import Lockstep, affordable_samples

_CYCLES = 400_000  # to simulate in each phase
_PERIOD_LIMIT = 64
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

    def half(self, number: int) -> "Stimulus":
        """Every other sample from `number`, 0 or 1. The halves overlap only if there is one."""
        return Stimulus(*(a[number % len(a) :: 2] for a in vars(self).values()))


@dataclass(frozen=True)
class Measured:
    """What the gates did in one phase of a simulation, summed over its samples.

    Attributes:
        samples: The number of samples.
        counts: Each block's operations, and control's cycles.
        pj: The energy, by kind (`logic` or `clock`) and then by part.
    """

    samples: int
    counts: dict[str, float]
    pj: dict[str, dict[str, float]]


class GateLevel:
    """The core `hardware` mapped to the Liberty library `file`, to be simulated and priced.

    Mapping is slow, so it waits until something needs the netlist.
    """

    def __init__(self, hardware: Hardware, file: LibraryFile) -> None:
        self.hardware = hardware
        self.file = file

    @cached_property
    def mapped(self) -> Mapped:
        """Yosys's mapping of the core."""
        return map_core(self.hardware, self.file)

    @cached_property
    def netlist(self) -> Netlist:
        """That mapping, with each cell's data from the library."""
        return Netlist(self.mapped, self.file.library)

    @cached_property
    def toggle_prices(self) -> dict[str, Array]:
        """`Netlist.toggle_prices`, computed once."""
        return self.netlist.toggle_prices()

    def _price_toggles(self, toggles: Array) -> dict[str, dict[str, float]]:
        """The pJ of each net's `toggles`, by kind and part.

        A clock that pulses in every cycle follows no block's work, so it is charged to control.
        """
        prices = self.toggle_prices
        clocks = np.array(self.netlist.clocks)
        runs_always = toggles[clocks] == toggles[clocks[0]]
        steady = clocks[runs_always]
        gated = clocks[~runs_always]
        is_data = ~np.isin(np.arange(len(toggles)), self.netlist.clocks)
        clock = {part: float(pj[gated] @ toggles[gated]) for part, pj in prices.items()}
        clock[CONTROL] += sum(float(pj[steady] @ toggles[steady]) for pj in prices.values())
        return {
            "logic": {part: float(pj @ (toggles * is_data)) for part, pj in prices.items()},
            "clock": clock,
        }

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
        link = GateLink(self.netlist, schedule)
        lockstep = Lockstep(trained.copy(), link)
        phases: list[Phase] = ["inference", "train"] if schedule.learns else ["inference"]
        for phase in phases:
            learns = phase == "train"
            samples = stimulus.samples if learns else stimulus.test_samples
            targets = stimulus.targets if learns else None
            count = max(affordable_samples(trained, samples, targets, _CYCLES), 4)
            if targets is not None:
                period = min(trained.period, _PERIOD_LIMIT)
                rows = np.arange(count + -count % period) % len(samples)
                lockstep.learn(samples[rows], targets[rows], lambda share: advance(0.8 * share))
            else:
                rows = np.arange(count) % len(samples)
                lockstep.predict(samples[rows], lambda share: advance(0.2 * share))
            counts = {name: float(lockstep.counts[phase][name]) for name in schedule.copies}
            counts[CONTROL] = lockstep.counts[phase][CYCLES]
            results[phase] = Measured(len(rows), counts, self._price_toggles(link.take_toggles()))
        return results

    def leakage_and_area(self, part: str) -> tuple[float, float]:
        """The leakage in nW and the area in µm² of all copies of a part."""
        cells = [each.cell for each in self.netlist.instances if each.part == part]
        return sum(cell.leakage_nw for cell in cells), sum(cell.area_um2 for cell in cells)

    def _characterise(self, runs: dict[Phase, Measured]) -> dict[str, Any]:
        def area_of_one(part: str) -> float:
            return self.leakage_and_area(part)[1] / copies[part]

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
            for busy in (each for each in (run, *runs.values()) if each.counts[part]):
                return busy.pj[kind].get(part, 0) / busy.counts[part]
            # It never ran, so it costs as much for its area as the blocks that did.
            worked = [name for name in pj if counts[name] and name != CONTROL]
            area = sum(counts[name] * area_of_one(name) for name in worked)
            return sum(pj[name] for name in worked) / area * area_of_one(part)

        parts = {}
        copies = self.hardware.copies()
        for part in copies:
            logic = {phase: each_pj("logic", part, phase) for phase in PHASES}
            clock = {phase: each_pj("clock", part, phase) for phase in PHASES}
            ran = any(run.counts[part] for run in runs.values())
            how = "simulated gates" if ran else "the area of a block that never ran,"
            source = f"estimated: {how} of {self.file.name}"
            parts[part] = asdict(PartPrice(logic, clock, source, *self.leakage_and_area(part)))
        netlist = self.netlist
        path_ns = netlist.critical_path_ns()
        parts[CONTROL]["critical_path_ns"] = path_ns
        return {
            "parts": parts,
            "netlist": {
                "cells": len(netlist.instances),
                "flip_flops": len(netlist.flip_flops),
                "clock_gates": len(netlist.clock_gates),
                "critical_path_ns": path_ns,
            },
        }

    def characterise(
        self,
        trained: Network,
        stimulus: Stimulus,
        advance: Callable[[float], None] = ignore_progress,
    ) -> tuple[dict[str, PartPrice], dict[str, Any]]:
        """Each part's price, from `simulate` with the same arguments, and the netlist's figures.

        The figures are its cells, flip-flops, clock gates and critical path. Both results are
        cached.
        """
        arrays = [*trained.state().values(), *vars(stimulus).values()]
        # The prices name their library, so a renamed one needs an entry of its own.
        inputs = [ascii(self.file.name).encode(), *(array.tobytes() for array in arrays)]
        seen = hashlib.sha256(b"".join(inputs)).hexdigest()[:16]
        text = cached_text(
            f"{cache_name(self.hardware, self.file)}-{seen}-{_CYCLES}.json",
            lambda: json.dumps(self._characterise(self.simulate(trained, stimulus, advance))),
        )
        found = json.loads(text)
        prices = {name: PartPrice(**price) for name, price in found["parts"].items()}
        return prices, found["netlist"]


def compare(
    prices: dict[str, PartPrice], runs: dict[Phase, Measured]
) -> dict[Phase, dict[str, float]]:
    """By phase, one sample's pJ as counts times `prices`, beside what the gates took in `runs`."""
    compared = {}
    for phase, run in runs.items():
        operations = {name: count for name, count in run.counts.items() if name != CONTROL}
        items = list(logic_items(prices, phase, Workload(0, {}, operations, run.counts[CONTROL])))
        figures: dict[str, float] = {"samples": run.samples}
        for kind in KINDS:
            estimated = sum(item.count * item.pj_each for item in items if item.kind == kind)
            figures[f"{kind}_pj_estimated"] = estimated / run.samples
            figures[f"{kind}_pj_gate_level"] = sum(run.pj[kind].values()) / run.samples
        compared[phase] = figures
    return compared
