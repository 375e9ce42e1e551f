"""The layout `by-input`: a word has one input's weights for `lanes` neurons.

The pattern is a list of its active inputs, so a scan reads no weight of any other. Each lane sums
for one neuron, and the sums then leave one at a time.
"""

from amaranth import Cat, Const, Mux, Value

from spikewright.hw.blocks.logic import named, times
from spikewright.hw.sequencer.lanes import Lanes, locate
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import Count, event
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.selective.masks import GLANCED, GLANCES, QueueMask, SearchMask
from spikewright.hw.stages.selective.search import RANKS, Search
from spikewright.hw.stages.selective.serial_match import SerialMatch
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.selective.learner import Selective
from spikewright.model.stages.selective.prediction import LEAST_SEEN
from spikewright.model.stages.selective.units import LEVEL_BITS, MARGIN_SHIFT

UNMASKED = event("unmasked_neurons")


class _Column:
    """A `Column` that is one lane of consecutive words."""

    def __init__(self, search: ByInput, name: str) -> None:
        self._p = search.p
        self._ram = search.rams["weights"]
        self._address = search.p.register(f"{name}_address", len(search.lanes.base))
        self._lane = search.p.register(f"{name}_lane", bits_for(self._ram.lanes - 1))

    def point(self, neuron: Value) -> None:
        word, lane = locate(self._p.m, neuron, self._ram.lanes)
        self._p.set(self._address.eq(times(word, self._ram.memory.rows)), self._lane.eq(lane))

    def fetch(self, item: Item) -> None:
        item.set(self._address.eq(self._address + 1))
        item["codes"] = item.fetch(self._ram, self._address, self._lane)
        item.tick(2 - self._ram.latency)  # so that it always comes from a register

    def store(self, item: Item, name: str, *, if_changed: bool = False) -> None:
        item.wait_for(self._ram)
        item.set(self._address.eq(self._address + 1))
        wanted = item[name] != item["codes"] if if_changed else 1
        with item.when(wanted, event("weight_writes") if if_changed else item.count):
            item.write(self._ram, self._address, item[name], self._lane)


