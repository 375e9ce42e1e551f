"""SGD on one task at a time, with an optional regulariser against forgetting the earlier ones.

The regulariser is EWC (elastic weight consolidation) or MAS (memory aware synapses). Both give each
weight an *importance*, and penalise its distance from its *anchor*, the value that it had when the
last task ended: strength / 2 × Σ importance × (w − anchor)².
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from spikewright.model.chunks import chunks
from spikewright.model.errors import InputError
from spikewright.model.gradient.keys import GradientRule
from spikewright.model.gradient.network import TwoLayerNetwork
from spikewright.model.numeric.arithmetic import Array, widen
from spikewright.model.numeric.jit import kernel
from spikewright.model.numeric.sparse_product import sparse_product

_IMPORTANCE_SAMPLES = 4096
_CHUNK = 512


@kernel
def _scale(levels: Array, normalise: bool) -> Array:
    """Samples × 8-bit `levels` as floats: each of unit length, or else from 0 to 1."""
    inputs = np.empty(levels.shape, np.float32)
    for n in range(len(levels)):
        squares = 0
        for j in range(levels.shape[1]):
            squares += widen(levels[n, j]) * widen(levels[n, j])
        factor = np.float32(1 / math.sqrt(max(squares, 1)) if normalise else 1 / 255)
        for j in range(levels.shape[1]):
            inputs[n, j] = np.float32(levels[n, j]) * factor
    return inputs


class Trainer:
    """Trains a network task by task, and keeps the regulariser's importances.

    Args:
        network: Trained in place.
        rule: The schedule of SGD, and the regulariser.
        seed: Sets the draw of the batches.
    """

    def __init__(self, network: TwoLayerNetwork, rule: GradientRule, seed: int) -> None:
        self.network = network.eval()
        self.rule = rule
        self.seed = seed
        self.tasks_learned = torch.zeros(1, dtype=torch.int64)
        self.weights = [network.hidden_weight.detach(), network.readout_weight.detach()]
        regularised = self.weights if rule.regulariser != "none" else []
        # Between tasks the anchors equal the weights, so only importances need keeping.
        self.importances = [torch.zeros_like(weight) for weight in regularised]

    def tensors(self) -> dict[str, Tensor]:
        """All that is kept between tasks, by name. These are the live tensors, and not copies."""
        names = ("hidden_importance", "readout_importance")
        importances = dict(zip(names, self.importances, strict=False))
        return self.network.state_dict() | importances | {"tasks_learned": self.tasks_learned}

    def _prepare(self, levels: Array) -> Tensor:
        return torch.from_numpy(_scale(levels, self.network.normalise))

    def learn(self, levels: Array, targets: Array, advance: Callable[[float], None]) -> None:
        """Train on one task's samples × 8-bit `levels`, and tell `advance` each share done."""
        rule = self.rule
        network = self.network
        rates = (rule.hidden_rate, rule.readout_rate)
        generator = np.random.default_rng([self.seed, int(self.tasks_learned)])
        # The implicit form of the penalty's step is stable at any strength.
        penalties = []
        for weight, importance, rate in zip(self.weights, self.importances, rates, strict=False):
            keep = 1 / (1 + rate * rule.strength * importance)
            penalties += [(weight, keep, weight * (1 - keep))] if self.tasks_learned else []
        network.train()
        for _ in chunks(rule.batches_per_task, 1, advance):
            rows = generator.integers(len(levels), size=rule.batch_size)
            network.descend(
                self._prepare(levels[rows]), torch.from_numpy(targets[rows]).long(), rates
            )
            for weight, keep, anchored in penalties:
                torch.addcmul(anchored, weight, keep, out=weight)
            if penalties:
                network.constrain()
        network.eval()
        if not all(weight.isfinite().all() for weight in self.weights):
            raise InputError("Training diverged. Lower rule.hidden_rate and rule.readout_rate.")
        if self.importances:
            self._add_importance(levels[generator.permutation(len(levels))[:_IMPORTANCE_SAMPLES]])
        self.tasks_learned += 1

    def _add_importance(self, levels: Array) -> None:
        """Add each weight's mean squared (EWC) or absolute (MAS) gradient to its importance.

        A sample's gradient is an outer product, so the sum over samples is one matrix product.
        """
        ewc = self.rule.regulariser == "ewc"
        size = torch.square if ewc else torch.abs
        for rows in chunks(len(levels), _CHUNK):
            inputs = self._prepare(levels[rows])
            offsets = torch.zeros(len(inputs), len(self.weights[1]), requires_grad=True)
            activity = self.network.activate(inputs, offsets)
            logits = activity @ self.weights[1]
            if ewc:
                softened = logits * self.rule.fisher_temperature
                loss = torch.nn.functional.cross_entropy(
                    softened, logits.argmax(1), reduction="sum"
                )
            else:
                loss = logits.square().mean(1).sum()
            after = torch.autograd.grad(loss, (offsets, logits))
            before = (inputs, activity.detach())
            for importance, source, gradient in zip(self.importances, before, after, strict=True):
                importance.addmm_(size(source).T, size(gradient), alpha=1 / len(levels))

    @torch.no_grad()
    def activity(self, levels: Array) -> Array:
        """The hidden activity, samples × neurons, for samples × 8-bit `levels`."""
        return self.network.activate(self._prepare(levels)).numpy()

    def predict(self, levels: Array) -> Array:
        """The output with the highest logit, for each of samples × 8-bit `levels`."""
        outputs = np.empty(len(levels), np.int64)
        for rows in chunks(len(levels), _CHUNK):
            outputs[rows] = sparse_product(
                self.activity(levels[rows]), self.weights[1].numpy()
            ).argmax(1)
        return outputs
