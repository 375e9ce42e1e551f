"""A core behind a link, with the same interface as the golden model."""

from collections.abc import Callable, Iterator

import numpy as np

from spikewright.hw.hardware import Hardware
from spikewright.hw.host.bus_link import wait_for_status
from spikewright.hw.host.links import Link
from spikewright.hw.sequencer.words import (
    depth_of,
    streamed_value_bytes,
    streamed_word_bytes,
    values_per_word,
)
from spikewright.hw.shell import registers
from spikewright.hw.shell.registers import HEADER_BYTES, PREDICT, RESULT, Register, flag
from spikewright.model.chunks import ignore_progress
from spikewright.model.design.file import revise_design
from spikewright.model.errors import CoreError, InputError, WrongDesignError
from spikewright.model.network import RULE, Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.answers import CERTAIN, USUAL_THRESHOLD, Answers, threshold_code
from spikewright.model.stages.learner import Learner


def to_words(memory: Memory, array: Array, lanes: int) -> Array:
    """A state's array as words × lanes, in the order of the memory's addresses."""
    rows = array.T if memory.transposed else array.reshape(memory.rows, memory.columns)
    low = -(1 << (memory.bits - 1)) * memory.signed
    if rows.min() < low or rows.max() > (memory.highest or low + (1 << memory.bits) - 1):
        raise InputError(f"'{memory.name}' holds values that the core cannot store. Train again.")
    width = values_per_word(memory, lanes)
    padded = np.pad(rows.astype(np.int64), ((0, 0), (0, -memory.columns % width)))
    words = padded.reshape(memory.rows, -1, width).swapaxes(0, 1).reshape(-1, width)
    return words & ((1 << memory.bits) - 1)


def from_words(memory: Memory, words: Array, lanes: int) -> Array:
    """The inverse of `to_words`."""
    groups = words.reshape(-1, memory.rows, values_per_word(memory, lanes))
    rows = groups.swapaxes(0, 1).reshape(memory.rows, -1)[:, : memory.columns]
    if memory.signed:
        rows = rows - (rows >> (memory.bits - 1) << memory.bits)
    return rows.T if memory.transposed else rows


def to_stream(memory: Memory, words: Array) -> bytes:
    """Words × lanes as the bytes of a stream of state."""
    values = np.ascontiguousarray(words, f"<u{streamed_value_bytes(memory)}").view(np.uint8)
    return np.pad(values, ((0, 0), (0, -values.shape[1] % 4))).tobytes()


def from_stream(memory: Memory, stream: bytes, lanes: int) -> Array:
    """The inverse of `to_stream`."""
    values = np.frombuffer(stream, f"<u{streamed_value_bytes(memory)}")
    words = values.reshape(depth_of(memory, lanes), -1)[:, : values_per_word(memory, lanes)]
    return words.astype(np.int64)


def packet_bodies(model: Network, samples: Array) -> list[bytes]:
    """The bytes that a core takes for each sample, after its label."""
    model.shape.check(samples)
    is_raster = Hardware(model).packet_shape.time > 1
    rows = samples.swapaxes(1, 2) if is_raster else model.shape.as_vectors(samples)
    first_stage = next(iter(model.design.stage_kinds.values())).hardware
    return [first_stage.packet_body(row.tobytes()) for row in rows]


def _memories_in(model: Network, by_neuron: bool) -> list[Memory]:
    """The model's memories in a core, whose layout may not be that of the model's design."""
    if by_neuron == model.design.stores_by_neuron:
        return model.memories()
    layout = {"hardware.layout": "by-neuron" if by_neuron else "by-input"}
    return Network(revise_design(model.design, layout), model.shape).memories()


