"""Stages whose samples are numbers of several bytes, each of which they work on as it arrives."""

from typing import Any, ClassVar

from amaranth import Cat, Module, Mux, Signal, Value

from spikewright.hw.sequencer.parts import Parts
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.schedule import Count, event
from spikewright.hw.stages.streaming import PieceBuffer, StreamingStage
from spikewright.hw.stages.streams import VALUE_BITS, StreamFormat
from spikewright.model.stages.stage import PACKET_UNITS


class WordBuffer(PieceBuffer):
    """A piece is the four bytes of one number, low byte first."""

    word_bytes: ClassVar[int] = 4

    def __init__(self, parts: Parts, source: StreamFormat) -> None:
        super().__init__(source, self.word_bytes)
        self._word = Signal(self.word_bytes * VALUE_BITS, name="input_word", reset_less=True)

    def store(self, m: Module, takes: Value, place: Value, value: Value) -> None:
        """Shift the byte in from the top."""
        with m.If(takes):
            m.d.sync += self._word.eq(Cat(self._word[VALUE_BITS:], value))

    def next_word(self, program: Program) -> Value:
        """Wait for a number, which lasts for one cycle. After the packet's end, it is 0."""
        self._waits.append(program.wait("word_wanted", self._full | self._ended))
        program.raise_wire(self._piece_done)
        return Mux(self._full, self._word, 0).as_signed()

    @property
    def has_ended(self) -> Value:
        """The packet's last byte has come."""
        return self._ended


class HalfWordBuffer(WordBuffer):
    """The same, for numbers of two bytes."""

    word_bytes = 2


class ShortPacketStage(StreamingStage):
    """A stage whose packets may leave out any zeros at their end.

    A subclass sets `packet_unit` to the bytes of a number, and its model counts `PACKET_UNITS`.
    """

    sample: Any
    packet_unit = WordBuffer.word_bytes

    @classmethod
    def packet_body(cls, sample: bytes) -> bytes:
        """All up to the last number that is not 0, and at least one."""
        used = max(len(sample.rstrip(b"\0")), 1)
        return sample[: used + -used % cls.packet_unit]

    @property
    def body_bytes(self) -> Count:
        """The lengths of those."""
        return event(PACKET_UNITS) * self.packet_unit
