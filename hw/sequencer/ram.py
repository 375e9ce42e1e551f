"""A memory's one port, shared by every step of a program that uses it."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, ClockSignal, Const, Instance, Module, Mux, Shape, Signal, Value
from amaranth.lib import data

from spikewright.hw.blocks.logic import any_of, named, select
from spikewright.hw.sequencer.schedule import NEVER, Count
from spikewright.model.stages.activity import Access, Memory, bits_for

_VERILOG = """\
// {depth} words of {values} x {bits} bits. To use an SRAM macro, replace this module. A read's data
// is needed from the next cycle until the next access. The contents need no reset.
module {module} (
    input clk,
    input enable,
    input write,
    input [{address_bits}-1:0] address,
    input [{values}-1:0] mask,
    input [{values}*{bits}-1:0] write_data,
    output reg [{values}*{bits}-1:0] read_data
);
  reg [{values}*{bits}-1:0] words[0:{depth}-1];
  always @(posedge clk)
    if (enable) begin
      if (write) begin
{writes}
      end else read_data <= words[address];
    end
endmodule
"""


def ram_name(memory: Memory) -> str:
    return memory.name.replace(".", "_") + "_ram"


def ram_verilog(memory: Memory, lanes: int, module: str) -> str:
    """Amaranth's own memories list their initial contents, which neither a chip nor SPRAM has."""
    values = memory.values_per_word(lanes)
    depth = memory.depth(lanes)
    parts = (f"[{lane * memory.bits}+:{memory.bits}]" for lane in range(values))
    return _VERILOG.format(
        module=module,
        depth=depth,
        values=values,
        bits=memory.bits,
        address_bits=bits_for(depth - 1),
        writes="\n".join(
            f"        if (mask[{lane}]) words[address]{part} <= write_data{part};"
            for lane, part in enumerate(parts)
        ),
    )


@dataclass(frozen=True)
class Request:
    """`lane` picks one value of the word. Without it, a write has a `mask` and a whole word."""

    kind: Access
    valid: Value
    address: Value
    lane: Value | None = None
    data: Value | None = None
    mask: Value | None = None
    words: Count | None = None  # None for the host's accesses, which are not counted
    values: Count = NEVER


class Ram:
    """`word` holds what was last read, and `value` the lane of it that was asked for."""

    def __init__(self, memory: Memory, lanes: int, layout: data.Layout | None = None) -> None:
        self.memory = memory
        self.name = ram_name(memory)
        self.lanes = memory.values_per_word(lanes)
        self.depth = memory.depth(lanes)
        self.shape = layout or Shape(memory.bits, memory.signed)
        self.word = Signal(data.ArrayLayout(self.shape, self.lanes), name=f"{self.name}_word")
        self.value = Signal(self.shape, name=f"{self.name}_value", reset_less=True)
        self.latency = 1 + (self.lanes > 1)  # of `value`: picking a lane of a wide memory is slow
        self.requests: list[Request] = []

    def pack(self, value: Any) -> Value:
        """A value of this memory, from one value or from its fields by name."""
        if not isinstance(value, dict):
            return Value.cast(value)
        return Cat(select([(1, value[name])], field.width) for name, field in self.shape)

    def _select(self, requests: list[Request], field: str, width: int) -> Value:
        return select([(each.valid, getattr(each, field)) for each in requests], width)

    def connect(self, m: Module, prefix: str) -> None:
        name = self.name
        bits = self.memory.bits
        lanes = self.lanes
        singles = [each for each in self.requests if each.lane is not None]
        lane = named(m, f"{name}_lane", self._select(singles, "lane", bits_for(lanes - 1)))
        if lanes == 1:
            m.d.comb += self.value.eq(self.word[0])
        elif reads := [each.valid for each in singles if each.kind == "read"]:
            read_lane = Signal(len(lane), name=f"{name}_read_lane", reset_less=True)
            m.d.sync += (picks := Signal(name=f"{name}_picks")).eq(any_of(reads))
            with m.If(any_of(reads)):
                m.d.sync += read_lane.eq(lane)
            with m.If(picks):
                m.d.sync += self.value.eq(self.word[read_lane])

        writes = [each for each in self.requests if each.kind == "write"]
        words = [each for each in writes if each.lane is None]
        if values := [each for each in writes if each.lane is not None]:
            value = named(m, f"{name}_written", self._select(values, "data", bits))
            mask = Cat(lane == n for n in range(lanes)) if lanes > 1 else Const(1)
            valid = any_of(each.valid for each in values)
            words.append(Request("write", valid, 0, data=value.replicate(lanes), mask=mask))
        enable = named(m, f"{name}_enable", any_of(each.valid for each in self.requests))
        address = self._select(self.requests, "address", bits_for(self.depth - 1))
        m.submodules[name] = Instance(
            f"{prefix}_{name}",
            i_clk=ClockSignal(),
            i_enable=enable,
            i_write=named(m, f"{name}_write", any_of(each.valid for each in writes)),
            i_address=named(m, f"{name}_address", address),
            i_mask=named(m, f"{name}_mask", self._select(words, "mask", lanes)),
            i_write_data=named(m, f"{name}_data", self._select(words, "data", lanes * bits)),
            o_read_data=self.word.as_value(),
        )


def zero_if(condition: Value, value: Any) -> Any:
    """Zero in place of what a memory holds before a sample's first step."""
    cleared = Mux(condition, 0, Value.cast(value))
    return data.View(value.shape(), cleared) if isinstance(value, data.View) else cleared
