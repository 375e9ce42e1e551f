"""Warnings about a user's samples and a network's answers, which stop no step."""

import logging
from pathlib import Path

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.sounds import count_long
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

log = logging.getLogger(__name__)


def warn_of_range(codebook: Codebook, features: Array) -> None:
    """For samples that may be unlike all of training, such as silence or a new class."""
    try:
        codebook.check_range(features)
    except InputError as error:
        log.warning("Warning: %s", error)


def warn_of_length(codebook: Codebook, samples: object) -> None:
    """For recordings that were read as one sample each, and may hold many."""
    if not (codebook.rate and isinstance(samples, str | Path)):
        return
    seconds = codebook.feature_shape[0] / codebook.rate
    if count := count_long(Path(samples), seconds):
        log.warning(
            "Warning: long recordings of which only the loudest %.3g s is taken: %d. To take every "
            "part, use --each utterance or --each window.",
            seconds,
            count,
        )


def explain_shared_outputs(codebook: Codebook) -> None:
    """Say what each answer means, if that is not just its own class."""
    pairs = zip(codebook.labels, codebook.meanings, strict=True)
    meanings = {label: classes for label, classes in pairs if classes}
    if any(classes != [label] for label, classes in meanings.items()):
        said = (f"{label} means {' or '.join(map(str, own))}" for label, own in meanings.items())
        log.warning(
            "An answer is a class's place in its task (data.scenario = 'domain'): %s.",
            "; ".join(said),
        )
