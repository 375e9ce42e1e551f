"""The pipeline stage that most blocks are built on."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out


class Stage(wiring.Component):
    """A function of stream `i` and one register before stream `o`: one item a cycle.

    State belongs to a neuron or synapse and lives in memory, so it enters and leaves as fields.
    """

    latency = 1

    def __init__(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(data.StructLayout(inputs))),
                "o": Out(stream.Signature(data.StructLayout(outputs))),
            }
        )

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        """The value of each output field."""
        raise NotImplementedError

    def yields(self, item: data.View) -> Value:
        """Whether this item gives an output."""
        return 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        result = Signal(self.o.payload.shape(), reset_less=True)
        fields = self.compute(m, self.i.payload)
        m.d.comb += [self.i.ready.eq(self.o.ready | ~self.o.valid), self.o.payload.eq(result)]
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(self.i.valid & self.yields(self.i.payload))
        with m.If(self.i.ready & self.i.valid):
            m.d.sync += [result[name].eq(value) for name, value in fields.items()]
        return m
