"""FlyModel (Shen, Dasgupta and Navlakha, 2021): a fixed sparse code, and a Hebbian readout."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from spikewright.model.chunks import chunks, ignore_progress
from spikewright.model.design.keys import Design, Rule
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.sparse_product import sparse_product
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.learner import SPIKING_KEYS, ArrayLearner, Shape

_CHUNK = 512


class FlyRule(Rule):
    connections: int = Field(64, ge=1, description="Random inputs of each cell.")
    active_share: float = Field(0.01, gt=0, le=1, description="Share of cells kept in a code.")
    rate: float = Field(0.005, gt=0, description="Times the code, added to the class's weights.")


class FlyModel(ArrayLearner):
    Rule = FlyRule
    preset = "sa-snn"
    ignores = (*SPIKING_KEYS, "network.top_k")

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        assert isinstance(design.rule, FlyRule)
        self.rule = design.rule
        cells = design.network.hidden
        connected = np.arange(shape.inputs) < min(self.rule.connections, -(-shape.inputs // 2))
        wiring = np.random.default_rng(design.seed).permuted(np.tile(connected, (cells, 1)), axis=1)
        self.arrays = {
            "wiring": wiring.T.astype(np.uint8, order="C"),
            "readout": np.zeros((cells, shape.outputs), np.float32),
        }

    def _encode(self, levels: Array) -> Array:
        """The strongest cells' activity, over that of the strongest."""
        activity = sparse_product(levels, self.arrays["wiring"])
        kept = max(1, round(self.rule.active_share * activity.shape[1]))
        cutoff = np.partition(activity, -kept, axis=1)[:, [-kept]]
        return np.where(
            activity >= cutoff, activity / activity.max(axis=1, keepdims=True).clip(1), 0
        )

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        levels = self.shape.as_vectors(samples, targets)
        readout = self.arrays["readout"]
        for rows in chunks(len(levels), _CHUNK, advance):
            codes = self._encode(levels[rows])
            sample, cell = np.nonzero(codes)
            np.add.at(readout, (cell, targets[rows][sample]), self.rule.rate * codes[sample, cell])
            np.minimum(readout, 1, out=readout)

    def predict(self, samples: Array) -> Array:
        levels = self.shape.as_vectors(samples)
        outputs = np.empty(len(samples), np.int64)
        for rows in chunks(len(levels), _CHUNK):
            outputs[rows] = sparse_product(
                self._encode(levels[rows]), self.arrays["readout"]
            ).argmax(1)
        return outputs

    def memories(self) -> list[Memory]:
        return [
            Memory("wiring", self.shape.inputs, self.design.network.hidden, bits=1),
            Memory("readout", self.design.network.hidden, self.shape.outputs, bits=32),
        ]
