"""The AXI-Lite slave, and the registers behind it."""

import re
from itertools import accumulate, pairwise
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.shell import registers
from spikewright.hw.shell.registers import ADDRESS_BITS, Register
from spikewright.hw.stages.stage import StageHardware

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
        self._writes = named(m, "bus_writes", axi.awready & axi.wstrb.all())

    def add(self, register: Register, value: Value = 0, possible: Value = 1) -> Value:
        """Answer a register's reads with `value`. Returns the strobe of its writes."""
        chosen = self._index == register.offset // 4
        for kind, allowed in self._allowed.items():
            allowed += [chosen & possible] * (kind in register.access)
        self._readable.append((chosen, value))
        return self._writes & chosen & possible

    def store(self, register: Register, signal: Signal) -> None:
        """A register whose value is `signal`, which the host may also write."""
        with self.m.If(self.add(register, signal)):
            self.m.d.sync += signal.eq(self.axi.wdata)

    def add_window(self, stages: list[StageHardware]) -> None:
        """Every value that the stages keep, through one register."""
        rams = [ram for stage in stages for ram in stage.retained]
        stages = [stage for stage in stages if stage.retained]
        m = self.m
        wdata = self.axi.wdata
        fields = registers.WINDOW.fields
        chosen = Signal(len(rams), name="window_memory")
        word = Signal(range(max(ram.depth for ram in rams) + 1), name="window_word")
        lane = Signal(range(max(2, *(ram.lanes for ram in rams))), name="window_lane")
        with m.If(self.add(registers.WINDOW)):
            number, first = (wdata[fields[name].span] for name in ("memory", "word"))
            fits = ~first[len(word) :].any()
            m.d.sync += chosen.eq(Cat(fits & (number == n) for n in range(len(rams))))
            m.d.sync += [word.eq(first), lane.eq(0)]
        # A register suffices: the word changes at least two cycles before the next access.
        inside = Signal(name="window_inside")
        m.d.sync += inside.eq(
            any_of(c & (word < r.depth) for c, r in zip(chosen, rams, strict=True))
        )
        ends = accumulate((len(stage.retained) for stage in stages), initial=0)
        own_bits = [chosen[first:end] for first, end in pairwise(ends)]
        held = [
            (bits.any(), stage.host.rdata) for bits, stage in zip(own_bits, stages, strict=True)
        ]
        writes = self.add(registers.DATA, select(held, 32), inside)
        reads = self.axi.arready & (self._index == registers.DATA.offset // 4) & inside
        for bits, stage in zip(own_bits, stages, strict=True):
            m.d.comb += [
                stage.host.memory.eq(bits),
                stage.host.word.eq(word),
                stage.host.lane.eq(lane),
                stage.host.read.eq(reads),
                stage.host.write.eq(writes),
                stage.host.wdata.eq(wdata),
            ]
        ends_word = any_of(c & (lane == r.lanes - 1) for c, r in zip(chosen, rams, strict=True))
        with m.If(reads | writes):
            m.d.sync += [lane.eq(Mux(ends_word, 0, lane + 1)), word.eq(word + ends_word)]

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
        fetching = Signal(name="bus_fetching")
        failed = Signal(name="bus_failed")
        reading = Signal(name="bus_reading")
        idle = ~any_of([axi.awready, axi.arready, reading, fetching, axi.bvalid, axi.rvalid])
        wants_write = axi.awvalid & axi.wvalid
        index = named(m, "bus_address", Mux(wants_write, axi.awaddr, axi.araddr)[2:])
        waits = working & any_of(index == r.offset // 4 for r in registers.REGISTERS if r.waits)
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
