"""Pricing a core's parts from the toggles of its mapped gates, on real samples."""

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
from spikewright.model.cache import cached_text
from spikewright.model.chunks import ignore_progress
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import PHASES, Phase, Workload
from spikewright.model.stages.learner import Learner
from spikewright.model.training.loop import copy_learner
from spikewright.sim.core.lockstep import Lockstep, affordable_samples

_CYCLES = 400_000  # to simulate in each phase
_PERIOD_LIMIT = 64
KINDS = ("logic", "clock")


@dataclass(frozen=True)
class Stimulus:
    """Real samples, for a trained learner to go on with."""

    samples: Array
    targets: Array
    test_samples: Array

    def half(self, number: int) -> "Stimulus":
        """The two halves share no sample, unless there is only one."""
        return Stimulus(*(a[number % len(a) :: 2] for a in vars(self).values()))


@dataclass(frozen=True)
class Measured:
    samples: int
    counts: dict[str, float]  # each part's operations, or its cycles
    pj: dict[str, dict[str, float]]  # by kind and part


class GateLevel:
    def __init__(self, hardware: Hardware, file: LibraryFile) -> None:
        self.hardware = hardware
        self.file = file

    @cached_property
    def mapped(self) -> Mapped:
        return map_core(self.hardware, self.file)

    @cached_property
    def netlist(self) -> Netlist:
        return Netlist(self.mapped, self.file.library)

    @cached_property
    def toggle_prices(self) -> dict[str, Array]:
        return self.netlist.toggle_prices()

    def _price_toggles(self, toggles: Array) -> dict[str, dict[str, float]]:
        """A clock that runs in every cycle follows no block's work, so it is control's."""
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
        trained: Learner,
        stimulus: Stimulus,
        advance: Callable[[float], None] = ignore_progress,
    ) -> dict[Phase, Measured]:
        """It fails if the gates differ from the model in a prediction, a counter or the state."""
        schedule = self.hardware.schedule
        results = {}
        link = GateLink(self.netlist, schedule)
        lockstep = Lockstep(copy_learner(trained), link)
        phases: list[Phase] = ["inference", "train"] if schedule.learns else ["inference"]
        for phase in phases:
            learns = phase == "train"
            samples, targets = (
                (stimulus.samples, stimulus.targets) if learns else (stimulus.test_samples, None)
            )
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
        cells = [each.cell for each in self.netlist.instances if each.part == part]
        return sum(cell.leakage_nw for cell in cells), sum(cell.area_um2 for cell in cells)

    def _characterise(self, runs: dict[Phase, Measured]) -> dict[str, Any]:
        def area_of_one(part: str) -> float:
            return self.leakage_and_area(part)[1] / copies[part]

        def each_pj(kind: str, part: str, phase: Phase) -> float:
            """An idle block's stray toggles are control's. Its price is the other phase's."""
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
            logic, clock = ({p: each_pj(kind, part, p) for p in PHASES} for kind in KINDS)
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
        trained: Learner,
        stimulus: Stimulus,
        advance: Callable[[float], None] = ignore_progress,
    ) -> tuple[dict[str, PartPrice], dict[str, Any]]:
        """Each part's price, and the netlist's figures."""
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
    """By phase, the pJ a sample of the fast estimate and of the gates, for the same samples."""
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
