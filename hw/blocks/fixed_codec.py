"""Conversion between fixed-point weights and the compute format."""

from amaranth import Cat, Module, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.logic import named, saturate
from spikewright.model.numeric.formats import DITHER_BITS, Fixed


def _convert(m: Module, value: Value, old: Fixed, new: Fixed, random: Value | None = None) -> Value:
    dropped = old.fraction - new.fraction
    if dropped <= 0:
        scaled = value.shift_left(-dropped)
    elif random is None:
        round_up = value[dropped - 1] & Cat(value[: dropped - 1], value[dropped]).any()
        scaled = value.shift_right(dropped) + round_up
    else:
        dithered = named(m, "dithered", value.shift_left(DITHER_BITS - dropped) + random)
        scaled = dithered.shift_right(DITHER_BITS)
    return saturate(m, "converted", scaled, new.bits)


class FixedDecoder(wiring.Component):
    """Combinational. Rounds to nearest even, and saturates."""

    latency = 0

    def __init__(self, *, weight: Fixed, compute: Fixed) -> None:
        self._formats = weight, compute
        super().__init__({"weight": In(weight.bits), "fixed": Out(signed(compute.bits))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.fixed.eq(_convert(m, self.weight.as_signed(), *self._formats))
        return m


class FixedEncoder(wiring.Component):
    """Combinational. Rounds to nearest even, or by adding `random`, and saturates."""

    latency = 0

    def __init__(self, *, weight: Fixed, compute: Fixed, stochastic: bool) -> None:
        self._formats = (compute, weight)
        self._stochastic = stochastic
        random = {"random": In(DITHER_BITS)} if stochastic else {}
        super().__init__({"fixed": In(signed(compute.bits)), **random, "weight": Out(weight.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        random = self.random if self._stochastic else None
        m.d.comb += self.weight.eq(_convert(m, self.fixed, *self._formats, random))
        return m
