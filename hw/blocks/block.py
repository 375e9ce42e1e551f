"""The pipeline stage that most blocks are built on."""

from types import SimpleNamespace
from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out


class Block(wiring.Component):
    """A function of stream `i` and `latency` registers before stream `o`: one item a cycle.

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

    def cut(self, m: Module, **values: Value) -> SimpleNamespace:
        """The values a cycle later. `compute` cuts a long path `latency` − 1 times."""
        self._cuts += 1
        held = {
            name: Signal(value.shape(), name=f"{name}_{self._cuts}", reset_less=True)
            for name, value in values.items()
        }
        valid = Signal(name=f"valid_{self._cuts}")
        with m.If(self.i.ready):
            m.d.sync += valid.eq(self.valid)
        with m.If(self.i.ready & self.valid):
            m.d.sync += [held[name].eq(value) for name, value in values.items()]
        self.valid: Value = valid
        return SimpleNamespace(**held)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self.valid = self.i.valid
        self._cuts = 0  # where `compute` has got to
        self.yields: Value = 1  # whether the item there gives an output
        result = Signal(self.o.payload.shape(), reset_less=True)
        fields = self.compute(m, self.i.payload)
        m.d.comb += [self.i.ready.eq(self.o.ready | ~self.o.valid), self.o.payload.eq(result)]
        with m.If(self.i.ready):
            m.d.sync += self.o.valid.eq(self.valid & self.yields)
        with m.If(self.i.ready & self.valid):
            m.d.sync += [result[name].eq(value) for name, value in fields.items()]
        return m
