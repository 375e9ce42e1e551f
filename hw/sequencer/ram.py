# amaranth: UnusedElaboratable=no
"""A memory's one port, shared by every step of a program that uses it."""

from dataclasses import dataclass
from typing import Any

from amaranth import (
    Cat,
    ClockSignal,
    Const,
    Elaboratable,
    Instance,
    Module,
    Mux,
    Shape,
    Signal,
    Value,
)
from amaranth.lib import data
from amaranth.lib.memory import Memory as MemoryArray
from amaranth.utils import exact_log2

from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.export.verilog import VerilogPlatform
from spikewright.hw.sequencer.assertions import Assertions
from spikewright.hw.sequencer.operands import check_constant, constant_of, range_of
from spikewright.hw.sequencer.schedule import NEVER, Count
from spikewright.hw.sequencer.words import depth_of, values_per_word
from spikewright.hw.sequencer.workload import Access
from spikewright.model.stages.activity import Memory, bits_for

_PORTS = """\
module {module} (
    input clk,
    input enable,
    input write,
    input [{address_bits}-1:0] address,
    input [{values}-1:0] mask,
    input [{values}*{bits}-1:0] write_data,
    output {kind} [{values}*{bits}-1:0] read_data
);"""
_VERILOG = """\
// {depth} words of {values} x {bits} bits. `spikewright asic` builds it of SRAM macros. A read's
// data is needed from the next cycle until the next access. The contents need no reset.
{ports}
{arrays}
  always @(posedge clk)
    if (enable) begin
      if (write) begin
{writes}
      end else {reads}
    end
endmodule
"""
# Yosys makes a port of each lane's write, and compares all pairs of an array's ports. With 200 in
# one array, synthesis for an FPGA does not end.
_ONE_ARRAY_LANES = 32
_BANK_LANES = 8


def ram_name(memory: Memory) -> str:
    """The name of a memory's instance: `hidden_weights_ram` for `hidden.weights`."""
    return memory.name.replace(".", "_") + "_ram"


def ram_ports(memory: Memory, lanes: int, module: str, kind: str) -> str:
    """The opening of a Verilog module that holds `memory`. Its output is a `reg` or a `wire`."""
    return _PORTS.format(
        module=module,
        kind=kind,
        values=values_per_word(memory, lanes),
        bits=memory.bits,
        address_bits=bits_for(depth_of(memory, lanes) - 1),
    )


def ram_verilog(memory: Memory, lanes: int, module: str) -> str:
    """The Verilog module `module`, which holds `memory` at up to `lanes` values a word.

    Amaranth's own memories list their initial contents, which neither a chip nor SPRAM has.
    """
    values = values_per_word(memory, lanes)
    depth = depth_of(memory, lanes)
    bits = memory.bits
    is_banked = values > _ONE_ARRAY_LANES
    step = _BANK_LANES if is_banked else values
    banks = {
        f"words{first // step}" if is_banked else "words": range(first, min(first + step, values))
        for first in range(0, values, step)
    }
    reads = ", ".join(f"{name}[address]" for name in reversed(banks))
    return _VERILOG.format(
        ports=ram_ports(memory, lanes, module, "reg"),
        depth=depth,
        values=values,
        bits=bits,
        arrays="\n".join(
            f"  reg [{len(own)}*{bits}-1:0] {name}[0:{depth}-1];" for name, own in banks.items()
        ),
        writes="\n".join(
            f"        if (mask[{lane}]) {name}[address][{place * bits}+:{bits}] <= "
            f"write_data[{lane * bits}+:{bits}];"
            for name, own in banks.items()
            for place, lane in enumerate(own)
        ),
        reads=f"read_data <= {{{reads}}};" if is_banked else f"read_data <= {reads};",
    )


