"""The report of one run."""

from collections import defaultdict
from pathlib import Path

from spikewright.energy.estimate import KINDS
from spikewright.model.design_file import design_to_toml
from spikewright.model.files import write_atomically
from spikewright.report import plots
from spikewright.report.html import render
from spikewright.results import RunFolder


def write_report(folder: str | Path) -> Path:
    """Steps that were not run for this design are named as missing."""
    run = RunFolder(Path(folder))
    design, train = run.read_training()
    energy = run.read("energy", design)
    by_kind: dict[tuple[str, str], float] = defaultdict(float)
    for item in energy["items"] if energy else []:
        by_kind[item["phase"], item["kind"]] += item["count"] * item["pj_each"]
    source = Path(design.data.source).name
    technology = Path(design.energy.technology).name
    # A report gets passed around, so it does not say where the user keeps files.
    shown = design.model_copy(
        update={
            "data": design.data.model_copy(update={"source": source}),
            "energy": design.energy.model_copy(update={"technology": technology}),
        }
    )
    page = render(
        "run.html",
        design=shown,
        design_text=design_to_toml(shown),
        train=train,
        sim=run.read("sim", design),
        energy=energy,
        by_kind=dict(by_kind),
        saturations={
            phase: sum(count for name, count in events.items() if name.endswith("saturations"))
            for phase, events in train["activity"].items()
            if any(name.endswith("saturations") for name in events)
        },
        kinds=KINDS,
        plots=plots,
    )
    write_atomically(run.path / "report.html", page)
    return run.path / "report.html"
