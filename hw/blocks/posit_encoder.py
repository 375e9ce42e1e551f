"""Fixed point to posit, without leaving two's complement (see `posit_decoder`)."""

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.utils import ceil_log2

from spikewright.hw.blocks.converter import Encoder
from spikewright.hw.blocks.logic import named, shift_in
from spikewright.model.numeric.formats import DITHER_BITS, Fixed, Posit


class PositEncoder(Encoder):
    """Converts fixed point to a posit, and never gives NaR.

    Nearest rounding is the posit standard's, and never takes a nonzero value to zero. Stochastic
    rounding adds `random` to the bits that do not fit, and can reach zero.

    Parameters: `weight` is the posit format, and `compute` the fixed-point one. `stochastic`
        chooses the rounding.
    Ports: `fixed` in, `random` in if stochastic, and `posit` out.
    Latency: none. It is combinational.
    """

    code_port = "posit"

    def __init__(self, *, weight: Posit, compute: Fixed, stochastic: bool) -> None:
        self._extra_bits = DITHER_BITS if stochastic else 1
        super().__init__(weight=weight, compute=compute, stochastic=stochastic)

    def _select_by_scale(self, m: Module) -> Value:
        """With no exponent bits, one arm of wiring for each scale is smaller than shifters."""
        bits = self._weight.bits
        fixed = self.fixed
        sign = self.fixed[-1]
        padded = Cat(Const(0, bits), fixed)
        arms = Const(0)
        for lead in range(-1, len(fixed) - 1):
            scale = lead - self._compute.fraction
            if -self._weight.max_scale <= scale < self._weight.max_scale:
                run = ~sign if scale >= 0 else sign
                regime = Cat(~run, run.replicate(scale + 1 if scale >= 0 else -scale))
                word = Cat(padded[: bits + lead], regime)
                arm = Cat(word[:-bits].any(), word[-bits:])
            else:
                arm = Cat(Const(0b100, 3), (sign if scale < 0 else ~sign).replicate(bits - 2))
            arms = Mux(fixed[lead] ^ sign, arm, arms) if lead >= 0 else Mux(sign, arm, 0)
        word = named(m, "unrounded", arms)
        return (word[2:] + (word[1] & (word[0] | word[2])))[: bits - 1]

    def _normalise(self, m: Module) -> tuple[Value, Value, Value]:
        """The scale, the significand's leading bit and fraction, and whether any bit was lost."""
        sign = self.fixed[-1]
        stages = ceil_log2(len(self.fixed))
        fraction_bits = max(self._weight.bits - 3 - self._weight.es + self._extra_bits, 0)
        word = Cat(Const(0, (1 << stages) - len(self.fixed) + 1), self.fixed[:-1])
        sticky = Const(0)
        skips: list[Value] = []
        for stage in reversed(range(stages)):
            size = 1 << stage
            skip = named(m, f"skip_{size}", Mux(sign, word[-size:].all(), ~word[-size:].any()))
            shifted = Cat(Const(0, size), word[:-size])
            lost = max(len(word) - size - fraction_bits, 0)
            sticky |= Mux(skip, shifted[:lost].any(), word[:lost].any())
            word = named(m, f"normalised_{size}", Mux(skip, shifted[lost:], word[lost:]))
            skips.insert(0, skip)
        top_scale = len(self.fixed) - 2 - self._compute.fraction
        scale = named(m, "scale", (top_scale - Cat(skips))[: stages + 1].as_signed())
        return scale, Cat(Const(0, fraction_bits + 1 - len(word)), word), sticky

    def _shift_by_regime(self, m: Module) -> Value:
        bits = self._weight.bits
        es = self._weight.es
        sign = self.fixed[-1]
        extra = self._extra_bits
        scale, significand, sticky = self._normalise(m)
        upward = ~scale[-1]
        run = named(m, "run", scale[es:-1] ^ scale[-1].replicate(len(scale) - 1 - es))
        run_bit = named(m, "run_bit", upward ^ sign)
        word = Cat(significand[:-1], scale[:es] ^ sign.replicate(es), ~run_bit)
        for stage, chosen in enumerate(run):
            sticky |= chosen & word[: 1 << stage].any()
            word = named(
                m, f"placed_{stage}", Mux(chosen, shift_in(word, 1 << stage, run_bit), word)
            )
        lost = len(word) - (bits - 2 + extra)
        sticky |= word[:lost].any()
        below = word[lost : lost + extra]
        code = Cat(word[lost + extra :], run_bit, sign)

        # A run that fills the word is the largest or smallest posit, however far out the value is.
        overflows = scale >= self._weight.max_scale
        round_up = (below + self.random)[extra] if self._stochastic else below & (sticky | code[0])
        if len(self.fixed) - 2 - self._compute.fraction >= self._weight.max_scale:
            round_up = Mux(overflows, ~run_bit, round_up)
        if not self._stochastic and self._compute.fraction > self._weight.max_scale:
            round_up = Mux(scale < -self._weight.max_scale, ~run_bit, round_up)
        rounded = named(m, "rounded", (code + round_up)[: bits if self._stochastic else bits - 1])
        return Mux(significand[-1] == sign, 0, rounded)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self._stochastic:
            m.d.comb += self.posit.eq(self._shift_by_regime(m))
        else:
            body = self._shift_by_regime(m) if self._weight.es else self._select_by_scale(m)
            m.d.comb += self.posit.eq(Cat(body, self.fixed[-1]))
        return m
