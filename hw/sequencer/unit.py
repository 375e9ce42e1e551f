# amaranth: UnusedElaboratable=no
"""One copy of a verified block in a core, shared by every step of a program that uses it."""

from typing import Any

from amaranth import ClockSignal, Elaboratable, Instance, Module, ResetSignal, Value
from amaranth.lib import wiring

from spikewright.hw.blocks.base import BaseBlock
from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.export.verilog import VerilogPlatform, port_name
from spikewright.hw.sequencer.assertions import Assertions
from spikewright.hw.sequencer.operands import check_constant, range_of
from spikewright.hw.sequencer.schedule import NEVER, Count


class _BlockCopy(Elaboratable):
    """An instance of a block's Verilog module, or the block itself, joined to `ports`."""

    def __init__(self, module: str, block: BaseBlock, ports: Any) -> None:
        self._module = module
        self._block = block
        self._ports = ports

    def elaborate(self, platform: object) -> Instance | Module:
        block = self._block
        if isinstance(platform, VerilogPlatform):
            wires = [
                ("i" if member.flow == wiring.In else "o", port_name(path), Value.cast(signal))
                for path, member, signal in block.signature.flatten(self._ports)
            ]
            if block.clocked:
                wires += [("i", "clk", ClockSignal()), ("i", "rst", ResetSignal())]
            return Instance(self._module, *wires)
        m = Module()
        m.submodules.block = block
        wiring.connect(m, wiring.flipped(self._ports), block)
        return m


class Unit:
    """One copy of a block, which any step can start, at most one in a cycle.

    A simulation asserts that, and that the block is ready for each start.

    Parameters
    ----------
    kind : str
        The block's name, which its Verilog module and its counter share.
    name : str
        The name of this copy.
    block : BaseBlock
        Used by no other unit.

    Attributes
    ----------
    inputs : dict of str to Value
        The operands, by name.
    output : Value
        A result, from `latency` cycles after its start until the next result. With a latency of
        0, it lasts only for the cycle of the start.
    ports : interface
        All the block's ports, for any beyond `i` and `o`.
    count : Count
        The starts, for the schedule.
    connected : bool
        Whether `connect` has been called.
    """

    def __init__(self, kind: str, name: str, block: BaseBlock) -> None:
        self.kind = kind
        self.name = name
        self.block = block
        self.latency = block.latency
        self.ports = block.signature.create(path=(name,))
        self.count = NEVER
        self.connected = False
        self._requests: list[tuple[Value, dict[str, Any]]] = []
        self.inputs = block.operands(self.ports)
        self.output = block.result(self.ports)

    def request(self, valid: Value, count: Count, fields: dict[str, Any]) -> None:
        """Start the unit in each cycle in which `valid` is high, which is `count` times.

        `fields` must have every operand. Those that this design's block lacks, such as an unused
        dither, are dropped.
        """
        if self.connected:
            raise ValueError(f"'{self.name}' is used after its connect(). Connect it last.")
        for field, signal in self.inputs.items():
            what = f"The operand '{field}' of '{self.name}'"
            if field not in fields:
                raise ValueError(f"{what} is missing. It takes {', '.join(self.inputs)}.")
            check_constant(what, fields[field], range_of(signal.shape()))
        self._requests.append((valid, fields))
        self.count += count

    def connect(self, m: Module, prefix: str) -> Value:
        """Add the block and its operands' multiplexers to `m`, once every request is known.

        In Verilog it is an instance of `<prefix>_<kind>`. Returns the strobe of its starts.
        """
        self.connected = True
        for field, signal in self.inputs.items():
            choices = [(valid, fields[field]) for valid, fields in self._requests]
            m.d.comb += signal.eq(select(choices, len(signal)))
        starts = named(m, f"{self.name}_starts", any_of(valid for valid, _ in self._requests))
        assertions = Assertions.of(m)
        message = f"'{self.name}' has two starts in one cycle"
        assertions.at_most_one((valid for valid, _ in self._requests), message, when=starts)
        m.d.comb += self.block.start(self.ports, starts)
        if self.block.clocked:
            message = f"'{self.name}' is started while it is not ready"
            assertions.add(self.ports.i.ready, message, when=starts)
        m.submodules[self.name] = _BlockCopy(f"{prefix}_{self.kind}", self.block, self.ports)
        return starts
