"""The steps that learning and prediction share: coding a sample, and finding its best neurons."""

from amaranth import Cat, Const, Mux, Signal, Value

from spikewright.hw.blocks.logic import named
from spikewright.hw.sequencer.lanes import Lanes
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import Count, event
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.selective.masks import GLANCED, GLANCES, QueueMask, SearchMask
from spikewright.model.stages.selective.layer import BACKGROUND_INPUTS
from spikewright.model.stages.selective.learner import Selective
from spikewright.model.stages.selective.prediction import LEAST_SEEN
from spikewright.model.stages.selective.units import LEVEL_BITS

RANKS = event("ranks")
UNMASKED = event("unmasked_neurons")


class Search:
    """The registers, memories and steps with which a core finds the neuron nearest to a sample.

    Attributes:
        levels: The sample's nonzero inputs, once coded.
        used: The number of neurons that have been recruited.
        found: Whether a scan met any neuron. If so, `best` is the one of best rank.
    """

    def __init__(self, learner: Selective, stage: RuleHardware) -> None:
        self.learner = learner
        self.stage = stage
        self.p = stage.program
        parts = stage.parts
        self.rams = parts.rams
        readout = learner.readout
        register = stage.program.register
        self.size = learner.design.network.hidden
        self.inputs = learner.shape.inputs
        self.lanes = Lanes(self.p, parts, "weighted_sum")
        self.square_sum = parts.unit("square_sum")
        self.inverse_root = parts.unit("inverse_root")
        self._rank = parts.unit("variable_threshold")
        # Those of a sample or of a merging neuron, and one more entry to read ahead.
        self.levels = RowList(stage, "levels", self.inputs + 1, self.inputs, level=LEVEL_BITS)
        self.merging = register("merging")
        # While `gathering`, a scan leaves each neuron's distance in `gathered`, from `low` on.
        self.reach = learner.constants.reach
        self.gathering = register("gathering") if self.reach else Const(0)
        if self.reach:
            length = min(2 * self.reach, self.size)
            self.gathered = parts.scratch("gathered", length, learner.constants.fraction + 1)

        neuron = range(self.size + 1)
        self.used = register("neurons_used", neuron)
        self.sought = register("sought_class", len(stage.output))
        self.own_first = register("own_first", neuron)
        self.own_size = register("own_size", neuron)
        self.largest = register("largest_class", len(stage.output))
        self.largest_first = register("largest_first", neuron)
        self.largest_size = register("largest_size", neuron)
        # `scan` looks at the neurons from `low` to `high`, less `recruit` while merging.
        self.low = register("scan_low", neuron)
        self.high = register("scan_high", neuron)
        self.recruit = register("recruit", neuron)
        self.found = register("found")
        self.best = register("best_neuron", neuron)
        self.best_rank = register("best_rank", self._rank.output.rank.shape())
        self.best_distance = register("best_distance", learner.constants.fraction + 1)

        self.masks = readout.glance > 1 and self.size > readout.top_k
        self.second_look = self.masks and readout.second_look
        if self.masks:
            self.glancing = register("glancing")
            self.masked = register("masked")
            self.crowded = register("crowded") if self.second_look else Const(0)
            self._stride = register("glance_stride", range(readout.glance + 2))
            self.kept = parts.scratch("kept", 1, 1, self.size)
            queues = learner.design.hardware.top_k == "queue"
            self.mask = (QueueMask if queues else SearchMask)(learner, stage, self.used, self.kept)
        self.lists_ranks = readout.votes or bool(self.reach)
        self.listed_ranks = event("inference:ranks") - event("explaining_neurons") * bool(
            self.reach
        )
        if self.lists_ranks:
            length = readout.top_k if self.masks and not self.second_look else self.size
            self.ranks = RowList(stage, "ranks", length, self.size, rank=self.best_rank.shape())

    def _track_range(self) -> tuple[Value, Value]:
        """The sample's background and its largest input."""
        m = self.stage.m
        sample = self.stage.sample
        lowest = Signal(8, init=255, name="lowest_input")
        peak = Signal(8, name="peak_input")
        for extreme, passed in ((lowest, sample.value < lowest), (peak, sample.value > peak)):
            with m.If(sample.release):
                m.d.sync += extreme.eq(extreme.init)
            with m.Elif(sample.takes & passed):
                m.d.sync += extreme.eq(sample.value)
        if self.inputs < BACKGROUND_INPUTS:
            return 0, peak
        return Mux(sample.listed == self.inputs, lowest, 0), peak  # a stream may leave out zeros

    def list_level(self, item: Item, count: Count) -> None:
        """Add an item's `level` to the pattern's length, and list it if it is active."""
        item.start(self.square_sum, weight=item["level"], last=item["last"])
        with item.when(item["level"].any(), count):
            self.levels.append(item, row=item["row"], level=item["level"])
        item.tick(self.square_sum.latency - 1)

    def measure(self) -> None:
        """The inverse length of what was last summed stays in `inverse_root.output`."""
        self.p.call(self.inverse_root, squares=self.square_sum.output.total)

    def code_sample(self) -> None:
        """Fill `levels` from the sample that has arrived."""
        p = self.p
        sample = self.stage.sample
        floor, peak = self._track_range()
        self.levels.clear()
        p.set(self.merging.eq(0), *[self.gathering.eq(0) for _ in range(bool(self.reach))])
        with p.each("code", sample.listed, event("coded_inputs")) as item:
            sample.fetch(item)
            item.tick()
            coder = self.stage.parts.unit("input_coder")
            item["level"] = item.call(coder, raw=item["level"], floor=floor, peak=peak).level
            self.list_level(item, event("coded_levels"))
        self.measure()
        if self.masks:
            strides = range(2, self.learner.readout.glance + 1)
            p.set(self._stride.eq(1), self.glancing.eq(0), self.masked.eq(0))
            for stride in (each for each in strides if each * LEAST_SEEN <= self.inputs):
                p.set_if(self.levels.end >= stride * LEAST_SEEN, self._stride.eq(stride))

    def count_classes(self) -> None:
        """Find the neurons in use, those of the class `sought`, and the largest class."""
        p = self.p
        used = self.used
        outputs = self.learner.shape.outputs
        p.set(used.eq(0), self.largest_size.eq(0))
        with p.each("count", outputs) as item:
            size = item.fetch(self.rams["class_sizes"], item["index"])
            label = item["index"]
            item.set(used.eq(used + size))
            own = label == self.sought
            item.set_if(own, self.own_first.eq(used), self.own_size.eq(size))
            largest = self.largest.eq(label), self.largest_first.eq(used)
            item.set_if(size > self.largest_size, *largest, self.largest_size.eq(size))

    def find_class(self, label: Value) -> None:
        """Set `low` and `high` to the first neuron of a class, and to the one after its last."""
        self.p.set(self.sought.eq(label))
        self.p.run(self.count_classes)
        self.p.set(self.low.eq(self.own_first), self.high.eq(self.own_first + self.own_size))

    def start_gathering(self) -> None:
        """Make the next scans plain ones, with no mask, that fill `gathered`."""
        self.p.set(self.gathering.eq(1), self.merging.eq(0))
        if self.masks:
            self.p.set(self.glancing.eq(0), self.masked.eq(0))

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
        if self.masks:
            words = GLANCES * self.kept.depth
            values = GLANCES * self.size
            with p.when(self.glancing, words):
                p.write_word(self.kept, lanes.word, 0, -1, values=values)
            with p.when(self.masked, words):
                p.read_word(self.kept, lanes.word, values=values)
                p.tick()
                p.set_if(~self.crowded, lanes.enabled.eq(self.kept.word))
        p.tick()

    def _sum_levels(self) -> None:
        """A glance takes every stride-th level. The neurons that it keeps then take the others."""
        start = 0
        step = 1
        end = self.levels.end
        if self.masks:
            place = self.p.register("place_in_stride", len(self._stride))
            skips = named(self.stage.m, "skips_level", self.masked & (place == self._stride))
            start = Mux(self.masked, Mux(self._stride == 1, end, 1), 0)
            step = Mux(self.glancing, self._stride, Mux(skips, 2, 1))
            self.p.set(place.eq(2))
        counts = event("words_read"), event("weights_read")
        with self.lanes.sum_words(
            self.rams["weights"], end, *counts, start=start, step=step
        ) as item:
            if self.masks:
                item.set(place.eq(Mux(skips, 2, place + 1)))
            self.levels.fetch(item)

    def _match(self, item: Item) -> None:
        rams = self.rams
        pattern = self.inverse_root.output
        if self.masks:
            sums = self.stage.parts.scratch("sums", self.size, len(item["total"]))
            finished = GLANCES * self.learner.readout.top_k + UNMASKED * self.second_look
            with item.when(self.masked, finished):
                item.read(sums, item["neuron"])
            item.tick()
            with item.when(self.glancing, GLANCED):
                item.write(sums, item["neuron"], item["total"])
            item["total"] = (item["total"] + Mux(self.masked, sums.value, 0))[
                : sums.memory.bits
            ].as_signed()
        for name in ("mantissas", "exponents"):
            item.read(rams[name], item["neuron"])
        item.tick()
        item["distance"] = item.call(
            self.stage.parts.unit("match"),
            total=self.lanes.widen(item["total"]),
            weight_mantissa=rams["mantissas"].value,
            weight_exponent=rams["exponents"].value,
            input_mantissa=pattern.mantissa,
            input_exponent=pattern.exponent,
        ).distance

    def _keep_best(self, item: Item) -> None:
        rams = self.rams
        learning = self.stage.sample.tag.learning
        fields = {"learning": learning}
        if self.reach:
            gathered = event("linked_neurons") + event("explaining_neurons")
            with item.when(self.gathering, gathered):
                item.write(self.gathered, item["neuron"] - self.low, item["distance"])
        if self.learner.constants.adapts:
            with item.when(~learning, event("inference:ranks")):
                item.read(rams["class_wins"], item.fetch(rams["classes"], item["neuron"]))
            fields["class_wins"] = rams["class_wins"].value
        item.read(rams["wins"], item["neuron"])
        fields["spread"] = item.fetch(rams["spreads"], item["neuron"])
        fields["wins"] = rams["wins"].value
        rank = item.call(self._rank, distance=item["distance"], **fields).rank
        best = self.best.eq(item["neuron"]), self.best_distance.eq(item["distance"])
        better = ~self.found | (rank < self.best_rank)
        item.set_if(better, self.found.eq(1), self.best_rank.eq(rank), *best)
        if self.lists_ranks:
            with item.when(~learning & ~self.gathering, self.listed_ranks):
                self.ranks.append(item, row=item["neuron"], rank=rank)

    def scan(self) -> None:
        """Match the listed levels with some neurons. A word with none of them is not read."""
        p = self.p
        lanes = self.lanes
        visited = event("words_visited")
        p.set(self.found.eq(0), self.best_distance.eq(0))
        if self.lists_ranks:
            p.set_if(~self.gathering, self.ranks.end.eq(0))
        with lanes.each_word(self.rams["weights"]):
            self._enable_neurons()
            with p.when(lanes.enabled, visited):
                self._sum_levels()
                with lanes.drain("match", visited * len(lanes.enabled)) as item:
                    with item.when(lanes.enabled.bit_select(item["lane"], 1), GLANCED + RANKS):
                        self._match(item)
                        if self.masks:
                            with item.when(self.glancing, GLANCED):
                                self.mask.offer(item, item["distance"])
                        with item.when(~self.glancing if self.masks else 1, RANKS):
                            self._keep_best(item)
