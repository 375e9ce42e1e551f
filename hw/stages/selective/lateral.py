"""Lateral inhibition in a core. It mirrors `model.stages.selective.lateral`."""

from amaranth import Cat, Const, Mux, Value

from spikewright.hw.blocks.explaining import RESIDUAL
from spikewright.hw.blocks.logic import held_below, named, saturate
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.selective.search import Search
from spikewright.model.stages.selective import lateral
from spikewright.model.stages.selective.lateral import FRACTION, LATERAL_BITS, ONE
from spikewright.model.stages.selective.prediction import (
    CONTENDERS_LIMIT,
    CONTEST_SHIFT,
    DOUBT_SHIFT,
)

EXPLANATIONS = event("explanations")
SPIKES = event("lateral_spikes")


def _address(search: Search, neuron: Value, offset: Value) -> Value:
    return Cat(offset[: search.reach.bit_length() - 1], neuron)


def _address_of_pair(search: Search, one: Value, other: Value) -> Value:
    """A pair's weight is in the row of its first neuron, at their distance."""
    is_first = named(search.p.m, "is_first_of_pair", one < other)
    offset = Mux(is_first, other - one, one - other) | Const(0, search.reach.bit_length())
    return _address(search, Mux(is_first, one, other)[: len(search.low)], offset)


def _cosine(search: Search, distance: Value) -> Value:
    return ONE - distance.shift_left(FRACTION - search.learner.constants.fraction)


def clear_laterals(search: Search, neuron: Value) -> None:
    """Make a neuron's row of lateral weights zero."""
    with search.p.each("unlink", search.reach) as item:
        item.write(search.rams["laterals"], _address(search, neuron, item["index"]), 0)


def store_laterals(search: Search, neuron: Value) -> None:
    """Turn the gathered distances from a neuron into its lateral weights."""
    clear_laterals(search, neuron)
    shift = FRACTION - LATERAL_BITS
    with search.p.each("link", search.high, event("linked_neurons"), start=search.low) as item:
        item["address"] = _address_of_pair(search, neuron, item["index"])
        distance = item.fetch(search.gathered, item["index"] - search.low)
        rounded = (_cosine(search, distance) + (1 << shift >> 1))[shift : FRACTION + 1]
        item["weight"] = held_below(rounded, LATERAL_BITS)
        item.tick()
        item.write(search.rams["laterals"], item["address"], item["weight"])


