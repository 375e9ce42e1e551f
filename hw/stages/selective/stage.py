# amaranth: UnusedElaboratable=no
"""The selective rule in a core."""

import math
from functools import partial
from typing import Any

from spikewright.hw.blocks import explaining, selective
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.blocks.top_k import Score, TopK
from spikewright.hw.blocks.unit_length import InverseRoot, SquareSum, weighted_sum_for
from spikewright.hw.blocks.word_sum import WordSum
from spikewright.hw.sequencer.parts import Builders, Parts
from spikewright.hw.sequencer.schedule import LEARNED
from spikewright.hw.stages.beat_buffer import BeatBuffer
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.sample_buffer import SampleBuffer
from spikewright.hw.stages.selective.by_input import ByInput
from spikewright.hw.stages.selective.by_neuron import ByNeuron
from spikewright.hw.stages.selective.learning import Learning
from spikewright.hw.stages.selective.order import Order
from spikewright.hw.stages.selective.prediction import predict
from spikewright.hw.stages.selective.records import Records
from spikewright.hw.stages.selective.words import WORD_EVENTS, count_words
from spikewright.hw.stages.streams import StreamFormat
from spikewright.model.numeric.unit_length import exponent_bits, squares_bits
from spikewright.model.stages.activity import Events, bits_for
from spikewright.model.stages.selective.learner import Selective
from spikewright.model.stages.selective.units import LEVEL_BITS


class SelectiveHardware(RuleHardware):
    """The selective rule as a stage: neurons with a prototype each, which compete for a sample."""

    family = "selective"
    learns = True
    forgets = True
    tallied_events = WORD_EVENTS

    @classmethod
    def slots_taken(cls, learner: Selective, offered: int) -> int:
        """The most that divide a sample and a word evenly, if a word is of one neuron."""
        keys = learner.design.hardware
        inputs = learner.shape.inputs
        whole = math.gcd(offered, keys.slots, inputs, min(keys.lanes, inputs))
        return whole if learner.design.stores_by_neuron else 1

    @staticmethod
    def intake(parts: Parts, source: StreamFormat) -> Any:
        """A list of whole beats, or of single nonzero inputs."""
        return (BeatBuffer if source.slots > 1 else SampleBuffer)(parts, source)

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
        weights = learner.weight_values
        heaviest = max(int(weights.max()) >> rule.zero_bits, 1)
        squared_bits = max(heaviest.bit_length(), LEVEL_BITS)
        lanes = min(learner.design.hardware.lanes, inputs)
        return super().blocks(learner) | {
            "input_coder": selective.InputCoder,
            "weighted_sum": partial(weighted_sum_for, weights, LEVEL_BITS, inputs),
            "word_sum": partial(
                WordSum,
                lanes=lanes,
                weight_bits=heaviest.bit_length(),
                level_bits=LEVEL_BITS,
                words=math.ceil(inputs / lanes),
            ),
            "square_sum": partial(SquareSum, value_bits=squared_bits, fan_in=inputs),
            "inverse_root": partial(
                InverseRoot, squares_bits=squares_bits((1 << squared_bits) - 1, inputs)
            ),
            "match": partial(
                selective.Match,
                rule=rule,
                total_bits=bits_for(heaviest * ((1 << LEVEL_BITS) - 1) * inputs),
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
        search = (ByNeuron if learner.design.stores_by_neuron else ByInput)(learner, self)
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
        search.finish()

    def write_forgetting(self) -> None:
        """Erase the class's neurons and its record."""
        label = self.sample.tag.label
        self._order.forget(label)
        for name in Records.NAMES:
            if name in self.parts.rams:
                self.program.write(self.parts.rams[name], label, 0)
