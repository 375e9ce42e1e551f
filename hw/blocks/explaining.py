"""The units of the selective rule's lateral inhibition, and of its records of classes."""

from amaranth import Module, Mux, Value, signed
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import floor_log2, held_below, named, saturate
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.stages.selective import lateral, records
from spikewright.model.stages.selective.records import CLASS_WINS_BITS, RECORD_FRACTION
from spikewright.model.stages.selective.units import Constants

RESIDUAL = signed(lateral.RESIDUAL_BITS)


class LateralInhibition(Block):
    """Takes what one neuron's graded spike explains off another neuron's residual.

    Ports: `i` takes the `residual`, the `spike` and the lateral `weight`, all signed and with 14
        fraction bits. `o` gives the new `residual`, rounded and saturated, and its `size`.
    Latency: 3 cycles.
    """

    latency = 3

    def __init__(self) -> None:
        inputs = {"residual": RESIDUAL, "spike": RESIDUAL, "weight": signed(RESIDUAL.width + 1)}
        super().__init__(inputs, {"residual": RESIDUAL, "size": RESIDUAL.width})

    def model(self, **fields: int) -> Fields:
        residual = lateral.inhibit_residual(**fields)
        return {"residual": residual, "size": abs(residual)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        halves = (item.spike * item.weight).shift_right(lateral.FRACTION - 1)
        held = self.cut(m, halves=halves, residual=item.residual)
        exact = held.residual - held.halves.shift_right(1) - held.halves[0]
        held = self.cut(m, residual=saturate(m, "residual", exact, RESIDUAL.width))
        return {"residual": held.residual, "size": abs(held.residual)}


class ClassRecord(Block):
    """Adds a sample's distance to its class's record, and says how surprising it was.

    Parameters: `rule` has a distance's fraction bits.
    Ports: `i` takes the class's `wins`, mean distance `spread` and mean `deviation`, and the
        sample's `distance`. `o` gives the new three, and a `surprise` from 0 to 3.
    Latency: 3 cycles.
    """

    latency = 3

    def __init__(self, *, rule: Constants) -> None:
        self.fraction = rule.fraction
        mean = rule.fraction + 1 + RECORD_FRACTION
        state = {"wins": CLASS_WINS_BITS, "spread": mean, "deviation": mean}
        super().__init__(state | {"distance": rule.fraction + 1}, state | {"surprise": 2})

    def input_ranges(self) -> dict[str, range]:
        """No distance, and so no mean, is over 1."""
        means = range((1 << self.fraction << RECORD_FRACTION) + 1)
        held = {"spread": means, "deviation": means, "distance": range((1 << self.fraction) + 1)}
        return super().input_ranges() | held

    def boundaries(self) -> list[int]:
        """Where a class settles."""
        return [records.SETTLED_WINS]

    def model(self, **fields: int) -> Fields:
        results = records.update_record(self.fraction, **fields)
        return dict(zip(("wins", "spread", "deviation", "surprise"), results, strict=True))

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        margin = (1 << self.fraction << RECORD_FRACTION) >> records.LEAST_MARGIN_SHIFT
        held = self.cut(
            m,
            gap=item.distance.shift_left(RECORD_FRACTION) - item.spread,
            shift=floor_log2(m, "class_age", item.wins),
            wins=item.wins,
            spread=item.spread,
            deviation=item.deviation,
        )
        moved = named(m, "moved", held.gap >> held.shift)
        beyond = named(m, "beyond", held.gap - margin)
        surprise = (held.gap > 0) + (beyond > held.deviation) + (beyond > 4 * held.deviation)
        held = self.cut(
            m,
            wins=held_below(held.wins + 1, CLASS_WINS_BITS),
            spread=(held.spread + moved)[: len(item.spread)],
            rest=held.gap - moved,
            deviation=held.deviation,
            shift=held.shift,
            surprise=Mux(held.wins >= records.SETTLED_WINS, surprise[:2], records.USUAL),
        )
        deviation = held.deviation + ((abs(held.rest) - held.deviation) >> held.shift)
        kept = {name: getattr(held, name) for name in ("wins", "spread", "surprise")}
        return kept | {"deviation": deviation}