class Contest:
    """The steps in which the best few classes each explain the sample, and the nearest wins."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self.p = search.p
        parts = search.stage.parts
        register = search.p.register
        self._unit = parts.unit("lateral")
        rank = search.best_rank.shape()
        entry = {"row": len(search.best), "label": len(search.sought), "rank": rank}
        self._contenders = parts.scratch("contenders", CONTENDERS_LIMIT, entry)
        self._count = register("contender_count", range(CONTENDERS_LIMIT + 1))
        # A step reads the residuals from one memory, and writes them to the other.
        length = min(search.reach, search.size)
        self._residuals = [
            parts.scratch(f"residuals{side}", length, {"value": RESIDUAL}) for side in (0, 1)
        ]
        self._length = register("group_length", range(length + 1))
        self._largest = register("largest_residual", RESIDUAL)
        self._largest_size = register("largest_residual_size", RESIDUAL.width)
        self._largest_place = register("largest_residual_place", len(self._length))

    def _find_contenders(self) -> None:
        p = self.p
        search = self.search
        leader = search.stage.output
        best = search.best_rank
        latest = p.register("latest_contender", len(leader))
        label = search.sought
        bound = p.register("contender_bound", (best + 1).shape())
        lowest = p.register("contender_rank", bound.shape())
        goes_on = p.register("contest_is_open")
        p.set(bound.eq(best + Mux(best[-1], 0, best[CONTEST_SHIFT:]) + 1), goes_on.eq(1))
        p.tick()
        p.write(self._contenders, 0, {"row": search.best, "label": leader, "rank": best})
        p.set(latest.eq(leader), self._count.eq(1))
        with p.during(goes_on & (self._count != CONTENDERS_LIMIT), event("heats")):
            p.set(lowest.eq(bound), goes_on.eq(0))
            with search.ranks.each("heat", event("heat_entries")) as item:
                item["is_other"] = (item["label"] != leader) & (item["label"] != latest)
                item.tick()
                found = search.best.eq(item["row"]), label.eq(item["label"]), goes_on.eq(1)
                is_better = item["is_other"] & (item["rank"] < lowest)
                item.set_if(is_better, lowest.eq(item["rank"]), *found)
            p.tick()
            with p.when(goes_on, event("contenders") - event("inference:searches")):
                entry = {"row": search.best, "label": label, "rank": lowest}
                p.write(self._contenders, self._count, entry)
                p.set(self._count.eq(self._count + 1), latest.eq(label))

    def _gather_group(self, neuron: Value, label: Value) -> None:
        """Match the sample with the group around `neuron`, which then is `low` to `high`."""
        p = self.p
        search = self.search
        reach = search.reach
        search.find_class(label)
        p.tick()
        low = p.register("group_low", (search.low - 1).shape())
        p.set(low.eq(neuron - reach // 2))
        p.tick()
        p.set_if(low + reach > search.high, low.eq(search.high - reach))
        p.tick()
        p.set_if(low > search.low, search.low.eq(low))
        p.tick()
        p.set_if(search.high > search.low + reach, search.high.eq(search.low + reach))
        search.start_gathering()
        p.run(search.scan)
        p.set(self._length.eq(search.high - search.low))
        p.tick()

    def _keep_largest(self, item: Item, residual: Value, size: Value) -> None:
        kept = self._largest.eq(residual), self._largest_place.eq(item["index"])
        is_larger = (item["index"] == 0) | (size > self._largest_size)
        item.set_if(is_larger, self._largest_size.eq(size), *kept)

    def _fire(self, step: Value, own_weight: Value, unexplained: Value) -> None:
        """One time step: the neuron with the largest residual inhibits its group."""
        p = self.p
        search = self.search
        spike = p.register("lateral_spike", RESIDUAL)
        fired = p.register("fired_place", len(self._length))
        # The fired neuron's residual before its spike, and then that plus its residual after.
        both = p.register("fired_residuals", self._unit.inputs["weight"].shape())
        inhibited = event("inhibited_neurons")
        sources = event("even_inhibited_neurons"), inhibited - event("even_inhibited_neurons")
        side = step[0]
        larger = saturate(p.m, "overshoot", self._largest + (self._largest >> 1), RESIDUAL.width)
        p.set(spike.eq(Mux(step.any(), larger, self._largest)))
        p.set(fired.eq(self._largest_place), both.eq(self._largest))
        with p.each("inhibit", self._length, inhibited) as item:
            item["is_own"] = item["index"] == fired
            pair = _address_of_pair(search, item["index"], fired)
            item["address"] = pair + _address(search, search.low, Const(0, len(pair)))
            item.tick()
            item.read(search.rams["laterals"], item["address"])
            for number, (ram, count) in enumerate(zip(self._residuals, sources, strict=True)):
                with item.when(side == number, count):
                    item.read(ram, item["index"])
            item.tick()
            weight = search.rams["laterals"].value.shift_left(FRACTION - LATERAL_BITS)
            item["weight"] = Mux(item["is_own"], own_weight, weight)
            item["residual"] = Mux(side, *(ram.value.value for ram in self._residuals[::-1]))
            item.tick()
            fields = {"residual": item["residual"], "weight": item["weight"]}
            after = item.call(self._unit, spike=spike, **fields)
            for number, count in enumerate(sources):
                with item.when(side == number, count):
                    item.write(self._residuals[1 - number], item["index"], after.residual)
            item.set_if(item["is_own"], both.eq(both + after.residual))
            self._keep_largest(item, after.residual, after.size)
        after = p.call(self._unit, residual=unexplained, spike=spike, weight=both)
        p.set(unexplained.eq(after.residual))

    def _explain(self) -> Value:
        """The gain of the gathered group."""
        p = self.p
        search = self.search
        up = FRACTION - search.learner.constants.fraction
        steps = search.learner.readout.steps
        least = search.best_distance
        step = p.register("lateral_step", range(max(steps, 1) + 1))
        unexplained = p.register("unexplained", RESIDUAL)
        own_weight = p.register("own_weight", RESIDUAL.width)
        gain = p.register("lateral_gain", len(least))
        ridge = least.shift_left(up).shift_right(lateral.RIDGE_SHIFT)
        p.set(own_weight.eq(ONE + lateral.LEAST_RIDGE + ridge), unexplained.eq(ONE), step.eq(0))
        with p.each("excite", self._length, event("explaining_neurons")) as item:
            item["cosine"] = _cosine(search, item.fetch(search.gathered, item["index"]))
            item.tick()
            item.write(self._residuals[0], item["index"], item["cosine"])
            self._keep_largest(item, item["cosine"], item["cosine"])
        fires = self._largest_size[FRACTION - lateral.FIRING_SHIFT :].any()
        with p.during(fires & (step != steps), SPIKES):
            self._fire(step, own_weight, unexplained)
            p.set(step.eq(step + 1))
        exact = named(p.m, "exact_gain", least - Mux(unexplained[-1], 0, unexplained[up + 1 :]))
        p.set(gain.eq(Mux(exact[-1], 0, exact)))
        p.tick()
        return gain

    def compete(self) -> Value:
        """Leave the winning class in the stage's `output`. Returns the confidence's score."""
        p = self.p
        search = self.search
        lowest = p.register("lowest_score", search.best_rank.shape())
        score = p.register("contender_score", lowest.shape())
        is_confident = search.learner.readout.confident
        uses_gain = search.learner.constants.gain_gives_confidence
        p.set(lowest.eq(search.best_rank))
        self._find_contenders()
        if not (is_confident and uses_gain):
            p.set_if(self._count == 1, self._count.eq(0))
        with p.repeat("contender", self._count, EXPLANATIONS) as number:
            entry = p.fetch(self._contenders, number)
            self._gather_group(entry.row, entry.label)
            gain = self._explain()
            p.set(score.eq(entry.rank - gain + gain[2:]))
            p.tick()
            wins = (number == 0) | (score < lowest)
            p.set_if(wins, lowest.eq(score), search.stage.output.eq(entry.label))
        if not is_confident:
            return lowest
        plain = lowest if uses_gain else p.fetch(self._contenders, 0).rank
        step = plain.shift_right(DOUBT_SHIFT)
        doubt = Mux(self._count[1], Mux(self._count[0], step.shift_left(1), 0), -step)
        doubted = p.register("doubted_score", (plain + step).shape())
        p.set(doubted.eq(plain + doubt))
        return doubted
