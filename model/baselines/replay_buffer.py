"""A buffer of `network.hidden` raw samples, balanced over classes, in which the nearest answers."""

from collections.abc import Callable

import numpy as np

from spikewright.model.chunks import chunks, ignore_progress
from spikewright.model.design.design import Design
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.random_source import scramble
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.learner import SPIKING_KEYS, ArrayLearner
from spikewright.model.stages.shapes import Shape

_FREE = -1
_CHUNK = 1024


class ReplayBuffer(ArrayLearner):
    """Stores raw samples by reservoir sampling, so each class keeps a uniform draw of its own."""

    ignores = (*SPIKING_KEYS, "network.top_k")
    compares_directions = True

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        self.arrays = {
            "samples": np.zeros((design.network.hidden, shape.inputs), np.uint8),
            "classes": np.full(design.network.hidden, _FREE, np.int16),
            "seen": np.zeros(shape.outputs, np.int64),
        }

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Store each sample in a free slot, or else let it replace a random one.

        It replaces one of the largest class if that has two more than its own. Otherwise it may
        replace one of its own class, with the chance that keeps the draw uniform.
        """
        vectors = self.shape.as_vectors(samples, targets)
        classes = self.arrays["classes"]
        seen = self.arrays["seen"]
        draws = scramble(scramble(self.design.seed, 0), seen.sum() + np.arange(len(targets)))
        sizes = np.bincount(classes[classes != _FREE], minlength=len(seen))
        for vector, target, draw in zip(vectors, targets.tolist(), draws.tolist(), strict=True):
            seen[target] += 1
            if classes[-1] == _FREE:
                slot = classes.argmin()
            else:
                donor = sizes.argmax() if sizes.max() > sizes[target] + 1 else target
                place = draw % (seen[target] if donor == target else sizes[donor])
                if place >= sizes[donor]:
                    continue
                slot = np.flatnonzero(classes == donor)[place]
                sizes[donor] -= 1
            self.arrays["samples"][slot] = vector
            classes[slot] = target
            sizes[target] += 1
        advance(1)

    def predict(self, samples: Array) -> Array:
        """The class of the stored sample that is nearest by cosine."""
        stored = self.arrays["samples"].T.astype(np.float64)
        lengths = np.linalg.norm(stored, axis=0).clip(1)
        vectors = self.shape.as_vectors(samples)
        slots = np.empty(len(samples), np.int64)
        for rows in chunks(len(vectors), _CHUNK):
            slots[rows] = (vectors[rows] @ stored / lengths).argmax(axis=1)
        return self.arrays["classes"][slots].clip(0).astype(np.int64)

    def memories(self) -> list[Memory]:
        """The stored samples, their classes, and the count of samples seen in each class."""
        size = self.design.network.hidden
        outputs = self.shape.outputs
        return [
            Memory("samples", size, self.shape.inputs, 8),
            Memory("classes", size, 1, outputs.bit_length()),
            Memory("seen", outputs, 1, 32),
        ]
