"""SA-SNN (Shen et al., AAAI 2024) as a torch module."""

import math
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from spikewright.model.errors import InputError, suggest
from spikewright.model.gradient.network import TwoLayerNetwork
from spikewright.model.gradient.spike_trains import STEPS_LIMIT, fire, list_trains
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import kernel
from spikewright.model.numeric.nonzero import list_nonzero
from spikewright.model.numeric.sparse_product import sparse_product

MASKS = ("trace", "rate", "none")


def _hidden_gradient(inputs: Array, by_current: Array) -> tuple[Array, Array]:
    """The neurons with a gradient in `by_current`, which is neurons × samples, and their weights'.

    That is inputs × those neurons.
    """
    neurons = np.flatnonzero(by_current.any(axis=1)).astype(np.uint32)
    chosen = by_current[neurons]
    if np.count_nonzero(chosen != 0) > 0.45 * chosen.size:
        return neurons, (torch.from_numpy(inputs).T @ torch.from_numpy(chosen).T).numpy()
    return neurons, np.ascontiguousarray(sparse_product(chosen, inputs).T)


@kernel
def _descend_readout(
    readout: Array, activity: Array, slopes: Array, targets: Array, rate: float, dale: bool
) -> Array:
    """One constrained SGD step of the `readout`, on the mean cross-entropy of a batch.

    `activity` and `slopes` are from `fire`. Returns the loss's gradient by each current before the
    step, as neurons × samples.
    """
    samples, size = activity.shape
    outputs = readout.shape[1]
    by_current = np.zeros((size, samples), np.float32)
    by_readout = np.zeros_like(readout)
    by_logit = np.empty(outputs, np.float32)
    listed = np.empty(size, np.uint32)
    for sample in range(samples):
        active = listed[: list_nonzero(activity[sample], listed)]
        by_logit[:] = 0
        for n in active:
            for k in range(outputs):
                by_logit[k] += activity[sample, n] * readout[n, k]
        highest = by_logit.max()
        for k in range(outputs):
            by_logit[k] = np.exp(by_logit[k] - highest)
        by_logit /= by_logit.sum() * samples
        by_logit[targets[sample]] -= 1 / samples
        for n in active:
            for k in range(outputs):
                by_readout[n, k] += activity[sample, n] * by_logit[k]
        for n in listed[: list_nonzero(slopes[sample], listed)]:
            by_activity = np.float32(0)
            for k in range(outputs):
                by_activity += by_logit[k] * readout[n, k]
            by_current[n, sample] = slopes[sample, n] * by_activity
    floor = np.float32(0 if dale else -np.inf)
    for n in range(size):
        for k in range(outputs):
            readout[n, k] = np.maximum(readout[n, k] - np.float32(rate) * by_readout[n, k], floor)
    return by_current


