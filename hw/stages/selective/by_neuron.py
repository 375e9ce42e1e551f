"""The layout `by-neuron`: a word has `lanes` weights of one neuron.

The pattern is kept whole, in words of the same inputs. A scan multiplies a word of each in every
cycle, so a neuron that fits one word is matched in one cycle. A pass over a neuron takes one *part*
of a word, which is `slots` weights, at a time.
"""

from amaranth import Cat, Const, Mux, Value

from spikewright.hw.blocks.logic import any_of, named, times
from spikewright.hw.sequencer.lanes import locate
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import Count, event
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.selective.search import RANKS, Search
from spikewright.model.stages.selective.learner import Selective
from spikewright.model.stages.selective.units import LEVEL_BITS


class _Column:
    """A `Column` that works out each item's word and part from its index."""

    def __init__(self, search: ByNeuron) -> None:
        self._search = search
        self._ram = search.rams["weights"]
        self._slots = search.slots

    def point(self, neuron: Value) -> None:
        self._neuron = neuron

    def _locate(self, item: Item) -> None:
        word, item["part"] = self._search.locate(item["index"])
        item["address"] = (times(word, self._search.size) + self._neuron)[
            : self._ram.depth.bit_length()
        ]
        item.tick()

    def fetch(self, item: Item) -> None:
        ram = self._ram
        self._locate(item)
        if self._slots == 1:  # which shares the multiplexer that the host reads through
            item["codes"] = item.fetch(ram, item["address"], item["part"])
            item.tick(2 - ram.latency)
            return
        item.read_word(ram, item["address"], values=item.count * self._slots, part=item["part"])
        item.tick()
        item["codes"] = ram.part
        item.tick()

    def store(self, item: Item, name: str, *, if_changed: bool = False) -> None:
        ram = self._ram
        self._locate(item)
        item.wait_for(ram)
        if self._slots == 1:
            item.write(ram, item["address"], item[name], item["part"])
            return
        parts = range(ram.lanes // self._slots)
        mask = Cat((item["part"] == part).replicate(self._slots) for part in parts)
        word = item[name].replicate(len(parts))
        item.write_word(ram, item["address"], word, mask, values=item.count * self._slots)


class ByNeuron(Search):
    """A search whose time depends on the neurons that it matches, and not on the sample."""

    def __init__(self, learner: Selective, stage: RuleHardware) -> None:
        super().__init__(learner, stage)
        weights = self.rams["weights"]
        self._words = weights.depth // self.size  # of one neuron
        self._parts = weights.lanes // self.slots  # of one word
        if self.slots > 1:
            weights.divide(self.slots)
        bits = LEVEL_BITS * self.slots
        self._levels = stage.parts.scratch("levels", self._words, bits, self._parts)
        self.has_levels = self.p.register("has_levels")

    def locate(self, step: Value) -> tuple[Value, Value]:
        """The word of a neuron, and the part of that word, at one step of a pass."""
        return locate(self.p.m, step, self._parts) if self._words > 1 else (Const(0), step)

    def column(self, name: str) -> _Column:
        """Another place in the weights."""
        return _Column(self)

    def clear_levels(self) -> None:
        """Make every level zero, with those past the last input."""
        self.p.set(self.has_levels.eq(0))
        with self.p.each("blank", self._words) as item:
            item.write_word(self._levels, item["index"], 0, -1, values=item.count * self._parts)

    def _store_levels(self, item: Item, step: Value, levels: list[Value], active: Count) -> None:
        word, part = self.locate(step)
        item.write(self._levels, word, Cat(levels), part)
        item.set_if(any_of(levels), self.has_levels.eq(1))

    def open_levels(self) -> None:
        """Any level can be read at any time."""

    def fetch_levels(self, item: Item) -> None:
        """Give the item the field `levels`."""
        item["levels"] = item.fetch(self._levels, *self.locate(item["index"]))

    def _decode_word(self, item: Item) -> list[Value]:
        """The weights that were read, without their zero bits. Most fixed codes are just that."""
        codes = list(self.rams["weights"].word)
        zero_bits = self.learner.constants.zero_bits
        values = (self.learner.weight_values >> zero_bits).tolist()
        if values == list(range(len(values))):
            return codes
        item["word"] = Cat(codes)
        item.tick()
        decoders = [self.stage.parts.unit("decoder") for _ in codes]
        return [
            item.call(decoder, value=item["word"].word_select(lane, len(codes[0])))[zero_bits:]
            for lane, decoder in enumerate(decoders)
        ]

    def _sum_word(self, item: Item) -> None:
        """Give each item the fields `neuron`, and `ends`, which says that `total` is complete."""
        p = self.p
        weights = self.rams["weights"]
        unit = self.stage.parts.unit("word_sum")
        item["ends"] = named(p.m, "ends_neuron", self._word == self._words - 1)
        item["neuron"] = self._neuron
        item.read_word(weights, self._address, values=item.count * weights.lanes)
        item.set(self._word.eq(Mux(item["ends"], 0, self._word + 1)))
        item.set_if(item["ends"], self._neuron.eq(self._neuron + 1))
        item.set(self._address.eq(Mux(item["ends"], self._neuron + 1, self._address + self.size)))
        item.read_word(self._levels, self._word, values=item.count * self._parts)
        item.tick()
        item["levels"] = self._levels.word.as_value()
        bits = unit.block.weight_bits
        word = Cat((weight | Const(0, bits))[:bits] for weight in self._decode_word(item))
        item["total"] = item.call(
            unit, weights=word, levels=item["levels"], last=item["ends"]
        ).total

    def _match_neurons(self) -> None:
        p = self.p
        words = self._words
        self._word = p.register("scan_word", range(max(words, 2)))
        self._neuron = p.register("scan_neuron", len(self.low))
        self._address = p.register("scan_address", self.rams["weights"].depth.bit_length())
        p.set(self._word.eq(0), self._neuron.eq(self.low), self._address.eq(self.low))
        merges = event("retirements") - event("takings") * self.learner.constants.adapts
        count = (RANKS + merges * self.learner.rule.merge) * words
        start = times(self.low, words).as_unsigned()
        with p.each("match", times(self.high, words).as_unsigned(), count, start=start) as item:
            self._sum_word(item)
            is_skipped = self.merging & (item["neuron"] == self.recruit)
            with item.when(item["ends"] & ~is_skipped, RANKS):
                self._match(item)
                self._keep_best(item)
