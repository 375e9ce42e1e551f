"""Training into a folder, so that a run that is killed goes on where it was."""

import io
import json
import logging
import time
from collections.abc import Iterable
from dataclasses import asdict
from typing import cast

import numpy as np

from spikewright.hw.hardware import tally_events
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.network import Network
from spikewright.model.numeric.jit import SOURCE_DIGEST
from spikewright.model.stages.checkpoint import digest_state, read_checkpoint
from spikewright.model.training import loop
from spikewright.model.training.frozen_layers import describe_layers, rounding_warnings
from spikewright.model.training.references import score_baselines
from spikewright.model.training.scenario import Scenario
from spikewright.progress import show_progress
from spikewright.runs.provenance import data_checksum, digest_data
from spikewright.runs.results import CHECKPOINT, PARTIAL, PREDICTIONS, RunFolder, stamp
from spikewright.runs.schema import BaselineRecord, CodebookRecord, LayerRecord, TrainResult
from spikewright.steps.scores import score_classes, try_unseen_classes

SAVE_SECONDS = 2.0
_SAVING_SHARE = 0.05  # of the time, at most
OUTPUTS = (CHECKPOINT, PREDICTIONS, "train.json")


def _warnings(outcome: loop.Outcome) -> Iterable[str]:
    yield from rounding_warnings(outcome.network)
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

    def find_start(self) -> tuple[Network, loop.Progress] | None:
        """A file of another run, or a damaged one, only costs the time that it would have saved."""
        try:
            saved = read_checkpoint(self._path)
        except InputError, FileNotFoundError:
            return None
        if saved.notes.get("run") != self._run:
            return None
        network = Network(self._design, saved.shape)
        network.load_state(saved.state)
        progress = loop.Progress(**json.loads(saved.notes["progress"]))
        logging.getLogger(__name__).info("Resuming after %s samples.", f"{progress.learned:,}")
        return network, progress

    def __call__(self, network: Network, progress: loop.Progress) -> None:
        if (start := time.monotonic()) > self._due:
            checkpoint = network.checkpoint(run=self._run, progress=json.dumps(asdict(progress)))
            write_atomically(self._path, checkpoint.as_bytes())
            self._due = start + max(SAVE_SECONDS, (time.monotonic() - start) / _SAVING_SHARE)


def _describe(outcome: loop.Outcome, scenario: Scenario) -> TrainResult:
    matrix = outcome.accuracy_matrix
    checkpoint = digest_state(outcome.network.state())
    targets = scenario.test_targets
    confidence = try_unseen_classes(outcome.network, scenario.test_samples, targets)
    return {
        **stamp("train", scenario.design, data=digest_data(scenario), checkpoint=checkpoint),
        "accuracy": outcome.accuracy,
        "baselines": cast(
            dict[str, BaselineRecord], score_baselines(scenario, outcome.rule_inputs)
        ),
        "forgetting": outcome.forgetting,
        "accuracy_matrix": np.where(np.isnan(matrix), np.array(None), matrix).tolist(),
        "tasks": [task.classes.tolist() for task in scenario.tasks],
        "train_samples": sum(len(task.targets) for task in scenario.tasks),
        "test_samples": len(outcome.outputs),
        "choices": scenario.notes,
        "data_checksum": data_checksum(scenario),
        "shape": asdict(scenario.shape),
        "state_bytes": outcome.network.state_bytes,
        "warnings": list(_warnings(outcome)),
        **cast(CodebookRecord, scenario.codebook.as_keys()),
        "activity": outcome.activity,
        "activity_by_task": outcome.activity_by_task,
        "scores": score_classes(scenario.codebook, targets, outcome.outputs, confidence),
        "held_out": scenario.dataset.test is None and scenario.design.data.evaluate_on == "test",
        "layers": cast(list[LayerRecord], describe_layers(outcome.network)),
    }


def train(scenario: Scenario, folder: RunFolder) -> TrainResult:
    """Train the scenario's design. An earlier run goes only once this one is whole."""
    design = scenario.design
    folder.path.mkdir(parents=True, exist_ok=True)
    # An edit to a user's stage cannot be seen, so its run always starts afresh.
    saver = None if design.users_kinds else _Saver(scenario, folder)
    with show_progress(f"Training {design.name}") as advance:
        outcome = loop.train(
            design,
            scenario,
            advance,
            tally=tally_events,
            resume=saver.find_start() if saver else None,
            can_save=saver,
        )
    predictions = io.BytesIO()
    np.save(predictions, scenario.codebook.decode(outcome.outputs))
    files = {
        CHECKPOINT: outcome.network.checkpoint().as_bytes(),
        PREDICTIONS: predictions.getvalue(),
    }
    result = _describe(outcome, scenario)
    folder.write("train", result, files | folder.design_file(design), folder.results_of_state())
    for path in (folder.path / PARTIAL, *folder.path.glob(f".{PARTIAL}.*.partial")):
        path.unlink(missing_ok=True)
    return result
