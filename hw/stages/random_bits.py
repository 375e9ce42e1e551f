"""The hash unit of a core, and the key of the stream of random bits that is in use."""

from amaranth import Cat, Mux, Value

from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.stages.stage import Shell
from spikewright.model.numeric.random_source import PREDICTION_SAMPLE, RANDOM_BITS, STREAM_BITS
from spikewright.model.stages.activity import bits_for


class RandomBits:
    def __init__(self, shell: Shell, steps: int) -> None:
        self._shell = shell
        self._unit = shell.parts.unit("random")
        p = shell.program
        self._key = p.register("random_key", 32)
        self._stream = p.register("random_stream", STREAM_BITS)
        self._step = p.register("random_step", bits_for(steps))
        self.bits = self._unit.output.bits[:RANDOM_BITS]
        self.latency = self._unit.latency

    def _derive_key(self) -> None:
        shell = self._shell
        p = self._shell.program
        sample = Mux(shell.receiver.learning, shell.samples_learned, PREDICTION_SAMPLE)
        p.set(self._key.eq(shell.seed))
        for word in (0, sample, Cat(self._stream, self._step)):
            p.tick()
            self.draw(p, word)
            p.tick(self.latency)
            p.set(self._key.eq(self._unit.output.bits))
        p.tick()

    def open(self, stream: Value | int, step: Value | int = 0) -> None:
        self._shell.program.set(self._stream.eq(stream), self._step.eq(step))
        self._shell.program.run(self._derive_key)

    def draw(self, thread: Thread, position: Value | int) -> None:
        """`bits` holds the position's bits from `latency` cycles later."""
        thread.start(self._unit, key=self._key, word=position)
