"""SDMLP, the artificial network that SA-SNN builds on."""

from typing import TYPE_CHECKING

from pydantic import Field

from spikewright.model.blocks.top_k import mask_size
from spikewright.model.gradient.keys import GradientRule
from spikewright.model.stages.gradient_learner import GradientLearner
from spikewright.model.stages.learner import SPIKING_KEYS

if TYPE_CHECKING:
    import torch

    from spikewright.model.gradient.sdmlp import SdmlpNetwork


class SdmlpRule(GradientRule):
    """The `[rule]` section for `sdmlp` and `sdmlp-ewc`."""

    switch_activations: int = Field(
        40_000, ge=1, description="Active samples after which a neuron is fully inhibited."
    )


class Sdmlp(GradientLearner):
    """The sparse distributed memory perceptron as a learner. It has no spikes, and no hardware."""

    Rule = SdmlpRule.with_defaults(hidden_rate=5, readout_rate=0.02)
    ignores = SPIKING_KEYS
    rule: SdmlpRule

    def build_network(self, generator: torch.Generator) -> SdmlpNetwork:
        """An untrained perceptron of the design's sizes."""
        from spikewright.model.gradient.sdmlp import SdmlpNetwork

        return SdmlpNetwork(
            self.shape.inputs,
            self.design.network.hidden,
            self.shape.outputs,
            top_k=mask_size(self.design),
            switch_activations=self.rule.switch_activations,
            generator=generator,
        )


class SdmlpEwc(Sdmlp):
    """SDMLP with EWC, which lets it learn at higher rates."""

    Rule = SdmlpRule.with_defaults(regulariser="ewc", readout_rate=0.3)
