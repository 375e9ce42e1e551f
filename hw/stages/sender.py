"""Keeps the beats that a program makes, and sends them at the next stage's pace."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import named
from spikewright.hw.sequencer.parts import Parts
from spikewright.hw.sequencer.ram import Request
from spikewright.hw.sequencer.schedule import NEVER, SAMPLES, Count
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.stages.streams import StreamFormat


class Sender:
    """A pipelined loop cannot stall, so its output waits in a memory until the program has ended.

    The beats then leave at one a cycle, and an empty one marked `last` follows them.

    Args:
        parts: Gets the memory.
        sink: The format of the stream.

    Attributes:
        start: The program raises it when all beats are in the memory.
        idle: The previous sample has left, so the memory may be filled again.
    """

    def __init__(self, parts: Parts, sink: StreamFormat) -> None:
        self._format = sink
        beats = -(-sink.sample.inputs * sink.sample.time // sink.slots)
        self._ram = parts.scratch("output", beats, sink.item.size * sink.slots)
        self._end = Signal(range(beats + 1), name="output_end")
        self._stored = NEVER
        self.start = Signal(name="output_starts")
        self.idle = Signal(name="output_idle")

    @property
    def beats(self) -> Count:
        """How many beats leave."""
        return self._stored + SAMPLES

    def emit(self, thread: Thread, items: Sequence[dict[str, Value | int]]) -> None:
        """Add a beat. Each item has an `index` and a `value`, and in a raster its `frame`."""
        layout = self._format.item
        names = [name for name, _ in layout if name != "keep"]
        if len(items) > self._format.slots:
            raise ValueError(
                f"a beat has {self._format.slots} slots, not {len(items)}: see `slots`"
            )
        slots = []
        for fields in items:
            if sorted(fields) != sorted(names):
                raise ValueError(f"an item has {', '.join(names)}, not {', '.join(fields)}")
            slot = Signal(layout, name="output_item")
            thread.m.d.comb += [slot[name].eq(value) for name, value in fields.items()]
            thread.m.d.comb += slot.keep.eq(1)
            slots.append(slot)
        thread.write(self._ram, self._end, Cat(slots))
        thread.set(self._end.eq(self._end + 1))
        self._stored += thread.count

    def connect(self, m: Module, sink: Any, tag: Value) -> None:
        """Drive the stream `sink`. `tag` is read at `start`."""
        sending = Signal(name="output_sending")
        place = Signal.like(self._end, name="output_place")
        last = Signal(name="output_last", reset_less=True)
        held_tag = Signal(self._format.tag, name="output_tag", reset_less=True)
        advances = ~sink.valid | sink.ready
        reads = named(m, "output_reads", sending & advances & (place != self._end))
        self._ram.requests.append(Request("read", reads, place, 0, None, None, *[self._stored] * 2))
        m.d.comb += self.idle.eq(~sending & ~sink.valid)
        m.d.comb += sink.payload["items"].eq(Mux(last, 0, self._ram.value))
        m.d.comb += sink.payload.last.eq(last)
        m.d.comb += sink.payload.tag.eq(held_tag)
        with m.If(advances):
            m.d.sync += sink.valid.eq(sending)
        with m.If(self.start):
            m.d.sync += sending.eq(1)
            m.d.sync += held_tag.eq(tag)
        with m.If(sending & advances):
            m.d.sync += last.eq(~reads)
            m.d.sync += place.eq(place + 1)
            with m.If(~reads):
                m.d.sync += [sending.eq(0), place.eq(0), self._end.eq(0)]
