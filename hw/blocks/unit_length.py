"""Sums of weights times input levels, and their scaling to an input of unit length."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value, signed, unsigned
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import look_up, named, product, saturate
from spikewright.hw.blocks.vectors import Fields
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


class RunningSum(Block):
    """The exact sum of a term of up to `fan_in` items, to the one marked `last`.

    A subclass's `model` gives the `total` of one item alone, which is its term.
    """

    def __init__(self, inputs: dict[str, Any], total: Shape, fan_in: int) -> None:
        self.fan_in = fan_in
        super().__init__(inputs | {"last": 1}, {"total": total})

    def expected(self, items: list[Fields]) -> dict[str, list[Fields]]:
        sums = []
        total = 0
        for item in items:
            total += self.model(**item)["total"]
            if item["last"]:
                sums.append({"total": total})
                total = 0
        return {"o": sums}

    def gives_output(self, item: Fields) -> bool:
        return bool(item["last"])

    def corner_items(self) -> Iterator[Fields]:
        """Every input at each extreme; a sum that leaves the range and returns; its edges."""
        ranges = self.input_ranges()
        size = self.fan_in
        low = ranges["weight"][0]
        high = ranges["weight"][-1]
        peaks = {name: values[-1] for name, values in ranges.items()}
        there_and_back = [high] * (size // 2) + [low] * (size // 2)
        sums = [
            [high] * size,
            [low] * size,
            there_and_back,
            [0],
            [high, 1],
            [low, max(low, -1)],
            [high],
        ]
        for weights in (each[:size] for each in sums):
            for position, weight in enumerate(weights, 1):
                yield peaks | {"weight": weight, "last": int(position == len(weights))}

    def framed(self, items: list[Fields]) -> list[Fields]:
        """Each sum ends within the fan-in, and the last ends at the last item."""
        closed = []
        length = 0
        for position, item in enumerate(items, 1):
            length += 1
            last = item["last"] or length == self.fan_in or position == len(items)
            closed.append(item | {"last": int(last)})
            length = 0 if last else length
        return closed

    def add(self, m: Module, term: Value, last: Value) -> dict[str, Value]:
        """The output register is the accumulator, so a total stays until the next sum starts."""
        open_sum = Signal(name="open_sum")
        self.yields = last
        with m.If(self.valid & self.i.ready):
            m.d.sync += open_sum.eq(~last)
        return {"total": Mux(open_sum, self.o.payload.total, 0) + term}


class WeightedSum(RunningSum):
    """The exact sum of weight * level over a run of items.

    Parameters: `value_bits` and `level_bits` are the two widths. With no `level_bits` the inputs
        are spikes, and the weights are only added. A run has up to `fan_in` items. The weights and
        the total lack the `dropped_bits` low bits that are zero in every weight.
    Ports: `i` takes `weight`, any `level`, and `last`, which ends a run. `o` gives its `total`.
    Latency: 1 cycle from the last item.
    """

    def __init__(
        self, *, value_bits: int, level_bits: int, fan_in: int, dropped_bits: int = 0
    ) -> None:
        self.level_bits = level_bits
        self.dropped_bits = dropped_bits
        total = signed(total_bits(value_bits, level_bits, fan_in))
        level = {"level": level_bits} if level_bits else {}
        super().__init__({"weight": signed(value_bits), **level}, total, fan_in)

    def model(self, weight: int, level: int = 1, last: int = 1) -> Fields:
        return {"total": weight * level}

    def recorded_item(self, row: list[int]) -> Fields:
        item = super().recorded_item(row)
        return item | {"weight": item["weight"] >> self.dropped_bits}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        return self.add(m, item.weight * item.level if self.level_bits else item.weight, item.last)


def weighted_sum_for(values: Array, level_bits: int, fan_in: int) -> WeightedSum:
    """A `WeightedSum` that is only as wide as weights with these `values` need."""
    used = int(np.bitwise_or.reduce(values)) or 1
    dropped = (used & -used).bit_length() - 1
    bits = max(int(values.max()), ~int(values.min())).bit_length() + 1 - dropped
    return WeightedSum(
        value_bits=max(bits, 2), level_bits=level_bits, fan_in=fan_in, dropped_bits=dropped
    )


class SquareSum(RunningSum):
    """The exact sum of squares over a run of weights or levels.

    Parameters: `value_bits` is an input's width, with no sign. A run has up to `fan_in` items.
    Ports: `i` takes `weight`, and `last`, which ends a run. `o` gives its `total`.
    Latency: 2 cycles from the last item.
    """

    latency = 2

    def __init__(self, *, value_bits: int, fan_in: int) -> None:
        total = unsigned(squares_bits((1 << value_bits) - 1, fan_in))
        super().__init__({"weight": value_bits}, total, fan_in)

    def model(self, weight: int, last: int = 1) -> Fields:
        return {"total": weight * weight}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        held = self.cut(m, square=product(item.weight, item.weight), last=item.last)
        return self.add(m, held.square, held.last)


class InverseRoot(Block):
    """A vector's inverse length, 1 / sqrt(squares), from an interpolated table. 0 counts as 1.

    Parameters: `squares_bits` is the input's width.
    Ports: `i` takes the sum of `squares`. `o` gives `mantissa` and `exponent`, which stand for
        mantissa / 2**(14 + exponent).
    Latency: 2 cycles.
    """

    latency = 2

    def __init__(self, *, squares_bits: int) -> None:
        outputs = {"mantissa": MANTISSA_BITS, "exponent": exponent_bits(squares_bits)}
        super().__init__({"squares": squares_bits}, outputs)

    def model(self, squares: int) -> Fields:
        mantissa, exponent = unit_length.inverse_root(squares)
        return {"mantissa": mantissa, "exponent": exponent}

    def boundaries(self) -> list[int]:
        return [1 << bit for bit in range(len(self.i.payload.squares))]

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
    """Multiplies a sum by an inverse length, rounds down, and saturates.

    Parameters: `total_bits` and `value_bits` are the widths of the sum and the result, and
        `squares_bits` is that of the `InverseRoot`. The result is also divided by 2**`shift`.
    Ports: `i` takes `total`, and the inverse length's `mantissa` and `exponent`. `o` gives
        `scaled`.
    Latency: 2 cycles.
    """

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

    def model(self, total: int, mantissa: int, exponent: int) -> Fields:
        return {"scaled": unit_length.scale_sum(total, mantissa, exponent, self.shift, self.high)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        product = (item.total * item.mantissa).shift_right(unit_length.ROOT_FRACTION + self.shift)
        held = self.cut(m, product=product, exponent=item.exponent)
        scaled = held.product >> held.exponent
        return {"scaled": saturate(m, "scaled", scaled, self.high.bit_length() + 1)}
