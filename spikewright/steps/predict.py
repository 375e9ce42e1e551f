"""Classifying a user's new samples with a trained run, on the model or on a core."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from spikewright.hw.hardware import CORE, Hardware
from spikewright.model.arithmetic import Array
from spikewright.model.checkpoint import load_checkpoint
from spikewright.model.data.dataset import Columns
from spikewright.model.data.levels import InputCoding
from spikewright.model.data.samples import read_samples
from spikewright.model.design import Design
from spikewright.model.files import write_atomically
from spikewright.model.learner import Learner, Shape
from spikewright.model.scenario import build_scenario
from spikewright.model.training import create_learner
from spikewright.report.tables import Table
from spikewright.results import CHECKPOINT, RunFolder
from spikewright.sim.driver import Chip
from spikewright.sim.links import Link, open_serial
from spikewright.sim.verilator import Simulator, compile_core


def connect(source: Design | str | Path, on: str = "model", shape: Shape | None = None) -> Learner:
    """A learner on the "model", the "simulator", or the board at a serial port.

    `source` is a checkpoint to load, or a design to start. Given a design, a board that is already
    running keeps what it has learned. `shape` spares reading the design's data.
    """
    if isinstance(source, Design):
        model = create_learner(source, shape or build_scenario(source).shape)
    else:
        model = load_checkpoint(source)
    if on == "model":
        return model
    hardware = Hardware(model)
    hardware.choose_blocks()  # refuses a design that has no core
    link: Link = (
        Simulator(compile_core(hardware.verilog(CORE), hardware.module(CORE)))
        if on == "simulator"
        else open_serial(on)
    )
    return Chip(model, link, keep_running=isinstance(source, Design))


def predict(folder: str | Path, samples: ArrayLike | str | Path, on: str = "model") -> Array:
    """The label of each sample in an array or a file, in the units of the training data."""
    run = RunFolder(Path(folder))
    _, trained = run.read_training()
    columns = Columns(names=trained["feature_names"])
    features = read_samples(samples, tuple(trained["feature_shape"]), columns)
    with connect(run.path / CHECKPOINT, on) as learner:
        outputs = learner.predict(InputCoding(**trained["input_coding"]).apply(features))
    return np.asarray(np.array(trained["labels"])[outputs])


def save_labels(labels: Array, path: Path) -> None:
    if path.suffix.lower() == ".csv":
        write_atomically(
            path, Table("", "", ["label"], [[each] for each in labels.tolist()]).as_csv()
        )
    else:
        np.save(content := io.BytesIO(), labels)
        write_atomically(path, content.getvalue())
