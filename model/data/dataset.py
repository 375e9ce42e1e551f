"""A data set as it was read, and the checks that every source goes through."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spikewright.model.arithmetic import Array
from spikewright.model.errors import InputError

VALUES_LIMIT = 1 << 32
CLASSES_LIMIT = 10_000


@dataclass(frozen=True)
class Split:
    """Samples along the first axis of `features`, with a whole number or a name for each."""

    features: Array
    labels: Array
    feature_names: Sequence[str] = ()  # a table's columns

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> "Split":
        return Split(self.features[rows], self.labels[rows], self.feature_names)


@dataclass(frozen=True)
class Dataset:
    train: Split
    test: Split | None
    is_raster: bool = False  # the source itself says that the second axis is time


def check_size(values: int, where: object) -> None:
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


def make_split(features: Array, labels: Array, where: str) -> Split:
    labels = _read_labels(labels, where)
    if features.dtype.kind not in "biuf":
        raise InputError(f"{where}: features must be real numbers, but are {features.dtype}.")
    if features.ndim < 2 or not features.size:
        raise InputError(
            f"{where}: the features have shape {features.shape}. Give one row for each sample."
        )
    if len(features) != len(labels):
        raise InputError(
            f"{where}: {len(features)} samples have {len(labels)} labels. Give one label a sample."
        )
    if features.dtype.kind == "f" and not np.isfinite(features).all():
        sample = np.argwhere(~np.isfinite(features))[0][0]
        raise InputError(
            f"{where}: sample {sample} holds NaN or infinity. Fill it in or remove it."
        )
    return Split(features, labels)
