"""The classes, samples and outputs of each task of a class, domain or joint scenario."""

from typing import Any

import numpy as np

from spikewright.model.data import streams
from spikewright.model.data.dataset import Split
from spikewright.model.design.design import Design
from spikewright.model.design.keys import Data
from spikewright.model.errors import InputError, suggest
from spikewright.model.numeric.arithmetic import Array

# Each use has its own generator, so that the test set cannot move what training draws.
_CLASS_ORDER, _TRAIN_DRAW, _TEST_DRAW, _HARDSHIP = range(2, 6)


def _order_classes(labels: Array, design: Design) -> Array:
    classes = np.unique(labels)
    order = design.data.class_order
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


def _draw_rows(split: Split, groups: list[Array], limit: int | str, seed: list[int]) -> list[Array]:
    """The rows of each task, shuffled, and at most `limit` of them."""
    tasks = []
    for number, group in enumerate(groups):
        rows = np.flatnonzero(np.isin(split.labels, group))
        shuffled = np.random.default_rng([*seed, number]).permutation(rows)
        tasks.append(shuffled[: limit if isinstance(limit, int) else None])
    return tasks


def hardship_generator(design: Design) -> np.random.Generator:
    """The source of all that `data.streams` does to this design's training stream."""
    return np.random.default_rng([design.seed, _HARDSHIP])


def draw_tasks(
    design: Design, train: Split, test: Split, hardship: np.random.Generator
) -> tuple[list[Array], list[Array], list[Array]]:
    """For each task: its classes, its rows of `train` in order, and its rows of `test`."""
    settings = design.data
    groups = _group_classes(_order_classes(train.labels, design), settings)
    train_rows = _draw_rows(train, groups, settings.train_per_task, [design.seed, _TRAIN_DRAW])
    test_rows = _draw_rows(test, groups, settings.test_per_task, [design.seed, _TEST_DRAW])
    train_rows = streams.unbalance(train_rows, train.labels, settings.imbalance, hardship)
    train_rows = streams.reorder(train_rows, settings.visits, settings.blur, hardship)
    if settings.scenario != "joint":
        return groups, train_rows, test_rows
    mixer = np.random.default_rng([design.seed, _TRAIN_DRAW, len(groups)])
    stream = mixer.permutation(np.concatenate(train_rows))
    return [np.concatenate(groups)], [stream], [np.concatenate(test_rows)]


def assign_outputs(groups: list[Array], settings: Data) -> tuple[list[Any], list[list[Any]]]:
    """Each output's label, and the classes that it stands for."""
    if settings.scenario != "domain":
        labels = np.sort(np.concatenate(groups)).tolist()
        return labels, [[label] for label in labels]
    meanings = np.stack(groups, axis=1).tolist()
    labels = groups[0].tolist() if len(groups) == 1 else list(range(len(meanings)))
    return labels, meanings


def outputs_of(labels: Array, meanings: list[list[Any]]) -> Array:
    """The output of each label, given the classes that each output stands for."""
    classes = np.ravel(meanings)
    order = np.argsort(classes)
    return np.asarray(order[np.searchsorted(classes[order], labels)] // len(meanings[0]))
