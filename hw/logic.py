"""Small combinational pieces that the blocks share."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spikewright.model.arithmetic import Array, Leak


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


def leaked(value: Value, leak: Leak) -> Value:
    return times(value, leak.multiplier).shift_right(leak.shift)


def saturate(m: Module, name: str, value: Value, bits: int) -> Signal:
    """A signed value held within `bits` bits."""
    exact = named(m, f"{name}_exact", value)
    sign, spill = exact[-1], exact[bits - 1 :]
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
