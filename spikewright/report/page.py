"""The report of one run, and that of several side by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spikewright.energy.estimate import KINDS
from spikewright.model.design import Design
from spikewright.model.design_file import design_to_toml
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.report import plots
from spikewright.report.html import render
from spikewright.results import Result, RunFolder

RUNS_LIMIT = 24
_PATHS = (("data", "source"), ("energy", "technology"), ("energy", "memory"), ("rule", "file"))


@dataclass(frozen=True)
class Run:
    """Steps that were not run for this design are None."""

    title: str
    design: Design
    train: Result
    sim: Result | None
    energy: Result | None
    formal: Result | None
    fpga: Result | None

    @classmethod
    def read(cls, folder: str | Path) -> "Run":
        run = RunFolder(Path(folder))
        design, train = run.read_training()
        sim, energy, formal = (run.read(step, design) for step in ("sim", "energy", "formal"))
        fpga, shown = run.read("fpga", design, any_hardware=True), design
        # A report gets passed around, so it does not say where the user keeps files.
        for name, key in _PATHS:
            if hasattr(section := getattr(shown, name), key):
                section = section.model_copy(update={key: Path(getattr(section, key)).name})
                shown = shown.model_copy(update={name: section})
        return cls(run.path.resolve().name, shown, train, sim, energy, formal, fpga)

    @property
    def by_kind(self) -> dict[tuple[str, str], float]:
        totals: dict[tuple[str, str], float] = defaultdict(float)
        for item in self.energy["items"] if self.energy else []:
            totals[item["phase"], item["kind"]] += item["count"] * item["pj_each"]
        return dict(totals)

    @property
    def saturations(self) -> dict[str, float]:
        return {
            phase: sum(count for name, count in events.items() if name.endswith("saturations"))
            for phase, events in self.train["activity"].items()
            if any(name.endswith("saturations") for name in events)
        }


def _flatten(keys: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in keys.items():
        flat |= (
            _flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def write_report(folder: str | Path, output: str | Path | None = None) -> Path:
    """Write a run's results as one HTML page, by default `report.html` in its folder."""
    run, path = Run.read(folder), Path(output or Path(folder) / "report.html")
    context = vars(run) | {"by_kind": run.by_kind, "saturations": run.saturations, "kinds": KINDS}
    write_atomically(
        path, render("run.html", **context, design_text=design_to_toml(run.design), plots=plots)
    )
    return path


def compare_runs(folders: Sequence[str | Path], output: str | Path = "comparison.html") -> Path:
    """Write several runs side by side as one HTML page."""
    if not 1 <= len(folders) <= RUNS_LIMIT:
        raise InputError(f"A comparison takes 1 to {RUNS_LIMIT} runs. For more, use `sweep`.")
    runs = [Run.read(folder) for folder in folders]
    titles = [run.title for run in runs]
    titles = [
        f"{title} ({n})" if titles.count(title) > 1 else title for n, title in enumerate(titles, 1)
    ]
    keys = [_flatten(run.design.model_dump(mode="json")) for run in runs]
    shared = [name for name in keys[0] if all(name in own for own in keys)]
    differing = {
        name: [own[name] for own in keys]
        for name in shared
        if len({str(own[name]) for own in keys}) > 1
    }
    page = render(
        "comparison.html", runs=runs, titles=titles, differing=differing, kinds=KINDS, plots=plots
    )
    write_atomically(Path(output), page)
    return Path(output)
