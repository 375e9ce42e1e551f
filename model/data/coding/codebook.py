"""Between a user's samples and labels, and a learner's levels and outputs."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from spikewright.model.data.coding.front_end import InputCoding, restore_coding
from spikewright.model.data.coding.integers import IntegerCoding
from spikewright.model.data.coding.levels import sample_peaks
from spikewright.model.data.dataset import Columns
from spikewright.model.data.events.reader import EventSensor
from spikewright.model.data.samples import read_samples
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_FAINT = 8  # samples this many times fainter than any in training are in other units


@dataclass(frozen=True)
class Codebook:
    """All that a trained learner needs to take samples in the user's units.

    Attributes:
        labels: The answer that each output gives, or None if its class was forgotten. Spare
            outputs come after these.
        meanings: The classes that each output stands for. Tasks may share an output.
        feature_shape: The shape of a sample as the user gives it.
        columns: The layout of the training table, if the data was one.
        coding: How features become levels.
        faintest: The least peak of a training sample that is not blank.
        rate: The values a second, if the data was sound.
        hop: The rows from one window to the next, if the data was logs.
        sensor: How recordings become samples, if the data was events.
    """

    labels: list[Any]
    meanings: list[list[Any]]
    feature_shape: tuple[int, ...]
    columns: Columns | None
    coding: InputCoding
    faintest: float
    rate: int = 0
    hop: int = 0
    sensor: EventSensor | None = None

    def encode(self, samples: ArrayLike | str | Path) -> Array:
        """The levels of samples in an array, a DataFrame or a file: samples × frames × inputs."""
        features = self.read(samples)
        self.check_range(features)
        return self.coding.apply(features)

    def read(self, samples: ArrayLike | str | Path) -> Array:
        """The same samples in the user's units: samples × `feature_shape`."""
        shape = self.feature_shape
        return read_samples(
            samples, shape, self.columns, rate=self.rate, hop=self.hop, sensor=self.sensor
        )

    def decode(self, outputs: Array) -> Array:
        """The label of each output. If some labels are names, all are given as text."""
        used = [output for output, label in enumerate(self.labels) if label is not None]
        if strays := np.setdiff1d(outputs, used).tolist():
            raise InputError(
                f"The output {strays[0]} has no label. Add a class with `learn`, which names it."
            )
        labels = np.array([self.labels[output] for output in used])
        return np.asarray(labels[np.searchsorted(used, outputs)])

    def check_range(self, features: Array) -> None:
        """Refuse features that seem to be in other units than those of training."""
        if self.sensor:
            return
        advice = "Give them in the units of the training data."
        peaks = sample_peaks(features)
        if peaks.any() and (usual := np.median(peaks[peaks > 0])) < self.faintest / _FAINT:
            raise InputError(
                f"The samples' range is not that of training: they peak at about {usual:.3g}, and "
                f"training samples at {self.faintest:.3g} or more. {advice}"
            )
        if isinstance(self.coding, IntegerCoding) and (stray := self.coding.find_stray(features)):
            column, usual, low, high = stray
            names = self.columns.names if self.columns else ()
            name = f"'{names[column]}'" if names else f"feature {column + 1}"
            raise InputError(
                f"The samples' range is not that of training: {name} is about {usual:.4g}, and "
                f"ran from {low:.4g} to {high:.4g}. {advice}"
            )

    def as_keys(self) -> dict[str, Any]:
        """Plain values, as `train.json` and a checkpoint hold them."""
        return {
            "labels": self.labels,
            "label_meanings": self.meanings,
            "feature_shape": list(self.feature_shape),
            "feature_names": list(self.columns.names) if self.columns else [],
            "columns": self.columns and asdict(self.columns),
            "input_coding": asdict(self.coding),
            "faintest_sample": self.faintest,
            "rate": self.rate,
            "hop": self.hop,
            "sensor": self.sensor and list(self.sensor),
        }

    @classmethod
    def from_keys(cls, keys: dict[str, Any]) -> Self:
        """The inverse of `as_keys`."""
        return cls(
            labels=keys["labels"],
            meanings=keys["label_meanings"],
            feature_shape=tuple(keys["feature_shape"]),
            columns=Columns(**keys["columns"]) if keys["columns"] else None,
            coding=restore_coding(keys["input_coding"]),
            faintest=keys["faintest_sample"],
            rate=keys["rate"],
            hop=keys["hop"],
            sensor=keys["sensor"] and EventSensor(*keys["sensor"]),
        )
