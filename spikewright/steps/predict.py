"""Classifying a user's new samples with a trained run, on the model or on a core."""

import io
import logging
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.host.driver import Chip
from spikewright.hw.host.links import Link, open_serial
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.design.keys import Design
from spikewright.model.errors import InputError
from spikewright.model.network import Network, load_checkpoint
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.shapes import Shape
from spikewright.model.training.scenario import build_scenario
from spikewright.report.tables import Table
from spikewright.runs.owned_files import write_output
from spikewright.runs.results import CHECKPOINT, RunFolder
from spikewright.sim.simulators.verilator import Simulator, compile_core


def _place(model: Network, on: str, *, keep_running: bool = False) -> Learner:
    if on == "model":
        return model
    hardware = Hardware(model)
    hardware.choose_blocks()  # refuses a design that has no core
    link: Link = (
        Simulator(compile_core(hardware.verilog(CORE), hardware.module(CORE)))
        if on == "simulator"
        else open_serial(on)
    )
    return Chip(model, link, keep_running=keep_running)


def connect(source: Design | str | Path, on: str = "model", shape: Shape | None = None) -> Learner:
    """A learner on the "model", the "simulator", or the board at a serial port.

    `source` is a checkpoint to load, or a design to start. Given a design, a board that is already
    running keeps what it has learned. `shape` spares reading the design's data, and then the
    learner has no codebook.
    """
    if not isinstance(source, Design):
        return _place(load_checkpoint(source), on)
    if shape:
        return _place(Network(source, shape), on, keep_running=True)
    return _place(build_scenario(source).new_network(), on, keep_running=True)


def _open_trained(source: Path) -> tuple[Network, Codebook]:
    """A checkpoint without a codebook borrows that of the run in whose folder it is."""
    if source.is_file():
        model = load_checkpoint(source)
    else:
        _, trained = RunFolder(source).read_training()
        model = load_checkpoint(source / CHECKPOINT)
        if not model.codebook and model.shape == Shape(**trained["shape"]):
            model.codebook = Codebook.from_keys(dict(trained))
    if not model.codebook:
        raise InputError(
            f"The checkpoint of {source} does not know your labels and units. Give the folder of "
            "the run that it was trained in."
        )
    return model, model.codebook


def predict(folder: str | Path, samples: ArrayLike | str | Path, on: str = "model") -> Array:
    """The label of each sample.

    Args:
        folder: A trained run's folder, or a checkpoint.
        samples: An array, a DataFrame or a file, in the units of the training data.
        on: As for `connect`.
    """
    model, codebook = _open_trained(Path(folder))
    levels = codebook.encode(samples)
    meanings = dict(zip(codebook.labels, codebook.meanings, strict=True))
    if any(classes != [label] for label, classes in meanings.items()):
        said = (f"{label} means {' or '.join(map(str, own))}" for label, own in meanings.items())
        logging.getLogger(__name__).warning(
            "An answer is a class's place in its task (data.scenario = 'domain'): %s.",
            "; ".join(said),
        )
    with _place(model, on) as learner:
        return codebook.decode(learner.predict(levels))


def save_labels(labels: Array, path: Path, *, overwrite: bool = False) -> None:
    """Write labels as CSV or `.npy`, by the path's suffix."""
    content = io.BytesIO()
    if path.suffix.lower() == ".csv":
        table = Table("", "", ["label"], [[each] for each in labels.tolist()])
        content.write(table.as_csv().encode())
    else:
        np.save(content, labels)
    write_output(path, content.getvalue(), overwrite=overwrite)
