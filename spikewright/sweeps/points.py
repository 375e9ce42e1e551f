"""Scoring a sweep's points. Points that need the same training or the same synthesis share it."""

import hashlib
import json
import statistics
import uuid
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from spikewright.fpga.boards import find_board, fit_to
from spikewright.hw.hardware import Hardware
from spikewright.model.activity import PHASES
from spikewright.model.data.dataset import Dataset
from spikewright.model.data.sources import load_dataset
from spikewright.model.design import Data, Design
from spikewright.model.design_file import load_design
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.jit import SOURCE_DIGEST
from spikewright.model.learner import Shape
from spikewright.model.learners import REGISTERED
from spikewright.model.scenario import build_scenario
from spikewright.model.training import create_learner, train
from spikewright.progress import quietly, show_progress
from spikewright.results import Result
from spikewright.steps.price import count_parts, estimate_by_cells
from spikewright.sweeps.space import Changes, Constraints
from spikewright.workers import Outcome, Workers


@dataclass
class Point:
    """Energies and accuracies are means over the seeds."""

    changes: Changes
    design: Design | None = None
    failure: str | None = None
    accuracies: list[float] = field(default_factory=list)  # on validation data
    test_accuracies: list[float] = field(default_factory=list)  # only for the front
    train_pj: float | None = None
    inference_pj: float | None = None
    area_um2: float | None = None  # where the technology has areas
    cells: int | None = None
    memory_bytes: int | None = None
    unmet: list[str] = field(default_factory=list)  # constraints
    on_front: bool = False

    @property
    def accuracy(self) -> float:
        return statistics.fmean(self.accuracies)

    @property
    def energy_pj(self) -> float | None:
        """Of learning one sample and classifying one."""
        return self.inference_pj and self.inference_pj + (self.train_pj or 0)


def _stamp(source: str) -> list[tuple[int, int]]:
    """Changes when a user's data files do."""
    if not (path := Path(source)).is_absolute():  # a known name, or no file
        return []
    files = [each for each in (path, *sorted(path.rglob("*"))) if each.is_file()]
    return [(each.stat().st_size, each.stat().st_mtime_ns) for each in files]


@lru_cache(maxsize=1)
def _dataset(settings: Data, stamp: str) -> Dataset:
    return load_dataset(settings)


def _train(design: Design) -> Result:
    data = design.data
    scenario = build_scenario(design, _dataset(data, str(_stamp(data.source))))
    outcome = train(design, scenario, score_each_task=False)
    return {
        "accuracy": outcome.accuracy,
        "activity": outcome.activity,
        "shape": asdict(scenario.shape),
    }


def _price(job: tuple[Design, list[Result], str | None]) -> Result:
    design, runs, board = job
    learner = create_learner(design, Shape(**runs[0]["shape"]))
    hardware = Hardware(learner)
    figures: Result = {"memory_bytes": learner.state_bytes}
    if board:
        try:
            hardware = fit_to(find_board(board), design, learner.shape)
            figures["design"] = hardware.learner.design
        except InputError as error:
            figures["misfit"] = str(error)
    if not hardware.can_be_priced:
        return figures
    with quietly():
        estimate = estimate_by_cells(hardware)
        cells = count_parts(hardware)
    summaries = [estimate.summarise(run["activity"]) for run in runs]
    for phase in PHASES:
        energies = [summary[f"{phase}_pj_per_sample"] for summary in summaries]
        figures[f"{phase}_pj"] = energies[0] and statistics.fmean(energies)
    areas = summaries[0]["area_um2"]
    return figures | {
        "area_um2": sum(areas.values()) if len(areas) == 2 else None,
        "cells": sum(copies * cells[part].total for part, copies in hardware.copies().items()),
        "memory_bytes": sum(memory.size_bytes for memory in hardware.memories()),
    }


class Scorer:
    """Each finished training run is kept in `folder`, so that a sweep that is killed resumes."""

    def __init__(
        self, folder: Path, workers: Workers, seeds: int, constraints: Constraints
    ) -> None:
        self._folder, self._workers = folder, workers
        self._seeds, self._constraints = seeds, constraints
        self._token = uuid.uuid4().hex

    def _run(
        self, title: str, work: Callable[[Any], Result], jobs: list[Any]
    ) -> Iterator[tuple[int, Outcome]]:
        if jobs:
            with show_progress(title) as advance:
                for finished in self._workers.run(work, jobs):
                    yield finished
                    advance(1 / len(jobs))

    def _file(self, design: Design) -> Path:
        own = REGISTERED.get(design.rule.kind)
        code = own and self._token  # an edit to a user's rule cannot be seen
        files = _stamp(design.data.source), _stamp(getattr(design.rule, "file", ""))
        key = json.dumps([design.fingerprint, SOURCE_DIGEST, files, code])
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"

    def _train_all(self, points: list[Point], split: str) -> list[tuple[Point, list[Result]]]:
        """The runs of each point that did not fail."""
        paths: dict[int, list[Path]] = {}
        missing, failures = {}, {}
        for number, point in enumerate(points):
            for offset in range(self._seeds if point.design else 0):
                assert point.design
                design = load_design(
                    point.design,
                    {"seed": (point.design.seed + offset) % 2**32, "data.evaluate_on": split},
                )
                paths.setdefault(number, []).append(path := self._file(design))
                if not path.exists():
                    missing[path] = design
        for place, (result, failure) in self._run(
            f"Training {len(missing)} runs", _train, list(missing.values())
        ):
            path = list(missing)[place]
            if failure:
                failures[path] = failure
            else:
                write_atomically(path, json.dumps(result))
        for number, own in paths.items():
            points[number].failure = next(
                (failures[path] for path in own if path in failures), None
            )
        return [
            (points[number], [json.loads(path.read_bytes()) for path in own])
            for number, own in paths.items()
            if not points[number].failure
        ]

    def score(self, base: Design, changes: list[Changes]) -> list[Point]:
        points, limits = [Point(each) for each in changes], self._constraints
        for point in points:
            try:
                point.design = load_design(base, point.changes)
            except InputError as error:
                point.failure = str(error)
        trained = self._train_all(points, "validation")
        jobs = [(point.design, runs, limits.board) for point, runs in trained]
        for place, (figures, failure) in self._run(f"Pricing {len(jobs)} points", _price, jobs):
            point, runs = trained[place]
            point.accuracies, point.failure = [run["accuracy"] for run in runs], failure
            if not failure:
                misfit = figures.pop("misfit", None)
                vars(point).update(figures)
                unmet = {
                    "accuracy": point.accuracy < (limits.min_accuracy or 0),
                    "memory": limits.max_bytes is not None
                    and figures["memory_bytes"] > limits.max_bytes,
                    "board": bool(misfit),
                }
                point.unmet = [name for name, fails in unmet.items() if fails]
        return points

    def test(self, points: list[Point]) -> None:
        for point, runs in self._train_all(points, "test"):
            point.test_accuracies = [run["accuracy"] for run in runs]
