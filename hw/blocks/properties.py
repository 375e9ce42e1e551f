"""What `formal` proves of blocks. Each function builds logic whose result must hold in every cycle.

The codec's specification is the posit standard's reading of sign, regime, exponent and fraction,
in exact arithmetic. It shares nothing with the blocks, which never take an absolute value.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import all_of, any_of, named
from spikewright.model.design.keys import Formats
from spikewright.model.numeric.formats import DITHER_BITS, Fixed, Posit


def _implies(condition: Value, consequence: Value) -> Value:
    return ~condition | consequence


def _precision(formats: Formats) -> int:
    """Fraction bits that hold exactly every value in these properties."""
    weight = formats.weight
    own = (weight.bits + DITHER_BITS) << weight.es if isinstance(weight, Posit) else 64
    return max(own, formats.fraction + 1)


def _exact_value(m: Module, formats: Formats, code: Value, extra_bits: int) -> Value:
    """What a signed code stands for, in a format like the weight's with `extra_bits` more bits."""
    weight = formats.weight
    precision = _precision(formats)
    if isinstance(weight, Fixed):
        return code.shift_left(precision - weight.fraction - extra_bits)
    assert isinstance(weight, Posit)
    body = named(m, "magnitude", abs(code)[: weight.bits + extra_bits - 1])
    value = Const(0)
    for run in range(1, len(body) + 1):
        rest = Cat(Const(0, weight.es), body[: max(len(body) - run - 1, 0)])
        fraction = rest[: len(rest) - weight.es]
        exponent = rest[len(rest) - weight.es :]
        for bit, regime in ((1, run - 1), (0, -run)):
            pattern = (str(bit) * run + str(1 - bit)).ljust(len(body), "-")[: len(body)]
            if "1" in pattern:
                place = precision + (regime << weight.es) - len(fraction)
                value = Mux(
                    body.matches(pattern), (Cat(fraction, 1) << exponent).shift_left(place), value
                )
    value = named(m, "exact", value)
    return Mux(code[-1], -value, value)


def decodes_correctly(m: Module, formats: Formats, code: Value, fixed: Value) -> Value:
    """The nearest compute value, ties to even, saturated; and 0 for NaR."""
    exact = _exact_value(m, formats, code.as_signed(), 0)
    step = _precision(formats) - formats.fraction
    error = named(m, "error", exact - fixed.shift_left(step))
    half = 1 << (step - 1)
    return all_of(
        (error < half) | ((error == half) & ~fixed[0]) | (fixed == formats.high),
        (error > -half) | ((error == -half) & ~fixed[0]) | (fixed == formats.low),
    )


def encodes_correctly(
    m: Module, formats: Formats, fixed: Value, code: Value, random: Value | None
) -> Value:
    """The value lies between the code's two boundaries, which are codes of a wider format."""
    weight = formats.weight
    code = code.as_signed()
    is_posit = isinstance(weight, Posit)
    highest = (1 << (weight.bits - 1)) - 1
    lowest = -highest - (not is_posit)
    value = fixed.shift_left(_precision(formats) - formats.fraction)
    if random is None:
        low, high = (_exact_value(m, formats, code.shift_left(1) + side, 1) for side in (-1, 1))
        above = (value > low) | ((value == low) & ~code[0])
        below = (value < high) | ((value == high) & ~code[0])
        if is_posit:  # only zero rounds to zero
            above = Mux(code == 1, value > 0, Mux(code == 0, value >= 0, above))
            below = Mux(code == -1, value < 0, Mux(code == 0, value <= 0, below))
    else:
        low, high = (
            _exact_value(m, formats, (code + side).shift_left(DITHER_BITS) - random, DITHER_BITS)
            for side in (0, 1)
        )
        above = value >= low
        below = value < high
    return all_of(code >= lowest, above | (code == lowest), below | (code == highest))


def holds_offers(m: Module, valid: Value, ready: Value, payload: Value) -> Value:
    """What a stream offers stays, unchanged, until it is taken."""
    waiting = Signal()
    offered = Signal(len(payload), reset_less=True)
    m.d.sync += [waiting.eq(valid & ~ready), offered.eq(payload)]
    return _implies(waiting, valid & (payload == offered))


def keeps_the_best(m: Module, block: Any, watch: Value) -> Value:
    """The queue is sorted, and any one neuron is in it, was reported, or is below all of it.

    `block` is a `TopK`. `watch` picks that neuron as it passes. Being a free input, it stands for
    every neuron.
    """
    seen = Signal()
    reported = Signal()
    score = Signal.like(block.scores[0])
    index = Signal.like(block.index)
    draining = block.winners.valid
    winner = block.winners.payload
    with m.If(block.o.valid & block.o.ready & watch & ~seen):
        m.d.sync += [seen.eq(1), score.eq(block.o.payload.trace), index.eq(block.index)]
    with m.If(draining & block.winners.ready):
        m.d.sync += reported.eq(seen & ~winner.last & (reported | (winner.index == index)))
        m.d.sync += seen.eq(seen & ~winner.last)

    def rank(own_score: Value, own_index: Value) -> Value:
        return Cat(~own_index, own_score)

    filled = block.filled
    watched = rank(score, index)
    ranks = [rank(*entry) for entry in zip(block.scores, block.indices, strict=True)]
    checks = [block.index < block.size, _implies(draining, filled[-1] & (block.index == 0))]
    checks += [_implies(reported, seen & draining), _implies(seen & ~draining, index < block.index)]
    queued = any_of(filled[n] & (own == watched) for n, own in enumerate(ranks))
    left_out = seen & ~queued & ~reported
    checks.append(_implies(left_out, draining | filled[-1]))
    for n, own in enumerate(ranks):
        checks.append(_implies(~draining, filled[n] == (block.index > n)))
        checks.append(_implies(filled[n] & ~draining, block.indices[n] < block.index))
        checks.append(_implies(filled[n] & seen & (block.indices[n] == index), own == watched))
        checks.append(_implies(filled[n] & left_out, own > watched))
        if n:
            checks.append(_implies(draining & filled[n - 1], filled[n]))
            checks.append(_implies(filled[n - 1] & filled[n], ranks[n - 1] > own))
    return all_of(*checks)