class ByInput(Search):
    """A search that reads only the words which hold a wanted neuron. It can take a glance."""

    def __init__(self, learner: Selective, stage: RuleHardware) -> None:
        self.lanes = Lanes(stage.program, stage.parts, "weighted_sum")
        super().__init__(learner, stage)
        readout = learner.readout
        register = self.p.register
        # It has one more entry than there are inputs, to read ahead.
        self._levels = RowList(stage, "levels", self.inputs + 1, self.inputs, level=LEVEL_BITS)
        self._next_level = register("next_level", range(self.inputs + 2))
        self.has_levels = self._levels.end.any()
        self._masks = readout.glance > 1 and self.size > readout.top_k
        self._second_look = self._masks and readout.second_look
        if self._masks:
            self._glancing = register("glancing")
            self._masked = register("masked")
            self._crowded = register("crowded") if self._second_look else Const(0)
            self._stride = register("glance_stride", range(readout.glance + 2))
            self._kept = stage.parts.scratch("kept", 1, 1, self.size)
            mask = QueueMask if learner.design.hardware.top_k == "queue" else SearchMask
            self._mask = mask(learner, stage, self.used, self._kept)

    def finish(self) -> None:
        """Call it after the program's last step."""
        self.lanes.finish()

    def column(self, name: str) -> _Column:
        """Another place in the weights."""
        return _Column(self, name)

    def clear_levels(self) -> None:
        """Empty the list. A new pattern has no mask."""
        self._levels.clear()
        self._lift_mask()

    def _lift_mask(self) -> None:
        if self._masks:
            self.p.set(self._glancing.eq(0), self._masked.eq(0))

    def _store_levels(self, item: Item, step: Value, levels: list[Value], active: Count) -> None:
        (level,) = levels
        with item.when(level.any(), active):
            self._levels.append(item, row=step, level=level)

    def open_levels(self) -> None:
        """Read the list's first entry."""
        self.p.read(self._levels.ram, 0)
        self.p.set(self._next_level.eq(1))

    def fetch_levels(self, item: Item) -> None:
        """The list is in order of rows, so only its next entry can be this item's."""
        levels = self._levels
        place = self._next_level
        listed = (place <= levels.end) & (levels.ram.value.row == item["index"])
        item["levels"] = Mux(listed, levels.ram.value.level, 0)
        rule = self.learner.constants
        unmoved = event("unmoved_inputs") * bool(rule.reach or rule.adapts)
        with item.when(listed, event("train:active_inputs") - unmoved):
            item.read(levels.ram, place)
            item.set(place.eq(place + 1))

    def start_gathering(self) -> None:
        """Make the next scans plain ones, with no mask, that fill `gathered`."""
        super().start_gathering()
        self._lift_mask()

    def scan_to_predict(self) -> None:
        """Any glance, and then a scan of the neurons that its mask keeps."""
        p = self.p
        readout = self.learner.readout
        if self._masks:
            p.set(self._stride.eq(1))
            for stride in range(2, min(readout.glance, self.inputs // LEAST_SEEN) + 1):
                p.set_if(self._levels.end >= stride * LEAST_SEEN, self._stride.eq(stride))
            with p.when(self.used > readout.top_k, GLANCES):
                p.set(self._glancing.eq(1))
                p.run(self.scan)
                self._mask.mark_kept()
                if self._second_look:
                    best = self._mask.best
                    p.set(self._crowded.eq(best - self._mask.last < best[MARGIN_SHIFT:]))
                p.set(self._glancing.eq(0), self._masked.eq(1))
        p.run(self.scan)

    def _enable_neurons(self) -> None:
        p = self.p
        lanes = self.lanes
        m = self.stage.m
        low, high, skipped = (
            named(m, f"{bound.name}_lane", bound - lanes.first)
            for bound in (self.low, self.high, self.recruit)
        )
        wanted = Cat(
            (low <= lane) & (high > lane) & ~(self.merging & (skipped == lane))
            for lane in range(len(lanes.enabled))
        )
        p.set(lanes.enabled.eq(wanted), lanes.width.eq(len(lanes.enabled)))
        if self._masks:
            words = GLANCES * self._kept.depth
            values = GLANCES * self.size
            with p.when(self._glancing, words):
                p.write_word(self._kept, lanes.word, 0, -1, values=values)
            with p.when(self._masked, words):
                p.read_word(self._kept, lanes.word, values=values)
                p.tick()
                p.set_if(~self._crowded, lanes.enabled.eq(self._kept.word))
        p.tick()

    def _sum_levels(self) -> None:
        """A glance takes every stride-th level. The neurons that it keeps then take the others."""
        start = 0
        step = 1
        end = self._levels.end
        if self._masks:
            place = self.p.register("place_in_stride", len(self._stride))
            skips = named(self.stage.m, "skips_level", self._masked & (place == self._stride))
            start = Mux(self._masked, Mux(self._stride == 1, end, 1), 0)
            step = Mux(self._glancing, self._stride, Mux(skips, 2, 1))
            self.p.set(place.eq(2))
        counts = event("words_read"), event("weights_read")
        with self.lanes.sum_words(
            self.rams["weights"], end, *counts, start=start, step=step
        ) as item:
            if self._masks:
                item.set(place.eq(Mux(skips, 2, place + 1)))
            self._levels.fetch(item)

    def _add_glance(self, item: Item) -> None:
        """A glance's totals wait in a memory, and the neurons that it keeps go on from them."""
        sums = self.stage.parts.scratch("sums", self.size, len(item["total"]))
        finished = GLANCES * self.learner.readout.top_k + UNMASKED * self._second_look
        with item.when(self._masked, finished):
            item.read(sums, item["neuron"])
        item.tick()
        with item.when(self._glancing, GLANCED):
            item.write(sums, item["neuron"], item["total"])
        item["total"] = (item["total"] + Mux(self._masked, sums.value, 0))[: sums.memory.bits]

    def _match_one_neuron(self) -> None:
        lanes = self.lanes
        serial = SerialMatch(self, lanes.total_bits - 1)  # no total is negative
        serial.start(lanes.first)
        with lanes.drain("total", RANKS) as item:
            item.set(serial.factor.eq(item["total"]))
        distance = named(self.p.m, "distance", serial.finish())
        with self.p.each("match", 1) as item:
            item["neuron"] = lambda: lanes.first
            item["distance"] = lambda: distance
            self._keep_best(item)

    def _match_word(self, visited: Count) -> None:
        lanes = self.lanes
        with lanes.drain("match", visited * len(lanes.enabled)) as item:
            with item.when(lanes.enabled.bit_select(item["lane"], 1), GLANCED + RANKS):
                if self._masks:
                    self._add_glance(item)
                self._match(item)
                if self._masks:
                    with item.when(self._glancing, GLANCED):
                        self._mask.offer(item, item["distance"])
                with item.when(~self._glancing if self._masks else 1, RANKS):
                    self._keep_best(item)

    def _match_neurons(self) -> None:
        lanes = self.lanes
        visited = event("words_visited")
        with lanes.each_word(self.rams["weights"]):
            self._enable_neurons()
            with self.p.when(lanes.enabled, visited):
                self._sum_levels()
                if len(lanes.enabled) == 1 and not self._masks:
                    self._match_one_neuron()
                else:
                    self._match_word(visited)
