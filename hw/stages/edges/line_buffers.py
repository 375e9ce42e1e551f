"""Takes an image from a stage's input stream a row at a time, and keeps only the last three."""

from amaranth import Array, Module, Mux, Signal, Value

from spikewright.hw.blocks.logic import named
from spikewright.hw.sequencer.parts import Parts
from spikewright.hw.sequencer.ram import Request
from spikewright.hw.sequencer.schedule import SAMPLES
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.stages.streaming import PieceBuffer
from spikewright.hw.stages.streams import VALUE_BITS, StreamFormat
from spikewright.model.stages.edges.stage import WINDOW


class LineBuffers(PieceBuffer):
    """A piece is a row of the image. Three memories, added to `parts`, take turns to hold it."""

    def __init__(self, parts: Parts, source: StreamFormat) -> None:
        super().__init__(source, source.sample.width * source.sample.channels)
        self._height = source.sample.height
        self._lines = [parts.scratch(f"line{n}", self.length, VALUE_BITS) for n in range(WINDOW)]
        self._newest = Signal(range(WINDOW), name="newest_line")

    def store(self, m: Module, takes: Value, place: Value, value: Value) -> None:
        """Write over the oldest row."""
        with m.If(self._piece_done):
            m.d.sync += self._newest.eq(Mux(self._newest == WINDOW - 1, 0, self._newest + 1))
        with m.If(self.release):
            m.d.sync += self._newest.eq(0)
        for number, line in enumerate(self._lines):
            writes = named(m, f"line{number}_writes", takes & (self._newest == number))
            count = SAMPLES * self.length * len(range(number, self._height, WINDOW))
            line.requests.append(Request("write", writes, place, 0, value, None, count, count))

    def fetch_column(self, thread: Thread, place: Value) -> list[Value]:
        """The values at one place in the three rows, from the top down."""
        for line in self._lines:
            thread.read(line, place)
        thread.tick()
        values = [line.value for line in self._lines]
        return [Array(values[n:] + values[:n])[self._newest] for n in (1, 2, 0)]
