"""A data set as it was read, and the checks that every source goes through."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

VALUES_LIMIT = 1 << 32
CLASSES_LIMIT = 10_000


@dataclass(frozen=True)
class Split:
    """The training set or the test set.

    Attributes:
        features: The samples, along the first axis, in the user's units.
        labels: A whole number or a name for each sample.
        starts: For windows of logs, the first row of each, counted through all the logs.
    """

    features: Array
    labels: Array
    starts: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> Split:
        """The samples that `rows` selects, as indices or as a mask."""
        starts = None if self.starts is None else self.starts[rows]
        return Split(self.features[rows], self.labels[rows], starts)


@dataclass(frozen=True)
class Columns:
    """What a training table's columns were, which is enough to read another table like it.

    Positions count from 0 among all columns. Lists are taken for tuples, so `Columns(**fields)`
    restores one from JSON.

    Attributes:
        names: The names of the feature columns. It is empty without a header.
        label_name, label_position: The label column.
        dropped_names, dropped_positions: The columns that were left out.
        width: The number of all columns, or 0 if only the names are known.
    """

    names: tuple[str, ...]
    label_name: str = ""
    label_position: int | None = None
    dropped_names: tuple[str, ...] = ()
    dropped_positions: tuple[int, ...] = ()
    width: int = 0

    def __post_init__(self) -> None:
        for key in ("names", "dropped_names", "dropped_positions"):
            object.__setattr__(self, key, tuple(getattr(self, key)))

    def feature_positions(self) -> list[int]:
        """Where the features stood in the training table."""
        others = {self.label_position, *self.dropped_positions}
        return [position for position in range(self.width) if position not in others]


@dataclass(frozen=True)
class Dataset:
    """The splits of a source, and how it was read.

    Attributes:
        train: The training set.
        test: The test set, if the source has one.
        is_raster: The source itself says that a sample's first axis is time.
        choices: Keys of `[data]` as the reader resolved them. Reading again with them gives the
            same data set.
        notes: A sentence for the user about each choice.
        columns: The columns, if the source is a table or names its features.
    """

    train: Split
    test: Split | None
    is_raster: bool = False
    choices: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    columns: Columns | None = None


def check_size(values: int, where: object) -> None:
    """Refuse an array of more than `VALUES_LIMIT` values. `where` starts the message."""
    if values > VALUES_LIMIT:
        raise InputError(
            f"{where} holds {values:,} values, and the limit is {VALUES_LIMIT:,}. Use a part of it."
        )


def _read_labels(labels: Array, where: str) -> Array:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)  # one-hot
    if labels.ndim != 1:
        raise InputError(
            f"{where}: the labels have shape {labels.shape}. Give one for each sample."
        )
    if labels.dtype.kind in "SU":
        return np.strings.strip(np.strings.decode(labels) if labels.dtype.kind == "S" else labels)
    if labels.dtype.kind not in "biuf" or not (np.isfinite(labels) & (labels // 1 == labels)).all():
        raise InputError(f"{where}: labels must be whole numbers or names, one for each class.")
    return labels.astype(np.int64)


def check_features(features: Array, where: str) -> None:
    """Refuse anything but finite numbers with one row a sample. `where` starts the message."""
    if features.dtype.kind not in "biuf":
        raise InputError(f"{where}: features must be real numbers, but are {features.dtype}.")
    if features.ndim < 2 or not features.size:
        raise InputError(
            f"{where}: the features have shape {features.shape}. Give one row for each sample."
        )
    if features.dtype.kind == "f" and not np.isfinite(features).all():
        sample = np.argwhere(~np.isfinite(features))[0][0]
        raise InputError(
            f"{where}: sample {sample} holds NaN or infinity. Fill it in or remove it."
        )


def make_split(features: Array, labels: Array, where: str) -> Split:
    """A checked split, from arrays as a user gave them. `where` starts any error's message."""
    labels = _read_labels(labels, where)
    check_features(features, where)
    if len(features) != len(labels):
        raise InputError(
            f"{where}: {len(features)} samples have {len(labels)} labels. Give one label a sample."
        )
    return Split(features, labels)
