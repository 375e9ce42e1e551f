"""Checking one block's Verilog against the golden model."""

import hashlib
import json
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from spikewright.hw.blocks.base import BaseBlock
from spikewright.model.cache import cache_folder, digest_sources, read_entry, write_entry
from spikewright.model.design.design import Design
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.simulators.icarus import Verdict, simulate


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


def _simulate_once(verilog: str, top: str, plan: dict[str, Any], waveform: Path) -> Verdict:
    """A pass is kept under all that decides it, and a failure is always simulated again."""
    simulator = subprocess.run(["iverilog", "-V"], capture_output=True, text=True, check=False)
    inputs = [verilog, top, plan, simulator.stdout, digest_sources(Path(__file__).parents[1])]
    path = cache_folder() / "verdicts" / hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    if kept := read_entry(path):
        return Verdict(**json.loads(kept))
    verdict = simulate(verilog, top, plan, waveform)
    if verdict.failure is None:
        write_entry(path, json.dumps(asdict(verdict)).encode())
    return verdict


def check_block(
    design: Design,
    block: BaseBlock,
    verilog: str,
    top: str,
    recorded: Array | None,
    folder: Path,
    *,
    reuse: bool = False,
) -> BlockCheck:
    """Simulate the module `top` of `verilog`, and compare it with the model of `block`.

    `recorded` has the block's inputs from real data, if any. A mismatch leaves a waveform in
    `folder`. With `reuse`, an earlier pass of this very text on these very vectors stands.
    """
    plan = plan_block(design, block, recorded)
    waveform = folder / f"{top}.vcd"
    verdict = (_simulate_once if reuse else simulate)(verilog, top, plan, waveform)
    return BlockCheck(
        passed=verdict.failure is None,
        comparisons=verdict.comparisons,
        cycles=verdict.cycles,
        stimulus=plan["stimulus"],
        verilog_sha256=hashlib.sha256(verilog.encode()).hexdigest(),
        failure=verdict.failure,
        waveform=waveform.name if waveform.exists() else None,
    )
