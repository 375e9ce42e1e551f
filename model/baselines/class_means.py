"""Nearest class mean."""

from collections.abc import Callable

import numpy as np

from spikewright.model.chunks import chunks, ignore_progress
from spikewright.model.design.design import Design
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.learner import SPIKING_KEYS, ArrayLearner
from spikewright.model.stages.shapes import Shape

CHUNK = 2048


class ClassMeans(ArrayLearner):
    """Keeps each class's mean sample, and answers with the nearest by Euclidean distance.

    Sums of 8-bit levels are exact in float64, so the order of the samples changes nothing.
    """

    ignores = (*SPIKING_KEYS, "network")

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        self.arrays = {
            "sums": np.zeros((shape.outputs, shape.inputs)),
            "counts": np.zeros((shape.outputs, 1)),
        }

    def absorb(self, levels: Array, targets: Array) -> None:
        """Add a chunk of samples × inputs, in float64, to the running statistics."""
        for target in np.unique(targets):
            self.arrays["sums"][target] += levels[targets == target].sum(axis=0)
            self.arrays["counts"][target] += np.count_nonzero(targets == target)

    def directions(self, means: Array) -> Array:
        """Inputs × classes: what a sample is multiplied by to score each class."""
        return means.T

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Add the samples to the statistics of their classes."""
        levels = self.shape.as_vectors(samples, targets)
        for rows in chunks(len(levels), CHUNK, advance):
            self.absorb(levels[rows].astype(np.float64), targets[rows])

    def predict(self, samples: Array) -> Array:
        """The class with the highest linear score, among those that have had a sample."""
        counts = self.arrays["counts"]
        means = self.arrays["sums"] / counts.clip(1)
        directions = self.directions(means)
        biases = np.where(counts[:, 0] > 0, -(means * directions.T).sum(axis=1) / 2, -np.inf)
        levels = self.shape.as_vectors(samples)
        outputs = np.empty(len(samples), np.int64)
        for rows in chunks(len(levels), CHUNK):
            outputs[rows] = (levels[rows] @ directions + biases).argmax(axis=1)
        return outputs

    def memories(self) -> list[Memory]:
        """The running statistics, at 64 bits a value."""
        return [
            Memory(name, len(rows), len(rows[0]), bits=64) for name, rows in self.arrays.items()
        ]
