"""Changing a trained network: learning more samples and new classes, and forgetting a class."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from spikewright.model.data.classes import UNSEEN, drop_class, find_outputs
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.excerpts import Each
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.network import Network
from spikewright.model.stages.checkpoint import digest_state
from spikewright.model.stages.frozen.rule import Frozen
from spikewright.model.stages.learner import Learner
from spikewright.progress import show_progress
from spikewright.report.units import list_labels
from spikewright.runs.results import CHECKPOINT, RunFolder, as_json, stamp
from spikewright.runs.schema import ChangeRecord, LifeResult
from spikewright.steps.cautions import warn_of_length
from spikewright.steps.labelled import Labelled
from spikewright.steps.trained import Trained, place

_CHECKED_SAMPLES = 500


def _count_free(codebook: Codebook, outputs: int) -> int:
    return outputs - sum(label is not None for label in codebook.labels)


def _is_file(output: Path) -> bool:
    return output.suffix.lower() == ".safetensors"


def _check_destination(output: Path, history: list[ChangeRecord], *, overwrite: bool) -> None:
    """Only the same command again replaces a network unasked."""
    if output.exists() and output.is_dir() == _is_file(output):
        raise InputError(f"{output} cannot take a network. Name a folder, or a .safetensors file.")
    if overwrite:
        return
    if _is_file(output):
        if output.exists():
            raise InputError(f"{output} exists. Choose another, or replace it with --overwrite.")
        return
    folder = RunFolder(output)
    life = folder.read_any("life")
    is_repeat = life and life["history"] == history and folder.status(CHECKPOINT) == "ours"
    if not is_repeat and any((output / name).exists() for name in (CHECKPOINT, "train.json")):
        raise InputError(
            f"{output} holds a trained network. Choose another folder, or replace that one with "
            "--overwrite."
        )


def _change(
    trained: Trained,
    change: Callable[[Learner], None],
    record: ChangeRecord,
    codebook: Codebook,
    output: Path,
    *,
    on: str,
    overwrite: bool,
) -> LifeResult:
    """Make the change where `on` says. Its state goes to `trained.network`, and to `output`."""
    history = [*trained.history, record]
    _check_destination(output, history, overwrite=overwrite)
    with place(trained.network, on) as learner:
        change(learner)
        learner.codebook = codebook
        checkpoint = learner.checkpoint()
    trained.network.load_state(checkpoint.state)
    result: LifeResult = {
        **stamp("life", trained.design, checkpoint=digest_state(checkpoint.state)),
        "labels": codebook.labels,
        "free_outputs": _count_free(codebook, checkpoint.shape.outputs),
        "history": history,
    }
    if _is_file(output):
        write_atomically(output, checkpoint.as_bytes())
        return result
    folder = RunFolder(output)
    files = {CHECKPOINT: checkpoint.as_bytes(), **folder.design_file(trained.design)}
    if trained.training:
        files["train.json"] = as_json(trained.training)
    return folder.write("life", result, files, ["train.json", *folder.results_of_state()])


def _check_room(trained: Trained, given: Labelled) -> None:
    new = given.classes(only_unseen=True)
    if new and not trained.network.rule.adds_classes:
        raise InputError(
            f"rule.kind = '{trained.design.rule.kind}' cannot add a class, and these labels are "
            f"new: {list_labels(new)}. Train again with them, or use 'selective'."
        )
    free = _count_free(trained.codebook, trained.network.shape.outputs)
    if len(new) > free:
        needed = trained.design.network.spare_outputs + len(new) - free
        raise InputError(
            f"The network has room for {free} more classes, and these labels are new: "
            f"{list_labels(new)}. Check their spelling, `forget` a class, or train again with "
            f"network.spare_outputs = {needed} or more."
        )


def _warn_of_misses(network: Network, given: Labelled) -> None:
    """Say which classes did not take, as one that is too like another does not."""
    rows = np.random.default_rng(0).permutation(len(given.targets))[:_CHECKED_SAMPLES]
    targets = given.targets[rows]
    is_right = network.predict(given.levels[rows]) == targets
    missed = [each for each in np.unique(targets) if is_right[targets == each].mean() < 0.5]
    if missed:
        logging.getLogger(__name__).warning(
            "Warning: most samples of %s still get another label. Check their labels, or give "
            "more of them: a few that look like another class are taken for mistakes.",
            list_labels(given.codebook.labels[each] for each in missed),
        )


def learn(
    folder: str | Path,
    samples: Any,
    output: str | Path,
    *,
    labels: Any = None,
    each: Each | None = None,
    on: str = "model",
    overwrite: bool = False,
) -> LifeResult:
    """Write a network that has also learned these samples, in their order. A new label is added.

    Args:
        folder: A trained run's folder, or a checkpoint. It stays as it is.
        samples: In the units of the training data: any path that training reads, an array, or a
            DataFrame. Of data with a test set, the training set is taken.
        output: The new run's folder, or a `.safetensors` file.
        labels: One for each sample, or one for all. Without it, `samples` has the labels.
        each: `samples` is a long recording or log, and each "window" or "utterance" is a sample.
        on: As for `connect`.
        overwrite: Replace a network that is at `output`.
    """
    trained = Trained.open(folder)
    if isinstance(trained.network.rule, Frozen):
        raise InputError(
            "An imported network is frozen, and learns nothing. To go on learning, train a design "
            "that has its file as backbone.file."
        )
    given = Labelled.read(trained, samples, labels, "train", each)
    _check_room(trained, given)
    if labels is not None and not each:
        warn_of_length(trained.codebook, samples)

    def change(learner: Learner) -> None:
        with show_progress("Learning") as advance:
            learner.learn(given.levels, given.targets, advance)

    record: ChangeRecord = {
        "step": "learn",
        "made_from": {"checkpoint": trained.digest, "data": given.digest},
        "source": given.source,
        "samples": len(given.targets),
        "classes": given.classes(),
        "new_classes": given.classes(only_unseen=True),
    }
    life = _change(
        trained, change, record, given.codebook, Path(output), on=on, overwrite=overwrite
    )
    _warn_of_misses(trained.network, given)
    return life


def forget(
    folder: str | Path,
    label: Any,
    output: str | Path,
    *,
    on: str = "model",
    overwrite: bool = False,
) -> LifeResult:
    """Write a network without the class `label`, whose neurons and output are free again.

    The other arguments are those of `learn`.
    """
    trained = Trained.open(folder)
    codebook = trained.codebook
    classes = [each for own in codebook.meanings for each in own]
    [target] = find_outputs(np.array([label]), codebook, trained.design.data).tolist()
    if target == UNSEEN:
        raise InputError(f"The network has no class '{label}'. It has {list_labels(classes)}.")
    shared = codebook.meanings[target]
    if len(shared) > 1:
        raise InputError(
            f"The classes {list_labels(shared)} share an output, so none can be forgotten alone. "
            "Train with data.scenario = 'class'."
        )
    if len(classes) == 1:
        raise InputError(f"'{label}' is the network's last class. Learn another first.")
    record: ChangeRecord = {
        "step": "forget",
        "made_from": {"checkpoint": trained.digest},
        "source": "",
        "samples": 0,
        "classes": shared,
        "new_classes": [],
    }
    return _change(
        trained,
        lambda learner: learner.forget(target),
        record,
        drop_class(codebook, target),
        Path(output),
        on=on,
        overwrite=overwrite,
    )
