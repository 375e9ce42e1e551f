"""Scoring a sweep's points. Points that need the same training or the same synthesis share it."""

import statistics
from dataclasses import dataclass, field

from spikewright.hw.hardware import Hardware
from spikewright.model.design.file import revise_design
from spikewright.model.design.keys import Design
from spikewright.model.errors import InputError
from spikewright.model.stages.activity import PHASES
from spikewright.model.stages.learner import Shape
from spikewright.model.training.loop import create_learner
from spikewright.progress import quietly
from spikewright.runs.results import Result
from spikewright.steps.price import count_parts, estimate_by_cells
from spikewright.studies.jobs import Job, JobCache
from spikewright.studies.sweeps.space import Changes, Constraints
from spikewright.targets.fpga.boards import find_board, fit_to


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
    """Trains and prices points, each with `seeds` seeds, and checks them against `constraints`."""

    def __init__(self, jobs: JobCache, seeds: int, constraints: Constraints) -> None:
        self._jobs = jobs
        self._seeds = seeds
        self._constraints = constraints

    def _train_all(self, points: list[Point], split: str) -> list[tuple[Point, list[Result]]]:
        """The runs of each point that did not fail."""
        designs = [(point, point.design) for point in points if point.design]
        jobs = [
            Job(revise_design(design, {"seed": seed % 2**32, "data.evaluate_on": split}))
            for _, design in designs
            for seed in range(design.seed, design.seed + self._seeds)
        ]
        outcomes = iter(self._jobs.run(jobs))
        trained = []
        for point, _ in designs:
            own = [next(outcomes) for _ in range(self._seeds)]
            point.failure = next((failure for _, failure in own if failure), None)
            if not point.failure:
                trained.append((point, [result for result, _ in own]))
        return trained

    def score(self, base: Design, changes: list[Changes]) -> list[Point]:
        """A point for each set of changes to `base`, scored on validation data."""
        points = [Point(each) for each in changes]
        limits = self._constraints
        for point in points:
            try:
                point.design = revise_design(base, point.changes)
            except InputError as error:
                point.failure = str(error)
        trained = self._train_all(points, "validation")
        jobs = [(point.design, runs, limits.board) for point, runs in trained]
        priced = self._jobs.map(f"Pricing {len(jobs)} points", _price, jobs)
        for (point, runs), (figures, failure) in zip(trained, priced, strict=True):
            point.accuracies = [run["accuracy"] for run in runs]
            point.failure = failure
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
        """Train the points on all training data, and score them on the test set."""
        for point, runs in self._train_all(points, "test"):
            point.test_accuracies = [run["accuracy"] for run in runs]
