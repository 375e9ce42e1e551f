"""A whole sweep, into a folder."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spikewright.flow import Arrays, with_data
from spikewright.fpga.boards import find_board
from spikewright.model.design import Design
from spikewright.model.design_file import design_to_toml
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.report.sweep import sweep_page, sweep_table
from spikewright.results import Result, RunFolder
from spikewright.sweeps.points import Point, Scorer
from spikewright.sweeps.search import mark_front, search
from spikewright.sweeps.space import POINTS_LIMIT, Constraints, check_choices, grid
from spikewright.workers import open_workers

SEEDS_LIMIT = 100


def _describe(number: int, point: Point) -> Result:
    figures = {name: value for name, value in vars(point).items() if name != "design"}
    scored = {"accuracy": point.accuracy, "energy_pj": point.energy_pj} if point.accuracies else {}
    file = f"points/{number:03}.toml" if point.design else None
    return {"point": number, "file": file, "accuracy": None, "energy_pj": None} | scored | figures


def sweep(
    design: Design,
    vary: Mapping[str, Iterable[Any]],
    folder: str | Path,
    *,
    data: Arrays | None = None,
    seeds: int = 1,
    trials: int | None = None,
    min_accuracy: float | None = None,
    max_bytes: int | None = None,
    board: str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Result:
    """Score every combination of `vary`, or the `trials` that Optuna picks, and find the front.

    Points are compared on validation data. Only the front is then scored on the test set.
    """
    run, choices = RunFolder(Path(folder)), check_choices(vary)
    constraints = Constraints(min_accuracy, max_bytes, board and find_board(board).name)
    if not (1 <= seeds <= SEEDS_LIMIT and 1 <= (1 if trials is None else trials) <= POINTS_LIMIT):
        raise InputError(
            f"A sweep takes 1 to {SEEDS_LIMIT} seeds, and 1 to {POINTS_LIMIT:,} trials."
        )
    changes = [] if trials else grid(choices)
    design = design if data is None else with_data(design, data, run.path)
    plan = {"vary": choices, "seeds": seeds, "trials": trials, "constraints": asdict(constraints)}
    space = hashlib.sha256(
        json.dumps([design.model_dump(mode="json"), choices], default=str).encode()
    ).hexdigest()[:16]
    if not overwrite and (finished := run.read_any("sweep")) and finished.get("space") != space:
        raise InputError(
            f"{run.path} holds another finished sweep. Choose another folder, or use --overwrite."
        )
    (run.path / "jobs").mkdir(parents=True, exist_ok=True)
    with open_workers(scheduler) as workers:
        scorer = Scorer(run.path / "jobs", workers, seeds, constraints)
        if trials:
            points = search(choices, trials, design.seed, lambda batch: scorer.score(design, batch))
        else:
            points = scorer.score(design, changes)
        if all(point.failure for point in points):
            raise InputError(f"Every point failed. The first: {points[0].failure}")
        mark_front(points)
        scorer.test([point for point in points if point.on_front])
    result = json.loads(
        json.dumps(
            plan | {"space": space, "points": [*map(_describe, range(len(points)), points)]},
            default=str,
        )
    )
    result |= {"name": design.name, "technology": Path(design.energy.technology).name}
    stale = [f"points/{path.name}" for path in run.path.glob("points/[0-9][0-9][0-9]*.toml")]
    run.remove("sweep.json", *stale)
    for point, described in zip(points, result["points"], strict=True):
        if point.design:
            write_atomically(run.path / described["file"], design_to_toml(point.design))
    write_atomically(run.path / "sweep.csv", sweep_table(result).as_csv())
    write_atomically(run.path / "front.tex", sweep_table(result, only_front=True).as_latex())
    write_atomically(run.path / "sweep.html", sweep_page(result))
    return run.write("sweep", design, result)
