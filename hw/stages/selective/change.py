"""Following change in a core. It mirrors `model.stages.selective.change`."""

from amaranth import Mux, Value

from spikewright.hw.blocks.logic import held_below
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.selective.records import Records
from spikewright.hw.stages.selective.search import Search
from spikewright.model.stages.selective import change
from spikewright.model.stages.selective.change import ALERT_BITS, UNREST_BITS
from spikewright.model.stages.selective.records import ALIEN, FAR, USUAL

DROPS = event("drops")


class Judge:
    """The steps that decide what becomes of a labelled sample.

    Attributes:
        is_novel: It is to get a neuron of its own.
        drops: It is not to be learned.
        takes: It takes the neuron `search.best`, whose class is `rival`.
    """

    def __init__(self, search: Search, records: Records) -> None:
        self.search = search
        self.p = search.p
        self._surprise = records.surprise
        self._label = search.stage.sample.tag.label
        register = search.p.register
        self.is_novel = register("is_novel")
        self.drops = register("drops_sample")
        self.takes = register("takes_neuron")
        self.rival = search.rams["classes"].value
        self._is_restless = register("is_restless")
        self._unrest = register("class_unrest", UNREST_BITS)
        self._known_rival = register("known_rival", len(self._label))

    def _cross_check(self, own: Value) -> None:
        p = self.p
        search = self.search
        rams = search.rams
        other = search.best_distance
        unrest = self._unrest
        p.set(search.low.eq(0), search.high.eq(search.used))
        p.run(search.scan)
        p.tick()
        for name in ("classes", "spreads", "strikes", "claimants"):
            p.read(rams[name], search.best)
        p.tick()
        is_other, is_clear, is_close, continues = (
            p.register(name) for name in ("is_rival", "is_clear", "is_close", "takes_again")
        )
        strikes = p.register("neuron_strikes", len(rams["strikes"].value))
        is_near = (other < 2 * rams["spreads"].value) & (8 * other + own < 8 * own)
        p.set(is_other.eq(self.rival != self._label), is_clear.eq(2 * other < own))
        p.set(is_close.eq(is_near & (self._surprise >= FAR) & ~self.is_novel))
        p.set(continues.eq(self._is_restless & (self.rival == self._known_rival)))
        p.set(strikes.eq(Mux(rams["claimants"].value == self._label, rams["strikes"].value, 0)))
        p.tick()
        claims = is_other & ~continues & (is_clear | is_close)
        is_struck_out = strikes >= change.STRIKES_LIMIT
        is_out = is_struck_out & (unrest >= change.UNREST_TO_TAKE)
        longer = held_below(unrest + change.UNREST_A_TAKING, UNREST_BITS)
        p.set_if(is_other & continues, self.takes.eq(1), unrest.eq(longer))
        begins = unrest.eq(change.UNREST_LIMIT), self._known_rival.eq(self.rival)
        p.set_if(claims & is_out, self.takes.eq(1), *begins)
        with p.when(claims & ~is_out, DROPS):
            watch = Mux(is_clear, change.CLEAR_CLAIM_WATCH, change.CLOSE_CLAIM_WATCH)
            p.write(
                rams["strikes"], search.best, Mux(is_struck_out, change.STRIKES_LIMIT, strikes + 1)
            )
            p.write(rams["claimants"], search.best, self._label)
            p.set(self.drops.eq(1))
            p.set_if(~self._is_restless, self._known_rival.eq(self._label))
            rise = Mux(strikes.any(), change.UNREST_A_CLAIM, 0)
            raised = Mux(unrest < watch, watch, unrest) + rise
            p.set(unrest.eq(held_below(raised, UNREST_BITS)))
        p.tick()

    def judge(self, has_winner: Value, winner: Value, distance: Value) -> None:
        """Set the attributes for a sample whose class's `winner`, if any, is at `distance`."""
        p = self.p
        rams = self.search.rams
        surprise = self._surprise
        alert = rams["alert"].value
        unrest = rams["unrest"].value
        p.read(rams["alert"], 0)
        p.read(rams["unrest"], self._label)
        p.read(rams["rivals"], self._label)
        is_mature = p.fetch(rams["wins"], Mux(has_winner, winner, 0))[change.MATURE_SHIFT :].any()
        has_rival = rams["rivals"].value != self._label
        is_over = has_winner & is_mature & (surprise == USUAL) & has_rival
        p.set(self.is_novel.eq(alert[-1] & (surprise != USUAL)), self._is_restless.eq(unrest.any()))
        p.set(self._unrest.eq(Mux(is_over | (unrest == 0), 0, unrest - 1)))
        p.set(self._known_rival.eq(rams["rivals"].value), self.drops.eq(0), self.takes.eq(0))
        p.tick()
        is_suspect = self.is_novel | self._is_restless | (surprise == ALIEN)
        with p.when(has_winner & is_suspect, event("cross_checks")):
            self._cross_check(distance)
        raised = held_below(alert + change.ALERT_RISE, ALERT_BITS)
        changed = Mux(surprise >= FAR, raised, alert - alert.any())
        p.write(rams["alert"], 0, Mux(self.drops, alert, changed))
        p.write(rams["unrest"], self._label, self._unrest)
        p.write(rams["rivals"], self._label, self._known_rival)
