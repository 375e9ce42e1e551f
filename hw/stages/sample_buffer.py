"""Takes a sample from a stage's input stream, and keeps only its nonzero inputs."""

from typing import Any

from amaranth import Const, Module, Signal, Value

from spikewright.hw.blocks.logic import named, times
from spikewright.hw.sequencer.parts import Parts
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import Request
from spikewright.hw.sequencer.schedule import SAMPLES, event
from spikewright.hw.stages.streams import VALUE_BITS, StreamFormat
from spikewright.model.stages import stage
from spikewright.model.stages.activity import bits_for

NONZERO_INPUTS = event(stage.NONZERO_INPUTS)


class SampleBuffer:
    """A list of one sample's nonzero inputs, for a program to loop over. It takes an item a cycle.

    Args:
        parts: Gets the list's two memories.
        source: The format of the stream.

    Attributes:
        listed: The length of the list.
        holding: Rises after the sample's last beat, and falls a cycle after `release`.
        release: The program raises it when it has done with the sample.
        tag: The sample's tag, while `holding`.
        takes: An item is entering in this cycle.
        values: The value of each slot of that beat, of which there is one.
        is_whole: No input is zero or left out.
    """

    def __init__(self, parts: Parts, source: StreamFormat) -> None:
        self.inputs = source.sample.inputs
        self.frames = source.sample.time
        self.rows = parts.scratch("sample.rows", self.inputs, bits_for(self.inputs - 1))
        self.levels = parts.scratch("sample.levels", self.inputs * self.frames, VALUE_BITS)
        self.listed = Signal(range(self.inputs + 1), name="nonzero_inputs")
        self.holding = Signal(name="holding")
        self.release = Signal(name="release_sample")
        self.tag = Signal(source.tag, name="tag", reset_less=True)
        self.takes = Signal(name="takes_input")
        self.value = Signal(VALUE_BITS, name="input_value")
        self.values = [self.value]
        self.is_whole = self.listed == self.inputs

    def connect(self, m: Module, source: Any) -> None:
        """Fill the list from the stream `source`."""
        item = source.payload["items"][0]
        beat = named(m, "beat", source.valid & source.ready)
        m.d.comb += source.ready.eq(~self.holding)
        m.d.comb += self.takes.eq(beat & item.keep)
        m.d.comb += self.value.eq(item.value)
        frame: Value = Const(0)
        ends_input: Value = Const(1)
        nonzero = self.value.any()
        if self.frames > 1:
            frame = item.frame
            ends_input = frame == self.frames - 1
            seen = Signal(name="seen_nonzero", reset_less=True)
            nonzero |= seen & frame.any()
            with m.If(self.takes):
                m.d.sync += seen.eq(nonzero)
        lists = named(m, "lists", self.takes & ends_input & nonzero)
        with m.If(lists):
            m.d.sync += self.listed.eq(self.listed + 1)
        with m.If(beat & source.payload.last):
            m.d.sync += self.holding.eq(1)
            m.d.sync += self.tag.eq(source.payload.tag)
        with m.If(self.release):
            m.d.sync += self.holding.eq(0)
            m.d.sync += self.listed.eq(0)

        count = NONZERO_INPUTS
        row = item["index"]
        self.rows.requests.append(Request("write", lists, self.listed, 0, row, None, count, count))
        writes = lists
        if self.frames > 1:  # an input may turn out nonzero in a later frame, so all are written
            writes = self.takes
            count = SAMPLES * self.inputs * self.frames
        address = times(self.listed, self.frames) + frame
        level = self.value
        self.levels.requests.append(Request("write", writes, address, 0, level, None, count, count))

    def fetch(self, item: Item, frame: Value | int = 0) -> None:
        """In a loop up to `listed`, give an item its input's `row` and `level`."""
        item.read(self.rows, item["index"])
        item["level"] = item.fetch(self.levels, times(item["index"], self.frames) + frame)
        item["row"] = self.rows.value
