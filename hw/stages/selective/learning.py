"""Learning one sample in a core. It mirrors `model.stages.selective.learning`."""

from amaranth import Mux, Value

from spikewright.hw.blocks.logic import times
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.selective.change import DROPS, Judge
from spikewright.hw.stages.selective.order import Order
from spikewright.hw.stages.selective.records import Records

RECRUITS = event("recruits")
RETIREMENTS = event("retirements")


class Learning:
    """The steps that move a sample's winning neuron toward it, or recruit a neuron for it."""

    def __init__(self, order: Order, records: Records | None) -> None:
        search = order.search
        self.order = order
        self._records = records
        adapts = search.learner.constants.adapts
        self._judge = Judge(search, records) if records and adapts else None
        self._takings = event("takings") * adapts
        self.search = search
        self.p = search.p
        self.rams = search.rams
        self.columns = order.columns
        register = search.p.register
        self._counter = search.stage.parts.unit("metaplasticity")
        self._merges = (RETIREMENTS - self._takings) * search.learner.rule.merge
        self._label = search.stage.sample.tag.label
        neuron = len(search.recruit)
        self._has_winner = register("has_winner")
        self._winner = register("winner", neuron)
        self._distance = register("winner_distance", len(search.best_distance))
        self._recruits = register("recruits")
        self._gains = {  # what `_credit` adds to the target's counters
            name: register(f"credit_{name}", len(self._counter.inputs[name]))
            for name in ("gained", "distance", "cost")
        }
        self._counts = [self.rams[name] for name in ("wins", "spreads", "loads")]

    def _gain(self, *values: Value | int) -> None:
        self.p.set(*(gain.eq(v) for gain, v in zip(self._gains.values(), values, strict=True)))

    def _credit(self) -> None:
        p = self.p
        target = self.columns.target
        wins, spreads, loads = self._counts
        for ram in self._counts:
            p.read(ram, target)
        p.tick()
        before = {"wins": wins.value, "spread": spreads.value, "load": loads.value}
        after = p.call(self._counter, **before, **self._gains)
        for ram, name in zip(self._counts, before, strict=True):
            p.write(ram, target, after[name])
        if self._judge:
            p.write(self.rams["strikes"], target, 0)
        p.set(self.columns.shift.eq(after.shift))
        with p.when(after.load[-1], event("halvings")):
            with p.each("halve", self.search.size, spacing=2) as item:
                load = item.fetch(loads, item["index"])
                item.write(loads, item["index"], load[1:])

    def _choose_recruit(self) -> None:
        """Leaves the recruit's class in `order.donor`, and its neurons in `low` to `high`."""
        p = self.p
        search = self.search
        loads = self.rams["loads"]
        ratio = search.learner.constants.split_ratio
        donates = search.largest_size > search.own_size + 1
        p.set(self._recruits.eq(search.used != search.size), search.recruit.eq(search.used))
        p.set(self.order.donor.eq(search.learner.shape.outputs))
        p.set(search.low.eq(search.used), search.high.eq(search.used))
        with p.when((search.used == search.size) & (donates | bool(ratio)), event("weighings")):
            first = Mux(donates, search.largest_first, search.own_first)
            p.set(
                search.low.eq(first), self.order.donor.eq(Mux(donates, search.largest, self._label))
            )
            p.set(search.high.eq(first + Mux(donates, search.largest_size, search.own_size)))
            least = self._gains["cost"]  # free until the credit
            load = p.register("weighed_load", len(least))
            p.set(least.eq(-1), search.recruit.eq(first))
            p.tick()
            with p.each("weigh", search.high, event("weighed_neurons"), start=search.low) as item:
                item.fetch(loads, item["index"])
                item.set(load.eq(loads.value))
                item.tick()
                item.set_if(load < least, least.eq(load), search.recruit.eq(item["index"]))
            p.fetch(loads, Mux(donates, search.recruit, self._winner))
            p.set(load.eq(loads.value))
            p.tick()
            is_novel = self._judge.is_novel & (search.own_size > 1) if self._judge else 0
            p.set(self._recruits.eq(donates | is_novel | (load > times(least, ratio))))
        p.tick()

    def _merge(self) -> None:
        p = self.p
        search = self.search
        columns = self.columns
        p.set(search.merging.eq(1), columns.target.eq(search.recruit))
        for ram in self._counts:
            p.read(ram, search.recruit)
        p.tick()
        self._gain(*(ram.value for ram in self._counts))
        p.run(columns.list_levels)
        p.run(search.scan)
        p.set(columns.target.eq(search.best))
        p.run(self._credit)
        p.run(columns.move)
        p.run(search.code_sample)

    def _recruit(self) -> None:
        p = self.p
        search = self.search
        wins, spreads, loads = self._counts
        retires = search.recruit != search.used
        target = self.columns.target
        if search.learner.rule.merge:
            with p.when(retires & ~self._judge.takes if self._judge else retires, self._merges):
                self._merge()
        p.set(self.order.receiver.eq(self._label))
        p.run(self.order.shift_classes)
        with p.when(retires, RETIREMENTS):
            self.order.resize(self.order.donor, -1)
        self.order.resize(self._label, 1)
        # With no winner, the load is zero, and both writes go to the recruit.
        sharer = Mux(self._has_winner, self._winner, target)
        load = p.fetch(loads, sharer)
        share = self._gains["cost"]
        p.set(share.eq(Mux(self._has_winner, (load + self._distance + 1) >> 1, 0)))
        p.tick()
        p.write(loads, sharer, share)
        p.tick()
        fresh = (self.rams["classes"], self._label), (wins, 1), (spreads, self._distance)
        for ram, value in (*fresh, (loads, share)):
            p.write(ram, target, value)
        for name in ("strikes", "claimants") if self._judge else ():
            p.write(self.rams[name], target, 0)
        p.set(self.columns.shift.eq(0))

    def _learn_pattern(self) -> None:
        p = self.p
        search = self.search
        if self._judge:
            with p.when(self._judge.takes, self._takings) as branch:
                p.set(search.recruit.eq(search.best), self._recruits.eq(1))
                p.set(self.order.donor.eq(self._judge.rival))
                search.find_class(self._judge.rival)
                p.tick()
                branch.otherwise()
                self._choose_recruit()
        else:
            self._choose_recruit()
        with p.when(self._recruits, RECRUITS) as branch:
            self._recruit()
            branch.otherwise()
            p.set(self.columns.target.eq(self._winner))
            self._gain(1, self._distance, self._distance)
            p.run(self._credit)
        p.run(self.columns.move)
        self.order.renew_laterals()

    def learn(self) -> None:
        """Add the steps for one labelled sample to the program."""
        p = self.p
        search = self.search
        learned = event("moves") - self._merges
        with p.when(search.has_levels, learned + DROPS * bool(self._judge)):
            p.set(search.low.eq(search.own_first))
            p.set(search.high.eq(search.own_first + search.own_size))
            p.run(search.scan)
            p.set(self._has_winner.eq(search.found), self._winner.eq(search.best))
            p.set(self._distance.eq(search.best_distance))
            if self._records:
                self._records.update(self._label, self._distance)
            if not self._judge:
                self._keep_record()
                self._learn_pattern()
                return
            self._judge.judge(self._has_winner, self._winner, self._distance)
            with p.when(~self._judge.drops, learned):
                self._keep_record()
                self._learn_pattern()

    def _keep_record(self) -> None:
        if self._records:
            self._records.store(self._label)
