"""Checking a design's Verilog, or a user's, against the golden model."""

import os
import re
import tempfile
from collections import ChainMap
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Self, cast

from spikewright.hw.hardware import CORE, Hardware
from spikewright.model.errors import InputError
from spikewright.model.network import Network, load_checkpoint
from spikewright.model.training.scenario import Scenario
from spikewright.progress import Advance, Background
from spikewright.runs.provenance import check_step_free, digest_data, read_run_of
from spikewright.runs.results import CHECKPOINT, REPORT, RunFolder, stamp
from spikewright.runs.schema import CheckRecord, CoreTotals, SimResult
from spikewright.sim.blocks.check import check_blocks, plan_block
from spikewright.sim.core.check import SIMULATORS, check_core, plan_core, require_simulator
from spikewright.sim.simulators.icarus import Trial, require_icarus
from spikewright.steps.verilog import choose_verilog, read_verilog

_PLANNING_SHARE = 0.1  # of the time that blocks take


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


class Checks:
    """The simulations of some blocks. They run in the background, and write nothing until `finish`.

    Use it in a `with` block, whose end stops them.

    Args:
        hardware: The design's core and blocks.
        scenario: Its data.
        folder: The run's folder, from which a core that cannot learn gets its weights.
        names: The blocks to check.
        texts: The Verilog of any of them, in place of a generated copy.
        samples: The real samples to use. By default, those of a few seconds.
        simulator: The core's, of `SIMULATORS`.
        reuse: An unedited block that has passed the same vectors before is not simulated.
    """

    def __init__(
        self,
        hardware: Hardware,
        scenario: Scenario,
        folder: RunFolder,
        names: list[str],
        texts: Mapping[str, str],
        samples: int | None = None,
        simulator: str = "compiled",
        *,
        reuse: bool = False,
    ) -> None:
        self._hardware = hardware
        self._scenario = scenario
        self._folder = folder
        self._names = names
        self._texts = texts
        self._samples = samples
        self._simulator = simulator
        self._reuse = reuse
        self._totals: CoreTotals = {}
        self._waveforms: dict[str, bytes] = {}
        self._built = {name: hardware.build(name) for name in names if name != CORE}
        jobs = [self._check_core] * (CORE in names) + [self._check_blocks] * bool(self._built)
        self._jobs = Background(jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.__exit__()

    def _text(self, name: str) -> str:
        return self._texts[name] if name in self._texts else self._hardware.verilog(name)

    def _check_core(self, advance: Advance) -> dict[str, CheckRecord]:
        model = starting_model(self._hardware, self._scenario, self._folder, self._samples)
        plan = plan_core(model, self._scenario, self._samples, self._simulator)
        top = self._hardware.module(CORE)
        found = asdict(check_core(plan, self._text(CORE), top, self._simulator, advance))
        self._totals["samples"] = len(plan.samples) or len(plan.test_samples)
        self._totals["cycles"] = found["cycles"]
        self._totals["cycles_per_sample"] = found.pop("cycles_per_sample")
        return {CORE: cast(CheckRecord, found)}

    def _trials(self, advance: Advance) -> dict[str, Trial]:
        design = self._hardware.network.design
        recorded = {}
        if any(block.clocked for block in self._built.values()):
            learner = self._scenario.new_network(design)
            count = self._samples or learner.samples_to_record
            recorded = learner.record(*self._scenario.train_excerpt(count))
        trials = {}
        for name, block in self._built.items():
            plan = plan_block(design, block, recorded.get(name))
            trials[name] = Trial(self._text(name), self._hardware.module(name), plan)
            advance(_PLANNING_SHARE / len(self._built))
        return trials

    def _check_blocks(self, advance: Advance) -> dict[str, CheckRecord]:
        trials = self._trials(advance)
        # An edited text may include other files, or disturb its neighbours.
        edited = [name for name in trials if trials[name].verilog != self._hardware.verilog(name)]
        generated = [name for name in trials if name not in edited]
        threads = os.process_cpu_count() or 1
        groups = [generated[start::threads] for start in range(min(threads, len(generated)))]

        def check(names: list[str]) -> dict[str, CheckRecord]:
            advance(0)  # a chance to stop
            reuse = self._reuse and names[0] in generated
            found = check_blocks([trials[name] for name in names], Path(scratch), reuse=reuse)
            advance((1 - _PLANNING_SHARE) * len(names) / len(trials))
            records = [cast(CheckRecord, asdict(each)) for each in found]
            return dict(zip(names, records, strict=True))

        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(threads) as pool:
            checks = ChainMap(*pool.map(check, groups + [[name] for name in edited]))
            self._waveforms = {path.name: path.read_bytes() for path in Path(scratch).iterdir()}
        return dict(checks)

    def finish(self, rtl: Path | None = None) -> SimResult:
        """Wait for the simulations, and write `sim.json`. `rtl` is where the texts are from."""
        found = ChainMap(*self._jobs.results("Simulating"))
        checks = {name: found[name] for name in self._names}
        result: SimResult = {
            **stamp("sim", self._hardware.network.design, data=digest_data(self._scenario)),
            "passed": all(check["passed"] for check in checks.values()),
            "comparisons": sum(check["comparisons"] for check in checks.values()),
            "rtl": rtl.name if rtl else None,
            **self._totals,
            "blocks": checks,
        }
        outdated = [f"{self._hardware.module(name)}.vcd" for name in self._names]
        outdated += [] if result["passed"] else [REPORT]
        return self._folder.write("sim", result, self._waveforms, outdated)


def verify(
    hardware: Hardware,
    scenario: Scenario,
    folder: RunFolder,
    blocks: list[str] | None,
    rtl: Path | None,
    samples: int | None,
    simulator: str,
) -> SimResult:
    """Check the Verilog in `rtl`; else the folder's, edits included; else a generated copy."""
    given = read_verilog(rtl) if rtl else ""
    names = _blocks_in(hardware, given, rtl, blocks) if rtl else hardware.choose_blocks(blocks)
    if simulator not in SIMULATORS:
        raise InputError(
            f"--simulator cannot be '{simulator}'. Choose from {', '.join(SIMULATORS)}."
        )
    if names != [CORE]:
        require_icarus()
    if CORE in names:
        require_simulator(simulator)
    check_step_free(folder, scenario, "sim")
    texts = (
        dict.fromkeys(names, given) if rtl else choose_verilog(hardware, scenario, folder, names)
    )
    with Checks(hardware, scenario, folder, names, texts, samples, simulator) as checks:
        return checks.finish(rtl)
