"""The steps from a design to its report. Each writes into a run's folder."""

import io
import logging
import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from spikewright.energy.cells import Cells, count_cells
from spikewright.energy.estimate import Estimate
from spikewright.energy.technology import load_technology
from spikewright.hw.blocks import build_block, choose_blocks
from spikewright.hw.verilog import to_verilog
from spikewright.model import training
from spikewright.model.checkpoint import save_checkpoint
from spikewright.model.design import Design
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.learner import Learner, Shape
from spikewright.model.scenario import Scenario, build_scenario
from spikewright.progress import show_progress
from spikewright.results import Result, RunFolder

RTL_BYTES_LIMIT = 1 << 28
Done = TypeVar("Done")
log = logging.getLogger(__name__)


def _for_each_block(title: str, names: list[str], work: Callable[[str], Done]) -> dict[str, Done]:
    """The work is done by outside programs, so threads are enough to use every core."""
    results = {}
    with show_progress(title) as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, result in zip(names, pool.map(work, names), strict=True):
            results[name] = result
            advance(1 / len(names))
    return results


class Hardware:
    """The Verilog and cells of a learner's blocks."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner

    def module(self, block: str) -> str:
        return f"{self.learner.design.name}_{block}"

    def verilog(self, block: str) -> str:
        return to_verilog(build_block(self.learner, block), self.module(block))

    def cells(self, block: str) -> Cells:
        return count_cells(self.verilog(block), self.module(block))


def _warnings(outcome: training.Outcome) -> Iterable[str]:
    silent = outcome.activity["inference"].get("silent_samples", 0)
    if silent > 0.2:
        yield (
            f"The network is silent on {silent:.0%} of the test samples, and then answers with "
            "its first class. Check that the weight format can hold its weights."
        )
    elif len(np.unique(outcome.outputs)) == 1 < len(outcome.outputs):
        yield "The network gives every test sample the same answer. Check its formats and rates."


def _read_rtl(path: Path) -> str:
    if path.stat().st_size > RTL_BYTES_LIMIT:
        raise InputError(f"{path} is over 256 MiB, the limit for Verilog. Is it the right file?")
    return path.read_text(encoding="utf-8-sig", errors="replace")


class Flow:
    """One design and the folder of its results."""

    def __init__(self, design: Design, folder: str | Path) -> None:
        self.design, self.folder = design, RunFolder(Path(folder))

    @cached_property
    def scenario(self) -> Scenario:
        return build_scenario(self.design)

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware(training.create_learner(self.design, self.scenario.shape))

    def train(self, *, overwrite: bool = False, reuse: bool = False) -> Result:
        design, folder = self.design, self.folder
        if reuse and (finished := folder.read("train", design)):
            if folder.read_training()[0] != design:  # other lanes or prices
                folder.remove("energy.json", "report.html")
                folder.write_design(design)
            return finished
        if not overwrite:
            folder.check_free_for(design)
        scenario = self.scenario
        folder.path.mkdir(parents=True, exist_ok=True)
        with show_progress(f"Training {design.name}") as advance:
            outcome = training.train(design, scenario, advance)
        predictions = io.BytesIO()
        np.save(predictions, scenario.output_labels[outcome.outputs])
        # train.json goes first and returns last, so that it never vouches for another run's files.
        folder.remove("train.json", "energy.json", "report.html")
        folder.write_design(design)
        write_atomically(folder.path / "predictions.npy", predictions.getvalue())
        save_checkpoint(outcome.learner, folder.path / "checkpoint.safetensors")
        result = {
            "accuracy": outcome.accuracy,
            "forgetting": outcome.forgetting,
            "accuracy_matrix": outcome.accuracy_matrix.tolist(),
            "tasks": [task.classes.tolist() for task in scenario.tasks],
            "train_samples": sum(len(task.targets) for task in scenario.tasks),
            "test_samples": len(outcome.outputs),
            "shape": asdict(scenario.shape),
            "input_coding": asdict(scenario.coding),
            "state_bytes": outcome.learner.state_bytes,
            "activity": outcome.activity,
            "warnings": list(_warnings(outcome)),
        }
        return folder.write("train", design, result)

    def verilog(self, blocks: list[str] | None = None) -> list[Path]:
        hardware = self.hardware
        texts = _for_each_block(
            "Writing Verilog", choose_blocks(hardware.learner, blocks), hardware.verilog
        )
        paths = [self.folder.path / f"{hardware.module(block)}.v" for block in texts]
        for path, text in zip(paths, texts.values(), strict=True):
            write_atomically(path, text)
        return paths

    def _blocks_in(self, text: str, rtl: Path, wanted: list[str] | None) -> list[str]:
        learner, prefix = self.hardware.learner, self.hardware.module("")
        present = re.findall(rf"\bmodule\s+\\?{prefix}(\w+)[\s(#;]", text)
        blocks = choose_blocks(learner, wanted or present)
        for block in blocks:
            if block not in present:
                raise InputError(
                    f"{rtl} has no module {prefix}{block}. Name its top module "
                    f"{prefix}<block>, or set the design's name to match."
                )
        return blocks

    def sim(
        self,
        blocks: list[str] | None = None,
        rtl: Path | None = None,
        samples: int | None = None,
    ) -> Result:
        from spikewright.sim.icarus import require_icarus
        from spikewright.sim.verify import check_block, record_stimulus

        require_icarus()
        design, hardware = self.design, self.hardware
        given = _read_rtl(rtl) if rtl else ""
        names = (
            self._blocks_in(given, rtl, blocks) if rtl else choose_blocks(hardware.learner, blocks)
        )
        built = {name: build_block(hardware.learner, name) for name in names}
        self.folder.remove("sim.json")
        recorded = {}
        if any(hasattr(block, "i") for block in built.values()):
            with show_progress("Recording stimulus"):
                learner = training.create_learner(design, self.scenario.shape)
                recorded = record_stimulus(
                    learner, self.scenario, samples or learner.samples_to_record
                )

        def check(name: str) -> Result:
            top = hardware.module(name)
            generated = to_verilog(built[name], top)
            text = given or generated
            return asdict(
                check_block(design, built[name], text, top, recorded.get(name), self.folder.path)
            )

        checks = _for_each_block("Simulating", names, check)
        result = {
            "passed": all(check["passed"] for check in checks.values()),
            "comparisons": sum(check["comparisons"] for check in checks.values()),
            "rtl": rtl.name if rtl else None,
            "blocks": checks,
        }
        return self.folder.write("sim", design, result)

    def run(self, *, overwrite: bool = False) -> dict[str, Result]:
        """Every step. A design with no hardware is trained and reported."""
        from spikewright.report.page import write_report
        from spikewright.sim.icarus import require_icarus

        hardware = self.hardware
        if self.design.formats.is_float or not hardware.learner.blocks():
            log.info("This design has no hardware, so it is only trained.")
            results = {"train": self.train(overwrite=overwrite)}
            write_report(self.folder.path)
            return results
        # What would fail later is found before the long steps.
        require_icarus()
        load_technology(self.design.energy.technology)
        if not overwrite:
            self.folder.check_free_for(self.design)
        pool = ThreadPoolExecutor(1)
        try:
            # Yosys compiles itself on its first call, which takes about as long as training.
            for block in choose_blocks(hardware.learner):
                pool.submit(hardware.cells, block)
            results = {"train": self.train(overwrite=overwrite)}
            self.verilog()
            results["sim"] = self.sim()
            with show_progress("Waiting for Yosys (slow the first time)"):
                pool.shutdown()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        results["energy"] = estimate_energy(self.folder.path)
        write_report(self.folder.path)
        return results


def estimate_energy(folder: str | Path, technology: str | None = None) -> Result:
    """Price a trained run. It needs neither the data nor training again."""
    run = RunFolder(Path(folder))
    design, trained = run.read_training()
    prices = load_technology(technology or design.energy.technology)
    learner = training.create_learner(design, Shape(**trained["shape"]))
    cells = _for_each_block("Counting cells", choose_blocks(learner), Hardware(learner).cells)
    summary = Estimate(learner, cells, prices).summarise(trained["activity"])
    return run.write("energy", design, summary | {"lanes": design.hardware.lanes})
