"""From the packets on a core's AXI-Stream input to its first stage's stream."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import named
from spikewright.hw.shell.registers import HEADER_BYTES, PREDICT
from spikewright.model.stages.shapes import SampleShape


def packet_bytes(sample: SampleShape) -> int:
    """The length of a packet: its label, and a byte for each input in each frame."""
    return HEADER_BYTES + sample.inputs * sample.time


def unpack(m: Module, axis: Any, sink: Any, sample: SampleShape, learnable: int) -> None:
    """Turn each byte into a beat of `sink`, in the same cycle. A header's beats are empty.

    Args:
        m: Gets the logic.
        axis: Has `valid`, `data` and `last`. Its `ready` is that of `sink`.
        sink: The first stage's input.
        sample: The shape of a packet's sample.
        learnable: Labels below this can be learned. Others get `bad_label`.
    """
    header = Signal(8 * HEADER_BYTES, name="header", reset_less=True)
    header_bytes = Signal(HEADER_BYTES, name="header_bytes")  # a bit for each that has come
    row = Signal(range(sample.inputs + 1), name="row")
    item = sink.payload["items"][0]
    beat = named(m, "packet_beat", axis.valid & sink.ready)
    is_input = named(m, "is_input", header_bytes[-1] & (row != sample.inputs))
    ends_row: Value = Const(1)
    restarts = [header_bytes.eq(0), row.eq(0)]
    if sample.time > 1:
        frame = Signal(range(sample.time), name="frame")
        ends_row = frame == sample.time - 1
        restarts.append(frame.eq(0))
        m.d.comb += item.frame.eq(frame)
        with m.If(beat & is_input):
            m.d.sync += frame.eq(Mux(ends_row, 0, frame + 1))
    with m.If(beat & ~header_bytes[-1]):
        m.d.sync += header_bytes.eq(Cat(1, header_bytes))
        m.d.sync += header.eq(Cat(header[8:], axis.data))
    with m.If(beat & is_input):
        m.d.sync += row.eq(row + ends_row)
    with m.If(beat & axis.last):
        m.d.sync += restarts

    tag = sink.payload.tag
    is_whole = named(m, "is_whole", is_input & ends_row & (row == sample.inputs - 1))
    learning = named(m, "learning", header != PREDICT)
    m.d.comb += [
        sink.valid.eq(axis.valid),
        sink.payload.last.eq(axis.last),
        item.keep.eq(is_input),
        item["index"].eq(row),
        item.value.eq(axis.data),
        tag.label.eq(header),
        tag.learning.eq(learning),
        tag.bad_length.eq(~is_whole),
        tag.bad_label.eq(is_whole & learning & (header >= learnable)),
    ]
