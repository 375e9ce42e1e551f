"""Training into a folder, so that a run that is killed goes on where it was."""

import hashlib
import io
import json
import logging
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy

from spikewright.model import training
from spikewright.model.arithmetic import Array
from spikewright.model.checkpoint import load_checkpoint, read_arrays, save_checkpoint
from spikewright.model.design import Design
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.jit import SOURCE_DIGEST
from spikewright.model.learner import Learner
from spikewright.model.learners import REGISTERED
from spikewright.model.scenario import Scenario
from spikewright.progress import show_progress
from spikewright.results import CHECKPOINT, PARTIAL, SAMPLES, Result, RunFolder

SAVE_SECONDS = 2.0
_SAVING_SHARE = 0.05  # of the time, at most
_KEPT_SAMPLES, _KEPT_BYTES = 256, 1 << 22


def _warnings(outcome: training.Outcome) -> Iterable[str]:
    silent = outcome.activity["inference"].get("silent_samples", 0)
    if silent > 0.2:
        yield (
            f"The network is silent on {silent:.0%} of the test samples, and then answers with "
            "its first class. Check that the weight format can hold its weights."
        )
    elif len(np.unique(outcome.outputs)) == 1 < len(outcome.outputs):
        yield "The network gives every test sample the same answer. Check its formats and rates."


def data_checksum(design: Design, scenario: Scenario) -> str:
    """Of all that a run reads: its data, and the network if it imports one."""
    if not (file := getattr(design.rule, "file", "")):
        return scenario.checksum
    with Path(file).open("rb") as network:
        return scenario.checksum + hashlib.file_digest(network, "sha256").hexdigest()[:16]


class _Saver:
    def __init__(self, design: Design, scenario: Scenario, folder: RunFolder) -> None:
        self._path = folder.path / PARTIAL
        self._run = f"{design.fingerprint} {data_checksum(design, scenario)} {SOURCE_DIGEST}"
        self._design, self._due = design, time.monotonic() + SAVE_SECONDS

    def find_start(self) -> tuple[Learner, training.Progress] | None:
        """A file of another run, or a damaged one, only costs the time that it would have saved."""
        try:
            notes = read_arrays(self._path)[1]
        except (InputError, FileNotFoundError):
            return None
        if notes.get("run") != self._run:
            return None
        learner, progress = (
            load_checkpoint(self._path),
            training.Progress(**json.loads(notes["progress"])),
        )
        learner.design = self._design  # whose [hardware] and [energy] may differ
        logging.getLogger(__name__).info("Resuming after %s samples.", f"{progress.learned:,}")
        return learner, progress

    def __call__(self, learner: Learner, progress: training.Progress) -> None:
        if (start := time.monotonic()) > self._due:
            save_checkpoint(
                learner, self._path, run=self._run, progress=json.dumps(asdict(progress))
            )
            self._due = start + max(SAVE_SECONDS, (time.monotonic() - start) / _SAVING_SHARE)


def excerpt(scenario: Scenario) -> dict[str, Array]:
    """Samples for gate-level simulation, in an order that mixes the tasks."""
    count = min(_KEPT_SAMPLES, max(_KEPT_BYTES // scenario.test_samples[0].size, 32))
    (samples, targets), tests = scenario.train_excerpt(count), scenario.test_excerpt(count)
    order, test_order = (np.random.default_rng(0).permutation(len(a)) for a in (samples, tests))
    return {"samples": samples[order], "targets": targets[order], "test_samples": tests[test_order]}


def _describe(outcome: training.Outcome, scenario: Scenario) -> Result:
    return {
        "accuracy": outcome.accuracy,
        "forgetting": outcome.forgetting,
        "accuracy_matrix": outcome.accuracy_matrix.tolist(),
        "tasks": [task.classes.tolist() for task in scenario.tasks],
        "labels": scenario.output_labels.tolist(),
        "train_samples": sum(len(task.targets) for task in scenario.tasks),
        "test_samples": len(outcome.outputs),
        "data_checksum": data_checksum(outcome.learner.design, scenario),
        "shape": asdict(scenario.shape),
        "feature_shape": list(scenario.feature_shape),
        "feature_names": scenario.feature_names,
        "input_coding": asdict(scenario.coding),
        "state_bytes": outcome.learner.state_bytes,
        "warnings": list(_warnings(outcome)),
        "activity": outcome.activity,
        "activity_by_task": outcome.activity_by_task,
    }


def train(design: Design, scenario: Scenario, folder: RunFolder) -> Result:
    folder.path.mkdir(parents=True, exist_ok=True)
    # An edit to a user's rule cannot be seen, so its run always starts afresh.
    saver = None if design.rule.kind in REGISTERED else _Saver(design, scenario, folder)
    with show_progress(f"Training {design.name}") as advance:
        outcome = training.train(
            design, scenario, advance, resume=saver.find_start() if saver else None, can_save=saver
        )
    predictions = io.BytesIO()
    np.save(predictions, scenario.output_labels[outcome.outputs])
    # The large file is written first, so that a full disk leaves an earlier run whole. train.json
    # goes first and returns last, so that it never vouches for another run's files.
    finished = folder.path / f".{CHECKPOINT}.finished"
    save_checkpoint(outcome.learner, finished)
    folder.remove("train.json", "energy.json", "report.html")
    finished.replace(folder.path / CHECKPOINT)
    folder.write_design(design)
    write_atomically(folder.path / "predictions.npy", predictions.getvalue())
    write_atomically(folder.path / SAMPLES, safetensors.numpy.save(excerpt(scenario)))
    result = folder.write("train", design, _describe(outcome, scenario))
    cut_short = [path.name for path in folder.path.glob(".*.safetensors*.partial")]
    folder.remove(PARTIAL, *cut_short)
    return result
