"""The two papers' tables and figures beside the published ones, and the selective rule's."""

import importlib
from pathlib import Path

from spikewright.model.errors import InputError, suggest
from spikewright.model.files import write_atomically
from spikewright.report.html import render
from spikewright.report.tables import Table
from spikewright.reproduce.jobs import Effort, Reproduction

PAPERS = ("positcl", "sa-snn", "selective")


def reproduce_paper(
    paper: str, folder: str | Path, effort: Effort = "short", seeds: int | None = None
) -> list[Table]:
    """Write `report.html`, and each table as CSV and LaTeX. Finished runs are reused."""
    name, folder = paper.strip().lower(), Path(folder)
    if name not in PAPERS:
        raise InputError(f"No paper is called '{paper}'. {suggest(paper, PAPERS)}")
    if (folder / "train.json").exists():
        raise InputError(
            f"{folder} holds a trained run, whose report this would replace. Choose another."
        )
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    result: Reproduction = module.reproduce(folder / "jobs", effort, seeds)
    for table in result.tables:
        write_atomically(folder / f"{table.name}.csv", table.as_csv())
        write_atomically(folder / f"{table.name}.tex", table.as_latex())
    write_atomically(
        folder / "report.html", render("reproduction.html", result=result, effort=effort)
    )
    return result.tables
