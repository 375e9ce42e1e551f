"""The hash unit of a core, and the key of the stream of random bits that is in use."""

from amaranth import Cat, Mux, Value

from spikewright.hw.blocks.logic import times
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.stages.rule import RuleHardware
from spikewright.model.numeric.random_source import PREDICTION_SAMPLE, RANDOM_BITS, STREAM_BITS
from spikewright.model.stages.activity import bits_for


class RandomBits:
    """Random bits that depend only on the seed, the sample, a stream, a step and a position.

    Attributes:
        bits: The result of the last `draw`.
        each_bits: The results of the last `draw_each`, one from each of the `copies` of the unit.
        latency: The cycles from a `draw` to its bits.
    """

    def __init__(self, stage: RuleHardware, steps: int, copies: int = 1) -> None:
        self._stage = stage
        self._units = [stage.parts.unit("random") for _ in range(copies)]
        self._unit = self._units[0]
        p = stage.program
        self._key = p.register("random_key", 32)
        self._stream = p.register("random_stream", STREAM_BITS)
        self._step = p.register("random_step", bits_for(steps))
        self.bits = self._unit.output.bits[:RANDOM_BITS]
        self.each_bits = [unit.output.bits[:RANDOM_BITS] for unit in self._units]
        self.latency = self._unit.latency

    def _derive_key(self) -> None:
        stage = self._stage
        p = self._stage.program
        sample = Mux(stage.sample.tag.learning, stage.samples_learned, PREDICTION_SAMPLE)
        p.set(self._key.eq(stage.seed))
        for word in (0, sample, Cat(self._stream, self._step)):
            p.tick()
            self.draw(p, word)
            p.tick(self.latency)
            p.set(self._key.eq(self._unit.output.bits))
        p.tick()

    def open(self, stream: Value | int, step: Value | int = 0) -> None:
        """Make later draws come from this stream and time step."""
        self._stage.program.set(self._stream.eq(stream), self._step.eq(step))
        self._stage.program.run(self._derive_key)

    def draw(self, thread: Thread, position: Value | int) -> None:
        """`bits` holds the position's bits from `latency` cycles later."""
        thread.start(self._unit, key=self._key, word=position)

    def draw_each(self, thread: Thread, group: Value) -> None:
        """`draw` for a position in each copy, from `group` times the number of copies on."""
        for number, unit in enumerate(self._units):
            thread.start(unit, key=self._key, word=times(group, len(self._units)) | number)
