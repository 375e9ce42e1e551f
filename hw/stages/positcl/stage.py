"""PositCL in a core."""

from functools import partial

from spikewright.hw.blocks import plasticity
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.schedule import LEARNED
from spikewright.hw.stages.positcl.learning import Learning
from spikewright.hw.stages.positcl.network import Network
from spikewright.hw.stages.stage import Engine, Shell
from spikewright.model.stages.positcl.learner import PositCL


class PositCLHardware(Engine):
    family = "positcl"
    learns = takes_rasters = True

    @staticmethod
    def builders(learner: PositCL) -> Builders:
        network = learner.network
        rule = network.context.rule
        return {
            "output_lif": partial(Lif, neuron=network.layers[1].neuron),
            "error_neuron": partial(Lif, neuron=network.error_neuron),
            "error_accumulator": partial(plasticity.ErrorAccumulator, rule=rule),
            "gradient_adder": partial(plasticity.GradientAdder, rule=rule),
            "exponential": partial(plasticity.Exponential, rule=rule),
            "synapse_update": partial(plasticity.SynapseUpdate, rule=rule),
            "consolidation": partial(plasticity.Consolidation, rule=rule),
            "metaplasticity": partial(plasticity.Metaplasticity, rule=rule),
        }

    def __init__(self, learner: PositCL, shell: Shell) -> None:
        p = shell.program
        network = Network(learner, shell)
        learning = Learning(network)
        with network.steps.each() as step:
            network.fire(step)
            with p.when(shell.receiver.learning, LEARNED * network.steps.steps):
                learning.step(step)
        with p.when(shell.receiver.learning, LEARNED):
            learning.finish_sample()
        network.lanes.finish()
