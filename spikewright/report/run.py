"""A run as a report may show it: only the results that hold for what is in its folder now."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

from spikewright.hw.hardware import CORE
from spikewright.model.design.design import Design
from spikewright.model.design.file import without_folders
from spikewright.model.stages.checkpoint import digest_state, read_arrays
from spikewright.runs.owned_files import digest_content, digest_file
from spikewright.runs.results import CHECKPOINT, LAYOUT_PICTURE, LIFE, RunFolder
from spikewright.runs.schema import (
    AsicResult,
    EnergyResult,
    EvaluateResult,
    FormalResult,
    FpgaResult,
    LifeResult,
    SimResult,
    Stamp,
    TrainResult,
)
from spikewright.steps.price import is_priced_as_designed
from spikewright.steps.verilog import read_verilog


def _is_of_run(result: Stamp, trained: TrainResult) -> bool:
    """Whether a result names the run's data and checkpoint, as far as it depends on them."""
    own = result["made_from"]
    if trained["made_from"] and not own:  # format version 1 named nothing, so it is the older
        return False
    return all(own.get(source, digest) == digest for source, digest in trained["made_from"].items())


def _current_sim(sim: SimResult, run: RunFolder, design: Design) -> SimResult | None:
    """Without each block whose file in the folder is not the one that was checked."""
    blocks = {
        block: check
        for block, check in sim["blocks"].items()
        if not (path := run.path / f"{design.name}_{block}.v").exists()
        or digest_content(read_verilog(path)) == check["verilog_sha256"]
    }
    lost_core = CORE in sim["blocks"] and CORE not in blocks
    return {**sim, "blocks": blocks} if blocks and not lost_core else None


def _current_energy(energy: EnergyResult, run: RunFolder, design: Design) -> EnergyResult | None:
    return energy if is_priced_as_designed(energy, design) else None


def _current_formal(formal: FormalResult, run: RunFolder, design: Design) -> FormalResult | None:
    """The proofs are of generated hardware, and say nothing of an edited file."""
    statuses = {run.status(path.name) for path in run.path.glob(f"{design.name}_*.v")}
    return None if "changed" in statuses else formal


def _current_fpga(fpga: FpgaResult, run: RunFolder, design: Design) -> FpgaResult | None:
    found = digest_file(run.path / f"{design.name}_board.v")
    return fpga if found in (None, fpga["made_from"].get("verilog", found)) else None


def _current_asic(asic: AsicResult, run: RunFolder, design: Design) -> AsicResult | None:
    return asic if asic["clock_mhz"] == design.energy.clock_mhz else None


def read_later_life(run: RunFolder) -> tuple[LifeResult | None, EvaluateResult | None, list[str]]:
    """The folder's `life.json` and `evaluate.json`, and a note for each of another checkpoint."""
    life = run.read_any("life")
    evaluation = run.read_any("evaluate")
    digest = digest_state(read_arrays(run.path / CHECKPOINT)[0])
    stale = [
        step
        for step, result in (("life", life), ("evaluate", evaluation))
        if result and result["made_from"].get("checkpoint") != digest
    ]
    notes = [f"{step}.json is left out, since it is of another checkpoint." for step in stale]
    return None if "life" in stale else life, None if "evaluate" in stale else evaluation, notes


@dataclass(frozen=True)
class Run:
    """A step's result is None if it was not run, or is out of date. `outdated` says why."""

    title: str
    design: Design  # without the names of folders, since a report gets passed around
    train: TrainResult
    is_trained_state: bool  # the checkpoint is the one that `train` describes
    sim: SimResult | None
    energy: EnergyResult | None
    formal: FormalResult | None
    fpga: FpgaResult | None
    outdated: list[str]
    asic: AsicResult | None = None
    layout_png: bytes | None = None

    @classmethod
    def read(cls, folder: str | Path) -> Self:
        """The trained run in a folder."""
        run = RunFolder(folder)
        design, train = run.read_training()
        is_trained_state = run.holds_trained_state(train)
        outdated = []

        def current[Stamped: Stamp](
            step: str,
            filed: Stamped | None,
            keep: Callable[[Stamped, RunFolder, Design], Stamped | None],
        ) -> Stamped | None:
            kept = keep(filed, run, design) if filed and _is_of_run(filed, train) else None
            if kept != run.read_any(step):
                outdated.append(
                    f"{step}.json is left out where it is not of what the folder holds now. "
                    f"Run `{step}` again."
                )
            return kept

        sim = current("sim", run.read("sim", design), _current_sim)
        energy = current("energy", run.read("energy", design), _current_energy)
        formal = current("formal", run.read("formal", design), _current_formal)
        fpga = current("fpga", run.read("fpga", design, any_hardware=True), _current_fpga)
        asic = current("asic", cast(AsicResult | None, run.read("asic", design)), _current_asic)
        has_picture = asic and run.status(LAYOUT_PICTURE) == "ours"
        png = (run.path / LAYOUT_PICTURE).read_bytes() if has_picture else None
        if not is_trained_state:
            energy = None
            has_lived = (run.path / LIFE).exists()
            cause = (
                "The network has learned or forgotten" if has_lived else f"{CHECKPOINT} has changed"
            )
            outdated.append(f"{cause} since training, so accuracy and energy are left out.")
        title = run.path.resolve().name
        shown = without_folders(design)
        return cls(
            title, shown, train, is_trained_state, sim, energy, formal, fpga, outdated, asic, png
        )

    @property
    def by_kind(self) -> dict[tuple[str, str], float]:
        """The pJ of a sample, by phase and by kind of cost."""
        totals: dict[tuple[str, str], float] = defaultdict(float)
        for item in self.energy["items"] if self.energy else []:
            totals[item["phase"], item["kind"]] += item["count"] * item["pj_each"]
        return dict(totals)

    @property
    def saturations(self) -> dict[str, float]:
        """The values that saturate in a sample, for each phase that counts them."""
        return {
            phase: sum(count for name, count in events.items() if name.endswith("saturations"))
            for phase, events in self.train["activity"].items()
            if any(name.endswith("saturations") for name in events)
        }

    @property
    def hashes(self) -> dict[str, str]:
        """What the results were made from."""
        core = self.sim["blocks"].get(CORE) if self.sim else None
        hashes = {
            "Design": self.train["design"],
            "Data": self.train["made_from"].get("data"),
            "Checkpoint's state": self.is_trained_state
            and self.train["made_from"].get("checkpoint"),
            "The core's Verilog": core and core["verilog_sha256"],
            "Technology": self.energy and self.energy["made_from"].get("technology"),
        }
        return {name: digest for name, digest in hashes.items() if isinstance(digest, str)}
