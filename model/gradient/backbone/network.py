"""A backbone in torch: first with ReLU and batch normalisation, and then as the core runs it.

An integrate-and-fire neuron that subtracts its threshold, and may fire many times a step, has by
each step fired the whole part of the most input that it has had in total. So a spiking layer is a
rounded ReLU of running totals, and needs no loop over time.
"""

import math
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from spikewright.model.gradient.backbone.architecture import Block

SPIKES_PER_DEVIATION = 8


def _straight_through(values: Tensor, rounded: Tensor) -> Tensor:
    """`rounded`, with the gradient of `values`."""
    return values + (rounded - values).detach()


class Layer(nn.Module):
    """One `Block`.

    Args:
        block: Its sizes.
        spikes: Otherwise it gives its weighted sums.
        levels: The values that a stored weight can have, ascending, with 1 for a neuron's largest.
    """

    levels: Tensor
    input_unit: Tensor

    def __init__(self, block: Block, *, spikes: bool, levels: Tensor) -> None:
        super().__init__()
        self.block = block
        self.spikes = spikes
        self.weight = nn.Parameter(torch.empty(block.channels, block.input[2], *block.kernel))
        nn.init.kaiming_uniform_(self.weight, math.sqrt(5))
        self.norm = nn.BatchNorm2d(block.channels)
        self.register_buffer("levels", levels, persistent=False)
        # What a quantised input of 1 stands for in floats, for each channel.
        self.register_buffer("input_unit", torch.ones(block.input[2], 1, 1), persistent=False)

    def _convolve(self, values: Tensor, weight: Tensor) -> Tensor:
        block = self.block
        if block.size == (1, 1) and block.kernel == block.input[:2]:
            return (values.flatten(1) @ weight.flatten(1).T)[..., None, None]
        return functional.conv2d(values, weight, None, block.stride, block.padding)

    def _pool(self, values: Tensor) -> Tensor:
        if self.block.pool == (1, 1):
            return values
        return functional.avg_pool2d(values, self.block.pool, divisor_override=1)

    def forward(self, values: Tensor) -> Tensor:
        """In floats, from samples × channels × rows × columns."""
        values = self.norm(self._convolve(values, self.weight))
        return self._pool(values.relu_()) if self.spikes else values

    def folded(self) -> tuple[Tensor, Tensor]:
        """The quantised weights and the bias of a whole sample, for a threshold of 1."""
        norm = self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        bias = norm.bias - gain * norm.running_mean
        weight = self.weight * self.input_unit
        peaks = weight.detach().abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12)
        shares = (weight.detach() / peaks).contiguous()
        nearest = torch.bucketize(shares, (self.levels[1:] + self.levels[:-1]) / 2)
        weight = _straight_through(weight, self.levels[nearest] * peaks) * gain[:, None, None, None]
        if not self.spikes:
            return weight, bias
        return weight * SPIKES_PER_DEVIATION, bias * SPIKES_PER_DEVIATION + 0.5

    def count(self, totals: Tensor, times: Tensor) -> Tensor:
        """As the core runs it, from samples × times × channels × rows × columns of running totals.

        `times` are the shares of the sample's steps that have passed.
        """
        weight, bias = self.folded()
        sums = self._convolve(totals.flatten(0, 1), weight).unflatten(0, totals.shape[:2])
        charge: Tensor = sums + (times[:, None] * bias)[..., None, None]
        if not self.spikes:
            return charge
        charge = charge.cummax(1).values.relu() if len(times) > 1 else charge.relu()
        spikes = _straight_through(charge, charge.floor())
        return torch.unflatten(self._pool(spikes.flatten(0, 1)), 0, totals.shape[:2])


class BackboneNetwork(nn.Module):
    """Layers, and a classifier by the cosine between their features and each class's weights.

    Args:
        blocks: The layers, of which the last does not spike.
        classes: The classifier's outputs.
        levels: As for `Layer`.
        spread: For each channel of the input, its usual size.
    """

    def __init__(self, blocks: list[Block], classes: int, levels: Tensor, spread: Tensor) -> None:
        super().__init__()
        layers = [Layer(each, spikes=each is not blocks[-1], levels=levels) for each in blocks]
        self.layers = cast(list[Layer], nn.ModuleList(layers))
        self.layers[0].input_unit /= spread[:, None, None]
        for layer in layers[1:]:
            layer.input_unit /= SPIKES_PER_DEVIATION
        self.classifier = nn.Parameter(torch.randn(classes, blocks[-1].channels) * 0.02)

    def features(self, totals: Tensor, times: Tensor, *, is_quantised: bool) -> Tensor:
        """Samples × features, for arguments as `Layer.count` takes them."""
        if is_quantised:
            for layer in self.layers:
                totals = layer.count(totals, times)
            return totals[:, -1].flatten(1)
        values = totals[:, -1] * self.layers[0].input_unit
        values = values.contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            values = layer(values)
        return values.flatten(1)

    def cosines(self, features: Tensor) -> Tensor:
        """Samples × classes."""
        return functional.normalize(features) @ functional.normalize(self.classifier).T
