"""Running a core and the golden model on the same samples, and comparing all that they do."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spikewright.hw.hardware import Hardware
from spikewright.hw.host.driver import Chip
from spikewright.hw.host.links import CoreError, Link
from spikewright.hw.sequencer.schedule import CYCLES
from spikewright.hw.shell import registers
from spikewright.hw.shell.registers import HEADER_BYTES, PREDICT, RESULT
from spikewright.model.chunks import chunks, ignore_progress
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import PHASES, Phase
from spikewright.model.stages.learner import Learner
from spikewright.model.training.loop import copy_learner
from spikewright.sim.core.random_stimulus import random_samples, random_state

State = dict[str, Array]
_CHECKS = 20  # times that the state is dumped in a long run
_LEAST_CHUNK = 100
CYCLES_A_VALUE = 4  # to load or dump it


def affordable_samples(model: Learner, samples: Array, targets: Array | None, cycles: int) -> int:
    """How many of the samples a core learns, or without targets predicts, in about `cycles`."""
    trial = copy_learner(model)
    few = min(len(samples), 16)
    if targets is None:
        trial.predict(samples[:few])
    else:
        trial.learn(samples[:few], targets[:few])
    phase: Phase = "inference" if targets is None else "train"
    spent = Hardware(model).schedule.count(phase, trial.take_events(phase), few)[CYCLES]
    return min(int(cycles * few / spent), len(samples))


class Lockstep:
    """Each method raises `CoreError` at the first difference."""

    def __init__(self, model: Learner, link: Link) -> None:
        self.model = model
        self.schedule = Hardware(model).schedule
        self.first_state = model.state()
        link.set_timeout(0)
        self.chip = Chip(copy_learner(model), link)
        self.comparisons = 0
        self.learned = 0
        self.counts: dict[Phase, Counter[str]] = {phase: Counter() for phase in PHASES}
        for phase in PHASES:
            model.take_events(phase)

    def load(self, state: State) -> None:
        for each in (self.model, self.chip):
            each.load_state(state)

    def expect(self, what: str, found: object, expected: object) -> None:
        self.comparisons += 1
        if found != expected:
            raise CoreError(f"{what}: Verilog gives {found}, the model {expected}")

    def _difference(self, expected: State) -> str | None:
        found = self.chip.state()
        for name in [memory.name for memory in self.model.memories()] + ["samples_learned"]:
            if name in expected:
                self.comparisons += expected[name].size
                for place in np.argwhere(found[name] != expected[name])[:1]:
                    values = found[name][tuple(place)], expected[name][tuple(place)]
                    return (
                        f"{name}{place.tolist()}: Verilog gives {values[0]}, the model {values[1]}"
                    )
        return None

    def compare_state(self, when: str) -> None:
        if difference := self._difference(self.model.state()):
            raise CoreError(f"{when}, {difference}")

    def predicted_counts(self, phase: Phase, samples: int) -> dict[str, int]:
        counts = self.schedule.count(phase, self.model.take_events(phase), samples)
        self.chip.link.set_timeout(round(counts[CYCLES]))
        gains = {name: round(count) for name, count in counts.items()}
        self.counts[phase].update(gains)
        return gains

    def _compare_counters(self, when: str, before: dict[str, int], gains: dict[str, int]) -> None:
        wrap = 1 << self.model.design.hardware.counter_bits
        for name, value in self.chip.counters().items():
            self.expect(
                f"{when}, counter '{name}'", (value - before[name]) % wrap, gains[name] % wrap
            )

    def _find_first_difference(self, start: State, samples: Array, targets: Array) -> CoreError:
        """Halve the span between a state that agreed and one that did not."""
        first = 0
        count = len(samples)
        while True:
            half = slice(first, first + max(count // 2, 1))
            self.load(start)
            for each in (self.model, self.chip):
                each.learn(samples[half], targets[half])
            difference = self._difference(self.model.state())
            if count == 1:
                difference = difference or "a difference that loading the state cures"
                return CoreError(f"after training sample {self.learned + first}, {difference}")
            if difference:
                count //= 2
            else:
                first = half.stop
                count = count - count // 2
                start = self.model.state()

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        if not len(samples):
            return
        # Dumping a large state is slow, so it takes no more than a third of the time.
        dump = sum(array.size for array in self.first_state.values()) * CYCLES_A_VALUE
        worth_a_dump = affordable_samples(self.model, samples, targets, 2 * dump)
        for rows in chunks(len(samples), max(_LEAST_CHUNK, len(samples) // _CHECKS, worth_a_dump)):
            start = self.model.state()
            before = self.chip.counters()
            count = len(samples[rows])
            self.model.learn(samples[rows], targets[rows])
            gains = self.predicted_counts("train", count)
            self.chip.learn(samples[rows], targets[rows], lambda _: advance(1 / len(samples)))
            if self._difference(self.model.state()):
                raise self._find_first_difference(start, samples[rows], targets[rows])
            self.learned += count
            self._compare_counters(f"after {self.learned} training samples", before, gains)

    def predict(self, samples: Array, advance: Callable[[float], None] = ignore_progress) -> None:
        for rows in chunks(len(samples), _LEAST_CHUNK, advance):
            before = self.chip.counters()
            expected = self.model.predict(samples[rows])
            gains = self.predicted_counts("inference", len(expected))
            for n, found in enumerate(self.chip.predict(samples[rows])):
                self.expect(f"the prediction for test sample {rows.start + n}", found, expected[n])
            self._compare_counters(f"after {rows.start + len(expected)} predictions", before, gains)
        self.compare_state("after predicting")

    def _check_bad_packets(self, sample: Array) -> None:
        chip = self.chip
        outputs = self.model.shape.outputs
        status = registers.STATUS
        body = chip.packets(sample[None])[0][HEADER_BYTES:]
        first_bad = outputs if self.schedule.learns else 0
        labels = [first_bad, PREDICT - 1, *(1 << bit for bit in range(16) if 1 << bit >= outputs)]
        packets = {
            "bad_length": [
                b"\0",
                b"\0\0",
                b"\0\0" + body[:-1],
                b"\xff\xff" + body + b"\7",
                body * 5 + b"123",
            ],
            "bad_label": [label.to_bytes(HEADER_BYTES, "little") + body for label in labels],
        }
        for error, examples in packets.items():
            flag = 1 << status.fields[error].low
            for packet in examples:
                self.expect(
                    f"a packet with {error}", chip.link.send(packet), 1 << RESULT[error].low
                )
            chip.put(status, ~flag & 0xFF)
            self.expect(f"the status after {error}", chip.get(status), flag)
            chip.put(status, flag)
            self.expect("the cleared status", chip.get(status), 0)

    def _check_registers(self) -> None:
        chip = self.chip
        link = self.chip.link
        one = np.ones(1, int)
        for register in (registers.SEED, registers.SAMPLES_LEARNED, registers.CONTROL):
            kept = chip.get(register)
            mask = 1 if register.fields else 0xFFFFFFFF
            for value in (0x5A5A5A5A, 0xA5A5A5A5, kept):
                chip.put(register, value)
                self.expect(f"register '{register.name}'", chip.get(register), value & mask)
        known = [*registers.REGISTERS, *registers.counter_registers(list(chip.counters()))]
        for offset in range(0, 1 << registers.ADDRESS_BITS, 4):
            access = next((each.access for each in known if each.offset == offset), "")
            if "read" not in access:
                self.expect(f"a read at {offset:#x}", link.read(offset, 1), None)
            if "write" not in access:
                self.expect(f"a write at {offset:#x}", link.write(offset, one), False)
        memories = self.model.memories()
        word = registers.WINDOW.fields["word"]
        outside = [
            (len(memories), 0),
            *((1 << bit, 0) for bit in range(8) if 1 << bit > len(memories)),
        ]
        for number, memory in enumerate(memories):
            depth = memory.depth(self.schedule.lanes)
            outside += [
                (number, n) for n in (depth, *(1 << b for b in range(word.bits))) if n >= depth
            ]
        for number, first in outside:
            chip.put(registers.WINDOW, number | first << word.low)
            refused = not link.write(registers.DATA.offset, one)
            self.expect(f"refusing word {first} of memory {number}", refused, True)

    def check_guards(self, sample: Array) -> None:
        """Malformed packets and accesses are flagged, and harm no state."""
        self._check_bad_packets(sample)
        self._check_registers()
        self.compare_state("after bad packets and accesses")


@dataclass(frozen=True)
class CorePlan:
    model: Learner
    samples: Array  # none if the core cannot learn
    targets: Array
    test_samples: Array
    random_states: int = 0  # random states to go on from, which reach what real runs rarely do

    def run(self, lockstep: Lockstep, advance: Callable[[float], None] = ignore_progress) -> None:
        share = len(self.samples) / (len(self.samples) + len(self.test_samples))
        lockstep.check_guards(self.test_samples[0])
        lockstep.learn(self.samples, self.targets, lambda done: advance(done * share))
        lockstep.predict(self.test_samples, lambda done: advance(done * (1 - share)))
        generator = np.random.default_rng(self.model.design.seed)
        states = [self.model.state(), lockstep.first_state]
        for number in range(self.random_states):
            lockstep.load(random_state(self.model, states[number % 4 == 3], generator))
            samples, targets = random_samples(self.model.shape, self.test_samples, generator)
            try:
                if len(self.samples):
                    lockstep.learn(samples, targets)
                lockstep.predict(samples)
            except CoreError as error:
                raise CoreError(f"from random state {number}, {error}") from None
