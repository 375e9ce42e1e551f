"""A UART with 8 data bits, no parity and one stop bit."""

from amaranth import Cat, Module, Signal
from amaranth.lib import cdc, stream, wiring
from amaranth.lib.wiring import In, Out

from spikewright.hw.shell.commands import FRAME_BITS


class Uart(wiring.Component):
    """A byte on `received` is offered for one cycle, and stays there for half a bit's time."""

    def __init__(self, *, divisor: int) -> None:
        if divisor < 8:
            raise ValueError(f"divisor must be at least 8, not {divisor}")
        self.divisor = divisor
        super().__init__(
            {
                "rx": In(1, init=1),
                "tx": Out(1, init=1),
                "received": Out(stream.Signature(8, always_ready=True)),
                "sent": In(stream.Signature(8)),
            }
        )

    def _receive(self, m: Module) -> None:
        line = Signal(init=1)
        byte = self.received.payload
        timer = Signal(range(self.divisor))
        left = Signal(range(FRAME_BITS + 1))
        m.submodules.synchroniser = cdc.FFSynchronizer(self.rx, line, init=1)
        m.d.sync += self.received.valid.eq(0)
        with m.If(left == 0):
            m.d.sync += timer.eq(self.divisor // 2 - 1)  # so that bits are read in their middle
            with m.If(~line):
                m.d.sync += left.eq(FRAME_BITS)
        with m.Elif(timer.any()):
            m.d.sync += timer.eq(timer - 1)
        with m.Else():
            m.d.sync += [timer.eq(self.divisor - 1), left.eq(left - 1)]
            with m.If(left == 1):
                m.d.sync += self.received.valid.eq(line)
            with m.Elif((left == FRAME_BITS) & line):  # a glitch, and no start bit
                m.d.sync += left.eq(0)
            with m.Else():
                m.d.sync += byte.eq(Cat(byte[1:], line))

    def _transmit(self, m: Module) -> None:
        waiting = Signal(FRAME_BITS - 1)
        timer = Signal(range(self.divisor))
        m.d.comb += self.sent.ready.eq((timer == 0) & (waiting == 0))
        with m.If(timer.any()):
            m.d.sync += timer.eq(timer - 1)
        with m.Elif(waiting.any()):
            m.d.sync += [Cat(self.tx, waiting).eq(waiting), timer.eq(self.divisor - 1)]
        with m.Elif(self.sent.valid):
            m.d.sync += Cat(self.tx, waiting).eq(Cat(0, self.sent.payload, 1))
            m.d.sync += timer.eq(self.divisor - 1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._receive(m)
        self._transmit(m)
        return m
