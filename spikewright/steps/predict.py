"""Classifying a user's new samples with a trained run, on the model or on a core."""

import io
import logging
from pathlib import Path
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.design.keys import Design
from spikewright.model.errors import InputError
from spikewright.model.network import Network, load_checkpoint
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.answers import USUAL_THRESHOLD, threshold_code
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.shapes import Shape
from spikewright.model.training.scenario import build_scenario
from spikewright.report.tables import Table
from spikewright.runs.owned_files import write_output
from spikewright.steps.trained import Trained, place

Samples = ArrayLike | str | Path
log = logging.getLogger(__name__)


def connect(
    source: Design | str | Path,
    on: str = "model",
    shape: Shape | None = None,
    *,
    by_bus: bool = False,
) -> Learner:
    """A learner on the "model", the "simulator", or the board at a serial port.

    `source` is a checkpoint to load, or a design to start. Given a design, a board that is already
    running keeps what it has learned. `shape` spares reading the design's data, and then the
    learner has no codebook. With `by_bus`, a core is reached through AXI-Lite alone.
    """
    if not isinstance(source, Design):
        return place(load_checkpoint(source), on, by_bus=by_bus)
    network = Network(source, shape) if shape else build_scenario(source).new_network()
    return place(network, on, keep_running=True, by_bus=by_bus)


def warn_of_range(codebook: Codebook, features: Array) -> None:
    """For samples that may be unlike all of training, such as silence or a new class."""
    try:
        codebook.check_range(features)
    except InputError as error:
        log.warning("Warning: %s", error)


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


@overload
def predict(
    folder: str | Path, samples: Samples, on: str = "model", *, confidence: Literal[False] = False
) -> Array: ...
@overload
def predict(
    folder: str | Path,
    samples: Samples,
    on: str = "model",
    *,
    confidence: Literal[True],
    threshold: float = USUAL_THRESHOLD,
) -> dict[str, Array]: ...
def predict(
    folder: str | Path,
    samples: Samples,
    on: str = "model",
    *,
    confidence: bool = False,
    threshold: float = USUAL_THRESHOLD,
) -> Array | dict[str, Array]:
    """The label of each sample.

    Args:
        folder: A trained run's folder, or a checkpoint.
        samples: An array, a DataFrame or a file, in the units of the training data.
        on: As for `connect`.
        confidence: Return the columns `label`, `confidence` (0 to 1) and `unknown`, by name.
        threshold: A sample with less confidence than this is unknown.
    """
    threshold_code(threshold)  # refuses a wrong one before any long work
    trained = Trained.open(folder)
    codebook = trained.codebook
    features = codebook.read(samples)
    if confidence and trained.network.has_confidence:
        warn_of_range(codebook, features)
    else:
        codebook.check_range(features)
    if confidence and not trained.network.has_confidence:
        log.warning(
            "Warning: this network estimates no confidence, so no sample is unknown. Train "
            "'selective' with rule.confidence = true."
        )
    explain_shared_outputs(codebook)
    with place(trained.network, on) as learner:
        answers = learner.answer(codebook.coding.apply(features), threshold)
    labels = codebook.decode(answers.outputs)
    if not confidence:
        return labels
    return {"label": labels, "confidence": answers.confidences, "unknown": answers.unknown}


def as_csv(columns: dict[str, Array]) -> str:
    """Columns of answers as CSV, with 0 or 1 for a flag."""
    cells = [each.astype(int) if each.dtype == bool else each for each in columns.values()]
    rows = [list(row) for row in zip(*(each.tolist() for each in cells), strict=True)]
    return Table("", "", list(columns), rows).as_csv()


def save_answers(columns: dict[str, Array], path: Path, *, overwrite: bool = False) -> None:
    """Write CSV or `.npy`, by the path's suffix. In the latter, several columns are fields."""
    content = io.BytesIO()
    if path.suffix.lower() == ".csv":
        content.write(as_csv(columns).encode())
    elif len(columns) == 1:
        np.save(content, columns["label"])
    else:
        fields = [(name, column.dtype) for name, column in columns.items()]
        np.save(content, np.rec.fromarrays(list(columns.values()), fields))
    write_output(path, content.getvalue(), overwrite=overwrite)
