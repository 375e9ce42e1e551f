"""A design's data as a scenario: read, cut into tasks, and coded as levels and outputs."""

import hashlib
import json
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spikewright.model.chunks import evenly_spaced
from spikewright.model.data import streams
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.coding.front_end import calibrate, frame_grid
from spikewright.model.data.coding.levels import sample_peaks
from spikewright.model.data.dataset import Dataset, Split
from spikewright.model.data.events.reader import EventSensor
from spikewright.model.data.sources import load_dataset
from spikewright.model.data.splits import choose_splits
from spikewright.model.design.design import Design
from spikewright.model.design.keys import TABLE_KEYS, Data
from spikewright.model.errors import InputError
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.shapes import Shape
from spikewright.model.training import frozen_layers
from spikewright.model.training.front_end_choice import choose_front_end, takes_event_words
from spikewright.model.training.tasks import (
    assign_outputs,
    draw_tasks,
    hardship_generator,
    outputs_of,
)

_CALIBRATION_SAMPLES = 100_000
_CALIBRATION_VALUES = 1 << 25


@dataclass(frozen=True)
class Task:
    """A stretch of the training stream: its classes, and its samples' levels and outputs."""

    classes: Array
    samples: Array
    targets: Array
    rows: Array  # of each sample in the scenario's `train_features`


@dataclass(frozen=True)
class Scenario:
    """A design's data, ready to learn and to score.

    Attributes:
        design: The design, with every choice that the data settled written into its keys.
        notes: A sentence for each of those choices.
        dataset: The data as it was read.
        codebook: From the user's units and labels to levels and outputs.
        tasks: The training stream.
        train_features: The training split, in the user's units.
        test_features: The test samples in use, in the data's order and the user's units.
        test_samples: Their levels.
        test_targets: Their right outputs.
        test_tasks: The task of each.
    """

    design: Design
    notes: list[str]
    dataset: Dataset
    codebook: Codebook
    tasks: list[Task]
    train_features: Array
    test_features: Array
    test_samples: Array
    test_targets: Array
    test_tasks: Array

    @property
    def shape(self) -> Shape:
        """The sizes that a learner needs for this data."""
        _, frames, inputs = self.test_samples.shape
        grid = frame_grid(self.codebook.coding, self.codebook.feature_shape, inputs)
        outputs = len(self.codebook.labels) + _spare_outputs(self.design)
        return Shape(inputs, outputs, frames, *grid)

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the data as given: every feature, label and name of a column."""
        names = list(self.dataset.columns.names) if self.dataset.columns else []
        digest = hashlib.sha256(json.dumps(names).encode())
        for split in filter(None, (self.dataset.train, self.dataset.test)):
            for array in (split.features, split.labels):
                digest.update(f"{array.dtype.str}{array.shape}".encode())
                digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
        return digest.hexdigest()

    @cached_property
    def checksum(self) -> str:
        """A CRC of the levels and outputs in use."""
        arrays = [array for task in self.tasks for array in (task.samples, task.targets)]
        total = 0
        for array in (*arrays, self.test_samples, self.test_targets):
            total = zlib.crc32(np.ascontiguousarray(array).data, total)
        return f"{total:08x}"

    def new_network(self, design: Design | None = None) -> Network:
        """An untrained network of this design, or of `design`, calibrated on this data."""
        design = design or self.design
        if design.front_end.kind == "auto":  # the samples are coded for the one that was chosen
            chosen = {"front_end": self.design.front_end, "data": self.design.data}
            design = design.model_copy(update=chosen)
        network = Network(design, self.shape)
        network.calibrate(self.calibration_samples())
        network.codebook = self.codebook
        return network

    def calibration_samples(self) -> Array:
        """The training samples from which stages take their ranges."""
        count = min(_CALIBRATION_SAMPLES, max(_CALIBRATION_VALUES // self.test_samples[0].size, 16))
        return self.train_excerpt(count)[0]

    def train_excerpt(self, count: int) -> tuple[Array, Array]:
        """Samples and targets: up to `count` of the stream, from the start of every task."""
        ends = np.cumsum([0, *(len(task.targets) for task in self.tasks)])
        shares = np.diff(ends * min(count, ends[-1]) // ends[-1])
        parts = [(t.samples[:n], t.targets[:n]) for t, n in zip(self.tasks, shares, strict=True)]
        return np.concatenate([s for s, _ in parts]), np.concatenate([t for _, t in parts])

    def test_excerpt(self, count: int) -> Array:
        """Up to `count` test samples, evenly spaced."""
        return self.test_samples[evenly_spaced(len(self.test_samples), count)]


def _refuse_unused_keys(settings: Data, dataset: Dataset) -> None:
    """Which of the keys for reading apply shows only once the data is found."""
    unused = {key: "a table" for key in TABLE_KEYS if "header" not in dataset.choices}
    unused |= {} if "window" in dataset.choices else {"window": "logs, sound files and events"}
    unused |= {} if "hop" in dataset.choices else {"hop": "logs that data.window cuts"}
    is_signal = dataset.train.features.ndim <= 3 and "sensor_size" not in dataset.choices
    unused |= {} if is_signal else {"rate": "signals, as samples × time × any channels"}
    unused |= {} if dataset.is_raster else {"frames": "events that become frames"}
    unused |= {} if "sensor_size" in dataset.choices else {"sensor_size": "events"}
    unused |= {} if "duration" in dataset.choices else {"duration": "the front end 'events'"}
    for key, form in unused.items():
        if getattr(settings, key) != Data.model_fields[key].default:
            raise InputError(
                f"data.{key} is for {form}, and has no effect on this data. Remove it."
            )


def _resolve(design: Design, dataset: Dataset, train: Split) -> tuple[Design, list[str]]:
    """The design with the choices that its data settles, and a sentence for each."""
    notes = list(dataset.notes)
    if design.data.evaluate_on == "validation":
        notes.append("A sixth of each class's training samples is held out for validation.")
    elif dataset.test is None:
        notes.append("The data has no test set, so a sixth of each class is held out.")
    front_end, note = choose_front_end(design, dataset, train)
    keys: dict[str, Any] = design.model_dump(mode="json", exclude_unset=True)
    keys["data"] = keys.get("data", {}) | dataset.choices
    keys["front_end"] = keys.get("front_end", {}) | front_end
    return Design.model_validate(keys), [*notes, note] if note else notes


def _spare_outputs(design: Design) -> int:
    return design.network.spare_outputs if design.stage_kinds["rule"].model.adds_classes else 0


def _fit_spare_outputs(design: Design, classes: int) -> Design:
    """Each class needs a neuron, so a small network gets fewer spare outputs than its preset's."""
    room = max(design.network.hidden - classes, 0)
    if _spare_outputs(design) <= room:
        return design
    network = design.network.model_copy(update={"spare_outputs": room})
    return design.model_copy(update={"network": network})


