"""Checking one block's Verilog against the golden model."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spikewright.hw.blocks.base import BaseBlock
from spikewright.model.design.keys import Design
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.simulators.icarus import simulate


@dataclass(frozen=True)
class BlockCheck:
    """The outcome for one block or core, as `sim.json` has it."""

    passed: bool
    comparisons: int
    cycles: int
    stimulus: dict[str, int]  # input items by origin
    verilog_sha256: str
    failure: str | None
    waveform: str | None


def plan_block(design: Design, block: BaseBlock, recorded: Array | None) -> dict[str, Any]:
    """The testbench's plan: the block's own vectors, and the design's seed for the stalls."""
    return {"seed": design.seed, **block.vectors(recorded, design.seed)}


def check_block(
    design: Design,
    block: BaseBlock,
    verilog: str,
    top: str,
    recorded: Array | None,
    folder: Path,
) -> BlockCheck:
    """Simulate the module `top` of `verilog`, and compare it with the model of `block`.

    `recorded` has the block's inputs from real data, if any. A mismatch leaves a waveform in
    `folder`.
    """
    plan = plan_block(design, block, recorded)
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
