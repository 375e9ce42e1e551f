"""The AXI-Lite slave, and the registers behind it."""

import re
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.shell import registers
from spikewright.hw.shell.registers import ADDRESS_BITS, Register

AXI_LITE = {
    "awaddr": In(ADDRESS_BITS),
    "awvalid": In(1),
    "awready": Out(1),
    "wdata": In(32),
    "wstrb": In(4),
    "wvalid": In(1),
    "wready": Out(1),
    "bresp": Out(2),
    "bvalid": Out(1),
    "bready": In(1),
    "araddr": In(ADDRESS_BITS),
    "arvalid": In(1),
    "arready": Out(1),
    "rdata": Out(32),
    "rresp": Out(2),
    "rvalid": Out(1),
    "rready": In(1),
}
_LOW_BITS = 7


class Bus:
    """One access at a time, writes first. SLVERR answers a wrong address or a partial write."""

    def __init__(self, m: Module, axi: Any) -> None:
        self.m = m
        self.axi = axi
        self._index = Signal(ADDRESS_BITS - 2, name="bus_index", reset_less=True)
        self._readable: list[tuple[Value, Value]] = []
        self._allowed: dict[str, list[Value]] = {"read": [], "write": []}
        self._carrying = Signal(name="counters_carry")
        self._fetching = Signal(name="bus_fetching")
        self._failed = Signal(name="bus_failed")
        self._waits: list[tuple[Register, Value]] = []
        self._writes = named(m, "bus_writes", axi.awready & axi.wstrb.all())

    def add(self, register: Register, value: Value = 0, possible: Value = 1) -> Value:
        """Answer a register's reads with `value`. Returns the strobe of its writes."""
        chosen = self.is_at(register)
        for kind, allowed in self._allowed.items():
            allowed += [chosen & possible] * (kind in register.access)
        self._readable.append((chosen, value))
        return self._writes & chosen & possible

    def store(self, register: Register, signal: Value) -> None:
        """A register whose value is `signal`, which the host may also write."""
        with self.m.If(self.add(register, signal)):
            self.m.d.sync += signal.eq(self.axi.wdata)

    def is_at(self, register: Register) -> Value:
        """Whether the present access is to this register."""
        return self._index == register.offset // 4

    def has_read(self, register: Register) -> Value:
        """High in the cycle in which a read takes the register's value."""
        return self._fetching & ~self._failed & self.is_at(register)

    def hold_off(self, register: Register, condition: Value) -> None:
        """Make accesses to a register wait while `condition` holds."""
        self._waits.append((register, condition))

    def add_counters(
        self, strobes: dict[str, list[Value]], bits: int, sums: dict[str, Value]
    ) -> None:
        """A counter of `bits` bits for each list of strobes, and then registers that show `sums`.

        The high bits of all counters share one rare enable, so that their clock can stop.
        """
        m = self.m
        carries = []
        for register in registers.counter_registers(list(strobes) if bits else []):
            pulses = strobes[register.name]
            name = re.sub(r"\W", "_", f"count {register.name}")
            low = Signal(min(bits, _LOW_BITS + len(pulses).bit_length()), name=name)
            if bits == len(low):
                with m.If(any_of(pulses)):
                    m.d.sync += low.eq(low + _add_up(pulses))
                self.add(register, low)
                continue
            carry = Signal(name=f"{name}_carry")
            high = Signal(bits - len(low), name=f"{name}_high")
            with m.If(any_of([*pulses, carry])):
                m.d.sync += Cat(low, carry).eq(low + _add_up(pulses))
            with m.If(self._carrying):
                m.d.sync += high.eq(high + carry)
            carries.append(carry)
            self.add(register, Cat(low, high))
        for register in registers.counter_registers([*strobes, *sums])[len(strobes) :]:
            self.add(register, sums[register.name])
        m.d.comb += self._carrying.eq(any_of(carries))

    def connect(self, working: Value) -> None:
        """Build the handshakes, once every register is added. Some wait while `working` is high."""
        m = self.m
        axi = self.axi
        fetching = self._fetching
        failed = self._failed
        reading = Signal(name="bus_reading")
        idle = ~any_of([axi.awready, axi.arready, reading, fetching, axi.bvalid, axi.rvalid])
        wants_write = axi.awvalid & axi.wvalid
        index = named(m, "bus_address", Mux(wants_write, axi.awaddr, axi.araddr)[2:])
        waits = working & any_of(index == r.offset // 4 for r in registers.REGISTERS if r.waits)
        waits |= any_of((index == r.offset // 4) & condition for r, condition in self._waits)
        grants = named(m, "bus_grants", idle & (wants_write | axi.arvalid) & ~waits)
        # A counter is not read while its carry is on the way.
        fetched = fetching & ~(self._carrying & (self._index >= registers.FIRST_COUNTER // 4))
        response = Cat(Const(0, 1), failed)
        m.d.comb += [axi.wready.eq(axi.awready), axi.bresp.eq(response), axi.rresp.eq(response)]
        m.d.sync += [
            axi.awready.eq(grants & wants_write),
            axi.arready.eq(grants & ~wants_write),
            reading.eq(axi.arready),
            fetching.eq(reading | (fetching & ~fetched)),
            axi.bvalid.eq(axi.awready | (axi.bvalid & ~axi.bready)),
            axi.rvalid.eq(fetched | (axi.rvalid & ~axi.rready)),
        ]
        with m.If(grants):
            m.d.sync += self._index.eq(index)
        with m.If(axi.awready):
            m.d.sync += failed.eq(~(self._writes & any_of(self._allowed["write"])))
        with m.If(axi.arready):
            m.d.sync += failed.eq(~any_of(self._allowed["read"]))
        with m.If(fetching):
            m.d.sync += axi.rdata.eq(Mux(failed, 0, select(self._readable, 32)))


def _add_up(pulses: list[Value]) -> Value:
    half = len(pulses) // 2
    return _add_up(pulses[:half]) + _add_up(pulses[half:]) if half else pulses[0]
