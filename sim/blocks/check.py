"""Checking one block's Verilog against the golden model."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from amaranth.lib import wiring

from spikewright.model.design.keys import Design
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.blocks.plans import Plan, plan_codec, plan_stream
from spikewright.sim.simulators.icarus import simulate


@dataclass(frozen=True)
class BlockCheck:
    passed: bool
    comparisons: int
    cycles: int
    stimulus: dict[str, int]  # input items by origin
    verilog_sha256: str
    failure: str | None
    waveform: str | None


def plan_block(design: Design, block: wiring.Component, recorded: Array | None) -> Plan:
    if hasattr(block, "i"):
        return plan_stream(block, recorded, design.seed)
    return plan_codec(block, design.formats, design.seed)


def check_block(
    design: Design,
    block: wiring.Component,
    verilog: str,
    top: str,
    recorded: Array | None,
    folder: Path,
) -> BlockCheck:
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
