"""The steps that learning and prediction share: coding a sample, and finding its best neurons."""

from abc import ABC, abstractmethod
from typing import Protocol

from amaranth import Const, Value

from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import Count, event
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.selective.extremes import track_range
from spikewright.hw.stages.selective.lengths import Lengths
from spikewright.hw.stages.streams import VALUE_BITS
from spikewright.model.stages.selective.learner import Selective

RANKS = event("ranks")


class Column(Protocol):
    """A place in the weights of one neuron, in a loop with an item for each `slots` inputs."""

    def point(self, neuron: Value) -> None:
        """Before the loop, choose the neuron, which must then hold still."""

    def fetch(self, item: Item) -> None:
        """Give the item the field `codes`, which has its weights side by side."""

    def store(self, item: Item, name: str, *, if_changed: bool = False) -> None:
        """Write the field `name`. With `if_changed`, a write that equals `codes` may be spared."""


class Search(ABC):
    """The registers, memories and steps with which a core finds the neuron nearest to a pattern.

    A subclass says how the weights and the pattern's levels lie in memory.

    Attributes:
        slots: The inputs that a pass over a pattern, or over a neuron, takes in each item.
        steps: The items of such a pass.
        has_levels: Whether the pattern has an active input.
        used: The number of neurons that have been recruited.
        found: Whether a scan met any neuron. If so, `best` is the one of best rank.
    """

    has_levels: Value

    def __init__(self, learner: Selective, stage: RuleHardware) -> None:
        self.learner = learner
        self.stage = stage
        self.p = stage.program
        parts = stage.parts
        self.rams = parts.rams
        register = stage.program.register
        self.size = learner.design.network.hidden
        self.inputs = learner.shape.inputs
        self.slots = stage.input_format.slots
        self.steps = self.inputs // self.slots
        self.lengths = Lengths(stage, self.slots)
        self._rank = parts.unit("variable_threshold")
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

        # A prediction lists every neuron's rank for a vote, or each class's best for a contest.
        self._lists_ranks = learner.readout.votes or bool(self.reach)
        fields = {"rank": self.best_rank.shape()}
        if self.reach:
            fields["label"] = len(self.sought)
        if self._lists_ranks:
            length = learner.shape.outputs if self.reach else self.size
            self.ranks = RowList(stage, "ranks", length, self.size, **fields)

    @abstractmethod
    def clear_levels(self) -> None:
        """Make every level of the pattern zero."""

    @abstractmethod
    def _store_levels(self, item: Item, step: Value, levels: list[Value], active: Count) -> None:
        """See `put_levels`."""

    @abstractmethod
    def open_levels(self) -> None:
        """Prepare for a loop of `steps` items, with a spacing of 2, that calls `fetch_levels`."""

    @abstractmethod
    def fetch_levels(self, item: Item) -> None:
        """Give the item the field `levels`, which has those of its inputs side by side."""

    @abstractmethod
    def column(self, name: str) -> Column:
        """Another place in the weights."""

    @abstractmethod
    def _match_neurons(self) -> None:
        """Give each neuron of a scan to `_match`, and then to `_keep_best`."""

    def finish(self) -> None:  # noqa: B027
        """Call it after the program's last step."""

    def put_levels(self, item: Item, step: Value, levels: list[Value], active: Count) -> None:
        """Add the levels of one step to the pattern. `active` counts those above zero."""
        self._store_levels(item, step, levels, active)
        self.lengths.add(item, levels)

    def code_sample(self) -> None:
        """Make the sample that has arrived the pattern."""
        p = self.p
        sample = self.stage.sample
        floor, peak = track_range(self.stage)
        coders = [self.stage.parts.unit("input_coder") for _ in range(self.slots)]
        p.set(self.merging.eq(0), *([self.gathering.eq(0)] if self.reach else []))
        self.clear_levels()
        count = event("coded_inputs") if self.slots == 1 else None
        with p.each("code", sample.listed, count) as item:
            sample.fetch(item)
            item.tick()
            for slot, coder in enumerate(coders):
                raw = item["level"].word_select(slot, VALUE_BITS)
                item.start(coder, raw=raw, floor=floor, peak=peak)
            item.tick(coders[0].latency)
            levels = [coder.output.level for coder in coders]
            self.put_levels(item, item["row"], levels, event("coded_levels"))
        self.lengths.measure()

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
        """Make the next scans plain ones that fill `gathered`."""
        self.p.set(self.gathering.eq(1), self.merging.eq(0))

    def _match(self, item: Item) -> None:
        """Give an item with a `neuron` and its `total` the field `distance`."""
        rams = self.rams
        pattern = self.lengths.inverse
        for name in ("mantissas", "exponents"):
            item.read(rams[name], item["neuron"])
        item.tick()
        item["distance"] = item.call(
            self.stage.parts.unit("match"),
            total=item["total"],
            weight_mantissa=rams["mantissas"].value,
            weight_exponent=rams["exponents"].value,
            input_mantissa=pattern.mantissa,
            input_exponent=pattern.exponent,
        ).distance

    def _list_leader(self, item: Item, rank: Value) -> None:
        """Neurons come in order of class, so the list's last entry is that of this one's class."""
        ranks = self.ranks
        leader = self.p.register("class_leader", ranks.ram.shape)
        is_new = ~self.found | (item["label"] != leader.label)
        entry = {"row": item["neuron"], "label": item["label"], "rank": rank}
        item.set_if(is_new | (rank < leader.rank), leader.eq(ranks.ram.pack(entry)))
        item.set_if(is_new, ranks.end.eq(ranks.end + 1))
        item.tick()
        item.write(ranks.ram, ranks.end - 1, leader)

    def _keep_best(self, item: Item) -> None:
        rams = self.rams
        adapts = self.learner.constants.adapts
        learning = self.stage.sample.tag.learning
        predicted = event("inference:ranks")
        fields = {"learning": learning}
        if self.reach:
            gathered = event("linked_neurons") + event("explaining_neurons")
            with item.when(self.gathering, gathered):
                item.write(self.gathered, item["neuron"] - self.low, item["distance"])
        if adapts or self.reach:
            with item.when(~learning, predicted):
                item.fetch(rams["classes"], item["neuron"])
            item["label"] = rams["classes"].value
        if adapts:
            with item.when(~learning, predicted):
                item.read(rams["class_wins"], item["label"])
            fields["class_wins"] = rams["class_wins"].value
        item.read(rams["wins"], item["neuron"])
        fields["spread"] = item.fetch(rams["spreads"], item["neuron"])
        fields["wins"] = rams["wins"].value
        rank = item.call(self._rank, distance=item["distance"], **fields).rank
        best = self.best.eq(item["neuron"]), self.best_distance.eq(item["distance"])
        better = ~self.found | (rank < self.best_rank)
        item.set_if(better, self.found.eq(1), self.best_rank.eq(rank), *best)
        if self.reach:
            with item.when(~learning & ~self.gathering, predicted - event("explaining_neurons")):
                self._list_leader(item, rank)
        elif self._lists_ranks:
            with item.when(~learning, predicted):
                self.ranks.append(item, row=item["neuron"], rank=rank)

    def scan(self) -> None:
        """Match the pattern with some neurons, and find the best."""
        self.p.set(self.found.eq(0), self.best_distance.eq(0))
        if self._lists_ranks:
            self.p.set_if(~self.gathering, self.ranks.end.eq(0))
        self._match_neurons()

    def scan_to_predict(self) -> None:
        """`scan`, for a prediction."""
        self.p.run(self.scan)
