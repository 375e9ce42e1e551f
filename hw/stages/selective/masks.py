"""Two ways to mark the K neurons nearest to a glance. The lower index wins a tie in both.

Each has `offer`, which takes a neuron's distance, and `mark_kept`, which fills the memory `kept`.
For a rule with a second look, `mark_kept` leaves the best cosine and the K-th in `best` and `last`.
"""

from amaranth import Mux, Value

from spikewright.hw.sequencer.lanes import locate
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import Ram
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.rule import RuleHardware
from spikewright.model.stages.selective.learner import Selective

GLANCES = event("glances")
GLANCED = event("glanced_neurons")


class QueueMask:
    """The `top_k` block takes each distance as it is found."""

    def __init__(self, learner: Selective, stage: RuleHardware, used: Value, kept: Ram) -> None:
        self._p = stage.program
        self._used = used
        self._kept = kept
        self._unit = stage.parts.unit("top_k")
        self._one = 1 << learner.constants.fraction
        self._second_look = learner.readout.second_look
        self.best = self._p.register("best_glance", range(self._one + 1))
        self.last = self._p.register("last_glance", range(self._one + 1))

    def offer(self, item: Item, distance: Value) -> None:
        """Put forward the neuron of `item`, at its distance in the glance."""
        item.start(self._unit, trace=self._one - distance)

    def mark_kept(self) -> None:
        """Mark the K nearest of the neurons that were offered."""
        p = self._p
        block = self._unit.block
        winners = self._unit.ports.winners
        with p.each("pad", block.size, GLANCES * block.size - GLANCED, start=self._used) as item:
            item.call(self._unit, trace=0)  # a free neuron loses even a tie, by its index
        p.tick()
        with p.each("keep", block.k) as item:
            item.raise_wire(winners.ready)
            if self._second_look:  # winners leave lowest first
                item.set_if(item["index"] == 0, self.last.eq(winners.payload.trace))
                item.set(self.best.eq(winners.payload.trace))
            item["word"], item["lane"] = locate(p.m, winners.payload.index, self._kept.lanes)
            item.tick()
            item.write(self._kept, item["word"], 1, item["lane"])


class SearchMask:
    """The distances wait in memory, and each pass over them settles a bit of the K-th least."""

    def __init__(self, learner: Selective, stage: RuleHardware, used: Value, kept: Ram) -> None:
        self._p = stage.program
        self._used = used
        self._kept = kept
        self._k = learner.readout.top_k
        self._bits = learner.constants.fraction + 1
        self._distances = stage.parts.scratch("distances", kept.memory.columns, self._bits)
        self._second_look = learner.readout.second_look
        self._limit = self._p.register("mask_limit", self._bits)
        self._nearest = self._p.register("nearest_glance", self._bits)
        one = 1 << learner.constants.fraction
        self.best = (one - self._nearest)[: self._bits]
        self.last = (one - self._limit)[: self._bits]

    def offer(self, item: Item, distance: Value) -> None:
        """Put forward the neuron of `item`, at its distance in the glance."""
        item.write(self._distances, item["neuron"], distance)

    def mark_kept(self) -> None:
        """Mark the K nearest of the neurons that were offered."""
        p = self._p
        distances = self._distances
        limit = self._limit
        bit = p.register("mask_bit", self._bits + 1)
        room = p.register("mask_room", range(self._k + 1))  # what those below `limit` leave of K
        is_below = distances.value < limit
        # `limit` ends as the highest with fewer than K below it. The last pass only counts those.
        p.set(limit.eq(1 << (self._bits - 1)), bit.eq(1 << self._bits))
        with p.during(bit.any(), GLANCES * len(bit)):
            p.set(room.eq(self._k))
            with p.each("narrow", self._used, GLANCED * len(bit)) as item:
                item.fetch(distances, item["index"])
                item.set_if(is_below & room.any(), room.eq(room - 1))
            p.set(limit.eq(limit & ~Mux(room.any(), 0, bit[1:]) | bit[2:]), bit.eq(bit[1:]))
        with p.each("keep", self._used, GLANCED) as item:
            ties = (item.fetch(distances, item["index"]) == limit) & room.any()
            item.set_if(ties, room.eq(room - 1))
            if self._second_look:
                is_nearest = (item["index"] == 0) | (distances.value < self._nearest)
                item.set_if(is_nearest, self._nearest.eq(distances.value))
            with item.when(is_below | ties, GLANCES * self._k):
                word, lane = locate(p.m, item["index"], self._kept.lanes)
                item.write(self._kept, word, 1, lane)
