"""One copy of a verified block in a core, shared by every step of a program that uses it."""

from typing import Any

from amaranth import ClockSignal, Instance, Module, ResetSignal, Value
from amaranth.lib import wiring

from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.export.verilog import port_name
from spikewright.hw.sequencer.schedule import NEVER, Count


class Unit:
    """`output` holds a result from `latency` cycles after its start until the next result."""

    def __init__(self, kind: str, name: str, block: wiring.Component) -> None:
        self.kind = kind
        self.name = name
        self.block = block
        self.latency = block.latency
        self.ports = block.signature.create(path=(name,))
        self.count = NEVER
        self._requests: list[tuple[Value, dict[str, Any]]] = []
        if self.latency:
            payload = self.ports.i.payload
            self.output = self.ports.o.payload
            self.inputs = {field: payload[field] for field, _ in payload.shape()}
        else:  # a codec, whose first port is the value to convert and whose last is the result
            first, *dither, last = block.signature.members
            self.inputs = {"value": getattr(self.ports, first)}
            self.inputs |= {port: getattr(self.ports, port) for port in dither}
            self.output = getattr(self.ports, last)

    def request(self, valid: Value, count: Count, fields: dict[str, Any]) -> None:
        """Fields that this design's block lacks, such as an unused dither, are dropped."""
        self._requests.append((valid, fields))
        self.count += count

    def connect(self, m: Module, prefix: str) -> Value:
        """Returns the strobe of its operations."""
        for field, signal in self.inputs.items():
            choices = [(valid, fields[field]) for valid, fields in self._requests]
            m.d.comb += signal.eq(select(choices, len(signal)))
        starts = named(m, f"{self.name}_starts", any_of(valid for valid, _ in self._requests))
        wires = [
            ("i" if member.flow == wiring.In else "o", port_name(path), Value.cast(signal))
            for path, member, signal in self.block.signature.flatten(self.ports)
        ]
        if self.latency:
            m.d.comb += [self.ports.i.valid.eq(starts), self.ports.o.ready.eq(1)]
            wires += [("i", "clk", ClockSignal()), ("i", "rst", ResetSignal())]
        m.submodules[self.name] = Instance(f"{prefix}_{self.kind}", *wires)
        return starts
