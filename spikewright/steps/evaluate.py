"""Scoring a trained network on a user's labelled samples."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from spikewright.model.errors import InputError
from spikewright.model.stages.answers import USUAL_THRESHOLD, threshold_code
from spikewright.runs.owned_files import check_output, write_output
from spikewright.runs.results import EVALUATION, REPORT, RunFolder, as_json, stamp
from spikewright.runs.schema import REQUIRED_KEYS, EvaluateResult
from spikewright.steps.cautions import explain_shared_outputs
from spikewright.steps.labelled import Labelled
from spikewright.steps.scores import score_classes, score_confidence
from spikewright.steps.trained import Trained, place

log = logging.getLogger(__name__)


def _check_destination(folder: Path, output: Path, *, overwrite: bool) -> bool:
    """Refuse a wrong file before any long work. Returns whether it is the run's own."""
    is_in_run = output.resolve().parent == folder.resolve()
    if is_in_run and output.name == EVALUATION:
        RunFolder(folder).check_replaceable(EVALUATION, overwrite=overwrite)
        return True
    if output.suffix.lower() != ".json" or (is_in_run and output.stem in [*REQUIRED_KEYS, "files"]):
        raise InputError(f"{output} cannot take the scores. Name a .json file of their own.")
    check_output(output, overwrite=overwrite)
    return False


def evaluate(
    folder: str | Path,
    samples: Any,
    output: str | Path | None = None,
    *,
    labels: Any = None,
    on: str = "model",
    threshold: float = USUAL_THRESHOLD,
    overwrite: bool = False,
) -> EvaluateResult:
    """The accuracy on labelled samples, by class too, and the confusion matrix. Nothing is learned.

    A sample of a class that the network lacks counts as wrong, and shows how well the confidence
    flags such samples.

    Args:
        folder: A trained run's folder, or a checkpoint.
        samples: As for `learn`. Of data with a test set, that is taken.
        output: A JSON file to write. The run's report shows `evaluate.json` in its folder.
        labels: As for `learn`.
        on: As for `connect`.
        threshold: A sample with less confidence than this is unknown.
        overwrite: Replace a file that Spikewright did not write.
    """
    threshold_code(threshold)  # refuses a wrong one before any long work
    trained = Trained.open(folder)
    is_own = output and _check_destination(Path(folder), Path(output), overwrite=overwrite)
    given = Labelled.read(trained, samples, labels, "test")
    explain_shared_outputs(trained.codebook)
    is_training_data = given.source == Path(trained.design.data.source).name
    if is_training_data and trained.training and trained.training.get("held_out"):
        log.warning(
            "Warning: the run was trained on most of %s, so this score is too high. train.json "
            "has that of the part that was held out.",
            given.source,
        )
    with place(trained.network, on) as learner:
        answers = learner.answer(given.levels, threshold)
    trained.codebook.decode(answers.outputs)  # refuses an output that has no label
    confidence = None
    if trained.network.has_confidence:
        unseen = given.classes(only_unseen=True)
        confidence = score_confidence(answers, given.is_unseen, unseen, threshold)
    result: EvaluateResult = {
        **stamp("evaluate", trained.design, checkpoint=trained.digest, data=given.digest),
        "accuracy": float(np.mean(answers.outputs == given.targets)),
        "samples": len(given.targets),
        "source": given.source,
        **score_classes(given.codebook, given.targets, answers.outputs, confidence),
    }
    if is_own:
        RunFolder(folder).write("evaluate", result, remove=[REPORT])
    elif output:
        write_output(Path(output), as_json(result), overwrite=overwrite)
    return result
