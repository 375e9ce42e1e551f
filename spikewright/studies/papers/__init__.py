"""The two papers' tables and figures beside the published ones, and the selective rule's."""

import importlib
from pathlib import Path

from spikewright.model.errors import InputError, suggest
from spikewright.report.html import render
from spikewright.report.tables import Table
from spikewright.runs.results import REPORT, RunFolder
from spikewright.studies.papers.jobs import Effort, Reproduction

PAPERS = ("positcl", "sa-snn", "selective")


def reproduce_paper(
    paper: str, folder: str | Path, effort: Effort = "short", seeds: int | None = None
) -> list[Table]:
    """Write `report.html`, and each table as CSV and LaTeX. Finished runs are reused."""
    name = paper.strip().lower()
    folder = Path(folder)
    if name not in PAPERS:
        raise InputError(f"No paper is called '{paper}'. {suggest(paper, PAPERS)}")
    if (folder / "train.json").exists():
        raise InputError(
            f"{folder} holds a trained run, whose report this would replace. Choose another."
        )
    owned = RunFolder(folder)
    owned.check_replaceable(REPORT)
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    result: Reproduction = module.reproduce(folder / "jobs", effort, seeds)
    files = {REPORT: render("reproduction.html", result=result, effort=effort)}
    for table in result.tables:
        files |= {f"{table.name}.csv": table.as_csv(), f"{table.name}.tex": table.as_latex()}
    owned.put(files)
    return result.tables
