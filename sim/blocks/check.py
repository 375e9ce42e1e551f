"""Checking one block's Verilog against the golden model."""

import hashlib
import json
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from spikewright.hw.blocks.base import BaseBlock
from spikewright.model.cache import cache_folder, digest_sources, read_json_entry, write_json_entry
from spikewright.model.design.design import Design
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.simulators.icarus import Trial, Verdict, find_passes, simulate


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
    # A block with no clock has no stalls, and so its kept pass stands for every seed.
    return {"seed": design.seed * block.clocked, **block.vectors(recorded, design.seed)}


def _places_of_passes(trials: list[Trial]) -> dict[str, Path]:
    """A pass is kept under all that decides it, and a failure is always simulated again."""
    simulator = subprocess.run(["iverilog", "-V"], capture_output=True, text=True, check=False)
    shared = [simulator.stdout, digest_sources(Path(__file__).parents[1])]
    keys = {each.top: hashlib.sha256(json.dumps([*each, *shared]).encode()) for each in trials}
    return {top: cache_folder() / "verdicts" / key.hexdigest() for top, key in keys.items()}


def check_blocks(trials: list[Trial], folder: Path, *, reuse: bool = False) -> list[BlockCheck]:
    """Simulate each trial's module, and compare it with its plan.

    They share a simulator, so give a user's Verilog alone. A mismatch leaves a waveform in
    `folder`. With `reuse`, an earlier pass of this very text on these very vectors stands.
    """
    places = _places_of_passes(trials) if reuse else {}
    kept = {top: Verdict(**own) for top, path in places.items() if (own := read_json_entry(path))}
    untried = [trial for trial in trials if trial.top not in kept]
    passes = kept | (find_passes(untried) if len(untried) > 1 else {})
    checks = []
    for verilog, top, plan in trials:
        waveform = folder / f"{top}.vcd"
        verdict = passes.get(top) or simulate(verilog, top, plan, waveform)
        if reuse and top not in kept and not verdict.failure:
            write_json_entry(places[top], asdict(verdict))
        checks.append(
            BlockCheck(
                passed=verdict.failure is None,
                comparisons=verdict.comparisons,
                cycles=verdict.cycles,
                stimulus=plan["stimulus"],
                verilog_sha256=hashlib.sha256(verilog.encode()).hexdigest(),
                failure=verdict.failure,
                waveform=waveform.name if waveform.exists() else None,
            )
        )
    return checks


def check_block(
    design: Design,
    block: BaseBlock,
    verilog: str,
    top: str,
    recorded: Array | None,
    folder: Path,
) -> BlockCheck:
    """`check_blocks` of one: the module `top` of `verilog`, against the model of `block`.

    `recorded` has the block's inputs from real data, if any.
    """
    trial = Trial(verilog, top, plan_block(design, block, recorded))
    return check_blocks([trial], folder)[0]
