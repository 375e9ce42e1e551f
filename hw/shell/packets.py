"""From the bytes that enter a core, by AXI-Stream or on the bus, to its first stage's stream."""

from types import SimpleNamespace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import named
from spikewright.hw.shell import registers
from spikewright.hw.shell.bus import Bus
from spikewright.hw.shell.registers import HEADER_BYTES, PREDICT
from spikewright.hw.stages.stage import StageHardware
from spikewright.model.stages.shapes import SampleShape

_LENGTH_BITS = 24


def packet_bytes(sample: SampleShape) -> int:
    """The length of a whole packet: its label, and a byte for each input in each frame."""
    return HEADER_BYTES + sample.inputs * sample.time


def bytes_from_bus(
    m: Module, bus: Bus, ready: Value, is_stuck: Value, width: int = 1
) -> SimpleNamespace:
    """The bytes written to the register `packet`, as a source with `valid`, `data` and `last`.

    A beat has `width` bytes. If that is over 1, the source also has a `keep` bit for each.

    A write waits until the word before it has gone. While `is_stuck`, that might be for ever, so it
    is refused.
    """
    left = Signal(_LENGTH_BITS, name="packet_bytes_left")
    word = Signal(32, name="packet_word", reset_less=True)
    held = Signal(4, name="packet_word_bytes")  # a bit for each that has not gone
    source = SimpleNamespace(valid=held[0], data=word[: 8 * width], last=left <= width)
    if width > 1:
        source.keep = Cat(left > byte for byte in range(width))
    with m.If(source.valid & ready):
        m.d.sync += word.eq(word[8 * width :])
        m.d.sync += held.eq(Mux(source.last, 0, held[width:]))
        m.d.sync += left.eq(Mux(source.last, 0, left - width))
    with m.If(bus.add(registers.LENGTH, possible=~source.valid)):
        m.d.sync += left.eq(bus.axi.wdata)
    with m.If(bus.add(registers.PACKET, possible=~source.valid & left.any())):
        m.d.sync += [word.eq(bus.axi.wdata), held.eq(-1)]
    for register in (registers.LENGTH, registers.PACKET):
        bus.hold_off(register, source.valid & ~is_stuck)
    return source


def unpack(m: Module, axis: Any, stage: StageHardware, learnable: int, endless: Value) -> Value:
    """Turn each byte into a beat of the first stage, in the same cycle. A header's beats are empty.

    Args:
        m: Gets the logic.
        axis: Has `valid`, `data` and `last`. Its `ready` is that of the stage.
        stage: The first stage.
        learnable: Labels below this can be learned. Others get `bad_label`.
        endless: There are no headers, and a sample ends when it is whole.

    Returns:
        A flag that is high from a packet's first byte until its last.
    """
    sink = stage.i
    sample = stage.input_format.sample
    header = Signal(8 * HEADER_BYTES, name="header", reset_less=True)
    header_bytes = Signal(HEADER_BYTES, name="header_bytes")  # a bit for each that has come
    rows = stage.packet_unit if stage.takes_long_packets else sample.inputs + 1
    row = Signal(range(rows), name="row")
    item = sink.payload["items"][0]
    beat = named(m, "packet_beat", axis.valid & sink.ready)
    has_header = header_bytes[-1] | endless
    has_room = 1 if stage.takes_long_packets else row != sample.inputs
    is_input = named(m, "is_input", has_header & has_room)
    ends_row: Value = Const(1)
    restarts = [header_bytes.eq(0), row.eq(0)]
    if sample.time > 1:
        frame = Signal(range(sample.time), name="frame")
        ends_row = frame == sample.time - 1
        restarts.append(frame.eq(0))
        m.d.comb += item.frame.eq(frame)
        with m.If(beat & is_input):
            m.d.sync += frame.eq(Mux(ends_row, 0, frame + 1))
    is_full = Const(0) if stage.takes_long_packets else ends_row & (row == sample.inputs - 1)
    ends_unit = row % stage.packet_unit == stage.packet_unit - 1 if stage.packet_unit else is_full
    is_whole = named(m, "is_whole", is_input & ends_unit)
    # Events have no full length, so `last` ends their samples even in an endless stream.
    is_last = axis.last if stage.takes_long_packets else Mux(endless, is_full, axis.last)
    with m.If(beat):
        m.d.sync += header_bytes.eq(Cat(1, header_bytes))
    with m.If(beat & ~has_header):
        m.d.sync += header.eq(Cat(header[8:], axis.data))
    with m.If(beat & is_input):
        m.d.sync += row.eq(row + ends_row)
    with m.If(beat & is_last):
        m.d.sync += restarts

    m.d.comb += [
        sink.valid.eq(axis.valid),
        sink.payload.last.eq(is_last),
        item.keep.eq(is_input),
        item["index"].eq(row),
        item.value.eq(axis.data),
    ]
    drive_tag(m, sink.payload.tag, header, is_whole, learnable, endless)
    return header_bytes[0]


def drive_tag(
    m: Module, tag: Any, header: Value, is_whole: Value, learnable: int, endless: Value
) -> None:
    """Give a packet's last beat its tag. `is_whole` says that its length is right."""
    learning = named(m, "learning", (header != PREDICT) & ~endless)
    m.d.comb += [
        tag.label.eq(header),
        tag.learning.eq(learning),
        tag.bad_length.eq(~is_whole),
        tag.bad_label.eq(is_whole & learning & (header >= learnable)),
    ]


def add_forgetting(m: Module, bus: Bus, sink: Any, outputs: int, in_packet: Value) -> Value:
    """Turn a write to `forget` into an empty sample, between packets. Returns that one is due."""
    tag = sink.payload.tag
    label = Signal(len(tag.label), name="forgotten_label", reset_less=True)
    is_due = Signal(name="forgetting_is_due")
    with m.If(bus.add(registers.FORGET, possible=(bus.axi.wdata < outputs) & ~is_due)):
        m.d.sync += [is_due.eq(1), label.eq(bus.axi.wdata)]
    with m.If(is_due & ~in_packet):
        m.d.comb += [sink.valid.eq(1), sink.payload.last.eq(1)]
        m.d.comb += [item.keep.eq(0) for item in sink.payload["items"]]
        m.d.comb += [tag.label.eq(label), tag.forgetting.eq(1), tag.learning.eq(1)]
        m.d.comb += [tag.bad_length.eq(1), tag.bad_label.eq(0)]
        m.d.sync += is_due.eq(~sink.ready)
    return is_due
