"""PositCL's learning units. Each mirrors a function in `model.stages.positcl.units`."""

from amaranth import Cat, Const, Module, Mux, Value, signed
from amaranth.hdl import Shape
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import leaked, look_up, named, saturate
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.numeric.random_source import RANDOM_BITS
from spikewright.model.stages.positcl import units
from spikewright.model.stages.positcl.units import PLASTICITY_BITS, Plasticity


def _value_shape(rule: Plasticity) -> Shape:
    return signed(rule.high.bit_length() + 1)


class ErrorAccumulator(Block):
    """One step of a neuron's accumulated error U, which leaks toward the present error.

    U is also the neuron's gradient while its synaptic current is inside a window around zero.

    Parameters: `rule` has the leak and the window.
    Ports: `i` takes U as `level`, with `error` and `current`. `o` gives the new `level`, and
        `gradient`, which is 0 outside the window.
    Latency: 1 cycle.
    """

    def __init__(self, *, rule: Plasticity) -> None:
        self.rule = rule
        value = _value_shape(rule)
        super().__init__(
            {"level": value, "error": value, "current": value}, {"level": value, "gradient": value}
        )

    def model(self, level: int, error: int, current: int) -> Fields:
        level, gradient = units.step_error(self.rule, level, error, current)
        return {"level": level, "gradient": gradient}

    def boundaries(self) -> list[int]:
        return [self.rule.current_window, -self.rule.current_window]

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        leak = self.rule.error_leak
        window = self.rule.current_window
        share = named(m, "share", leaked(item.error - item.level, leak._replace(shift=0)))
        away_from_zero = ~share[-1] & share[: leak.shift].any()
        moved = item.level + share.shift_right(leak.shift) + away_from_zero
        level = named(m, "level", moved[: len(item.level)].as_signed())
        inside = (item.current > -window) & (item.current < window)
        return {"level": level, "gradient": Mux(inside, level, 0)}


