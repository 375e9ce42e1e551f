"""Sums of weights times input levels, and their scaling to an input of unit length."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value, signed, unsigned
from amaranth.lib import data

from spikewright.hw.logic import look_up, named, saturate
from spikewright.hw.stage import Stage
from spikewright.model import unit_length
from spikewright.model.unit_length import (
    BETWEEN_BITS,
    INDEX_BITS,
    MANTISSA_BITS,
    UP_BITS,
    exponent_bits,
    squares_bits,
    total_bits,
)


class _Sum(Stage):
    """The exact sum of a term of up to `fan_in` items, to the one marked `last`."""

    def __init__(self, inputs: dict[str, Any], total: Shape, fan_in: int) -> None:
        self.fan_in = fan_in
        super().__init__(inputs | {"last": 1}, {"total": total})

    def term(self, item: data.View) -> Value:
        raise NotImplementedError

    def yields(self, item: data.View) -> Value:
        return item.last

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        partial = Signal.like(self.o.payload.total, name="partial")
        total = named(m, "total", partial + self.term(item))
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += partial.eq(Mux(item.last, 0, total))
        return {"total": total}


class WeightedSum(_Sum):
    """The exact sum of weight * level over up to `fan_in` items, to the one marked `last`."""

    def __init__(self, *, value_bits: int, level_bits: int, fan_in: int) -> None:
        total = signed(total_bits(value_bits, level_bits, fan_in))
        super().__init__({"weight": signed(value_bits), "level": level_bits}, total, fan_in)

    def term(self, item: data.View) -> Value:
        return item.weight * item.level


class SquareSum(_Sum):
    """The exact sum of squares of up to `fan_in` weights or levels, to the one marked `last`."""

    def __init__(self, *, value_bits: int, fan_in: int) -> None:
        total = unsigned(squares_bits(1 << (value_bits - 1), fan_in))
        super().__init__({"weight": signed(value_bits)}, total, fan_in)

    def term(self, item: data.View) -> Value:
        size = abs(item.weight)
        return size * size


class InverseRoot(Stage):
    """1/sqrt(squares) as a mantissa from an interpolated table, and an exponent. 0 counts as 1."""

    def __init__(self, *, squares_bits: int) -> None:
        outputs = {"mantissa": MANTISSA_BITS, "exponent": exponent_bits(squares_bits)}
        super().__init__({"squares": squares_bits}, outputs)

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        lifted = Cat(Const(0, UP_BITS), item.squares, Const(0, 1))
        width = INDEX_BITS + BETWEEN_BITS
        leading, exponent = lifted[:width], Const(0)
        for pair in range(1, (len(item.squares) + 1) // 2):
            window = lifted[2 * pair :][:width]
            leading = Mux(window[-2:].any(), window, leading)
            exponent = Mux(window[-2:].any(), pair, exponent)
        leading = named(m, "leading", leading)
        between, index = leading[:BETWEEN_BITS], leading[BETWEEN_BITS:]
        fall = look_up(m, "fall", unit_length.FALL_TABLE, index) * between
        mantissa = look_up(m, "entry", unit_length.ROOT_TABLE, index) - fall[BETWEEN_BITS:]
        return {"mantissa": mantissa, "exponent": exponent}


class Scaler(Stage):
    """`total` times an inverse root, over 2**`shift` more, rounded down and saturated."""

    def __init__(self, *, total_bits: int, squares_bits: int, shift: int, value_bits: int) -> None:
        self.shift, self.high = shift, (1 << (value_bits - 1)) - 1
        inputs = {
            "total": signed(total_bits),
            "mantissa": MANTISSA_BITS,
            "exponent": exponent_bits(squares_bits),
        }
        super().__init__(inputs, {"scaled": signed(value_bits)})

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        product = named(m, "product", item.total * item.mantissa)
        scaled = product.shift_right(unit_length.ROOT_FRACTION + self.shift) >> item.exponent
        return {"scaled": saturate(m, "scaled", scaled, self.high.bit_length() + 1)}
