"""The part of a gradient learner that needs no torch: its keys, state and interface."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from spikewright.model.chunks import ignore_progress
from spikewright.model.design.design import Design
from spikewright.model.errors import require_extra
from spikewright.model.gradient.keys import GradientRule
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.shapes import Shape

if TYPE_CHECKING:
    import torch

    from spikewright.model.gradient.network import TwoLayerNetwork
    from spikewright.model.gradient.trainer import Trainer


class GradientLearner(Learner):
    """A learner that torch trains by SGD, in float32 and off the chip.

    A subclass supplies `build_network`. Each call of `learn` is one task.
    """

    preset = "sa-snn"

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        assert isinstance(design.rule, GradientRule)
        self.rule = design.rule
        self.needs_task_boundaries |= self.rule.regulariser != "none"

    @abstractmethod
    def build_network(self, generator: torch.Generator) -> TwoLayerNetwork:
        """The untrained torch module, with initial weights drawn from `generator`."""

    @cached_property
    def trainer(self) -> Trainer:
        """The trainer and its network, built on first use because torch is slow to import."""
        require_extra(f"rule.kind = '{self.rule.kind}'", "torch", "torch")
        import torch

        from spikewright.model.gradient.trainer import Trainer

        network = self.build_network(torch.Generator().manual_seed(self.design.seed))
        return Trainer(network, self.rule, self.design.seed)

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Train on one task for `rule.batches_per_task` batches."""
        self.trainer.learn(self.shape.as_vectors(samples, targets), targets, advance)

    def predict(self, samples: Array) -> Array:
        """The output with the highest logit for each sample, in float32."""
        return self.trainer.predict(self.shape.as_vectors(samples))

    def state(self) -> dict[str, Array]:
        """Copies of the trainer's tensors, as NumPy arrays."""
        return {name: tensor.numpy().copy() for name, tensor in self.trainer.tensors().items()}

    def load_state(self, state: dict[str, Array]) -> None:
        """Overwrite the trainer's tensors with what `state` returned."""
        for name, tensor in self.trainer.tensors().items():
            tensor.numpy()[...] = state[name]

    def memories(self) -> list[Memory]:
        """No memories, unless a subclass has hardware for inference."""
        return []

    @property
    def state_bytes(self) -> int:
        """What training keeps: weights, counters, and a regulariser's importances and anchors."""
        hidden = self.design.network.hidden
        copies = 1 if self.rule.regulariser == "none" else 3
        return 4 * copies * hidden * (self.shape.inputs + self.shape.outputs) + 8 * hidden

    def passes(self, task_samples: float) -> float:
        """How often each sample is drawn, on average, from a task of `task_samples` samples."""
        return self.rule.batches_per_task * self.rule.batch_size / task_samples
