"""Classifying a user's new samples with a trained run, on the model or on a core."""

import io
import itertools
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.coding.levels import sample_peaks
from spikewright.model.data.excerpts import Each, Excerpt, cut_excerpts
from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.network import Network, load_checkpoint
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.answers import USUAL_THRESHOLD, Answers, threshold_code
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.shapes import Shape
from spikewright.model.training.scenario import build_scenario
from spikewright.report.tables import Table
from spikewright.runs.owned_files import write_output
from spikewright.steps.cautions import explain_shared_outputs, warn_of_length, warn_of_range
from spikewright.steps.trained import Trained, place

Samples = ArrayLike | str | Path
_BATCH_VALUES = 1 << 22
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


def _as_columns(codebook: Codebook, answers: Answers) -> dict[str, Array]:
    labels = codebook.decode(answers.outputs)
    return {"label": labels, "confidence": answers.confidences, "unknown": answers.unknown}


def _answer_excerpts(
    learner: Learner, codebook: Codebook, excerpts: Iterator[Excerpt], threshold: float
) -> dict[str, Array]:
    """The columns of all the excerpts, which are held in memory a batch at a time."""
    size = max(_BATCH_VALUES // math.prod(codebook.feature_shape), 1)
    places = []
    answers = [Answers.of(np.zeros(0, int), np.zeros(0, int), threshold)]
    loudest = []
    for batch in itertools.batched(excerpts, size, strict=False):
        features = np.stack([each.features for each in batch])
        places += [each[:3] for each in batch]
        loudest.append(features[sample_peaks(features).argmax()].copy())
        answers.append(learner.answer(codebook.coding.apply(features), threshold))
    if places:
        warn_of_range(codebook, max(loudest, key=lambda sample: abs(sample).max())[None])
    else:
        log.warning("Warning: nothing stands out from the background, so there is no utterance.")
    files, starts, ends = (np.array([each[field] for each in places]) for field in range(3))
    columns = {"file": files} if any(files) else {}
    joined = Answers(*map(np.concatenate, zip(*answers, strict=True)))
    return columns | {"start": starts, "end": ends} | _as_columns(codebook, joined)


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
@overload
def predict(
    folder: str | Path,
    samples: Samples,
    on: str = "model",
    *,
    each: Each,
    hop: float | None = None,
    threshold: float = USUAL_THRESHOLD,
) -> dict[str, Array]: ...
def predict(
    folder: str | Path,
    samples: Samples,
    on: str = "model",
    *,
    confidence: bool = False,
    each: Each | None = None,
    hop: float | None = None,
    threshold: float = USUAL_THRESHOLD,
) -> Array | dict[str, Array]:
    """The label of each sample.

    Args:
        folder: A trained run's folder, or a checkpoint.
        samples: An array, a DataFrame or a file, in the units of the training data.
        on: As for `connect`.
        confidence: Return the columns `label`, `confidence` (0 to 1) and `unknown`, by name.
        each: Return those for each "window" or "utterance" of a long recording or log, after the
            columns `start` and `end`, and for a folder `file`.
        hop: From one window to the next: seconds of a recording, or rows of a log.
        threshold: A sample with less confidence than this is unknown.
    """
    threshold_code(threshold)  # refuses a wrong one before any long work
    if hop is not None and not each:
        raise InputError("--hop is the step between windows. Give it with --each window.")
    trained = Trained.open(folder)
    codebook = trained.codebook
    if (confidence or each) and not trained.network.has_confidence:
        log.warning(
            "Warning: this network estimates no confidence, so no sample is unknown. Train "
            "'selective' with rule.confidence = true."
        )
    explain_shared_outputs(codebook)
    if each:
        excerpts = cut_excerpts(samples, codebook, each, hop)
        first = list(itertools.islice(excerpts, 1))  # bad input shows before a core is built
        with place(trained.network, on) as learner:
            return _answer_excerpts(learner, codebook, itertools.chain(first, excerpts), threshold)
    features = codebook.read(samples)
    warn_of_length(codebook, samples)
    if confidence and trained.network.has_confidence:
        warn_of_range(codebook, features)
    else:
        codebook.check_range(features)
    with place(trained.network, on) as learner:
        columns = _as_columns(codebook, learner.answer(codebook.coding.apply(features), threshold))
    return columns if confidence else columns["label"]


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
