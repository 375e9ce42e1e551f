"""What SA-SNN and SDMLP share: two matrices with no bias, unit length, and Dale's rule."""

import numpy as np
import torch
from torch import Tensor, nn

from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import kernel


@kernel
def _descend_neurons(
    columns: Array, neurons: Array, gradient: Array, rate: float, dale: bool, normalise: bool
) -> None:
    """An SGD step and `constrain` for the listed neurons alone. `gradient` is used up."""
    floor = np.float32(0 if dale else -np.inf)
    step = np.float32(rate)
    squares = np.zeros(len(neurons), np.float32)
    for j in range(len(columns)):
        weights = columns[j]
        moved = gradient[j]
        for n in range(len(neurons)):
            moved[n] = max(weights[neurons[n]] - step * moved[n], floor)
            squares[n] += moved[n] * moved[n]
    scales = 1 / np.maximum(np.sqrt(squares), np.float32(1e-12)) if normalise else squares * 0 + 1
    for j in range(len(columns)):
        weights = columns[j]
        moved = gradient[j]
        for n in range(len(neurons)):
            weights[neurons[n]] = moved[n] * scales[n]


class TwoLayerNetwork(nn.Module):
    """A hidden layer and a linear readout, with no biases. A subclass supplies `activate`.

    Args:
        inputs, hidden, outputs: The sizes of the layers.
        normalise: Scale each sample, and each hidden neuron's weights, to unit length.
        dale: Follow Dale's rule: no weight is negative.
        generator: Draws the initial weights. With None, torch's global generator does.

    Attributes:
        hidden_weight: Inputs × hidden.
        readout_weight: Hidden × outputs.
    """

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        *,
        normalise: bool,
        dale: bool,
        generator: torch.Generator | None,
    ) -> None:
        super().__init__()
        self.normalise = normalise
        self.dale = dale

        def initial(rows: int, columns: int) -> nn.Parameter:
            weights = torch.empty(rows, columns).uniform_(-1, 1, generator=generator)
            return nn.Parameter(weights / rows**0.5)

        self.hidden_weight = initial(inputs, hidden)
        self.readout_weight = initial(hidden, outputs)
        self.constrain()

    def prepare(self, features: Tensor) -> Tensor:
        """A batch as samples × inputs. With `normalise`, each is rectified and has unit length."""
        flat = features.flatten(1).float()
        return nn.functional.normalize(flat.relu()) if self.normalise else flat

    def activate(self, inputs: Tensor, offsets: Tensor | None = None) -> Tensor:
        """The hidden activity, samples × neurons, for `inputs` from `prepare`.

        `offsets` are added to the neurons' currents. Passing zeros gives autograd a tensor by which
        to take each sample's own gradient.
        """
        raise NotImplementedError

    def forward(self, features: Tensor) -> Tensor:
        """The logits of a batch."""
        return self.activate(self.prepare(features)) @ self.readout_weight

    @torch.no_grad()
    def constrain(self) -> None:
        """Apply Dale's rule and unit length. Call it after each step of the optimiser."""
        if self.dale:
            self.hidden_weight.clamp_(min=0)
            self.readout_weight.clamp_(min=0)
        if self.normalise:
            self.hidden_weight.div_(self.hidden_weight.square().sum(0).sqrt().clamp(min=1e-12))

    def descend(self, inputs: Tensor, targets: Tensor, rates: tuple[float, float]) -> None:
        """One constrained SGD step on the cross-entropy, at the hidden and the readout rate."""
        logits = self.activate(inputs) @ self.readout_weight
        weights = (self.hidden_weight, self.readout_weight)
        gradients = torch.autograd.grad(nn.functional.cross_entropy(logits, targets), weights)
        with torch.no_grad():
            for weight, gradient, rate in zip(weights, self.limit(gradients), rates, strict=True):
                weight.sub_(gradient, alpha=rate)
        self.constrain()

    def limit(self, gradients: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """The gradients to apply. They are unchanged, unless a subclass clips them."""
        return gradients

    def descend_neurons(self, neurons: Array, gradient: Array, rate: float) -> None:
        """One constrained SGD step on the hidden weights of the listed `neurons` alone.

        `gradient` is inputs × those neurons, and is overwritten. `rate` is the learning rate.
        """
        columns = self.hidden_weight.detach().numpy()
        _descend_neurons(columns, neurons, gradient, rate, self.dale, self.normalise)
