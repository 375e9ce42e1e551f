"""The selective rule's units. Each mirrors a function in `model.stages.selective.units`."""

from amaranth import Cat, Const, Module, Mux, Value, signed
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import floor_log2, held_below, look_up, named, times
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.numeric.unit_length import MANTISSA_BITS, ROOT_FRACTION
from spikewright.model.stages.selective import units
from spikewright.model.stages.selective.records import CLASS_WINS_BITS
from spikewright.model.stages.selective.units import LEVEL_BITS, WINS_BITS, Constants


class InputCoder(Block):
    """Codes an 8-bit input as a 4-bit level: about the square root of its share of the range.

    Ports: `i` takes the input `raw`, its sample's background `floor`, and the sample's largest
        input `peak`. `o` gives `level`.
    Latency: 1 cycle.
    """

    def __init__(self) -> None:
        super().__init__({"raw": 8, "floor": 8, "peak": 8}, {"level": LEVEL_BITS})

    def model(self, raw: int, floor: int, peak: int) -> Fields:
        return {"level": units.code_input(raw, floor, peak)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        span = named(m, "span", (item.peak - item.floor)[:8])
        lifted = Cat(Const(0, 7), (item.raw - item.floor)[:8]) >> floor_log2(m, "top_bit", span)
        index = named(m, "index", lifted[8 - units.CODER_INDEX_BITS : 8])
        return {"level": look_up(m, "level", units.LEVEL_TABLE, index)}


class Match(Block):
    """The distance of a neuron from a sample: 1 - the cosine of its weights and the inputs.

    Parameters: `rule` has a distance's fraction bits, and the low bits that are zero in every
        weight, which the dot product lacks. `total_bits` and `exponent_bits` are the widths of
        that product and of each exponent.
    Ports: `i` takes the dot product `total`, and each vector's inverse length as `InverseRoot`
        gives it: `weight_mantissa`, `weight_exponent`, `input_mantissa` and `input_exponent`.
        `o` gives `distance`, from 0 to 1.
    Latency: 3 cycles.
    """

    latency = 3

    def __init__(self, *, rule: Constants, total_bits: int, exponent_bits: int) -> None:
        self.rule = rule
        inputs = {"total": total_bits}
        for side in ("weight", "input"):
            inputs |= {f"{side}_mantissa": MANTISSA_BITS, f"{side}_exponent": exponent_bits}
        super().__init__(inputs, {"distance": rule.fraction + 1})

    def model(self, total: int, **fields: int) -> Fields:
        return {"distance": units.match(self.rule, total << self.rule.zero_bits, **fields)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        fraction = self.rule.fraction
        held = self.cut(
            m,
            mantissa=(item.weight_mantissa * item.input_mantissa)[ROOT_FRACTION:],
            total=item.total,
            exponent=item.weight_exponent + item.input_exponent,
        )
        held = self.cut(m, product=held.total * held.mantissa, exponent=held.exponent)
        scaled = held.product.shift_left(self.rule.zero_bits + fraction - ROOT_FRACTION)
        cosine = named(m, "cosine", scaled >> held.exponent)
        return {"distance": Mux(cosine[fraction:].any(), 0, (1 << fraction) - cosine[:fraction])}


class VariableThreshold(Block):
    """A neuron's rank, which is its distance as it competes. The lowest rank wins.

    While learning, past wins raise the rank, which shares samples out among neurons. While
    predicting, they lower it, and so does a wide spread of the neuron's samples.

    Parameters: `rule` says how much wins and spread count.
    Ports: `i` takes `distance`, `wins`, `spread` and the flag `learning`; and for a rule that
        adapts, the `class_wins` of the neuron's class. `o` gives `rank`.
    Latency: 2 cycles.
    """

    latency = 2

    def __init__(self, *, rule: Constants) -> None:
        self.rule = rule
        distance = rule.fraction + 1
        inputs = {"distance": distance, "wins": WINS_BITS, "spread": distance, "learning": 1}
        if rule.adapts:
            inputs["class_wins"] = CLASS_WINS_BITS
        super().__init__(inputs, {"rank": signed(distance + 2)})

    def model(self, **fields: int) -> Fields:
        return {"rank": units.rank(self.rule, **fields)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        rule = self.rule
        age = floor_log2(m, "age", item.wins)
        leeway = item.spread[units.SPREAD_SHIFT :]
        if rule.bounded_leeway:
            bound = item.distance[units.SPREAD_SHIFT :]
            leeway = Mux(leeway < bound, leeway, bound)
        head_start = (leeway if rule.homeostasis else 0) + (age if rule.senior_wins_ties else 0)
        youth: Value = Const(0)
        if rule.adapts:
            class_age = floor_log2(m, "class_age", item.class_wins)
            youth = item.distance * look_up(m, "youth", units.YOUTH_TABLE, class_age)
        held = self.cut(
            m,
            youth=youth.shift_right(rule.youth_shift),
            aged=sum(Mux(bit, item.distance, 0).shift_left(n) for n, bit in enumerate(age)),
            start=item.distance - Mux(item.learning, 0, head_start),
            learning=item.learning,
        )
        handicap, trust = (
            times(held.aged, factor).shift_right(units.AGE_SHIFT)
            for factor in (rule.learning_handicap, rule.seniority)
        )
        return {"rank": held.start + Mux(held.learning, handicap, -trust - held.youth)}


class Inhibition(Block):
    """The drive and threshold with which a neuron spikes in a vote.

    The best neuron fires in every step. One whose rank is a quarter worse does not fire at all.

    Parameters: `rule` has a rank's fraction bits.
    Ports: `i` takes the neuron's `own` rank and the `best`. `o` gives `drive` and `threshold`.
    Latency: 1 cycle.
    """

    def __init__(self, *, rule: Constants) -> None:
        rank = signed(rule.fraction + 3)
        window = rule.fraction
        super().__init__({"own": rank, "best": rank}, {"drive": window, "threshold": window})

    def model(self, own: int, best: int) -> Fields:
        drive, threshold = units.inhibit(own, best)
        return {"drive": drive, "threshold": threshold}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        share = item.best.shift_right(units.WINDOW_SHIFT)
        window = named(m, "window", Mux(share > 0, share[:-1], 1))
        behind = named(m, "behind", item.own - item.best)
        left = named(m, "left", window - Mux(behind[-1], 0, behind))
        return {"drive": Mux(left[-1], 0, left), "threshold": window}


class WinCounter(Block):
    """Updates a neuron's counters when it wins. The more wins it has, the less it then moves.

    The counters are `wins`, the running mean of its samples' distances `spread`, and their sum
    `load`. `wins` and `load` saturate.

    Parameters: `rule` has a distance's fraction bits, and the limits of the shift.
    Ports: `i` takes the counters, the wins `gained`, their `distance`, and the `cost` to add to
        the load. `o` gives the new counters, and the `shift` for `PrototypeUpdate`.
    Latency: 2 cycles.
    """

    latency = 2

    def __init__(self, *, rule: Constants) -> None:
        self.rule = rule
        distance = rule.fraction + 1
        load = rule.fraction + units.LOAD_EXTRA_BITS
        state = {"wins": WINS_BITS, "spread": distance, "load": load}
        inputs = state | {"gained": WINS_BITS, "distance": distance, "cost": load}
        super().__init__(inputs, state | {"shift": units.RATE_BITS})

    def model(self, **fields: int) -> Fields:
        wins, spread, load, shift = units.credit_win(self.rule, **fields)
        return {"wins": wins, "spread": spread, "load": load, "shift": shift}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        fastest = self.rule.fastest_shift
        slowest = self.rule.slowest_shift
        held = self.cut(
            m,
            wins=held_below(item.wins + item.gained, WINS_BITS),
            gained_age=floor_log2(m, "gained_age", item.gained),
            load=held_below(item.load + item.cost, len(item.load)),
            spread=item.spread,
            gap=item.distance - item.spread,
        )
        doublings = floor_log2(m, "age", held.wins) - held.gained_age
        shift = Mux(doublings < fastest, fastest, Mux(doublings > slowest, slowest, doublings))
        shift = named(m, "shift", shift[: units.RATE_BITS])
        halves = named(m, "halves", held.gap.shift_left(1) >> shift)
        spread = held.spread + halves.shift_right(1) + halves[0]
        return {"wins": held.wins, "spread": spread, "load": held.load, "shift": shift}


class PrototypeUpdate(Block):
    """Moves a weight 2**-shift of its way to an input's level.

    Parameters: `rule` has a level's scale, and says whether rounding is stochastic. `value_bits`
        is the weight's width.
    Ports: `i` takes `weight`, `level`, `shift`, and random `dither` if stochastic. `o` gives the
        new `weight`.
    Latency: 1 cycle.
    """

    def __init__(self, *, rule: Constants, value_bits: int) -> None:
        self.rule = rule
        inputs = {"weight": signed(value_bits), "level": LEVEL_BITS, "shift": units.RATE_BITS}
        if rule.stochastic:
            inputs["dither"] = units.MOVE_DITHER_BITS
        super().__init__(inputs, {"weight": signed(value_bits)})

    def model(self, dither: int = 0, **fields: int) -> Fields:
        return {"weight": units.move_weight(self.rule, dither=dither, **fields)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        bits = units.MOVE_DITHER_BITS
        odd = Cat(1, item.dither) if self.rule.stochastic else Const(1 << bits)
        gap = named(m, "gap", item.level.shift_left(self.rule.level_shift) - item.weight)
        return {"weight": item.weight + ((gap + (odd << item.shift)[bits + 1 :]) >> item.shift)}