def cut_into_tasks(design: Design, dataset: Dataset | None = None) -> Scenario:
    """`build_scenario`, but without reading a backbone's file."""
    settings = design.data
    as_words = takes_event_words(design)
    if not dataset or (dataset.is_raster if as_words else "duration" in dataset.choices):
        dataset = load_dataset(settings, as_words=as_words)
    _refuse_unused_keys(settings, dataset)
    train, test = choose_splits(dataset, settings)
    design, notes = _resolve(design, dataset, train)
    hardship = hardship_generator(design)
    groups, train_rows, test_rows = draw_tasks(design, train, test, hardship)
    task_of_row = np.full(len(test), -1)
    for number, rows in enumerate(test_rows):
        task_of_row[rows] = number
        if not len(rows):
            notes.append(
                f"No test sample is of {groups[number].tolist()}, so that task has no score."
            )
    used = task_of_row >= 0
    if not used.any():
        raise InputError("No test sample is of a class that is learned. Add some.")

    labels, meanings = assign_outputs(groups, settings)
    if (numbered := frozen_layers.output_labels(design, labels)) != labels:
        labels, meanings = assign_outputs([np.array(numbered)], settings)
    design = _fit_spare_outputs(design, len(labels))
    raster = dataset.is_raster or settings.layout == "raster"
    coding = calibrate(design.front_end, train.features, raster=raster)
    peaks = sample_peaks(train.features)
    faintest = float(peaks[peaks > 0].min()) if peaks.any() else 0.0
    tasks = []
    for group, rows in zip(groups, train_rows, strict=True):
        targets = outputs_of(train.labels[rows], meanings)
        targets = streams.mislabel(targets, len(labels), settings.label_noise, hardship)
        tasks.append(Task(group, coding.apply(train.features[rows]), targets, rows))
    test_features = test.features[used]
    size = design.data.sensor_size
    return Scenario(
        design=design,
        notes=notes,
        dataset=dataset,
        codebook=Codebook(
            labels,
            meanings,
            train.features.shape[1:],
            dataset.columns,
            coding,
            faintest,
            rate=design.data.rate,
            hop=design.data.hop,
            sensor=EventSensor(*size, design.data.duration) if size else None,
        ),
        tasks=tasks,
        train_features=train.features,
        test_features=test_features,
        test_samples=coding.apply(test_features),
        test_targets=outputs_of(test.labels[used], meanings),
        test_tasks=task_of_row[used],
    )


def build_scenario(design: Design, dataset: Dataset | None = None) -> Scenario:
    """Read the design's data, unless `dataset` has it already, and cut it into tasks."""
    scenario = cut_into_tasks(frozen_layers.with_their_front_end(design), dataset)
    if not frozen_layers.frozen_sections(design):
        return scenario
    if design.front_end.kind == "auto" and (kind := scenario.design.front_end.kind) != "none":
        scenario.notes.append(f"The front end is '{kind}': the layers were trained behind it.")
    design, notes = frozen_layers.settle_layers(
        scenario.design, scenario.shape.sample, scenario.calibration_samples(), scenario.codebook
    )
    return replace(scenario, design=design, notes=scenario.notes + notes)
