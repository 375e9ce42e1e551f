"""Conversion between fixed-point weights and the compute format."""

from amaranth import Cat, Module, Value

from spikewright.hw.blocks.converter import Decoder, Encoder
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


class FixedDecoder(Decoder):
    """Converts a fixed-point weight to the compute format. Rounds to nearest even, and saturates.

    Parameters: `weight` and `compute` are the two formats.
    Ports: `weight` in, and `fixed` out.
    Latency: none. It is combinational.
    """

    code_port = "weight"

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += self.fixed.eq(_convert(m, self.weight.as_signed(), self._weight, self._compute))
        return m


class FixedEncoder(Encoder):
    """Converts a value in the compute format to a fixed-point weight, and saturates.

    Parameters: `weight` and `compute` are the two formats. With `stochastic`, it rounds by adding
        `random` to the bits that do not fit. Otherwise it rounds to nearest even.
    Ports: `fixed` in, `random` in if stochastic, and `weight` out.
    Latency: none. It is combinational.
    """

    code_port = "weight"

    def elaborate(self, platform: object) -> Module:
        m = Module()
        random = self.random if self._stochastic else None
        m.d.comb += self.weight.eq(_convert(m, self.fixed, self._compute, self._weight, random))
        return m