class GradientAdder(Block):
    """Adds one step's gradient to a synapse's sum of gradients, and saturates.

    Parameters: `rule` has the range of values.
    Ports: `i` takes `total` and `gradient`. `o` gives the new `total`.
    Latency: 1 cycle.
    """

    def __init__(self, *, rule: Plasticity) -> None:
        self.rule = rule
        value = _value_shape(rule)
        super().__init__({"total": value, "gradient": value}, {"total": value})

    def model(self, total: int, gradient: int) -> Fields:
        return {"total": units.add_gradient(self.rule, total, gradient)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        return {"total": saturate(m, "total", item.total + item.gradient, len(item.total))}


class Exponential(Block):
    """A synapse's plasticity, exp(-|meta * weight|), by a product, a 32-entry table and a shift.

    Parameters: `rule` has the widths and the product's fraction bits.
    Ports: `i` takes the metaplastic state `meta`, and `weight`. `o` gives `plasticity`, as a
        fraction of 2**10.
    Latency: 2 cycles.
    """

    latency = 2

    def __init__(self, *, rule: Plasticity) -> None:
        self.rule = rule
        inputs = {"meta": rule.meta_high.bit_length(), "weight": _value_shape(rule)}
        super().__init__(inputs, {"plasticity": PLASTICITY_BITS + 1})

    def model(self, meta: int, weight: int) -> Fields:
        return {"plasticity": units.exponential(meta, weight, self.rule)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        exact = named(m, "product", item.meta * abs(item.weight))
        scaled = exact.shift_left(units.EXP_INPUT_BITS - self.rule.product_fraction)
        product = self.cut(m, product=scaled).product
        whole_bits = PLASTICITY_BITS.bit_length()
        kept = units.EXP_INPUT_BITS + whole_bits - 1  # from 8 up the result is 0
        power = leaked(product[:kept], units.LOG2_E).as_unsigned()
        power = named(m, "power", power[units.EXP_INPUT_BITS - units.EXP_INDEX_BITS :])
        entry = look_up(m, "entry", units.EXP_TABLE, power)
        shifted = entry >> power[units.EXP_INDEX_BITS :][:whole_bits]
        return {"plasticity": Mux(product[kept:].any(), 0, shifted)}


class SynapseUpdate(Block):
    """One learning step of a weight: weight - gradient * plasticity, rounded and bounded.

    Parameters: `rule` has the gradient's scale, and says whether rounding is stochastic.
    Ports: `i` takes `weight`, the scaled `gradient`, `plasticity` as a fraction of 2**10, `bound`,
        and random `dither` if stochastic. `o` gives the new `weight`, within +/- `bound`.
    Latency: 2 cycles.
    """

    latency = 2

    def __init__(self, *, rule: Plasticity) -> None:
        self.rule = rule
        value = _value_shape(rule)
        inputs = {
            "weight": value,
            "gradient": value,
            "plasticity": PLASTICITY_BITS + 1,
            "bound": value.width - 1,
        }
        if rule.stochastic:
            inputs["dither"] = units.UPDATE_DITHER_BITS
        super().__init__(inputs, {"weight": value})

    def model(self, dither: int = 0, **fields: int) -> Fields:
        return {"weight": units.update_synapse(self.rule, dither=dither, **fields)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        shift = PLASTICITY_BITS + self.rule.gradient_shift
        dither_bits = units.UPDATE_DITHER_BITS
        odd = Cat(1, item.dither) if self.rule.stochastic else Const(1 << dither_bits)
        product = named(m, "product", item.gradient * item.plasticity)
        change = (product + odd.shift_left(shift - dither_bits - 1)).shift_right(shift)
        held = self.cut(m, weight=item.weight, change=change, bound=item.bound)
        moved = named(m, "moved", held.weight - held.change)
        low = named(m, "low", -held.bound)
        return {"weight": Mux(moved > held.bound, held.bound, Mux(moved < low, low, moved))}


class Consolidation(Block):
    """The gradient that pulls a value part of the way to an anchor, rounded and saturated.

    Parameters: `rule` has the gradient's scale.
    Ports: `i` takes `value`, `anchor`, and the part as `rate`, a fraction of 2**16. `o` gives the
        scaled `gradient`.
    Latency: 1 cycle.
    """

    def __init__(self, *, rule: Plasticity) -> None:
        self.rule = rule
        value = _value_shape(rule)
        inputs = {"value": value, "anchor": value, "rate": units.RATE_BITS + 1}
        super().__init__(inputs, {"gradient": value})

    def model(self, value: int, anchor: int, rate: int) -> Fields:
        return {"gradient": units.pull_toward(self.rule, value, anchor, rate)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        shift = units.RATE_BITS - self.rule.gradient_shift
        product = named(m, "product", (item["value"] - item.anchor) * item.rate)
        rounded = product.shift_right(shift) + product[shift - 1]
        return {"gradient": saturate(m, "gradient", rounded, len(item.anchor))}


class Metaplasticity(Block):
    """Raises a synapse's metaplastic state by a step, rounds stochastically, and saturates.

    Parameters: `rule` has the state's highest value.
    Ports: `i` takes the state `meta`, `step` and `random`. The 16 low bits of `step` are the
        probability of one more count. `o` gives the new `meta`.
    Latency: 1 cycle.
    """

    def __init__(self, *, rule: Plasticity) -> None:
        self.rule = rule
        bits = rule.meta_high.bit_length()
        inputs = {"meta": bits, "step": bits + RANDOM_BITS, "random": RANDOM_BITS}
        super().__init__(inputs, {"meta": bits})

    def model(self, meta: int, step: int, random: int) -> Fields:
        return {"meta": units.raise_meta(self.rule, meta, step, random)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        raised = named(m, "raised", item.meta + (item.step + item.random)[RANDOM_BITS:])
        return {"meta": Mux(raised[len(item.meta) :].any(), self.rule.meta_high, raised)}
