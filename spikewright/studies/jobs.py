"""Many training runs on many cores, each kept when it finishes so that a restart skips it."""

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from spikewright.hw.hardware import tally_events
from spikewright.model.cache import read_json_entry, write_json_entry
from spikewright.model.data.catalogue import locate
from spikewright.model.data.dataset import Dataset
from spikewright.model.data.sources import load_dataset
from spikewright.model.design.design import Design
from spikewright.model.design.file import flatten_keys
from spikewright.model.design.keys import KNOWN_NAMES, READING_KEYS, Data
from spikewright.model.numeric.jit import SOURCE_DIGEST
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import Scenario, build_scenario
from spikewright.progress import show_progress
from spikewright.runs.owned_files import digest_content, digest_file
from spikewright.runs.provenance import digest_network
from spikewright.runs.schema import Activity
from spikewright.studies.workers import Outcome, Workers


class JobResult(TypedDict):
    """What is kept of a training run: enough to score it and to price it."""

    accuracy: float
    activity: Activity
    shape: dict[str, int]  # the fields of a `Shape`
    settled: NotRequired[dict[str, Any]]  # the keys that the data and any NIR file decided


@lru_cache(maxsize=1)
def _read(reading: Data, digest: str) -> Dataset:
    """A worker reads the data once for all its jobs. `digest` makes it read changed files again."""
    return load_dataset(reading)


def _reading(design: Design) -> dict[str, Any]:
    return design.data.model_dump(include=set(READING_KEYS))


def _changed_keys(before: Design, after: Design) -> dict[str, Any]:
    old, new = (flatten_keys(design.model_dump(mode="json")) for design in (before, after))
    return {key: value for key, value in new.items() if key not in old or old[key] != value}


@dataclass(frozen=True)
class Job:
    """One training run. A subclass may have more fields, which become part of its identity."""

    design: Design

    def run(self, scenario: Scenario) -> JobResult:
        """Train, and return plain values: the accuracy, the activity and the shape."""
        outcome = train(scenario.design, scenario, score_each_task=False, tally=tally_events)
        return {
            "accuracy": outcome.accuracy,
            "activity": outcome.activity,
            "shape": asdict(scenario.shape),
            "settled": _changed_keys(self.design, scenario.design),
        }


def _run(order: tuple[Job, str]) -> JobResult:
    job, digest = order
    return job.run(build_scenario(job.design, _read(Data(**_reading(job.design)), digest)))


def _digest_source(source: str) -> str:
    """Changes with the content or the name of any file of the data."""
    path = locate(source) if source in KNOWN_NAMES else Path(source)
    files = [each for each in (path, *sorted(path.rglob("*"))) if each.is_file()]
    return digest_content(ascii([(each.relative_to(path), digest_file(each)) for each in files]))


class JobCache:
    """Runs jobs on `workers`, and keeps each result in `folder`.

    A result is reused only for the same job, design, data and model code, and only if it is whole.
    """

    def __init__(self, folder: Path, workers: Workers) -> None:
        self._folder = folder
        self._workers = workers
        self._digest_source = lru_cache(_digest_source)
        self._token = uuid.uuid4().hex  # stands for a user's rule, whose edits cannot be seen

    def _path(self, job: Job) -> Path:
        design = job.design
        key = [
            design.fingerprint,
            _reading(design) | {"source": self._digest_source(design.data.source)},
            digest_network(design),
            self._token if design.users_kinds else SOURCE_DIGEST,
            {name: value for name, value in vars(job).items() if name != "design"},
        ]
        return self._folder / f"{design.rule.kind}-{digest_content(json.dumps(key))[:20]}.json"

    def _finish[Done](
        self, title: str, work: Callable[[Any], Done], jobs: list[Any]
    ) -> Iterator[tuple[int, Outcome[Done]]]:
        """Each job's place and outcome as it finishes, with progress under `title`."""
        if jobs:
            with show_progress(title) as advance:
                for finished in self._workers.run(work, jobs):
                    yield finished
                    advance(1 / len(jobs))

    def map[Done](
        self, title: str, work: Callable[[Any], Done], jobs: list[Any]
    ) -> list[Outcome[Done]]:
        """The outcome of `work` for each job, in order, with none kept."""
        outcomes = dict(self._finish(title, work, jobs))
        return [outcomes[place] for place in range(len(jobs))]

    def run(self, jobs: Sequence[Job]) -> list[Outcome[JobResult]]:
        """Each job's result or why it failed, in order. Equal jobs run once."""
        self._folder.mkdir(parents=True, exist_ok=True)
        paths = [self._path(job) for job in jobs]
        missing = {p: job for p, job in zip(paths, jobs, strict=True) if not read_json_entry(p)}
        orders = [(job, self._digest_source(job.design.data.source)) for job in missing.values()]
        missing_paths = list(missing)
        failures = {}
        for place, (result, failure) in self._finish(f"Training {len(orders)} runs", _run, orders):
            if failure:
                failures[missing_paths[place]] = failure
            else:
                write_json_entry(missing_paths[place], result)
        return [(read_json_entry(path), failures.get(path)) for path in paths]
