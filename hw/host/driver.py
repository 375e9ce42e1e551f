"""A core behind a link, with the same interface as the golden model."""

from collections.abc import Callable, Iterator

import numpy as np

from spikewright.hw.hardware import Hardware
from spikewright.hw.host.links import CoreError, Link
from spikewright.hw.shell import registers
from spikewright.hw.shell.registers import HEADER_BYTES, PREDICT, RESULT, Register
from spikewright.model.chunks import ignore_progress
from spikewright.model.design.registry import find_kind
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.learner import Learner


def to_words(memory: Memory, array: Array, lanes: int) -> Array:
    """A state's array as words × lanes, in the order of the memory's addresses."""
    rows = array.T if memory.transposed else array.reshape(memory.rows, memory.columns)
    low = -(1 << (memory.bits - 1)) * memory.signed
    if rows.min() < low or rows.max() > (memory.highest or low + (1 << memory.bits) - 1):
        raise InputError(f"'{memory.name}' holds values that the core cannot store. Train again.")
    width = memory.values_per_word(lanes)
    padded = np.pad(rows.astype(np.int64), ((0, 0), (0, -memory.columns % width)))
    words = padded.reshape(memory.rows, -1, width).swapaxes(0, 1).reshape(-1, width)
    return words & ((1 << memory.bits) - 1)


def from_words(memory: Memory, words: Array, lanes: int) -> Array:
    groups = words.reshape(-1, memory.rows, memory.values_per_word(lanes))
    rows = groups.swapaxes(0, 1).reshape(memory.rows, -1)[:, : memory.columns]
    if memory.signed:
        rows = rows - (rows >> (memory.bits - 1) << memory.bits)
    return rows.T if memory.transposed else rows


class Chip(Learner):
    """The core gets `model`'s state, unless it is running and `keep_running` is set.

    A rule that cannot learn on a core learns in `model`, which is then loaded.
    """

    def __init__(self, model: Learner, link: Link, *, keep_running: bool = False) -> None:
        super().__init__(model.design, model.shape)
        engine = find_kind("rule", model.design.rule.kind).hardware
        assert engine is not None
        self._model = model
        self._engine = engine
        self.link = link
        if self.get(registers.IDENTITY) != registers.identity_of(model):
            link.close()
            raise CoreError("The core was built for another design. Build and load this one.")
        self._lanes = self.get(registers.LANES)
        if not (keep_running and self.get(registers.CONTROL)):
            self._upload()
        elif engine.learns and (seed := self.get(registers.SEED)) != model.design.seed:
            model.design = self.design = model.design.model_copy(update={"seed": seed})

    def close(self) -> None:
        self.link.close()

    def _read(self, register: Register, count: int) -> Array:
        if (words := self.link.read(register.offset, count)) is None:
            raise CoreError(f"The core refused a read of its register '{register.name}'.")
        return words

    def get(self, register: Register) -> int:
        return int(self._read(register, 1)[0])

    def put(self, register: Register, words: Array | int) -> None:
        if not self.link.write(register.offset, np.ravel(words)):
            raise CoreError(f"The core refused a write to its register '{register.name}'.")

    def _upload(self) -> None:
        state = self._model.state()
        self.put(registers.CONTROL, 0)
        for number, memory in enumerate(self.memories()):
            self.put(registers.WINDOW, number)
            self.put(registers.DATA, to_words(memory, state[memory.name], self._lanes))
        self.put(registers.SEED, self.design.seed)
        self.put(registers.SAMPLES_LEARNED, state.get("samples_learned", 0))
        self.put(registers.CONTROL, 1)

    def packets(self, samples: Array, targets: Array | None = None) -> list[bytes]:
        self.shape.check(samples, targets)
        rows = (
            samples.swapaxes(1, 2) if self._engine.takes_rasters else self.shape.as_vectors(samples)
        )
        labels = [PREDICT] * len(rows) if targets is None else targets.tolist()
        return [
            label.to_bytes(HEADER_BYTES, "little") + row.tobytes()
            for label, row in zip(labels, rows, strict=True)
        ]

    def _answers(self, packets: list[bytes]) -> Iterator[int]:
        for result in self.link.send_all(packets):
            if result != RESULT["output"].of(result):
                raise CoreError(f"The core rejected a sample, with the result {result:#x}.")
            yield result

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        if not self._engine.learns:
            self._model.learn(samples, targets, advance)
            self._upload()
            return
        for answer in self._answers(self.packets(samples, targets)):
            if answer:
                raise CoreError(f"The core answered a labelled sample with {answer}, not 0.")
            advance(1 / len(samples))

    def predict(self, samples: Array) -> Array:
        return np.fromiter(self._answers(self.packets(samples)), np.int64)

    def state(self) -> dict[str, Array]:
        state = self._model.state()
        for number, memory in enumerate(self.memories()):
            self.put(registers.WINDOW, number)
            values = memory.depth(self._lanes) * memory.values_per_word(self._lanes)
            found = from_words(memory, self._read(registers.DATA, values), self._lanes)
            state[memory.name][...] = found.reshape(state[memory.name].shape)
        if self._engine.learns:
            state["samples_learned"][0] = self.get(registers.SAMPLES_LEARNED)
        return state

    def load_state(self, state: dict[str, Array]) -> None:
        self._model.load_state(state)
        self._upload()

    def memories(self) -> list[Memory]:
        return self._model.memories()

    def counters(self) -> dict[str, int]:
        """Cycles, accesses and operations since reset. Each wraps at `hardware.counter_bits`."""
        names = list(Hardware(self._model).schedule.counters)
        present = self.design.hardware.counter_bits
        return {each.name: self.get(each) for each in registers.counter_registers(names) if present}
