"""A whole sweep, into a folder."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, cast

from spikewright.model.design.design import Design
from spikewright.model.design.file import design_to_toml, revise_design
from spikewright.model.design.keys import PATH_KEYS
from spikewright.model.design.unused_keys import unused_keys
from spikewright.model.errors import InputError
from spikewright.report.sweep import sweep_page, sweep_table
from spikewright.report.sweep_plot import sweep_figures
from spikewright.runs.given_arrays import Arrays, with_data
from spikewright.runs.owned_files import Content, digest_content
from spikewright.runs.results import RunFolder, stamp
from spikewright.runs.schema import PointRecord, SweepResult
from spikewright.studies.jobs import JobCache
from spikewright.studies.sweeps.points import Point, Scorer
from spikewright.studies.sweeps.search import mark_front, search
from spikewright.studies.sweeps.space import POINTS_LIMIT, Choices, Constraints, check_choices, grid
from spikewright.studies.workers import open_workers
from spikewright.targets.fpga.boards import find_board

SEEDS_LIMIT = 100
_OUTPUTS = ("sweep.json", "sweep.csv", "front.tex", "sweep.html", "sweep.svg", "sweep.pdf")
_PATHS = [".".join(key) for key in PATH_KEYS]
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Z]:)?(?:[/\\][^/\\:,;]+)+[/\\]")


def _refuse_unused(design: Design, choices: Choices) -> None:
    """A varied key must matter to some point. Only the kinds of rule and neuron decide that."""
    kinds = {key: values for key, values in choices.items() if key.lower().endswith("kind")}
    unused = []
    for changes in grid(kinds):
        with suppress(InputError):  # that point fails, and says why
            unused.append(unused_keys(revise_design(design, changes)))
    for key in (key.strip().lower() for key in choices):
        if unused and all(key in each for each in unused):
            raise InputError(f"{key} has no effect with {unused[0][key]}. Do not vary it.")


def _shown(key: str, value: Any, choices: Choices) -> Any:
    """A varied path by as few of its last parts as tell it from the others, since pages travel."""
    if key.strip().lower() not in _PATHS:
        return value
    paths = {Path(str(each)).parts for each in choices[key]}
    depths = range(1, max(map(len, paths)) + 1)
    depth = next((n for n in depths if len({parts[-n:] for parts in paths}) == len(paths)), 1)
    return "/".join(Path(str(value)).parts[-depth:])


def _point_file(number: int) -> str:
    return f"points/{number:03}.toml"


def _describe(number: int, point: Point, choices: Choices) -> PointRecord:
    record: PointRecord = {
        "point": number,
        "file": _point_file(number) if point.design else None,
        "accuracy": point.accuracy if point.accuracies else None,
        "energy_pj": point.energy_pj,
        "changes": {key: _shown(key, value, choices) for key, value in point.changes.items()},
        "failure": _FOLDERS.sub("", str(point.failure)) if point.failure else None,
        "accuracies": point.accuracies,
        "test_accuracies": point.test_accuracies,
        "train_pj": point.train_pj,
        "inference_pj": point.inference_pj,
        "area_um2": point.area_um2,
        "cells": point.cells,
        "memory_bytes": point.memory_bytes,
        "unmet": point.unmet,
        "on_front": point.on_front,
    }
    if point.design:
        record["technology"] = Path(point.design.energy.technology).name
    return record


def _check_tested(test: Iterable[int] | str, points: int) -> set[int]:
    """The numbers of the points to score on the test set."""
    numbers: list[Any] = list(range(points) if test == "all" else test)
    for number in numbers:
        if number not in range(points):
            raise InputError(
                f"There is no point {number!r} to test. Give some from 0 to {points - 1}, or all."
            )
    return set(numbers)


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
    test: Iterable[int] | Literal["all"] = (),
    scheduler: str | None = None,
    overwrite: bool = False,
) -> SweepResult:
    """Score every combination of `vary`, or the `trials` that Optuna picks, and find the front.

    Points are compared on validation data. The front is then scored on the test set, and so are the
    points whose numbers are in `test`.
    """
    run = RunFolder(folder)
    choices = check_choices(vary)
    _refuse_unused(design, choices)
    constraints = Constraints(min_accuracy, max_bytes, board and find_board(board).name)
    if not (1 <= seeds <= SEEDS_LIMIT and 1 <= (1 if trials is None else trials) <= POINTS_LIMIT):
        raise InputError(
            f"A sweep takes 1 to {SEEDS_LIMIT} seeds, and 1 to {POINTS_LIMIT:,} trials."
        )
    changes = [] if trials else grid(choices)
    tested = _check_tested(test, trials or len(changes))
    design = design if data is None else with_data(design, data, run)
    shown = {key: [_shown(key, each, choices) for each in own] for key, own in choices.items()}
    space = digest_content(json.dumps([design_to_toml(design), shown], default=str))[:16]
    if not overwrite and (finished := run.read_any("sweep")) and finished["space"] != space:
        raise InputError(
            f"{run.path} holds another finished sweep. Choose another folder, or use --overwrite."
        )
    old_points = [f"points/{p.name}" for p in run.path.glob("points/*.toml") if p.stem.isdigit()]
    run.check_replaceable(*_OUTPUTS, *old_points, overwrite=overwrite)
    with open_workers(scheduler) as workers:
        scorer = Scorer(JobCache(run.path / "jobs", workers), seeds, constraints)
        if trials:
            points = search(choices, trials, design.seed, lambda batch: scorer.score(design, batch))
        else:
            points = scorer.score(design, changes)
        if (first := points[0].failure) and all(point.failure for point in points):
            raise type(first)(f"Every point failed. The first: {first}")
        mark_front(points)
        chosen = (point for n, point in enumerate(points) if point.on_front or n in tested)
        scorer.test([point for point in chosen if not point.failure])
    described = [_describe(number, point, choices) for number, point in enumerate(points)]
    technologies = dict.fromkeys(each["technology"] for each in described if not each["failure"])
    result: SweepResult = {
        **stamp("sweep", design),
        "vary": shown,
        "seeds": seeds,
        "trials": trials,
        "constraints": {
            "min_accuracy": min_accuracy,
            "max_bytes": max_bytes,
            "board": constraints.board,
        },
        "space": space,
        "points": described,
        "name": design.name,
        "technology": " and ".join(technologies),
    }
    # A varied value may be any object, and the result must equal its file.
    result = cast(SweepResult, json.loads(json.dumps(result, default=str)))
    files: dict[str, Content] = {
        _point_file(number): design_to_toml(point.design, run.path / "points")
        for number, point in enumerate(points)
        if point.design
    }
    files["sweep.csv"] = sweep_table(result).as_csv()
    files["front.tex"] = sweep_table(result, only_front=True).as_latex()
    files["sweep.html"] = sweep_page(result)
    return run.write("sweep", result, files | sweep_figures(result), old_points)
