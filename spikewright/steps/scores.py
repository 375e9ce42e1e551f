"""Scoring a network's answers by class, and its confidence in known and unseen samples."""

from typing import Any

import numpy as np

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.answers import USUAL_THRESHOLD, Answers
from spikewright.runs.schema import ConfidenceRecord, MistakeRecord, Scores

MATRIX_CLASSES_LIMIT = 256
_MISTAKES = 10
_BINS = 64
_TRIAL_SAMPLES = 2000
_TRIAL_VALUES = 1 << 22
_TRIAL_CLASSES = 4


def area_under_roc(known: Array, unseen: Array) -> float:
    """The chance that a known sample has more confidence than an unseen one. Ties count half."""
    ordered = np.sort(unseen)
    below = np.searchsorted(ordered, known, "left") + np.searchsorted(ordered, known, "right")
    return float(below.mean() / 2 / len(unseen))


def score_confidence(
    answers: Answers, is_unseen: Array, unseen_classes: list[Any], threshold: float
) -> ConfidenceRecord:
    """How well the confidence tells the samples of `is_unseen` from the others."""
    known = answers.confidences[~is_unseen]
    unseen = answers.confidences[is_unseen]
    return {
        "threshold": threshold,
        "known_histogram": np.histogram(known, _BINS, (0, 1))[0].tolist(),
        "unseen_histogram": np.histogram(unseen, _BINS, (0, 1))[0].tolist(),
        "unseen_classes": unseen_classes,
        "known_flagged": float(answers.unknown[~is_unseen].mean()) if len(known) else None,
        "unseen_flagged": float(answers.unknown[is_unseen].mean()) if len(unseen) else None,
        "area_under_roc": area_under_roc(known, unseen) if len(known) and len(unseen) else None,
    }


def score_classes(
    codebook: Codebook, targets: Array, outputs: Array, confidence: ConfidenceRecord | None
) -> Scores:
    """The accuracy of each class, and what it is mistaken for."""
    used = [output for output, label in enumerate(codebook.labels) if label is not None]
    classes = [codebook.labels[output] for output in used]
    rows = np.searchsorted(used, targets)
    columns = np.searchsorted(used, outputs)
    size = len(classes)
    totals = np.bincount(rows, minlength=size)
    right = np.bincount(rows, rows == columns, size)
    cells = rows * size + columns
    wrong, times = np.unique(cells[rows != columns], return_counts=True)
    mistakes: list[MistakeRecord] = [
        {"label": classes[wrong[n] // size], "answer": classes[wrong[n] % size], "samples": count}
        for n in np.argsort(-times, kind="stable")[:_MISTAKES]
        if (count := int(times[n]))
    ]
    matrix = None
    if size <= MATRIX_CLASSES_LIMIT:
        matrix = np.bincount(cells, minlength=size * size).reshape(size, size).tolist()
    tested = np.flatnonzero(totals)
    return {
        "classes": classes,
        "samples_by_class": {str(classes[n]): int(totals[n]) for n in tested},
        "accuracy_by_class": {str(classes[n]): float(right[n] / totals[n]) for n in tested},
        "confusion_matrix": matrix,
        "commonest_mistakes": mistakes,
        "confidence": confidence,
    }


def try_unseen_classes(network: Network, samples: Array, targets: Array) -> ConfidenceRecord | None:
    """The confidences of a copy that has forgotten its last classes, on some of these samples.

    A test set has no unknown samples, so up to four classes, and a third of them, stand in.
    """
    tested = np.unique(targets)
    if not (network.has_confidence and network.rule.adds_classes and len(tested) > 1):
        return None
    assert network.codebook
    dropped = tested[-min(max(len(tested) // 3, 1), _TRIAL_CLASSES) :]
    copy = network.copy()
    for output in dropped:
        copy.forget(output)
    count = min(len(samples), _TRIAL_SAMPLES, max(_TRIAL_VALUES // samples[0].size, 200))
    rows = np.random.default_rng(0).permutation(len(samples))[:count]
    labels = [network.codebook.labels[output] for output in dropped]
    is_unseen = np.isin(targets[rows], dropped)
    return score_confidence(copy.answer(samples[rows]), is_unseen, labels, USUAL_THRESHOLD)
