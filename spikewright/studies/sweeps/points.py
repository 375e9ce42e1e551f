"""Scoring a sweep's points. Points that need the same training or the same synthesis share it."""

import statistics
from dataclasses import dataclass, field

from spikewright.hw.hardware import Hardware
from spikewright.model.design.design import Design
from spikewright.model.design.file import revise_design
from spikewright.model.errors import InputError, SpikewrightError
from spikewright.model.network import Network
from spikewright.model.stages.shapes import Shape
from spikewright.progress import quietly
from spikewright.steps.price import count_parts, estimate_by_cells, summarise_activity
from spikewright.studies.jobs import Job, JobCache, JobResult
from spikewright.studies.sweeps.space import Changes, Constraints
from spikewright.targets.fpga.boards import find_board, fit_to


@dataclass
class Point:
    """One set of `changes` to a sweep's design, and its scores as means over the seeds."""

    changes: Changes
    design: Design | None = None
    failure: SpikewrightError | None = None
    accuracies: list[float] = field(default_factory=list)  # on validation data
    test_accuracies: list[float] = field(default_factory=list)  # for the front, or on request
    train_pj: float | None = None
    inference_pj: float | None = None
    area_um2: float | None = None  # where the technology has areas
    cells: int | None = None
    memory_bytes: int | None = None
    unmet: list[str] = field(default_factory=list)  # constraints
    on_front: bool = False

    @property
    def accuracy(self) -> float:
        """The mean accuracy on validation data, from 0 to 1."""
        return statistics.fmean(self.accuracies)

    @property
    def energy_pj(self) -> float | None:
        """The energy of learning one sample and classifying one."""
        return self.inference_pj and self.inference_pj + (self.train_pj or 0)


@dataclass
class _Price:
    """What a worker finds out about a trained point. `design` has the board's choices."""

    design: Design
    memory_bytes: int
    fits_board: bool = True
    train_pj: float | None = None
    inference_pj: float | None = None
    area_um2: float | None = None
    cells: int | None = None


def _mean(energies: list[float | None]) -> float | None:
    return energies[0] and statistics.fmean(each or 0 for each in energies)


def _price(job: tuple[Design, list[JobResult], str | None]) -> _Price:
    design, runs, board = job
    settled = revise_design(design, runs[0].get("settled", {}))
    learner = Network(settled, Shape(**runs[0]["shape"]))
    hardware = Hardware(learner)
    price = _Price(design, learner.state_bytes)
    if board:
        try:
            hardware = fit_to(find_board(board), settled, learner.shape)
            price.design = design.model_copy(update={"hardware": hardware.network.design.hardware})
        except InputError:
            price.fits_board = False
    if not hardware.can_be_priced:
        return price
    with quietly():
        estimate = estimate_by_cells(hardware)
        cells = count_parts(hardware)
    summaries = [summarise_activity(estimate, run["activity"]) for run in runs]
    areas = summaries[0]["area_um2"]
    price.train_pj = _mean([summary["train_pj_per_sample"] for summary in summaries])
    price.inference_pj = _mean([summary["inference_pj_per_sample"] for summary in summaries])
    price.area_um2 = sum(areas.values()) if len(areas) == 2 else None
    price.cells = sum(copies * cells[part].total for part, copies in hardware.copies().items())
    price.memory_bytes = sum(memory.size_bytes for memory in hardware.memories())
    return price


class Scorer:
    """Trains and prices points, each with `seeds` seeds, and checks them against `constraints`."""

    def __init__(self, jobs: JobCache, seeds: int, constraints: Constraints) -> None:
        self._jobs = jobs
        self._seeds = seeds
        self._constraints = constraints

    def _train_all(self, points: list[Point], split: str) -> list[tuple[Point, list[JobResult]]]:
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
                trained.append((point, [result for result, _ in own if result]))
        return trained

    def score(self, base: Design, changes: list[Changes]) -> list[Point]:
        """A point for each set of changes to `base`, scored on validation data."""
        points = [Point(each) for each in changes]
        limits = self._constraints
        for point in points:
            try:
                point.design = revise_design(base, point.changes)
            except InputError as error:
                point.failure = error
        trained = self._train_all(points, "validation")
        jobs = [(point.design, runs, limits.board) for point, runs in trained]
        priced = self._jobs.map(f"Pricing {len(jobs)} points", _price, jobs)
        for (point, runs), (price, failure) in zip(trained, priced, strict=True):
            point.accuracies = [run["accuracy"] for run in runs]
            point.failure = failure
            if price:
                point.design = price.design
                point.train_pj = price.train_pj
                point.inference_pj = price.inference_pj
                point.area_um2 = price.area_um2
                point.cells = price.cells
                point.memory_bytes = price.memory_bytes
                unmet = {
                    "accuracy": point.accuracy < (limits.min_accuracy or 0),
                    "memory": limits.max_bytes is not None
                    and price.memory_bytes > limits.max_bytes,
                    "board": not price.fits_board,
                }
                point.unmet = [name for name, fails in unmet.items() if fails]
        return points

    def test(self, points: list[Point]) -> None:
        """Train the points on all training data, and score them on the test set."""
        for point, runs in self._train_all(points, "test"):
            point.test_accuracies = [run["accuracy"] for run in runs]
