"""Passes over one neuron's weights: making them the pattern, moving them, and copying them."""

from amaranth import Cat, Const, Mux, Value

from spikewright.hw.blocks.logic import held_below, named
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import NEVER, event
from spikewright.hw.sequencer.unit import Unit
from spikewright.hw.stages.random_bits import RandomBits
from spikewright.hw.stages.selective.search import Search
from spikewright.model.numeric.formats import DITHER_BITS
from spikewright.model.stages.selective.layer import Neurons
from spikewright.model.stages.selective.learning import (
    ALWAYS_LINKED_SHIFT,
    MERGE_STREAM,
    SAMPLE_STREAM,
)
from spikewright.model.stages.selective.units import LEVEL_BITS, RATE_BITS


class Columns:
    """Passes over the weights of one neuron, `target`, with `search.slots` in each item."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.p = search.p
        self._code_bits = search.rams["weights"].memory.bits
        self._decoders = self._units("decoder")
        self.target = search.p.register("target", len(search.recruit))
        self.shift = search.p.register("move_shift", RATE_BITS)
        self.rams = [  # all else that a neuron has
            search.rams[name] for name in Neurons._fields[1:-1] if name in search.rams
        ]
        # The neurons that need new lateral weights, once the sample is learned.
        outputs = search.learner.shape.outputs
        self.stale = search.reach and RowList(search.stage, "stale", outputs + 2, search.size)
        # A neuron is read at one place, and written at another a few cycles behind.
        self._reader = search.column("reading")
        self._writer = search.column("writing")

    def _units(self, kind: str) -> list[Unit]:
        return [self.search.stage.parts.unit(kind) for _ in range(self.search.slots)]

    def _split(self, item: Item, name: str) -> list[Value]:
        """Each slot's share of a field."""
        bits = len(item[name]) // self.search.slots
        return [item[name].word_select(slot, bits) for slot in range(self.search.slots)]

    def _decode(self, item: Item, decoders: list[Unit], name: str) -> None:
        pairs = zip(decoders, self._split(item, name), strict=True)
        item["weights"] = Cat(item.call(decoder, value=code) for decoder, code in pairs)

    def list_levels(self) -> None:
        """Make the target's weights, rounded to levels, the pattern."""
        search = self.search
        shift = search.learner.constants.level_shift
        search.clear_levels()
        self._reader.point(self.target)
        with self.p.each("recall", search.steps) as item:
            self._reader.fetch(item)
            self._decode(item, self._decoders, "codes")
            rounded = (weight + (1 << shift >> 1) for weight in self._split(item, "weights"))
            item["levels"] = Cat(held_below(each[shift:], LEVEL_BITS) for each in rounded)
            item.tick()
            levels = self._split(item, "levels")
            search.put_levels(item, item["index"], levels, event("merged_inputs"))
        search.lengths.measure()

    def _update(self, item: Item, randoms: list[Value]) -> None:
        """Give an item with `codes`, `weights`, `levels` and random bits its `new_codes`."""
        updates = self._units("prototype_update")
        operands = self._split(item, "weights"), self._split(item, "levels"), randoms
        for update, weight, level, bits in zip(updates, *operands, strict=True):
            fields = {"weight": weight, "level": level, "shift": self.shift}
            item.start(update, dither=bits[DITHER_BITS:], **fields)
        item["dithers"] = Cat(bits[:DITHER_BITS] for bits in randoms)
        item.tick(updates[0].latency)
        new_codes = []
        for slot, encoder in enumerate(self._units("encoder")):
            moved = updates[slot].output.weight
            weight = self._split(item, "weights")[slot]
            dither = self._split(item, "dithers")[slot]
            changed = named(self.p.m, "weight_moved", moved.as_unsigned() != weight)
            with item.when(changed, NEVER if slot else event("encodes")):  # that of all slots
                encoded = item.call(encoder, value=moved, random=dither)
            new_codes.append(Mux(changed, encoded[:-1], self._split(item, "codes")[slot]))
        item["new_codes"] = Cat(new_codes)
        item.tick()

    def move(self) -> None:
        """Move the target 2**-shift of its way to the pattern, and store its new length."""
        p = self.p
        search = self.search
        random = None
        randoms = [Const(0, 2 * DITHER_BITS)] * search.slots
        if search.learner.constants.stochastic or self.stale:
            random = RandomBits(search.stage, 0, search.slots)
            random.open(Mux(search.merging, MERGE_STREAM, SAMPLE_STREAM))
            randoms = random.each_bits
        self._reader.point(self.target)
        self._writer.point(self.target)
        search.open_levels()
        with p.each("move", search.steps, spacing=2) as item:
            search.fetch_levels(item)
            self._reader.fetch(item)
            self._decode(item, self._decoders, "codes")
            if random:
                random.draw_each(item, item["index"])
            item.tick(random.latency if random else 1)
            self._update(item, randoms)
            self._decode(item, self._units("decoder"), "new_codes")
            item.tick()
            self._writer.store(item, "new_codes", if_changed=True)
            search.lengths.add_weights(item, self._split(item, "weights"))
        search.lengths.measure()
        p.write(search.rams["mantissas"], self.target, search.lengths.inverse.mantissa)
        p.write(search.rams["exponents"], self.target, search.lengths.weight_exponent)
        if self.stale:
            rarity = ((1 << self.shift) - 1) >> ALWAYS_LINKED_SHIFT
            with p.when((randoms[-1] & rarity) == 0, event("links") - event("copies")):
                self.stale.append(p, row=self.target)
        p.tick()

    def copy_from(self, source: Value) -> None:
        """Give `target` the weights of the neuron `source`."""
        p = self.p
        self._reader.point(source)
        self._writer.point(self.target)
        with p.each("copy", self.search.steps, spacing=2) as item:
            self._reader.fetch(item)
            self._writer.store(item, "codes")
        for ram in self.rams:
            p.read(ram, source)
        p.tick()
        for ram in self.rams:
            p.write(ram, self.target, ram.value)
        if self.stale:
            self.stale.append(p, row=self.target)

    def erase(self) -> None:
        """Make all that `target` has zero."""
        p = self.p
        self._writer.point(self.target)
        for ram in self.rams:
            p.write(ram, self.target, 0)
        with p.each("erase", self.search.steps) as item:
            item["zeros"] = lambda: Const(0, self.search.slots * self._code_bits)
            self._writer.store(item, "zeros")
