"""SDMLP (Bricken et al., ICLR 2023): a top-K perceptron whose inhibition starts as excitation."""

import torch
from torch import Tensor

from spikewright.model.gradient.network import TwoLayerNetwork
from spikewright.model.numeric.sparse_product import sparse_product


class SdmlpNetwork(TwoLayerNetwork):
    """A perceptron in which the (K + 1)-th highest current inhibits every hidden neuron.

    For a new neuron that current is added, and not subtracted. Its factor then moves linearly from
    +1 to −1 as the neuron is used, so every neuron learns something before only the top K fire.

    Args:
        inputs, hidden, outputs: The sizes of the layers.
        top_k: K.
        switch_activations: The samples for which a neuron is active before it is fully inhibited.
        generator: Draws the initial weights.
    """

    active_counts: Tensor

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        *,
        top_k: int,
        switch_activations: int,
        generator: torch.Generator,
    ) -> None:
        super().__init__(inputs, hidden, outputs, normalise=True, dale=True, generator=generator)
        self.top_k = min(top_k, hidden - 1)
        self.switch_activations = switch_activations
        self.register_buffer("active_counts", torch.zeros(hidden, dtype=torch.int64))

    def activate(self, inputs: Tensor, offsets: Tensor | None = None) -> Tensor:
        """The rectified currents after inhibition. Training counts the neurons that are active."""
        if torch.is_grad_enabled():
            currents = inputs @ self.hidden_weight
        else:  # a prediction must not depend on the batch that it is in
            weight = self.hidden_weight.detach().numpy()
            currents = torch.from_numpy(sparse_product(inputs.numpy(), weight))
        currents = currents if offsets is None else currents + offsets
        runner_up = currents.detach().topk(self.top_k + 1).values[:, -1:]
        inhibition = (2 * self.active_counts / self.switch_activations - 1).clamp(-1, 1)
        activity = torch.addcmul(currents, runner_up, inhibition, value=-1).relu()
        if self.training:
            self.active_counts += activity.detach().sign().sum(0).long()
        return activity

    def limit(self, gradients: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        """Clip the gradients to a total norm of 1."""
        norm = torch.nn.utils.get_total_norm(gradients)
        return gradients if norm <= 1 else tuple(gradient / norm for gradient in gradients)
