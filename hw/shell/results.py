"""The register in which a word waits to leave a core, by AXI-Stream or to a read on the bus."""

from types import SimpleNamespace
from typing import Any

from amaranth import Const, Module, Signal, Value

from spikewright.hw.shell import registers
from spikewright.hw.shell.bus import Bus


class ResultPort:
    """One word for `m_axis`, or, if `by_bus` was high when it came, for the register `result`.

    Args:
        m: Gets the logic.
        ports: Has the core's `m_axis_*`.
        bus: Gets the register, unless `by_bus` is None.
        by_bus: The flag of the register `control`.

    Attributes:
        waits_for_bus: A word is waiting to be read.
        is_empty: No word is waiting in either way.
    """

    def __init__(self, m: Module, ports: Any, bus: Bus, by_bus: Value | None) -> None:
        self._m = m
        self._ports = ports
        self._by_bus = Const(0) if by_bus is None else by_bus
        self.waits_for_bus = Signal(name="result_waits")
        self.is_empty = ~ports.m_axis_tvalid & ~self.waits_for_bus
        with m.If(ports.m_axis_tready):
            m.d.sync += ports.m_axis_tvalid.eq(0)
        if by_bus is not None:
            bus.add(registers.RESULT_REGISTER, ports.m_axis_tdata, self.waits_for_bus)
            with m.If(bus.has_read(registers.RESULT_REGISTER)):
                m.d.sync += self.waits_for_bus.eq(0)

    def put(self, condition: Value, word: Value, last: Value | int = 1) -> None:
        """Take a word in each cycle in which `condition` holds. There must be room."""
        m = self._m
        ports = self._ports
        with m.If(condition):
            m.d.sync += [ports.m_axis_tdata.eq(word), ports.m_axis_tlast.eq(last)]
            m.d.sync += [ports.m_axis_tvalid.eq(~self._by_bus), self.waits_for_bus.eq(self._by_bus)]

    def add_stream(self) -> SimpleNamespace:
        """A sink with `valid`, `ready`, `data` and `last`, which can take a word in every cycle."""
        sink = SimpleNamespace(
            valid=Signal(name="dump_valid"),
            data=Signal(32, name="dump_data"),
            last=Signal(name="dump_last"),
            ready=self.is_empty | self._ports.m_axis_tvalid & self._ports.m_axis_tready,
        )
        self.put(sink.valid & sink.ready, sink.data, sink.last)
        return sink