class _AcceptedRates(torch.autograd.Function):
    """`SASNN.fire` for autograd. A name such as `by_rate` is the loss's gradient by the rate."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, offsets: Tensor | None, net: SASNN
    ) -> Tensor:
        added = None if offsets is None else offsets.detach().numpy()
        rates, ctx.slopes = net.fire(inputs.detach().numpy(), added)
        ctx.save_for_backward(inputs, weight)
        return torch.from_numpy(rates)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, by_rate: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        wanted = ctx.needs_input_grad
        by_current = by_rate * torch.from_numpy(ctx.slopes)
        by_weight = np.zeros(weight.shape, np.float32)
        if wanted[1]:
            neurons, gradient = _hidden_gradient(inputs.detach().numpy(), by_current.numpy().T)
            by_weight[:, neurons] = gradient
        by_input = by_current @ weight.T if wanted[0] else None
        return by_input, torch.from_numpy(by_weight), by_current if wanted[2] else None, None


class SASNN(TwoLayerNetwork):
    """A spiking classifier with a trace top-K mask and a variable threshold, in float32 on the CPU.

    The mask *accepts* only the spikes of the K most active neurons. In training mode each forward
    pass counts the accepted spikes, which raises the thresholds. Call `constrain` after each step
    of the optimiser.

    Args:
        inputs, hidden, outputs: The sizes of the layers.
        steps: The time steps of a sample, up to 63.
        top_k: K.
        mask: What makes a neuron most active: its spike `trace` in each step, or its `rate` over
            the whole sample. With `none`, all spikes are accepted.
        trace_tau: The time constant of a trace, in steps.
        tau_membrane: That of the voltage. It is infinite for IF neurons.
        threshold_min, threshold_max: A neuron's threshold rises linearly between these.
        threshold_spikes: The accepted spikes over which it does so.
        normalise: Scale each sample, and each hidden neuron's weights, to unit length.
        dale: Follow Dale's rule: no weight is negative.
        generator: Draws the initial weights.
    """

    spike_counts: Tensor

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        *,
        steps: int = 16,
        top_k: int = 10,
        mask: Literal["trace", "rate", "none"] = "trace",
        trace_tau: float = 10,
        tau_membrane: float = math.inf,
        threshold_min: float = 0.3,
        threshold_max: float = 2.0,
        threshold_spikes: float = 200_000,
        normalise: bool = True,
        dale: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        if mask not in MASKS:
            raise InputError(f"mask cannot be '{mask}'. {suggest(mask, MASKS)}")
        for holds, rule in (
            (1 <= steps <= STEPS_LIMIT, f"steps must be from 1 to {STEPS_LIMIT}, not {steps}"),
            (
                mask == "none" or 1 <= top_k <= hidden,
                f"top_k must be from 1 to {hidden}, not {top_k}",
            ),
            (0 < threshold_min <= threshold_max, "0 < threshold_min <= threshold_max must hold"),
            (min(trace_tau, tau_membrane, threshold_spikes) >= 1, "taus and p must be at least 1"),
        ):
            if not holds:
                raise InputError(f"SA-SNN: {rule}.")
        super().__init__(
            inputs, hidden, outputs, normalise=normalise, dale=dale, generator=generator
        )
        self.steps = steps
        self.top_k = hidden if mask == "none" else top_k
        self.threshold_min = threshold_min
        self.threshold_max = threshold_max
        self.threshold_spikes = threshold_spikes
        self._decay = 1 - 1 / tau_membrane
        self._trains = list_trains(steps, self._decay, 1 - 1 / trace_tau, mask == "rate")
        self.register_buffer("spike_counts", torch.zeros(hidden, dtype=torch.int64))

    @property
    def thresholds(self) -> Tensor:
        """Each neuron's threshold, after the spikes of it that have been accepted so far."""
        progress = (self.spike_counts / self.threshold_spikes).clamp(max=1)
        return self.threshold_min + (self.threshold_max - self.threshold_min) * progress

    def fire(self, inputs: Array, offsets: Array | None = None) -> tuple[Array, Array]:
        """Run all time steps outside autograd, on NumPy versions of the arguments of `activate`.

        Returns each neuron's accepted spikes per step, and the surrogate derivative of that rate by
        the neuron's current. Both are samples × neurons.
        """
        currents = sparse_product(inputs, self.hidden_weight.detach().numpy())
        currents = np.ascontiguousarray(currents if offsets is None else currents + offsets)
        rates, slopes = fire(
            currents, self.thresholds.numpy(), self._trains, self.top_k, self._decay
        )
        if self.training:
            self.spike_counts += torch.from_numpy(np.rint(rates.sum(axis=0) * self.steps)).long()
        return rates, slopes

    def activate(self, inputs: Tensor, offsets: Tensor | None = None) -> Tensor:
        """Each neuron's accepted spikes per step, with a surrogate gradient."""
        rates: Tensor = _AcceptedRates.apply(inputs, self.hidden_weight, offsets, self)
        return rates

    @torch.no_grad()
    def descend(self, inputs: Tensor, targets: Tensor, rates: tuple[float, float]) -> None:
        """The same step as through autograd, touching only the neurons that were in a mask."""
        activity, slopes = self.fire(inputs.numpy())
        readout = self.readout_weight.detach().numpy()
        by_current = _descend_readout(
            readout, activity, slopes, targets.numpy(), rates[1], self.dale
        )
        self.descend_neurons(*_hidden_gradient(inputs.numpy(), by_current), rates[0])