class _Storage(Elaboratable):
    """An instance of the module that `ram_verilog` writes, or a memory that behaves the same."""

    def __init__(self, module: str, depth: int, inputs: dict[str, Value], read_data: Value) -> None:
        self._module = module
        self._depth = depth
        self._inputs = inputs
        self._read_data = read_data

    def elaborate(self, platform: object) -> Instance | Module:
        inputs = self._inputs
        if isinstance(platform, VerilogPlatform):
            wires = {f"i_{name}": value for name, value in inputs.items()}
            return Instance(self._module, i_clk=ClockSignal(), **wires, o_read_data=self._read_data)
        m = Module()
        width = len(self._read_data)
        words = MemoryArray(shape=width, depth=self._depth, init=[])
        m.submodules.words = words
        reader = words.read_port()
        writer = words.write_port(granularity=width // len(inputs["mask"]))
        m.d.comb += [
            reader.en.eq(inputs["enable"] & ~inputs["write"]),
            reader.addr.eq(inputs["address"]),
            self._read_data.eq(reader.data),
            writer.en.eq(Mux(inputs["enable"] & inputs["write"], inputs["mask"], 0)),
            writer.addr.eq(inputs["address"]),
            writer.data.eq(inputs["write_data"]),
        ]
        return m


@dataclass(frozen=True)
class Request:
    """One user of a memory's port. A thread's `read` and `write` make these.

    Attributes
    ----------
    kind : "read" or "write"
    valid : Value
        One bit, high in each cycle in which this user has the port.
    address : Value
        Of the word.
    lane : Value or None
        The place of one value in the word, or None for the whole word.
    data : Value or None
        The value or the word to write.
    mask : Value or None
        For the write of a word, a bit for each lane that changes.
    words, values : Count
        The accesses, and the values that they use, for the schedule.
    part : Value or None
        For the read of a word, the place of the part that is wanted.
    """

    kind: Access
    valid: Value
    address: Value
    lane: Value | None = None
    data: Value | None = None
    mask: Value | None = None
    words: Count | None = None  # None for the host's accesses, which are not counted
    values: Count = NEVER
    part: Value | None = None


class Ram:
    """A memory with one port, which takes one read or one write in a cycle.

    Its contents start as garbage on a chip, and as zeros in Amaranth's simulator. A simulation
    asserts that it gets one request at a time, with an address and a lane that exist.

    Parameters
    ----------
    memory : Memory
        Its name, rows, columns and bits.
    lanes : int
        The most values in a word. A row with more columns takes several words.
    layout : data.Layout, optional
        The fields of a value. By default, a value is a number.

    Attributes
    ----------
    lanes, depth : int
        The values in a word, and the words.
    word : Signal
        The word that was read, from the next cycle until the next access.
    value : Signal
        The value that was read, from `latency` cycles later until that of the next access.
    latency : int
        1, or 2 if a word has several values.
    part : Signal or None
        After `divide`, the part that was read, from the next cycle until the next access.
    requests : list of Request
        The users of the port.
    connected : bool
        Whether `connect` has been called.
    """

    def __init__(self, memory: Memory, lanes: int, layout: data.Layout | None = None) -> None:
        self.memory = memory
        self.name = ram_name(memory)
        self.lanes = values_per_word(memory, lanes)
        self.depth = depth_of(memory, lanes)
        self.shape = layout or Shape(memory.bits, memory.signed)
        if (width := Shape.cast(self.shape).width) != memory.bits:
            raise ValueError(f"'{self.name}' has {memory.bits} bits, but its layout has {width}.")
        self.word = Signal(data.ArrayLayout(self.shape, self.lanes), name=f"{self.name}_word")
        self.value = Signal(self.shape, name=f"{self.name}_value", reset_less=True)
        self.latency = 1 + (self.lanes > 1)  # of `value`: picking a lane of a wide memory is slow
        self.part: Signal | None = None
        self.requests: list[Request] = []
        self.connected = False

    def divide(self, values: int) -> None:
        """Let a word be read in *parts* of this many values, a power of two, through `part`.

        All readers share one multiplexer. One for each can make a wide word impossible to route.
        """
        self.part = Signal(values * self.memory.bits, name=f"{self.name}_part")

    def pack(self, value: Any) -> Value:
        """A value of this memory, from one value or from a dictionary of all its fields."""
        if not isinstance(value, dict):
            return Value.cast(value)
        fields = dict(self.shape) if isinstance(self.shape, data.Layout) else {}
        if value.keys() != fields.keys():
            raise ValueError(f"'{self.name}' has the fields {list(fields)}, not {list(value)}.")
        for name, field in fields.items():
            what = f"The field '{name}' of '{self.name}'"
            check_constant(what, value[name], range_of(field.shape))
        return Cat(select([(1, value[name])], field.width) for name, field in fields.items())

    def add(self, request: Request) -> None:
        """Give the port another user. Raises `ValueError` for a constant that is out of range."""
        self._check_constants(request)
        self.requests.append(request)

    def _check_constants(self, request: Request) -> None:
        check_constant(f"An address of '{self.name}'", request.address, range(self.depth))
        check_constant(f"A lane of '{self.name}'", request.lane, range(self.lanes))
        check_constant(f"A mask of '{self.name}'", request.mask, range(-1, 1 << self.lanes))
        if request.lane is None:
            words = range(-1, 1 << self.lanes * self.memory.bits)
            check_constant(f"A word of '{self.name}'", request.data, words)
        else:
            check_constant(f"A value of '{self.name}'", request.data, range_of(self.shape))

    def _assert_invariants(self, assertions: Assertions, enable: Value) -> None:
        requests = self.requests
        message = f"'{self.name}' has two requests in one cycle"
        assertions.at_most_one((each.valid for each in requests), message, when=enable)
        known = len(requests)
        message = f"'{self.name}' is used after its connect(). Connect it last."
        assertions.expect(lambda: len(requests) == known, message)
        # Each is checked as it was given, since the port drops the bits that it has no use for.
        for request in requests:
            for part, limit in (("address", self.depth), ("lane", self.lanes)):
                value = getattr(request, part)
                if value is None or constant_of(value) is not None:
                    continue
                possible = range_of(Value.cast(value).shape())
                if possible.start < 0 or possible.stop > limit:
                    inside = (value >= 0) & (value < limit) if possible.start else value < limit
                    message = f"the {part} of a {request.kind} of '{self.name}' is out of range"
                    assertions.add(inside, message, when=request.valid)

    def _select(self, requests: list[Request], field: str, width: int) -> Value:
        return select([(each.valid, getattr(each, field)) for each in requests], width)

    def _pick(self, m: Module, read_lane: Value) -> Value:
        """Drive `part`, if there is one. Returns the value at `read_lane` of the word."""
        if self.part is None:
            return Value.cast(self.word[read_lane])
        values = len(self.part) // self.memory.bits
        low = exact_log2(values)
        reads = [each for each in self.requests if each.kind == "read"]
        picks = [(each.valid, each.part) for each in reads if each.part is not None]
        picks += [(r.valid, Value.cast(r.lane) >> low) for r in reads if r.lane is not None]
        place = Signal(range(max(self.lanes // values, 2)), name=f"{self.name}_read_part")
        with m.If(any_of(valid for valid, _ in picks)):
            m.d.sync += place.eq(select(picks, len(place)))
        parts = data.ArrayLayout(len(self.part), self.lanes // values)(self.word.as_value())
        m.d.comb += self.part.eq(parts[place])
        return self.part.word_select(read_lane[:low], self.memory.bits)

    def connect(self, m: Module, prefix: str) -> None:
        """Add the memory and its port's multiplexers to `m`, once every request is known.

        In Verilog it is an instance of `<prefix>_<name>`, the module that `ram_verilog` writes.
        """
        self.connected = True
        for request in self.requests:
            self._check_constants(request)
        name = self.name
        bits = self.memory.bits
        lanes = self.lanes
        singles = [each for each in self.requests if each.lane is not None]
        lane = named(m, f"{name}_lane", self._select(singles, "lane", bits_for(lanes - 1)))
        read_lane = Signal(len(lane), name=f"{name}_read_lane", reset_less=True)
        picked = self._pick(m, read_lane)
        if lanes == 1:
            m.d.comb += self.value.eq(self.word[0])
        elif reads := [each.valid for each in singles if each.kind == "read"]:
            m.d.sync += (picks := Signal(name=f"{name}_picks")).eq(any_of(reads))
            with m.If(any_of(reads)):
                m.d.sync += read_lane.eq(lane)
            with m.If(picks):
                m.d.sync += self.value.eq(picked)

        writes = [each for each in self.requests if each.kind == "write"]
        words = [each for each in writes if each.lane is None]
        if values := [each for each in writes if each.lane is not None]:
            value = named(m, f"{name}_written", self._select(values, "data", bits))
            mask = Cat(lane == n for n in range(lanes)) if lanes > 1 else Const(1)
            valid = any_of(each.valid for each in values)
            words.append(Request("write", valid, 0, data=value.replicate(lanes), mask=mask))
        enable = named(m, f"{name}_enable", any_of(each.valid for each in self.requests))
        self._assert_invariants(Assertions.of(m), enable)
        address = self._select(self.requests, "address", bits_for(self.depth - 1))
        inputs = {
            "enable": enable,
            "write": named(m, f"{name}_write", any_of(each.valid for each in writes)),
            "address": named(m, f"{name}_address", address),
            "mask": named(m, f"{name}_mask", self._select(words, "mask", lanes)),
            "write_data": named(m, f"{name}_data", self._select(words, "data", lanes * bits)),
        }
        m.submodules[name] = _Storage(f"{prefix}_{name}", self.depth, inputs, self.word.as_value())


def zero_if(condition: Value, value: Any) -> Any:
    """Zero if `condition` holds, or else `value`, with its fields if it has any.

    It stands in for clearing a memory: on a sample's first time step, what is read counts as zero.
    """
    cleared = Mux(condition, 0, Value.cast(value))
    return data.View(value.shape(), cleared) if isinstance(value, data.View) else cleared
