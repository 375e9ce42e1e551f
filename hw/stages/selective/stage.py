# amaranth: UnusedElaboratable=no
"""The selective rule in a core."""

from functools import partial

from spikewright.hw.blocks import selective
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.blocks.top_k import Score, TopK
from spikewright.hw.blocks.unit_length import InverseRoot, SquareSum, weighted_sum_for
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.schedule import LEARNED
from spikewright.hw.stages.selective.learning import Learning
from spikewright.hw.stages.selective.prediction import predict
from spikewright.hw.stages.selective.search import Search
from spikewright.hw.stages.stage import Engine, Shell
from spikewright.model.blocks.codec import build_codec
from spikewright.model.numeric.unit_length import exponent_bits, total_bits
from spikewright.model.stages.selective.learner import Selective
from spikewright.model.stages.selective.units import LEVEL_BITS


class SelectiveHardware(Engine):
    family = "selective"
    learns = True

    @staticmethod
    def builders(learner: Selective) -> Builders:
        bits = learner.design.formats.compute.bits
        inputs = learner.shape.inputs
        rule = learner.constants
        size = learner.design.network.hidden
        k = learner.readout.top_k
        weights = build_codec(learner.design.formats).values[: learner.highest_code + 1]
        return {
            "input_coder": selective.InputCoder,
            "weighted_sum": partial(weighted_sum_for, weights, LEVEL_BITS, inputs),
            "square_sum": partial(SquareSum, value_bits=bits, fan_in=inputs),
            "inverse_root": partial(InverseRoot, squares_bits=learner.squares_bits),
            "match": partial(
                selective.Match,
                rule=rule,
                total_bits=total_bits(bits, LEVEL_BITS, inputs),
                exponent_bits=exponent_bits(learner.squares_bits),
            ),
            "variable_threshold": partial(selective.VariableThreshold, rule=rule),
            "top_k": lambda: TopK(
                upkeep=Score(bits=rule.fraction + 1),
                size=size,
                k=k,
                with_traces=learner.readout.second_look,
            ),
            "inhibition": partial(selective.Inhibition, rule=rule),
            "lif": partial(Lif, neuron=learner.readout.neuron, variable_threshold=True),
            "metaplasticity": partial(selective.WinCounter, rule=rule),
            "prototype_update": partial(selective.PrototypeUpdate, rule=rule, value_bits=bits),
        }

    def __init__(self, learner: Selective, shell: Shell) -> None:
        search = Search(learner, shell)
        shell.program.run(search.code_sample)
        search.count_classes()
        with shell.program.when(shell.receiver.learning, LEARNED) as branch:
            Learning(search).learn()
            branch.otherwise()
            predict(search)
        search.lanes.finish()
