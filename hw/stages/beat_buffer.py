"""Takes a sample from a stage's input stream at several items a beat, and keeps all of it."""

from typing import Any

from amaranth import Cat, Const, Module, Signal

from spikewright.hw.sequencer.parts import Parts
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import Request
from spikewright.hw.sequencer.schedule import SAMPLES
from spikewright.hw.stages.streams import VALUE_BITS, StreamFormat


class BeatBuffer:
    """A `SampleBuffer` for a stream of whole beats. Each entry of its list is one beat."""

    def __init__(self, parts: Parts, source: StreamFormat) -> None:
        self.inputs = source.sample.inputs
        self.listed = self.inputs // source.slots
        self.levels = parts.scratch("sample.levels", self.listed, VALUE_BITS * source.slots)
        self.is_whole = Const(1)
        self.holding = Signal(name="holding")
        self.release = Signal(name="release_sample")
        self.tag = Signal(source.tag, name="tag", reset_less=True)
        self.takes = Signal(name="takes_input")
        self.values = [Signal(VALUE_BITS, name="input_value") for _ in range(source.slots)]

    def connect(self, m: Module, source: Any) -> None:
        """Fill the list from the stream `source`."""
        items = source.payload["items"]
        beat = source.valid & source.ready
        m.d.comb += source.ready.eq(~self.holding)
        m.d.comb += self.takes.eq(beat & items[0].keep)
        m.d.comb += [value.eq(items[slot].value) for slot, value in enumerate(self.values)]
        with m.If(beat & source.payload.last):
            m.d.sync += [self.holding.eq(1), self.tag.eq(source.payload.tag)]
        with m.If(self.release):
            m.d.sync += self.holding.eq(0)
        place = items[0]["index"] // len(self.values)
        count = SAMPLES * self.listed
        write = Request("write", self.takes, place, 0, Cat(self.values), None, count, count)
        self.levels.requests.append(write)

    def fetch(self, item: Item) -> None:
        """In a loop up to `listed`, give an item its beat's `row`, and its values as `level`."""
        item["level"] = item.fetch(self.levels, item["index"])
        item["row"] = item["index"]