class Chip(Learner):
    """A core behind a link, which learns and predicts as its model does.

    A rule that cannot learn on a core learns in `model`, which is then loaded.

    Args:
        model: The network that the core was built from. The core gets its state.
        link: Reaches the core's ports.
        keep_running: A core that is running already keeps its own state.

    Attributes:
        streams_state: State goes through the streams, and not value by value over the bus.
    """

    def __init__(self, model: Network, link: Link, *, keep_running: bool = False) -> None:
        super().__init__(model.design, model.shape)
        self._model = model
        self._hardware = Hardware(model)
        self._learns = model.design.stage_kinds[RULE].hardware.learns
        self.codebook = model.codebook
        self.has_confidence = model.has_confidence
        self.link = link
        self.streams_state = link.takes_dumps and model.design.hardware.host_ports
        if self.get(registers.IDENTITY) != registers.identity_of(model):
            link.close()
            raise WrongDesignError(
                "The core was built for another design. Build and load this one, or use the "
                "design.toml of the core's run."
            )
        layout = self.get(registers.LANES)
        self._lanes = registers.LANES.fields["count"].of(layout)
        self._memories = _memories_in(model, bool(layout & flag(registers.LANES, "by_neuron")))
        if not (keep_running and self.get(registers.CONTROL) & flag(registers.CONTROL, "run")):
            self._upload()
            return
        self._set_control("run")
        if self._learns and (seed := self.get(registers.SEED)) != model.design.seed:
            self.design = model.design.model_copy(update={"seed": seed})

    def close(self) -> None:
        """Free the board or the simulator."""
        self.link.close()

    def _read(self, register: Register, count: int) -> Array:
        if (words := self.link.read(register.offset, count)) is None:
            raise CoreError(f"The core refused a read of its register '{register.name}'.")
        return words

    def get(self, register: Register) -> int:
        """A register's value."""
        return int(self._read(register, 1)[0])

    def put(self, register: Register, words: Array | int) -> None:
        """Write one word to a register, or several in turn."""
        if not self.link.write(register.offset, np.ravel(words)):
            raise CoreError(f"The core refused a write to its register '{register.name}'.")

    def _set_control(self, *flags: str) -> None:
        self.put(registers.CONTROL, flag(registers.CONTROL, *flags, *self.link.control_flags))

    def _upload(self) -> None:
        state = self._model.state()
        self._set_control(*["load"] * self.streams_state)
        for number, memory in enumerate(self.memories()):
            self.put(registers.WINDOW, number)
            words = to_words(memory, state[memory.name], self._lanes)
            if not self.streams_state:
                self.put(registers.DATA, words)
            elif result := self.link.send(to_stream(memory, words)):
                raise CoreError(f"The core rejected '{memory.name}', with the result {result:#x}.")
        self.put(registers.SEED, self.design.seed)
        self.put(registers.SAMPLES_LEARNED, state.get("samples_learned", 0))
        self._set_control("run")

    def packets(self, samples: Array, targets: Array | None = None) -> list[bytes]:
        """The packet of each sample: to learn it, or with no `targets` to classify it."""
        self.shape.check(samples, targets)
        labels = [PREDICT] * len(samples) if targets is None else targets.tolist()
        return [
            label.to_bytes(HEADER_BYTES, "little") + body
            for label, body in zip(labels, packet_bodies(self._model, samples), strict=True)
        ]

    def _answers(self, packets: list[bytes]) -> Iterator[int]:
        for result in self.link.send_all(packets):
            if RESULT["bad_length"].of(result) or RESULT["bad_label"].of(result):
                raise CoreError(f"The core rejected a sample, with the result {result:#x}.")
            yield result

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Learn from samples in order, and tell `advance` each share that is done."""
        if not self._learns:
            self._model.learn(samples, targets, advance)
            self._upload()
            return
        for answer in self._answers(self.packets(samples, targets)):
            if answer:
                raise CoreError(f"The core answered a labelled sample with {answer}, not 0.")
            advance(1 / len(samples))

    def predict(self, samples: Array) -> Array:
        """The core's output for each sample."""
        return self.assess(samples)[0]

    def results(self, samples: Array) -> Array:
        """The core's whole result word for each sample."""
        return np.fromiter(self._answers(self.packets(samples)), np.int64)

    def assess(self, samples: Array) -> tuple[Array, Array]:
        """The core's output for each sample, and its confidence in 256ths."""
        words = self.results(samples)
        confidences = RESULT["confidence"].of(words) if self.has_confidence else CERTAIN
        return RESULT["output"].of(words), np.broadcast_to(confidences, words.shape)

    def answer(self, samples: Array, threshold: float = USUAL_THRESHOLD) -> Answers:
        """Each sample's output and confidence, and the core's own flag for this `threshold`."""
        if not self.has_confidence:
            return super().answer(samples, threshold)
        self.put(registers.THRESHOLD, threshold_code(threshold))
        words = self.results(samples)
        answers = Answers.of(RESULT["output"].of(words), RESULT["confidence"].of(words), threshold)
        return answers._replace(unknown=RESULT["unknown"].of(words) == 1)

    def forget(self, output: int) -> None:
        """Erase a class. A core that cannot has its state read, changed and written back."""
        self.shape.check_output(output)
        if not self.link.write(registers.FORGET.offset, np.array([output])):
            self._model.load_state(self.state())
            self._model.forget(output)
            self._upload()
        wait_for_status(self.link, "busy", level=False)

    def _read_words(self, memory: Memory) -> Array:
        depth = depth_of(memory, self._lanes)
        if not self.streams_state:
            return self._read(registers.DATA, depth * values_per_word(memory, self._lanes))
        self.put(registers.DUMP, 0)
        stream = self.link.take_dump(depth * streamed_word_bytes(memory, self._lanes))
        return from_stream(memory, stream, self._lanes)

    def state(self) -> dict[str, Array]:
        """All that the core keeps, read from its memories."""
        state = self._model.state()
        for number, memory in enumerate(self.memories()):
            self.put(registers.WINDOW, number)
            found = from_words(memory, self._read_words(memory), self._lanes)
            state[memory.name][...] = found.reshape(state[memory.name].shape)
        if self._learns:
            state["samples_learned"][0] = self.get(registers.SAMPLES_LEARNED)
        return state

    def load_state(self, state: dict[str, Array]) -> None:
        """Write a state into the core's memories."""
        self._model.load_state(state)
        self._upload()

    def memories(self) -> list[Memory]:
        """The memories that the host can reach, in the order of their numbers."""
        return self._memories

    def counters(self) -> dict[str, int]:
        """Cycles, accesses and operations since reset. Each wraps at `hardware.counter_bits`."""
        names = self._hardware.schedule.counter_names
        present = self.design.hardware.counter_bits
        return {each.name: self.get(each) for each in registers.counter_registers(names) if present}
