"""Small combinational pieces that the blocks share."""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spikewright.model.numeric.arithmetic import Array, Leak

_NARROW_BITS = 4


def named(m: Module, name: str, value: Value) -> Signal:
    """A wire for `value`, so that it is built once and has a name in Verilog and waveforms."""
    value = Value.cast(value)
    wire = Signal(value.shape(), name=name)
    m.d.comb += wire.eq(value)
    return wire


def times(value: Value, constant: int) -> Value:
    """`value * constant` as shifts, with the fewest additions and subtractions."""
    if constant <= 1:
        return value if constant else Const(0)
    if constant % 2 == 0:
        return times(value, constant // 2).shift_left(1)
    if constant % 4 == 3 and constant > 3:
        return times(value, constant + 1) - value
    return times(value, constant - 1) + value


def product(value: Value, factor: Value) -> Value:
    """`value * factor`, both unsigned. A narrow factor gets adders, and no FPGA's multiplier."""
    if len(factor) > _NARROW_BITS:
        return value * factor
    rows = (Mux(bit, value, 0).shift_left(place) for place, bit in enumerate(factor))
    return reduce(operator.add, rows)[: len(value) + len(factor)]


def divide(value: Value, constant: int) -> Value:
    """`value // constant` of an unsigned value, as a product with the reciprocal."""
    shift = len(value) + (constant - 1).bit_length()
    return times(value, -(-(1 << shift) // constant)).shift_right(shift).as_unsigned()[: len(value)]


def all_of(*conditions: Value) -> Value:
    """Whether every condition holds."""
    return Cat(conditions).all()


def any_of(values: Iterable[Value]) -> Value:
    """Whether any bit of any value is set."""
    return Cat(values).any()


def select(choices: Sequence[tuple[Value, Value]], width: int) -> Value:
    """The value whose condition holds. At most one does, and with none the result is of no use."""
    arms: dict[int, tuple[Value, list[Value]]] = {}  # conditions that choose one value share an arm
    for holds, value in choices:
        fitted = (Value.cast(value) | Const(0, width))[:width]
        arms.setdefault(id(value), (fitted, []))[1].append(holds)
    if len(arms) <= 1:
        return next((value for value, _ in arms.values()), Const(0, width))
    return reduce(operator.or_, (Mux(any_of(holds), value, 0) for value, holds in arms.values()))


def leaked(value: Value, leak: Leak) -> Value:
    """The part of `value` that leaks away in one step, rounded down."""
    return times(value, leak.multiplier).shift_right(leak.shift)


def saturate(m: Module, name: str, value: Value, bits: int) -> Signal:
    """A signed value held within `bits` bits."""
    exact = named(m, f"{name}_exact", value)
    sign = exact[-1]
    spill = exact[bits - 1 :]
    limit = Cat((~sign).replicate(bits - 1), sign)
    held = Mux(spill.any() & ~spill.all(), limit, exact[:bits]).as_signed()
    return named(m, name, held if len(exact) > bits else exact)


def look_up(m: Module, name: str, table: Array, index: Value) -> Signal:
    """`table[index]` as a tree of multiplexers, which no tool takes for a memory."""
    entries = [Const(entry) for entry in table.tolist()]
    for bit in Cat(index, Const(0, len(table)))[: (len(table) - 1).bit_length()]:
        pairs = zip(entries[::2], entries[1::2], strict=True)
        entries = [Mux(bit, odd, even) for even, odd in pairs]
    return named(m, name, entries[0])


def shift_in(word: Value, distance: int, fill: Value) -> Value:
    """`word` shifted right by a constant, with `fill` entering at the top."""
    return Cat(word[distance:], fill.replicate(min(distance, len(word))))


def exceeds(a: Value, b: Value) -> Value:
    """`a > b` for unsigned values of one width, in two gates a bit, not a subtractor's five."""
    result = a[0] & ~b[0]
    for bit in range(1, len(a)):
        result = Mux(a[bit] ^ b[bit], a[bit], result)
    return result


def floor_log2(m: Module, name: str, value: Value) -> Value:
    """The place of the top set bit of an unsigned value. Zero gives zero."""
    result = Const(0)
    for bit in range(1, len(value)):
        result = Mux(value[bit], bit, result)
    return named(m, name, result)


def held_below(value: Value, bits: int) -> Value:
    """An unsigned value, saturated to `bits` bits."""
    return value[:bits] | value[bits:].any().replicate(bits)
