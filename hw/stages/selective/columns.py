"""Passes down one neuron's weights: listing them as levels, moving them, and copying them."""

from typing import NamedTuple

from amaranth import Mux, Signal, Value

from spikewright.hw.blocks.logic import named, times
from spikewright.hw.sequencer.lanes import locate
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import Count, event
from spikewright.hw.stages.random_bits import RandomBits
from spikewright.hw.stages.selective.search import Search
from spikewright.model.numeric.formats import DITHER_BITS
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.selective.layer import Neurons
from spikewright.model.stages.selective.learning import (
    ALWAYS_LINKED_SHIFT,
    MERGE_STREAM,
    SAMPLE_STREAM,
)
from spikewright.model.stages.selective.units import LEVEL_BITS, RATE_BITS


class _Cursor(NamedTuple):
    address: Signal
    lane: Signal


class Columns:
    """Passes over the weights of one neuron, `target`, which are a column of the weight memory."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.p = search.p
        self._weights = search.rams["weights"]
        self._parts = search.stage.parts
        register = search.p.register
        self._decoder = self._parts.unit("decoder")
        self.target = register("target", len(search.recruit))
        self.shift = register("move_shift", RATE_BITS)
        self.rams = [  # all else that a neuron has
            search.rams[name] for name in Neurons._fields[1:-1] if name in search.rams
        ]
        # The neurons that need new lateral weights, once the sample is learned.
        outputs = search.learner.shape.outputs
        self.stale = search.reach and RowList(search.stage, "stale", outputs + 2, search.size)
        # A column is read at one place, and written at another a few cycles behind.
        self._reader, self._writer = (
            _Cursor(
                register(f"{name}_address", len(search.lanes.base)),
                register(f"{name}_lane", bits_for(self._weights.lanes - 1)),
            )
            for name in ("reading", "writing")
        )

    def _point(self, cursor: _Cursor, neuron: Value) -> None:
        word, lane = locate(self.p.m, neuron, self._weights.lanes)
        self.p.set(cursor.address.eq(times(word, self.search.inputs)), cursor.lane.eq(lane))

    def _fetch_code(self, item: Item) -> None:
        address, lane = self._reader
        item.set(address.eq(address + 1))
        item["code"] = item.fetch(self._weights, address, lane)
        item.tick(2 - self._weights.latency)  # so that it always comes from a register

    def _store_code(self, item: Item, name: str, wanted: Value, count: Count) -> None:
        address, lane = self._writer
        item.set(address.eq(address + 1))
        with item.when(wanted, count):
            item.write(self._weights, address, item[name], lane)

    def list_levels(self) -> None:
        """List the target's weights as the levels of a sample."""
        p = self.p
        search = self.search
        shift = self.search.learner.constants.level_shift
        search.levels.clear()
        self._point(self._reader, self.target)
        p.set(self._writer.address.eq(0))  # nothing is written, so it can count the rows
        with p.each("recall", search.inputs) as item:
            self._fetch_code(item)
            weight = item.call(self._decoder, value=item["code"])
            nearest = named(p.m, "nearest_level", (weight + (1 << shift >> 1)).shift_right(shift))
            held = Mux(nearest[LEVEL_BITS:].any(), (1 << LEVEL_BITS) - 1, nearest[:LEVEL_BITS])
            item["level"] = Mux(nearest[-1], 0, held)
            item.tick()
            item["row"] = self._writer.address[: bits_for(search.inputs - 1)]
            item.set(self._writer.address.eq(self._writer.address + 1))
            search.list_level(item, event("merged_inputs"))
        search.measure()

    def _fetch_level(self, item: Item, place: Signal) -> None:
        """The list is in order of rows, so only its next entry can be this item's."""
        levels = self.search.levels
        listed = (place <= levels.end) & (levels.ram.value.row == item["index"])
        item["level"] = Mux(listed, levels.ram.value.level, 0)
        rule = self.search.learner.constants
        unmoved = event("unmoved_inputs") * bool(rule.reach or rule.adapts)
        with item.when(listed, event("train:active_inputs") - unmoved):
            item.read(levels.ram, place)
            item.set(place.eq(place + 1))

    def move(self) -> None:
        """Move the target 2**-shift of its way to the listed levels, and store its new length."""
        p = self.p
        search = self.search
        parts = self._parts
        random = RandomBits(search.stage, 0)
        place = p.register("next_level", range(search.inputs + 2))
        random.open(Mux(search.merging, MERGE_STREAM, SAMPLE_STREAM))
        self._point(self._reader, self.target)
        self._point(self._writer, self.target)
        p.read(search.levels.ram, 0)
        p.set(place.eq(1))
        with p.each("move", search.inputs, spacing=2) as item:
            self._fetch_level(item, place)
            self._fetch_code(item)
            random.draw(item, item["index"])
            item["weight"] = item.call(self._decoder, value=item["code"])
            item.tick(random.latency)
            item["dither"] = random.bits[:DITHER_BITS]
            fields = {"weight": item["weight"], "level": item["level"], "shift": self.shift}
            update = parts.unit("prototype_update")
            moved = item.call(update, dither=random.bits[DITHER_BITS:], **fields).weight
            changed = named(p.m, "weight_moved", moved != item["weight"])
            with item.when(changed, event("encodes")):
                encoded = item.call(parts.unit("encoder"), value=moved, random=item["dither"])
            item["new_code"] = Mux(changed, encoded[:-1], item["code"])
            item.tick()
            item["differs"] = item["new_code"] != item["code"]
            item["weight"] = item.call(parts.unit("decoder"), value=item["new_code"])
            item.tick()
            item.wait_for(self._weights)
            self._store_code(item, "new_code", item["differs"], event("weight_writes"))
            item.call(search.square_sum, weight=item["weight"], last=item["last"])
        search.measure()
        p.write(search.rams["mantissas"], self.target, search.inverse_root.output.mantissa)
        p.write(search.rams["exponents"], self.target, search.inverse_root.output.exponent)
        if self.stale:
            rarity = ((1 << self.shift) - 1) >> ALWAYS_LINKED_SHIFT
            with p.when((random.bits & rarity) == 0, event("links") - event("copies")):
                self.stale.append(p, row=self.target)
        p.tick()

    def copy_from(self, source: Value) -> None:
        """Give `target` the weights of the neuron `source`."""
        p = self.p
        search = self.search
        self._point(self._reader, source)
        self._point(self._writer, self.target)
        with p.each("copy", search.inputs, spacing=2) as item:
            self._fetch_code(item)
            item.wait_for(self._weights)
            self._store_code(item, "code", 1, item.count)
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
        self._point(self._writer, self.target)
        for ram in self.rams:
            p.write(ram, self.target, 0)
        with p.each("erase", self.search.inputs) as item:
            item["code"] = 0
            self._store_code(item, "code", 1, item.count)
