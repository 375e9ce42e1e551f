"""Splitting a data set into the tasks of a class, domain or joint scenario."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spikewright.model.arithmetic import Array
from spikewright.model.data import streams
from spikewright.model.data.dataset import CLASSES_LIMIT, Dataset, Split
from spikewright.model.data.levels import InputCoding
from spikewright.model.data.sources import load_dataset
from spikewright.model.design import Data, Design
from spikewright.model.errors import InputError, suggest
from spikewright.model.learner import Shape

_HELD_OUT_SHARE = 6
# Each use has its own generator, so that the test set cannot move what training draws.
_TEST_SPLIT, _VALIDATION_SPLIT, _CLASS_ORDER, _TRAIN_DRAW, _TEST_DRAW, _HARDSHIP = range(6)


@dataclass(frozen=True)
class Task:
    classes: Array
    samples: Array
    targets: Array


@dataclass(frozen=True)
class Scenario:
    tasks: list[Task]
    test_samples: Array  # in the data's order
    test_targets: Array
    test_tasks: Array
    output_labels: Array  # what each output stands for
    coding: InputCoding
    feature_shape: tuple[int, ...]  # of a sample as the user gives it
    feature_names: list[str]

    @property
    def shape(self) -> Shape:
        _, frames, inputs = self.test_samples.shape
        return Shape(inputs, len(self.output_labels), frames)

    @cached_property
    def checksum(self) -> str:
        """Changes with any sample or label in use."""
        arrays = [array for task in self.tasks for array in (task.samples, task.targets)]
        total = 0
        for array in (*arrays, self.test_samples, self.test_targets):
            total = zlib.crc32(np.ascontiguousarray(array).data, total)
        return f"{total:08x}"

    def train_excerpt(self, count: int) -> tuple[Array, Array]:
        """Samples and targets: up to `count` of the stream, from the start of every task."""
        ends = np.cumsum([0, *(len(task.targets) for task in self.tasks)])
        shares = np.diff(ends * min(count, ends[-1]) // ends[-1])
        parts = [(t.samples[:n], t.targets[:n]) for t, n in zip(self.tasks, shares, strict=True)]
        return np.concatenate([s for s, _ in parts]), np.concatenate([t for _, t in parts])

    def test_excerpt(self, count: int) -> Array:
        """Up to `count` test samples, evenly spaced."""
        total = len(self.test_samples)
        return self.test_samples[np.arange(min(count, total)) * total // min(count, total)]


def _hold_out(split: Split, purpose: int) -> tuple[Split, Split]:
    """A sixth of each class. The design's seed plays no part, so all runs are scored alike."""
    generator = np.random.default_rng(purpose)
    held = np.zeros(len(split), bool)
    for label in np.unique(split.labels):
        rows = generator.permutation(np.flatnonzero(split.labels == label))
        held[rows[: min(-(-len(rows) // _HELD_OUT_SHARE), len(rows) - 1)]] = True
    return split.take(~held), split.take(held)


def _choose_splits(dataset: Dataset, settings: Data) -> tuple[Split, Split]:
    train, test = dataset.train, dataset.test
    count = len(np.unique(train.labels))
    if not 2 <= count <= CLASSES_LIMIT:
        raise InputError(
            f"{settings.source} has {count} different labels, and 2 to {CLASSES_LIMIT:,} classes "
            "are supported. Check that the labels name classes."
        )
    if test is None:
        train, test = _hold_out(train, _TEST_SPLIT)
    if settings.evaluate_on == "validation":
        return _hold_out(train, _VALIDATION_SPLIT)
    if test.features.shape[1:] != train.features.shape[1:]:
        raise InputError(
            f"Training samples have shape {train.features.shape[1:]}, and test samples "
            f"{test.features.shape[1:]}. Save both alike."
        )
    unknown = set(np.unique(test.labels).tolist()) - set(np.unique(train.labels).tolist())
    if unknown:
        raise InputError(
            f"The test label {min(unknown)!r} is not among the training labels. Spell both sets "
            "alike, or remove those test samples."
        )
    return train, test


def _order_classes(labels: Array, design: Design) -> Array:
    classes, order = np.unique(labels), design.data.class_order
    if order == "ascending":
        return classes
    if order == "shuffled":
        return np.random.default_rng([design.seed, _CLASS_ORDER]).permutation(classes)
    by_name = {str(label): label for label in classes}
    names = [str(label) for label in order]
    for name in names:
        if name not in by_name:
            raise InputError(f"data.class_order: no class is '{name}'. {suggest(name, by_name)}")
    if len(set(names)) < max(len(names), 2):
        raise InputError("data.class_order must list two or more labels, and each only once.")
    return np.array([by_name[name] for name in names])


def _group_classes(classes: Array, settings: Data) -> list[Array]:
    size = settings.classes_per_task
    if settings.scenario == "domain" and (size == 1 or len(classes) % size):
        sizes = [n for n in range(2, len(classes) + 1) if len(classes) % n == 0]
        raise InputError(
            f"data.classes_per_task = {size}: a domain scenario needs {len(classes)} classes in "
            f"equal tasks of two or more. The nearest valid value is "
            f"{min(sizes, key=lambda n: abs(n - size))}; or set data.scenario = 'class'."
        )
    return [classes[start : start + size] for start in range(0, len(classes), size)]


def _draw(labels: Array, classes: Array, limit: int | str, seed: list[int]) -> Array:
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(np.isin(labels, classes)))
    return rows[: limit if isinstance(limit, int) else None]


def build_scenario(design: Design, dataset: Dataset | None = None) -> Scenario:
    settings = design.data
    dataset = dataset or load_dataset(settings)
    train, test = _choose_splits(dataset, settings)
    groups = _group_classes(_order_classes(train.labels, design), settings)
    train_rows, test_rows = (
        [_draw(split.labels, group, limit, [design.seed, use, n]) for n, group in enumerate(groups)]
        for split, limit, use in (
            (train, settings.train_per_task, _TRAIN_DRAW),
            (test, settings.test_per_task, _TEST_DRAW),
        )
    )
    hardship = np.random.default_rng([design.seed, _HARDSHIP])
    train_rows = streams.unbalance(train_rows, train.labels, settings.imbalance, hardship)
    train_rows = streams.reorder(train_rows, settings.visits, settings.blur, hardship)
    if settings.scenario == "joint":
        mixer = np.random.default_rng([design.seed, _TRAIN_DRAW, len(groups)])
        train_rows = [mixer.permutation(np.concatenate(train_rows))]
        groups, test_rows = [np.concatenate(groups)], [np.concatenate(test_rows)]
    for group, rows in zip(groups, test_rows, strict=True):
        if not len(rows):
            raise InputError(f"No test sample has a label in {group.tolist()}. Add some.")

    in_task_order = np.concatenate(groups)
    classes = np.sort(in_task_order)
    output_labels, outputs = classes, np.arange(len(classes))
    if settings.scenario == "domain":
        output_labels = np.arange(settings.classes_per_task)
        outputs = np.argsort(in_task_order) % settings.classes_per_task

    def targets(labels: Array) -> Array:
        return np.asarray(outputs[np.searchsorted(classes, labels)])

    def noisy_targets(labels: Array) -> Array:
        return streams.mislabel(targets(labels), len(output_labels), settings.label_noise, hardship)

    coding = InputCoding.calibrate(
        train.features[train_rows[0]],  # later tasks are not seen yet
        signed=bool(train.features.min() < 0),
        raster=dataset.is_raster or settings.layout == "raster",
    )
    task_of_row = np.full(len(test), -1)
    for number, rows in enumerate(test_rows):
        task_of_row[rows] = number
    used = task_of_row >= 0
    return Scenario(
        tasks=[
            Task(group, coding.apply(train.features[rows]), noisy_targets(train.labels[rows]))
            for group, rows in zip(groups, train_rows, strict=True)
        ],
        test_samples=coding.apply(test.features[used]),
        test_targets=targets(test.labels[used]),
        test_tasks=task_of_row[used],
        output_labels=output_labels,
        coding=coding,
        feature_shape=train.features.shape[1:],
        feature_names=list(dataset.columns.names) if dataset.columns else [],
    )
