# amaranth: UnusedElaboratable=no
"""Sums of weights times input levels, and their scaling to an input of unit length."""

from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value, signed, unsigned
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import look_up, named, saturate
from spikewright.model.numeric import unit_length
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.unit_length import (
    BETWEEN_BITS,
    INDEX_BITS,
    MANTISSA_BITS,
    UP_BITS,
    exponent_bits,
    squares_bits,
    total_bits,
)


class _Sum(Block):
    """The exact sum of a term of up to `fan_in` items, to the one marked `last`."""

    def __init__(self, inputs: dict[str, Any], total: Shape, fan_in: int) -> None:
        self.fan_in = fan_in
        super().__init__(inputs | {"last": 1}, {"total": total})

    def add(self, m: Module, term: Value, last: Value) -> dict[str, Value]:
        """The output register is the accumulator, so a total stays until the next sum starts."""
        open_sum = Signal(name="open_sum")
        self.yields = last
        with m.If(self.valid & self.i.ready):
            m.d.sync += open_sum.eq(~last)
        return {"total": Mux(open_sum, self.o.payload.total, 0) + term}


class WeightedSum(_Sum):
    """The exact sum of weight * level over up to `fan_in` items, to the one marked `last`.

    With no `level_bits` the inputs are spikes, and the weights are only added. The weights and the
    total lack the `dropped_bits` low bits that are zero in every weight.
    """

    def __init__(
        self, *, value_bits: int, level_bits: int, fan_in: int, dropped_bits: int = 0
    ) -> None:
        self.level_bits = level_bits
        self.dropped_bits = dropped_bits
        total = signed(total_bits(value_bits, level_bits, fan_in))
        level = {"level": level_bits} if level_bits else {}
        super().__init__({"weight": signed(value_bits), **level}, total, fan_in)

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        return self.add(m, item.weight * item.level if self.level_bits else item.weight, item.last)


def weighted_sum_for(values: Array, level_bits: int, fan_in: int) -> WeightedSum:
    """One that is only as wide as these weights need."""
    used = int(np.bitwise_or.reduce(values)) or 1
    dropped = (used & -used).bit_length() - 1
    bits = max(int(values.max()), ~int(values.min())).bit_length() + 1 - dropped
    return WeightedSum(
        value_bits=max(bits, 2), level_bits=level_bits, fan_in=fan_in, dropped_bits=dropped
    )


class SquareSum(_Sum):
    """The exact sum of squares of up to `fan_in` weights or levels, to the one marked `last`."""

    latency = 2

    def __init__(self, *, value_bits: int, fan_in: int) -> None:
        total = unsigned(squares_bits(1 << (value_bits - 1), fan_in))
        super().__init__({"weight": signed(value_bits)}, total, fan_in)

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        held = self.cut(m, square=(item.weight * item.weight)[:-1], last=item.last)
        return self.add(m, held.square, held.last)


class InverseRoot(Block):
    """1/sqrt(squares) as a mantissa from an interpolated table, and an exponent. 0 counts as 1."""

    latency = 2

    def __init__(self, *, squares_bits: int) -> None:
        outputs = {"mantissa": MANTISSA_BITS, "exponent": exponent_bits(squares_bits)}
        super().__init__({"squares": squares_bits}, outputs)

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        # Shifting down by pairs of bits, the largest shift first, until the value fits the table.
        word = Cat(Const(0, UP_BITS), item.squares)
        width = INDEX_BITS + BETWEEN_BITS
        shifts: list[Value] = []
        for stage in reversed(range(((len(item.squares) - 1) // 2).bit_length())):
            kept = width + (2 << stage) - 2
            shifts.insert(0, named(m, f"shifts_{stage}", word[kept:].any()))
            word = named(m, f"word_{stage}", Mux(shifts[0], word[2 << stage :], word)[:kept])
        held = self.cut(m, leading=word, exponent=Cat(shifts))
        between = held.leading[:BETWEEN_BITS]
        index = held.leading[BETWEEN_BITS:]
        fall = look_up(m, "fall", unit_length.FALL_TABLE, index) * between
        mantissa = look_up(m, "entry", unit_length.ROOT_TABLE, index) - fall[BETWEEN_BITS:]
        return {"mantissa": mantissa, "exponent": held.exponent}


class Scaler(Block):
    """`total` times an inverse root, over 2**`shift` more, rounded down and saturated."""

    latency = 2

    def __init__(self, *, total_bits: int, squares_bits: int, shift: int, value_bits: int) -> None:
        self.shift = shift
        self.high = (1 << (value_bits - 1)) - 1
        inputs = {
            "total": signed(total_bits),
            "mantissa": MANTISSA_BITS,
            "exponent": exponent_bits(squares_bits),
        }
        super().__init__(inputs, {"scaled": signed(value_bits)})

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        product = (item.total * item.mantissa).shift_right(unit_length.ROOT_FRACTION + self.shift)
        held = self.cut(m, product=product, exponent=item.exponent)
        scaled = held.product >> held.exponent
        return {"scaled": saturate(m, "scaled", scaled, self.high.bit_length() + 1)}
