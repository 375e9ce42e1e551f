"""Keeping a core's neurons in order of class. It mirrors `model.stages.selective.order`."""

from amaranth import Mux, Value

from spikewright.hw.sequencer.schedule import NEVER, event
from spikewright.hw.stages.selective.columns import Columns
from spikewright.hw.stages.selective.lateral import clear_laterals, store_laterals
from spikewright.hw.stages.selective.search import Search


class Order:
    """The steps that hand a neuron from one class to another, and renew what that outdates.

    Attributes:
        donor, receiver: The two classes. The free neurons count as the class after the last.
    """

    def __init__(self, search: Search) -> None:
        self.search = search
        self.p = search.p
        self.columns = Columns(search)
        classes = range(search.learner.shape.outputs + 1)
        self.donor = search.p.register("donor_class", classes)
        self.receiver = search.p.register("receiving_class", classes)

    def shift_classes(self) -> None:
        """Move the vacancy at `recruit` from the donor, at `low` to `high`, into `target`."""
        p = self.p
        search = self.search
        hole = self.columns.target
        edge = search.best  # that register is free now
        at = p.register("hole_class", len(self.donor))
        upward = self.donor < self.receiver
        p.set(edge.eq(Mux(upward, search.high - 1, search.low)))
        p.set(hole.eq(search.recruit), at.eq(self.donor))
        with p.during(at != self.receiver, event("class_steps")):
            with p.when(edge != hole, event("copies")):
                self.columns.copy_from(edge)
            p.set(hole.eq(edge), at.eq(Mux(upward, at + 1, at - 1)))
            p.tick()
            is_free = at == search.learner.shape.outputs
            size = p.fetch(search.rams["class_sizes"], Mux(is_free, 0, at))
            p.set(edge.eq(Mux(upward, edge + size, edge - size)))

    def resize(self, label: Value, change: int) -> None:
        """Add `change` to the number of a class's neurons."""
        sizes = self.search.rams["class_sizes"]
        size = self.p.fetch(sizes, label)
        self.p.write(sizes, label, size + change)
        self.p.tick()

    def _link_stale(self) -> None:
        p = self.p
        search = self.search
        stale = self.columns.stale
        assert stale
        neuron = self.columns.target
        with p.repeat("stale", stale.end, event("links")) as place:
            entry = p.fetch(stale.ram, place)
            p.set(neuron.eq(entry.row))
            search.find_class(p.fetch(search.rams["classes"], entry.row))
            p.tick()
            p.set_if(neuron >= search.low + search.reach, search.low.eq(neuron - search.reach + 1))
            p.set_if(search.high > neuron + search.reach, search.high.eq(neuron + search.reach))
            search.start_gathering()
            p.run(self.columns.list_levels)
            p.run(search.scan)
            store_laterals(search, neuron)
        stale.clear()

    def renew_laterals(self) -> None:
        """Learn the lateral weights of each stale neuron, if the rule has any."""
        if self.columns.stale:
            self.p.run(self._link_stale)

    def forget(self, label: Value) -> None:
        """Hand a class's neurons to the free ones, last first, and erase each."""
        p = self.p
        search = self.search
        if self.columns.stale:
            self.columns.stale.clear()
        search.find_class(label)
        p.set(self.donor.eq(label), self.receiver.eq(search.learner.shape.outputs))
        with p.during(search.own_size, NEVER):
            p.set(search.recruit.eq(search.high - 1))
            p.run(self.shift_classes)
            self.columns.erase()
            if search.reach:
                clear_laterals(search, self.columns.target)
            self.resize(label, -1)
            self.renew_laterals()
            search.find_class(label)
