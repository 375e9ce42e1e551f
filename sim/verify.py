"""Checking one block's Verilog against the golden model."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from amaranth.lib import wiring

from spikewright.model.arithmetic import Array
from spikewright.model.design import Design
from spikewright.model.learner import Learner
from spikewright.model.scenario import Scenario
from spikewright.sim.icarus import simulate
from spikewright.sim.plans import plan_codec, plan_stream


@dataclass(frozen=True)
class BlockCheck:
    passed: bool
    comparisons: int
    cycles: int
    stimulus: dict[str, int]  # input items by origin
    verilog_sha256: str
    failure: str | None
    waveform: str | None


def record_stimulus(learner: Learner, scenario: Scenario, samples: int) -> dict[str, Array]:
    """Run `learner` on about `samples` training samples, an equal share from each task."""
    share = -(-samples // len(scenario.tasks))
    return learner.record(
        np.concatenate([task.samples[:share] for task in scenario.tasks])[:samples],
        np.concatenate([task.targets[:share] for task in scenario.tasks])[:samples],
    )


def check_block(
    design: Design,
    block: wiring.Component,
    verilog: str,
    top: str,
    recorded: Array | None,
    folder: Path,
) -> BlockCheck:
    if hasattr(block, "i"):
        plan = plan_stream(block, recorded, design.seed)
    else:
        plan = plan_codec(block, design.formats, design.seed)
    waveform = folder / f"{top}.vcd"
    verdict = simulate(verilog, top, plan, waveform)
    return BlockCheck(
        passed=verdict.failure is None,
        comparisons=verdict.comparisons,
        cycles=verdict.cycles,
        stimulus=plan["stimulus"],
        verilog_sha256=hashlib.sha256(verilog.encode()).hexdigest(),
        failure=verdict.failure,
        waveform=waveform.name if waveform.exists() else None,
    )
