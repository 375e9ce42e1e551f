"""Posit to fixed point, without leaving two's complement.

A posit with sign s is (1 + f) × 2**scale if positive and (−2 + f) × 2**scale if negative, where the
regime and exponent are read from its bits XOR s. So no absolute value or negation is needed.
"""

import numpy as np
from amaranth import Cat, Const, Module, Mux, Value
from amaranth.utils import ceil_log2

from spikewright.hw.blocks.converter import Decoder
from spikewright.hw.blocks.logic import named, shift_in
from spikewright.model.numeric.formats import Fixed, Posit


class PositDecoder(Decoder):
    """Converts a posit to fixed point. Rounds to nearest even, saturates, and gives 0 for NaR.

    Parameters: `weight` is the posit format, and `compute` the fixed-point one.
    Ports: `posit` in, and `fixed` out.
    Latency: none. It is combinational.
    """

    code_port = "posit"

    def __init__(self, *, weight: Posit, compute: Fixed) -> None:
        self._top_scale = compute.bits - 2 - compute.fraction
        # Every posit is a multiple of the smallest; far enough down, all round to zero.
        self._guard_bits = min(
            max(0, weight.max_scale - compute.fraction),
            weight.bits + (1 << ceil_log2(compute.bits)) - compute.bits,
        )
        super().__init__(weight=weight, compute=compute)

    def _select_by_regime(self, m: Module) -> tuple[Value, Value]:
        """With no exponent bits, one arm of wiring for each regime is smaller than shifters."""
        posit = self.posit
        sign = self.posit[-1]
        bits = self._weight.bits
        width = self._compute.bits + self._guard_bits

        def arm(scale: int, fraction: Value) -> Value:
            if scale > self._top_scale:
                return Cat((~sign).replicate(width - 1), sign)
            word = Cat(Const(0, width), fraction, ~sign, sign)[-width:]
            return shift_in(word, self._top_scale - scale, sign)

        upright = named(m, "upright", posit[:-1] ^ sign.replicate(bits - 1))
        large = Mux(sign, 0, arm(bits - 2, posit[:0]))
        small = Mux(sign, arm(1 - bits, posit[:0]), 0)
        for end in range(bits - 2):
            run = bits - 2 - end
            large = Mux(upright[end], large, arm(run - 1, posit[:end]))
            small = Mux(upright[end], arm(-run, posit[:end]), small)
        return named(m, "unrounded", Mux(upright[-1], large, small)), Const(0)

    def _shift_by_scale(self, m: Module) -> tuple[Value, Value]:
        """The unrounded value, and whether it is too small for the shifter and so is zero."""
        posit = self.posit
        sign = self.posit[-1]
        bits = self._weight.bits
        es = self._weight.es
        tail_bits = max(bits - 3, es)
        run_bits = ceil_log2(bits - 1)
        fields = Cat(Const(0, tail_bits), Const(bits - 2, run_bits))
        for end in range(bits - 2):
            arm = Cat(Const(0, tail_bits - end), posit[:end], Const(bits - 3 - end, run_bits))
            fields = Mux(posit[end] ^ posit[end + 1], arm, fields)
        fields = named(m, "fields", fields)
        fraction = fields[: tail_bits - es]
        exponent = fields[tail_bits - es : tail_bits]
        downward = named(m, "downward", posit[-2] == sign)
        regime = Cat(fields[tail_bits:] ^ downward.replicate(run_bits), downward)
        scale = named(m, "scale", Cat(exponent ^ sign.replicate(es), regime).as_signed())

        real = named(m, "real", (fields[tail_bits:] != bits - 2) | posit[0])
        distance = named(m, "distance", self._top_scale - scale)
        saturates = named(m, "saturates", scale > self._top_scale)
        # A value that saturates becomes all ones or all zeros, which no shift changes. So does NaR.
        above = named(m, "above", saturates ^ sign)
        width = self._compute.bits - 1 + self._guard_bits
        fraction = Mux(saturates, (~sign).replicate(len(fraction)), fraction)[: len(fraction)]
        word = Cat((saturates & ~sign).replicate(width), fraction, ~sign & real)[-width:]
        stages = ceil_log2(self._compute.bits)
        for stage, chosen in enumerate(distance[:stages]):
            word = named(
                m, f"shifted_{stage}", Mux(chosen, shift_in(word, 1 << stage, above), word)
            )
        can_vanish = self._top_scale + self._weight.max_scale + 1 >= 1 << stages
        vanishes = distance[stages:].any() & ~saturates if can_vanish else Const(0)
        return named(m, "unrounded", Cat(word, sign & real)), vanishes

    def _rounded_bits(self) -> int:
        """How many low bits rounding can change, other than by taking a negative value to zero."""
        values = self._weight.decode(np.arange(self._weight.max_code + 1))
        steps = values * (1 << self._compute.fraction)
        return int(np.ceil(steps[steps % 1 != 0].max())).bit_length()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word, vanishes = self._shift_by_scale(m) if self._weight.es else self._select_by_regime(m)
        guard = self._guard_bits
        value = word[guard:]
        if guard:
            reach = min(self._rounded_bits(), len(value) - 1)
            low = value[:reach]
            round_up = word[guard - 1] & (value[0] | word[: guard - 1].any())
            carried = named(m, "carried", low + (round_up & ~(low.all() & ~value[-1])))
            value = Cat(carried[:reach], value[reach:])
            vanishes = vanishes | carried[reach]
        m.d.comb += self.fixed.eq(Mux(vanishes, 0, value))
        return m
