"""Takes a packet from the sample stream, and keeps only its nonzero inputs."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import named, times
from spikewright.hw.sequencer.parts import Parts
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import Request
from spikewright.hw.sequencer.schedule import SAMPLES, event
from spikewright.hw.shell.registers import HEADER_BYTES, PREDICT
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.learner import Shape

NONZERO_INPUTS = event("nonzero_inputs")


def packet_bytes(shape: Shape, takes_rasters: bool = True) -> int:
    return HEADER_BYTES + shape.inputs * (shape.frames if takes_rasters else 1)


class Receiver:
    """`holding` rises after a packet's last byte, and falls a cycle after `release`."""

    def __init__(self, parts: Parts, shape: Shape) -> None:
        self.shape = shape
        self.beats = SAMPLES * packet_bytes(shape)
        self.rows = parts.scratch("sample.rows", shape.inputs, bits_for(shape.inputs - 1))
        self.levels = parts.scratch("sample.levels", shape.inputs * shape.frames, 8)
        self.listed = Signal(range(shape.inputs + 1), name="nonzero_inputs")
        self.header = Signal(8 * HEADER_BYTES, name="header", reset_less=True)
        self.label = self.header[: bits_for(shape.outputs - 1)]
        self.byte = Signal(8, name="input_byte")
        self.holding = Signal(name="holding")
        self.release = Signal(name="release_sample")
        self.takes_input = Signal(name="takes_input")
        self.learning = Signal(name="learning", reset_less=True)
        self.bad_length = Signal(name="bad_length", reset_less=True)

    def connect(self, m: Module, beat: Value, byte: Value, last: Value) -> None:
        inputs = self.shape.inputs
        frames = self.shape.frames
        listed = self.listed
        header_bytes = Signal(HEADER_BYTES, name="header_bytes")
        row = Signal(range(inputs + 1), name="row")
        frame = Const(0)
        seen = Const(0)
        if frames > 1:
            frame = Signal(range(frames), name="frame")
            seen = Signal(name="seen_nonzero")
        ends_row = frame == frames - 1
        nonzero = seen | byte.any()
        takes = self.takes_input
        lists = named(m, "lists", self.takes_input & ends_row & nonzero)
        m.d.comb += [takes.eq(beat & header_bytes[-1] & (row != inputs)), self.byte.eq(byte)]
        with m.If(beat & ~header_bytes[-1]):
            m.d.sync += header_bytes.eq(Cat(1, header_bytes))
            m.d.sync += self.header.eq(Cat(self.header[8:], byte))
        with m.If(takes):
            m.d.sync += row.eq(row + ends_row)
            if frames > 1:
                m.d.sync += [frame.eq(Mux(ends_row, 0, frame + 1)), seen.eq(nonzero & ~ends_row)]
        with m.If(lists):
            m.d.sync += listed.eq(listed + 1)
        with m.If(beat & last):
            m.d.sync += [self.holding.eq(1), self.learning.eq(self.header != PREDICT)]
            m.d.sync += self.bad_length.eq(~(takes & ends_row & (row == inputs - 1)))
        with m.If(self.release):
            m.d.sync += [each.eq(0) for each in (self.holding, header_bytes, row, listed)]
            m.d.sync += [frame.eq(0), seen.eq(0)] if frames > 1 else []

        count = NONZERO_INPUTS
        self.rows.requests.append(Request("write", lists, listed, 0, row, None, count, count))
        # A raster's row may turn out nonzero in a later frame, so all of its bytes are written.
        writes, count = (takes, SAMPLES * inputs * frames) if frames > 1 else (lists, count)
        address = times(listed, frames) + frame
        self.levels.requests.append(Request("write", writes, address, 0, byte, None, count, count))

    def fetch(self, item: Item, frame: Value | int = 0) -> None:
        """Give an item of a loop over the nonzero inputs its `row` and `level`."""
        item.read(self.rows, item["index"])
        item["level"] = item.fetch(self.levels, times(item["index"], self.shape.frames) + frame)
        item["row"] = self.rows.value
