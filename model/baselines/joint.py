"""The plain spiking network, trained on every sample seen so far: the upper bound."""

from collections.abc import Callable

import numpy as np

from spikewright.model.baselines.plain_snn import PlainSnn
from spikewright.model.chunks import ignore_progress
from spikewright.model.design.design import Design
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.shapes import Shape


class Joint(PlainSnn):
    """Keeps every sample, and trains on all of them after each task, so it forgets nothing."""

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        self.samples = np.zeros((0, shape.frames, shape.inputs), np.uint8)
        self.targets = np.zeros(0, np.int16)

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Store the task's samples, and go on training on all that are stored."""
        self.shape.check(samples, targets)
        self.samples = np.concatenate([self.samples, samples])
        self.targets = np.concatenate([self.targets, targets.astype(np.int16)])
        super().learn(self.samples, self.targets, advance)

    def state(self) -> dict[str, Array]:
        """The network's state, and the stored samples and targets."""
        return super().state() | {"samples": self.samples.copy(), "targets": self.targets.copy()}

    def load_state(self, state: dict[str, Array]) -> None:
        """Restore the network and the stored samples."""
        super().load_state(state)
        self.samples = state["samples"]
        self.targets = state["targets"]

    @property
    def state_bytes(self) -> int:
        """The bytes of the network and of the stored samples."""
        return super().state_bytes + self.samples.nbytes + self.targets.nbytes
