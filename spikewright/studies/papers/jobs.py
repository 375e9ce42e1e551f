"""The training runs of a reproduction, and what is measured on each."""

import logging
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from matplotlib.figure import Figure

from spikewright.hw.hardware import Hardware, tally_events
from spikewright.model.data.catalogue import locate
from spikewright.model.design.design import Design
from spikewright.model.design.file import without_folders
from spikewright.model.errors import InputError
from spikewright.model.network import Network
from spikewright.model.stages.gradient_learner import GradientLearner
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.shapes import Shape
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import Scenario
from spikewright.progress import quietly
from spikewright.report.tables import Spread, Table
from spikewright.runs.schema import EnergySummary
from spikewright.steps.price import estimate_by_cells, summarise_activity
from spikewright.studies import jobs
from spikewright.studies.workers import open_workers

type Effort = Literal["quick", "short", "full"]
_SELECTIVITY_SAMPLES = 2000


class PaperRun(jobs.JobResult):
    """What is kept of one run of a reproduction."""

    design: dict[str, Any]
    accuracy_matrix: list[list[float]]
    confusion: list[list[int]]  # a row for each true class
    accuracy_with_errors: list[float]  # at each of the job's `bit_error_rates`
    selectivity: list[list[int]]  # after each task, the neurons selective for each class
    state_bytes: int
    passes: float
    needs_task_boundaries: bool


@dataclass(frozen=True)
class PaperJob(jobs.Job):
    """A run that also measures what a paper's figures need."""

    score_each_task: bool = False
    measure_selectivity: bool = False
    bit_error_rates: tuple[float, ...] = ()

    def run(self, scenario: Scenario) -> PaperRun:
        """Train, and return the accuracies, the confusion matrix and the activity."""
        return _run_job(self, scenario)


@dataclass
class Reproduction:
    """The content of a paper's page. Each of `figures` is drawn only as the page is written."""

    title: str
    notes: list[str]
    tables: list[Table]
    figures: dict[str, Callable[[], Figure]] = field(default_factory=dict)  # by caption


def percent(results: list[PaperRun]) -> Spread:
    """The accuracy of several seeds' runs, in per cent."""
    return Spread.of([100 * result["accuracy"] for result in results])


def is_available(source: str, *, required: bool = False) -> bool:
    """Fetch a known data set before the workers need it. One that is missing is left out."""
    try:
        locate(source)
    except InputError as error:
        if required:
            raise
        logging.getLogger(__name__).warning("Left out: %s", error)
        return False
    return True


def estimate_runs(design: Design, runs: list[PaperRun]) -> list[EnergySummary]:
    """What `energy.json` would hold for each seed's run of a design."""
    learner = Network(design, Shape(**runs[0]["shape"]))
    with quietly():
        estimate = estimate_by_cells(Hardware(learner))
    return [summarise_activity(estimate, run["activity"]) for run in runs]


def _score_with_errors(learner: Learner, scenario: Scenario, rate: float) -> float:
    """Flip stored bits in a copy of the learner. The stored lengths stay as they were."""
    state = learner.state()
    design = learner.design
    generator = np.random.default_rng(design.seed)
    weights = state["weights"]
    for bit in range(design.formats.weight.bits):
        is_sign = bit == design.formats.weight.bits - 1  # a code is held with its sign extended
        weights[generator.random(weights.shape) < rate] ^= (-1 if is_sign else 1) << bit
    damaged = Network(design, learner.shape)
    damaged.load_state(state)
    return float(np.mean(damaged.predict(scenario.test_samples) == scenario.test_targets))


def _count_selective(learner: Learner, scenario: Scenario) -> list[int]:
    """For each class, the neurons that give it more than half of their mean activity."""
    assert isinstance(learner, GradientLearner)
    samples, targets = (
        a[:_SELECTIVITY_SAMPLES] for a in (scenario.test_samples, scenario.test_targets)
    )
    members = np.eye(scenario.shape.outputs)[targets].T
    activity = learner.trainer.activity(scenario.shape.as_vectors(samples))
    means = members @ activity / members.sum(axis=1, keepdims=True).clip(1)
    return list((2 * means > means.sum(axis=0)).sum(axis=1).tolist())


def _run_job(job: PaperJob, scenario: Scenario) -> PaperRun:
    design = scenario.design
    selectivity = []

    def note_selectivity(learner: Network) -> None:
        if job.measure_selectivity:
            selectivity.append(_count_selective(learner.rule, scenario))

    outcome = train(
        design,
        scenario,
        score_each_task=job.score_each_task,
        after_task=note_selectivity,
        tally=tally_events,
    )
    learner = outcome.network
    classes = scenario.shape.outputs
    confusion = np.bincount(scenario.test_targets * classes + outcome.outputs, minlength=classes**2)
    return {
        "design": without_folders(design).model_dump(mode="json"),
        "accuracy": outcome.accuracy,
        "accuracy_matrix": outcome.accuracy_matrix.tolist(),
        "confusion": confusion.reshape(classes, classes).tolist(),
        "accuracy_with_errors": [
            _score_with_errors(learner, scenario, rate) for rate in job.bit_error_rates
        ],
        "selectivity": selectivity,
        "shape": asdict(scenario.shape),
        "activity": outcome.activity,
        "state_bytes": learner.state_bytes,
        "passes": learner.rule.passes(
            float(np.mean([len(task.targets) for task in scenario.tasks]))
        ),
        "needs_task_boundaries": learner.needs_task_boundaries,
    }


def run_jobs[Key: Hashable](
    groups: dict[Key, list[PaperJob]], folder: Path
) -> dict[Key, list[PaperRun]]:
    """Each group's results, in order. Those that `folder` holds already are not run again."""
    with open_workers() as workers:
        outcomes = jobs.JobCache(folder, workers).run(
            [j for group in groups.values() for j in group]
        )
    if failure := next((failure for _, failure in outcomes if failure), None):
        raise type(failure)(f"A run failed: {failure} Run again to resume.")
    results = (cast(PaperRun, result) for result, _ in outcomes)
    return {key: [next(results) for _ in group] for key, group in groups.items()}
