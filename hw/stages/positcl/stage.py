"""PositCL in a core."""

from functools import partial

from spikewright.hw.blocks import plasticity
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.schedule import LEARNED
from spikewright.hw.stages.positcl.learning import Learning
from spikewright.hw.stages.positcl.network import ForwardStep
from spikewright.hw.stages.rule import RuleHardware
from spikewright.model.stages.positcl.learner import PositCL


class PositCLHardware(RuleHardware):
    """PositCL's rule as a stage: two spiking layers that learn by error-driven updates."""

    family = "positcl"
    learns = True
    takes_rasters = True

    @classmethod
    def blocks(cls, learner: PositCL) -> Builders:
        """The shared blocks, and this rule's own."""
        network = learner.network
        rule = network.context.rule
        return super().blocks(learner) | {
            "output_lif": partial(Lif, neuron=network.layers[1].neuron),
            "error_neuron": partial(Lif, neuron=network.error_neuron),
            "error_accumulator": partial(plasticity.ErrorAccumulator, rule=rule),
            "gradient_adder": partial(plasticity.GradientAdder, rule=rule),
            "exponential": partial(plasticity.Exponential, rule=rule),
            "synapse_update": partial(plasticity.SynapseUpdate, rule=rule),
            "consolidation": partial(plasticity.Consolidation, rule=rule),
            "metaplasticity": partial(plasticity.Metaplasticity, rule=rule),
        }

    def write_program(self) -> None:
        """Learn from the sample or classify it."""
        learner: PositCL = self.model
        p = self.program
        network = ForwardStep(learner, self)
        learning = Learning(network)
        with network.steps.each() as step:
            network.fire(step)
            with p.when(self.sample.tag.learning, LEARNED * network.steps.steps):
                learning.step(step)
        with p.when(self.sample.tag.learning, LEARNED):
            learning.finish_sample()
        network.lanes.finish()
