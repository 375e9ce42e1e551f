"""Checking a design's Verilog, or a user's, against the golden model."""

import re
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import cast

from spikewright.hw.hardware import CORE, Hardware
from spikewright.model.errors import InputError
from spikewright.model.network import Network, load_checkpoint
from spikewright.model.training.scenario import Scenario
from spikewright.progress import Advance, for_each, show_progress
from spikewright.runs.provenance import check_step_free, digest_data, read_run_of
from spikewright.runs.results import CHECKPOINT, REPORT, RunFolder, stamp
from spikewright.runs.schema import CheckRecord, CoreTotals, SimResult
from spikewright.sim.blocks.check import check_block
from spikewright.sim.core.check import SIMULATORS, check_core, plan_core, require_simulator
from spikewright.sim.simulators.icarus import require_icarus
from spikewright.steps.verilog import choose_verilog, read_verilog


def _blocks_in(hardware: Hardware, text: str, rtl: Path, wanted: list[str] | None) -> list[str]:
    prefix = hardware.module("")
    modules = re.findall(rf"\bmodule\s+\\?{prefix}(\w+)[\s(#;]", text)
    present = [name for name in modules if not name.startswith(f"{CORE}_")]
    blocks = hardware.choose_blocks(wanted or present)
    for block in blocks:
        if block not in present:
            raise InputError(
                f"{rtl} has no module {prefix}{block}. Name its top module "
                f"{prefix}<block>, or set the design's name to match."
            )
    return blocks


def starting_model(
    hardware: Hardware, scenario: Scenario, folder: RunFolder, samples: int | None
) -> Network:
    """A fresh learner. If it cannot learn on a core: the folder's run, or a brief training."""
    design = hardware.network.design
    learner = scenario.new_network(design)
    if hardware.schedule.learns:
        return learner
    if read_run_of(folder, scenario):
        learner.load_state(load_checkpoint(folder.path / CHECKPOINT).state())
    else:
        learner.record(*scenario.train_excerpt(samples or 1000))
    return learner


def verify(
    hardware: Hardware,
    scenario: Scenario,
    folder: RunFolder,
    blocks: list[str] | None,
    rtl: Path | None,
    samples: int | None,
    simulator: str,
    *,
    reuse: bool = False,
) -> SimResult:
    """Check the Verilog in `rtl`; else the folder's, edits included; else a generated copy.

    With `reuse`, an unedited block that has passed the same vectors before is not simulated.
    """
    design = hardware.network.design
    given = read_verilog(rtl) if rtl else ""
    names = _blocks_in(hardware, given, rtl, blocks) if rtl else hardware.choose_blocks(blocks)
    built = {name: hardware.build(name) for name in names if name != CORE}
    if simulator not in SIMULATORS:
        raise InputError(
            f"--simulator cannot be '{simulator}'. Choose from {', '.join(SIMULATORS)}."
        )
    if built:
        require_icarus()
    if CORE in names:
        require_simulator(simulator)
    check_step_free(folder, scenario, "sim")
    texts = (
        dict.fromkeys(names, given) if rtl else choose_verilog(hardware, scenario, folder, names)
    )
    recorded = {}
    plan = None
    with show_progress("Recording stimulus"):
        if any(block.clocked for block in built.values()):
            learner = scenario.new_network(design)
            recorded = learner.record(*scenario.train_excerpt(samples or learner.samples_to_record))
        if CORE in names:
            plan = plan_core(
                starting_model(hardware, scenario, folder, samples), scenario, samples, simulator
            )

    totals: CoreTotals = {}

    def check(name: str, advance: Advance) -> CheckRecord:
        text = texts[name] if name in texts else hardware.verilog(name)
        top = hardware.module(name)
        if plan and name == CORE:
            found = asdict(check_core(plan, text, top, simulator, advance))
            totals["samples"] = len(plan.samples) or len(plan.test_samples)
            totals["cycles"] = found["cycles"]
            totals["cycles_per_sample"] = found.pop("cycles_per_sample")
        else:
            rows = recorded.get(name)
            # An edited text may include other files.
            may_reuse = reuse and text == hardware.verilog(name)
            block = built[name]
            found = asdict(
                check_block(design, block, text, top, rows, Path(scratch), reuse=may_reuse)
            )
        return cast(CheckRecord, found)

    with tempfile.TemporaryDirectory() as scratch:
        checks = for_each("Simulating", names, check)
        waveforms = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
    result: SimResult = {
        **stamp("sim", design, data=digest_data(scenario)),
        "passed": all(check["passed"] for check in checks.values()),
        "comparisons": sum(check["comparisons"] for check in checks.values()),
        "rtl": rtl.name if rtl else None,
        **totals,
        "blocks": checks,
    }
    outdated = [f"{hardware.module(name)}.vcd" for name in names]
    outdated += [] if result["passed"] else [REPORT]
    return folder.write("sim", result, waveforms, outdated)
