"""FlyModel (Shen, Dasgupta and Navlakha, 2021): a fixed sparse code, and a Hebbian readout."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from spikewright.model.chunks import chunks, ignore_progress, map_rows
from spikewright.model.design.design import Design
from spikewright.model.design.keys import Rule
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.sparse_product import sparse_product
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.learner import SPIKING_KEYS, ArrayLearner
from spikewright.model.stages.shapes import Shape

_CHUNK = 512


class FlyRule(Rule):
    """The `[rule]` section for `flymodel`."""

    connections: int = Field(64, ge=1, description="Random inputs of each cell.")
    active_share: float = Field(0.01, gt=0, le=1, description="Share of cells kept in a code.")
    rate: float = Field(0.005, gt=0, description="Times the code, added to the class's weights.")


class FlyModel(ArrayLearner):
    """A model of the fruit fly's olfactory circuit, with `network.hidden` cells.

    Each cell sums a fixed random set of inputs. A sample's *code* is the activity of the strongest
    cells, with the others at 0. Only the readout from cells to classes learns.
    """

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
        """Each sample's code, scaled so that its strongest cell is 1."""
        activity = map_rows(sparse_product, levels, self.arrays["wiring"])
        kept = max(1, round(self.rule.active_share * activity.shape[1]))
        cutoff = np.partition(activity, -kept, axis=1)[:, [-kept]]
        return np.where(
            activity >= cutoff, activity / activity.max(axis=1, keepdims=True).clip(1), 0
        )

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Add each sample's code to its class's weights, which saturate at 1."""
        levels = self.shape.as_vectors(samples, targets)
        readout = self.arrays["readout"]
        for rows in chunks(len(levels), _CHUNK, advance):
            codes = self._encode(levels[rows])
            sample, cell = np.nonzero(codes)
            np.add.at(readout, (cell, targets[rows][sample]), self.rule.rate * codes[sample, cell])
            np.minimum(readout, 1, out=readout)

    def predict(self, samples: Array) -> Array:
        """The class whose weights have the largest dot product with each sample's code."""
        levels = self.shape.as_vectors(samples)
        outputs = np.empty(len(samples), np.int64)
        for rows in chunks(len(levels), _CHUNK):
            outputs[rows] = sparse_product(
                self._encode(levels[rows]), self.arrays["readout"]
            ).argmax(1)
        return outputs

    def memories(self) -> list[Memory]:
        """The fixed wiring, at a bit a connection, and the float32 readout."""
        return [
            Memory("wiring", self.shape.inputs, self.design.network.hidden, bits=1),
            Memory("readout", self.design.network.hidden, self.shape.outputs, bits=32),
        ]
