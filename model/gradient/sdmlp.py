"""SDMLP (Bricken et al., ICLR 2023): a top-K perceptron whose inhibition starts as excitation."""

import torch
from torch import Tensor

from spikewright.model.gradient.network import TwoLayerNetwork
from spikewright.model.numeric.sparse_product import sparse_product


class SDMLP(TwoLayerNetwork):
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
        norm = torch.nn.utils.get_total_norm(gradients)
        return gradients if norm <= 1 else tuple(gradient / norm for gradient in gradients)
