# amaranth: UnusedElaboratable=no
"""The selective rule in a core."""

from functools import partial

from spikewright.hw.blocks import explaining, selective
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.blocks.top_k import Score, TopK
from spikewright.hw.blocks.unit_length import InverseRoot, SquareSum, weighted_sum_for
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.schedule import LEARNED
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.selective.learning import Learning
from spikewright.hw.stages.selective.order import Order
from spikewright.hw.stages.selective.prediction import predict
from spikewright.hw.stages.selective.records import Records
from spikewright.hw.stages.selective.search import Search
from spikewright.hw.stages.selective.words import WORD_EVENTS, count_words
from spikewright.model.blocks.codec import build_codec
from spikewright.model.numeric.unit_length import exponent_bits, total_bits
from spikewright.model.stages.activity import Events
from spikewright.model.stages.selective.learner import Selective
from spikewright.model.stages.selective.units import LEVEL_BITS


class SelectiveHardware(RuleHardware):
    """The selective rule as a stage: neurons with a prototype each, which compete for a sample."""

    family = "selective"
    learns = True
    forgets = True
    tallied_events = WORD_EVENTS

    @classmethod
    def tally(cls, events: Events) -> Events:
        """The rule's selections become the words of weights that they lie in."""
        counts = {name: count for name, count in events.items() if name != "selections"}
        return counts | count_words(events["selections"])

    @classmethod
    def blocks(cls, learner: Selective) -> Builders:
        """The shared blocks, and this rule's own."""
        bits = learner.design.formats.compute.bits
        inputs = learner.shape.inputs
        rule = learner.constants
        size = learner.design.network.hidden
        k = learner.readout.top_k
        weights = build_codec(learner.design.formats).values[: learner.highest_code + 1]
        return super().blocks(learner) | {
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
            "lateral": explaining.LateralInhibition,
            "class_record": partial(explaining.ClassRecord, rule=rule),
        }

    def write_program(self) -> None:
        """Learn from the sample or classify it."""
        learner: Selective = self.model
        search = Search(learner, self)
        program = self.program
        tag = self.sample.tag
        self._order = Order(search)
        self._records = Records(search) if learner.constants.keeps_records else None
        if self._order.columns.stale:
            self._order.columns.stale.clear()
        program.run(search.code_sample)
        search.find_class(tag.label)
        with program.when(tag.learning, LEARNED) as branch:
            Learning(self._order, self._records).learn()
            branch.otherwise()
            predict(search, self._records)
        search.lanes.finish()

    def write_forgetting(self) -> None:
        """Erase the class's neurons and its record."""
        label = self.sample.tag.label
        self._order.forget(label)
        for name in Records.NAMES:
            if name in self.parts.rams:
                self.program.write(self.parts.rams[name], label, 0)
