"""Training into a folder, so that a run that is killed goes on where it was."""

import io
import json
import logging
import time
from collections.abc import Iterable
from dataclasses import asdict

import numpy as np

from spikewright.model.checkpoint import (
    checkpoint_bytes,
    digest_state,
    load_checkpoint,
    read_arrays,
    save_checkpoint,
)
from spikewright.model.design.registry import REGISTERED
from spikewright.model.errors import InputError
from spikewright.model.numeric.jit import SOURCE_DIGEST
from spikewright.model.stages.learner import Learner
from spikewright.model.training import loop
from spikewright.model.training.references import score_baselines
from spikewright.model.training.scenario import Scenario
from spikewright.progress import show_progress
from spikewright.runs import format_1
from spikewright.runs.provenance import data_checksum, digest_data
from spikewright.runs.results import CHECKPOINT, PARTIAL, REPORT, Result, RunFolder, stamp

SAVE_SECONDS = 2.0
_SAVING_SHARE = 0.05  # of the time, at most
PREDICTIONS = "predictions.npy"
OUTPUTS = (CHECKPOINT, PREDICTIONS, "train.json")


def _warnings(outcome: loop.Outcome) -> Iterable[str]:
    silent = outcome.activity["inference"].get("silent_samples", 0)
    if silent > 0.2:
        yield (
            f"The network is silent on {silent:.0%} of the test samples, and then answers with "
            "its first class. Check that the weight format can hold its weights."
        )
    elif len(np.unique(outcome.outputs)) == 1 < len(outcome.outputs):
        yield "The network gives every test sample the same answer. Check its formats and rates."


class _Saver:
    def __init__(self, scenario: Scenario, folder: RunFolder) -> None:
        self._design = scenario.design
        self._path = folder.path / PARTIAL
        self._run = f"{self._design.fingerprint} {digest_data(scenario)} {SOURCE_DIGEST}"
        self._due = time.monotonic() + SAVE_SECONDS

    def find_start(self) -> tuple[Learner, loop.Progress] | None:
        """A file of another run, or a damaged one, only costs the time that it would have saved."""
        try:
            notes = read_arrays(self._path)[1]
        except (InputError, FileNotFoundError):
            return None
        if notes.get("run") != self._run:
            return None
        learner = load_checkpoint(self._path)
        progress = loop.Progress(**json.loads(notes["progress"]))
        learner.design = self._design  # whose [hardware] and [energy] may differ
        logging.getLogger(__name__).info("Resuming after %s samples.", f"{progress.learned:,}")
        return learner, progress

    def __call__(self, learner: Learner, progress: loop.Progress) -> None:
        if (start := time.monotonic()) > self._due:
            save_checkpoint(
                learner, self._path, run=self._run, progress=json.dumps(asdict(progress))
            )
            self._due = start + max(SAVE_SECONDS, (time.monotonic() - start) / _SAVING_SHARE)


def _describe(outcome: loop.Outcome, scenario: Scenario) -> Result:
    matrix = outcome.accuracy_matrix
    return {
        "accuracy": outcome.accuracy,
        "baselines": score_baselines(scenario),
        "forgetting": outcome.forgetting,
        "accuracy_matrix": np.where(np.isnan(matrix), np.array(None), matrix).tolist(),
        "tasks": [task.classes.tolist() for task in scenario.tasks],
        "train_samples": sum(len(task.targets) for task in scenario.tasks),
        "test_samples": len(outcome.outputs),
        "choices": scenario.notes,
        "data_checksum": data_checksum(scenario),
        "shape": asdict(scenario.shape),
        "state_bytes": outcome.learner.state_bytes,
        "warnings": list(_warnings(outcome)),
        **scenario.codebook.as_keys(),
        "activity": outcome.activity,
        "activity_by_task": outcome.activity_by_task,
    }


def train(scenario: Scenario, folder: RunFolder) -> Result:
    """Train the scenario's design. An earlier run goes only once this one is whole."""
    design = scenario.design
    folder.path.mkdir(parents=True, exist_ok=True)
    # An edit to a user's rule cannot be seen, so its run always starts afresh.
    saver = None if design.rule.kind in REGISTERED else _Saver(scenario, folder)
    with show_progress(f"Training {design.name}") as advance:
        outcome = loop.train(
            design, scenario, advance, resume=saver.find_start() if saver else None, can_save=saver
        )
    predictions = io.BytesIO()
    np.save(predictions, scenario.codebook.decode(outcome.outputs))
    files = {CHECKPOINT: checkpoint_bytes(outcome.learner), PREDICTIONS: predictions.getvalue()}
    result = stamp(
        "train",
        design,
        _describe(outcome, scenario),
        data=digest_data(scenario),
        checkpoint=digest_state(outcome.learner.state()),
    )
    outdated = ("energy.json", REPORT, format_1.SAMPLES)
    folder.write("train", result, files | folder.design_file(design), outdated)
    for path in (folder.path / PARTIAL, *folder.path.glob(f".{PARTIAL}.*.partial")):
        path.unlink(missing_ok=True)
    return result
