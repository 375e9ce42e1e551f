"""Training many designs on all cores, with each finished run kept so that a restart skips it."""

import hashlib
import json
import logging
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from matplotlib.figure import Figure

from spikewright.hw.hardware import Hardware
from spikewright.model.data.catalogue import locate
from spikewright.model.data.dataset import Dataset
from spikewright.model.data.sources import load_dataset
from spikewright.model.design import Data, Design
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.gradient_learner import GradientLearner
from spikewright.model.jit import SOURCE_DIGEST
from spikewright.model.learner import Learner, Shape
from spikewright.model.scenario import Scenario, build_scenario
from spikewright.model.training import create_learner, train
from spikewright.progress import quietly, show_progress
from spikewright.report.tables import Spread, Table
from spikewright.results import Result
from spikewright.steps.price import estimate_by_cells
from spikewright.workers import open_workers

Effort: TypeAlias = Literal["quick", "short", "full"]
Key = TypeVar("Key", bound=Hashable)
_SELECTIVITY_SAMPLES = 2000


@lru_cache(maxsize=1)
def _load_dataset(source: str) -> Dataset:
    return load_dataset(Data(source=source))


@dataclass(frozen=True)
class Job:
    design: Design
    score_each_task: bool = False
    measure_selectivity: bool = False
    bit_error_rates: tuple[float, ...] = ()

    @property
    def file_name(self) -> str:
        options = f"{self.score_each_task}{self.measure_selectivity}{self.bit_error_rates or ''}"
        key = hashlib.sha256(f"{self.design.fingerprint}{SOURCE_DIGEST}{options}".encode())
        return f"{self.design.rule.kind}-{key.hexdigest()[:16]}.json"


@dataclass
class Reproduction:
    title: str
    notes: list[str]
    tables: list[Table]
    figures: dict[str, Callable[[], Figure]] = field(default_factory=dict)  # by caption


def percent(results: list[Result]) -> Spread:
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


def estimate_runs(design: Design, runs: list[Result]) -> list[Result]:
    """What `energy.json` would hold for each seed's run of a design."""
    learner = create_learner(design, Shape(**runs[0]["shape"]))
    with quietly():
        estimate = estimate_by_cells(Hardware(learner))
    return [estimate.summarise(run["activity"]) for run in runs]


def _score_with_errors(learner: Learner, scenario: Scenario, rate: float) -> float:
    """Flip stored bits in a copy of the learner. The stored lengths stay as they were."""
    state, design = learner.state(), learner.design
    generator, weights = np.random.default_rng(design.seed), state["weights"]
    for bit in range(design.formats.weight.bits):
        is_sign = bit == design.formats.weight.bits - 1  # a code is held with its sign extended
        weights[generator.random(weights.shape) < rate] ^= (-1 if is_sign else 1) << bit
    damaged = create_learner(design, learner.shape)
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


def _run_job(job: Job) -> Result:
    design = job.design
    scenario, selectivity = build_scenario(design, _load_dataset(design.data.source)), []

    def note_selectivity(learner: Learner) -> None:
        if job.measure_selectivity:
            selectivity.append(_count_selective(learner, scenario))

    outcome = train(
        design, scenario, score_each_task=job.score_each_task, after_task=note_selectivity
    )
    learner, classes = outcome.learner, scenario.shape.outputs
    confusion = np.bincount(scenario.test_targets * classes + outcome.outputs, minlength=classes**2)
    return {
        "design": design.model_dump(mode="json"),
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
        "passes": learner.passes(float(np.mean([len(task.targets) for task in scenario.tasks]))),
        "needs_task_boundaries": learner.needs_task_boundaries,
    }


def run_jobs(groups: dict[Key, list[Job]], folder: Path) -> dict[Key, list[Result]]:
    """Each group's results, in order. A run is reused only for the same design and model code."""
    jobs = {folder / job.file_name: job for group in groups.values() for job in group}
    missing, failures = [path for path in jobs if not path.exists()], []
    folder.mkdir(parents=True, exist_ok=True)
    with (
        open_workers() as workers,
        show_progress(f"Training {len(missing)} of {len(jobs)} runs") as advance,
    ):
        for place, (result, failure) in workers.run(_run_job, [jobs[path] for path in missing]):
            if failure:
                failures.append(failure)
            else:
                write_atomically(missing[place], json.dumps(result))
            advance(1 / len(missing))
    if failures:
        raise InputError(f"A run failed: {failures[0]} Run again to resume.")
    return {
        key: [json.loads((folder / job.file_name).read_bytes()) for job in group]
        for key, group in groups.items()
    }
