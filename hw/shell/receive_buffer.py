"""A queue in block RAM for the bytes that a UART has received."""

from amaranth import Module, Signal
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out


class ReceiveBuffer(wiring.Component):
    """Holds up to `depth` bytes, which must be a power of two.

    A byte on `i` is on `o` two cycles later, and `o` gives one every second cycle. A UART cannot
    be stalled, so the sender must keep within `depth`. With no level to count and no flag for
    being full, this needs less logic than Amaranth's FIFOs.
    """

    def __init__(self, *, depth: int) -> None:
        if depth < 2 or depth.bit_count() != 1:
            raise ValueError(f"depth must be a power of two, and at least 2, not {depth}")
        self._depth = depth
        super().__init__(
            {"i": In(stream.Signature(8, always_ready=True)), "o": Out(stream.Signature(8))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        storage = memory.Memory(shape=8, depth=self._depth, init=[])
        m.submodules.storage = storage
        write = storage.write_port()
        read = storage.read_port()
        head = Signal(range(self._depth))
        tail = Signal(range(self._depth))
        m.d.comb += [
            write.addr.eq(tail),
            write.data.eq(self.i.payload),
            write.en.eq(self.i.valid),
            read.addr.eq(head),
            # No read during a write, so that synthesis adds no logic for collisions.
            read.en.eq((head != tail) & ~self.o.valid & ~write.en),
            self.o.payload.eq(read.data),
        ]
        with m.If(write.en):
            m.d.sync += tail.eq(tail + 1)
        with m.If(read.en):
            m.d.sync += head.eq(head + 1)
        m.d.sync += self.o.valid.eq(read.en | (self.o.valid & ~self.o.ready))
        return m
