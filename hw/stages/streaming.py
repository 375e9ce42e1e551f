"""Stages that work on a sample piece by piece as it arrives, and so never hold all of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from amaranth import Module, Signal, Value

from spikewright.hw.blocks.logic import any_of, named
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.schedule import SAMPLES
from spikewright.hw.stages.stage import StageHardware
from spikewright.hw.stages.streams import StreamFormat


class PieceBuffer:
    """Takes a sample in pieces of equal length. The stream must have every input, zero or not.

    Beats enter until the first piece is in, and then only while the program waits for them. A
    subclass says in `store` where the values go.

    Args:
        source: The format of the stream.
        length: The values in a piece.

    Attributes:
        holding: Rises once the first piece is in, and falls a cycle after `release`.
        release: The program raises it when it has done with the sample.
        wanted: The program is waiting for beats.
        tag: The sample's tag, once its last beat has come.
    """

    def __init__(self, source: StreamFormat, length: int) -> None:
        self.length = length
        self.holding = Signal(name="holding")
        self.release = Signal(name="release_sample")
        self.wanted = Signal(name="wants_beats")
        self.tag = Signal(source.tag, name="tag", reset_less=True)
        self._full = Signal(name="piece_full")
        self._piece_done = Signal(name="piece_done")
        self._ended = Signal(name="sample_ended")
        self._waits: list[Value] = []

    def store(self, m: Module, takes: Value, place: Value, value: Value) -> None:
        """In each cycle in which `takes` is high, keep `value`, which is at `place` in a piece."""
        raise NotImplementedError

    def connect(self, m: Module, source: Any) -> None:
        """Take the pieces from the stream `source`."""
        item = source.payload["items"][0]
        place = Signal(range(self.length + 1), name="piece_place")
        beat = named(m, "beat", source.valid & source.ready)
        takes = named(m, "takes_input", beat & item.keep)
        m.d.comb += source.ready.eq(~self.holding | self.wanted)
        with m.If(takes):
            m.d.sync += place.eq(place + 1)
            with m.If(place == self.length - 1):
                m.d.sync += [place.eq(0), self._full.eq(1), self.holding.eq(1)]
        with m.If(beat & source.payload.last):
            m.d.sync += [place.eq(0), self._ended.eq(1), self.holding.eq(1)]
            m.d.sync += self.tag.eq(source.payload.tag)
        with m.If(self._piece_done | self.release):
            m.d.sync += self._full.eq(0)
        with m.If(self.release):
            m.d.sync += [self.holding.eq(0), self._ended.eq(0)]
        self.store(m, takes, place, item.value)

    @property
    def is_cut_short(self) -> Value:
        """The packet has ended with the wrong length, so no further piece is of use."""
        return self._ended & self.tag.bad_length

    @contextmanager
    def next_piece(self, program: Program) -> Iterator[None]:
        """Wait for a piece, and run the steps inside on it, unless the sample ended too soon."""
        self._waits.append(program.wait("piece_wanted", self._full | self._ended))
        with program.when(self._full, program.count):
            yield
            program.raise_wire(self._piece_done)
            program.tick()

    def wait_for_end(self, program: Program) -> None:
        """The last wait of a program. It passes over any values that are still to come."""
        self._waits.append(program.wait("end_wanted", self._ended))
        program.m.d.comb += self.wanted.eq(any_of(self._waits))


class StreamingStage(StageHardware):
    """A stage whose `intake` is a `PieceBuffer`.

    `write_program` takes the pieces. The tag comes only with the last beat, so those steps also run
    on a sample with an error. The steps of `write_ending` follow, for a sample with none.
    """

    sample: Any

    def write_ending(self) -> None:
        """Add to `program` any steps that need the whole sample."""

    def _work(self) -> Value:
        tag = self.sample.tag
        self.write_program()
        self.sample.wait_for_end(self.program)
        with self.program.when(~(tag.bad_length | tag.bad_label), SAMPLES):
            self.write_ending()
        return self.sample.wanted
