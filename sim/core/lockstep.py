"""Running a core and the golden model on the same samples, and comparing all that they do."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from spikewright.hw.hardware import Hardware, tally_events
from spikewright.hw.host.driver import Chip
from spikewright.hw.host.links import Link
from spikewright.hw.sequencer.schedule import CYCLES
from spikewright.hw.shell.chain import checksum_of
from spikewright.hw.shell.registers import RESULT
from spikewright.model.chunks import chunks, ignore_progress
from spikewright.model.errors import CoreError
from spikewright.model.network import RULE, Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import PHASES, Phase
from spikewright.model.stages.answers import USUAL_THRESHOLD, threshold_code

State = dict[str, Array]
_CHECKS = 20  # times that the state is dumped in a long run
_LEAST_CHUNK = 100
CYCLES_A_VALUE = 4  # to load or dump it over the bus
_CYCLES_TO_FORGET = 100  # at most, for each value and class


def affordable_samples(model: Network, samples: Array, targets: Array | None, cycles: int) -> int:
    """How many of the samples a core learns, or without targets predicts, in about `cycles`."""
    trial = model.copy()
    few = min(len(samples), 16)
    if targets is None:
        trial.predict(samples[:few])
    else:
        trial.learn(samples[:few], targets[:few])
    phase: Phase = "inference" if targets is None else "train"
    events = tally_events(model.design, trial.take_events(phase))
    spent = Hardware(model).schedule.count(phase, events, few)[CYCLES]
    return min(int(cycles * few / spent), len(samples))


class Lockstep:
    """A core and its model, which are given the same work and compared.

    Each method raises `CoreError` at the first difference. In a chain, the stages are compared in
    order, so that the message names the first that differs.

    Args:
        model: The network that the core was built from. The core starts from its state.
        link: Reaches the core's ports.

    Attributes:
        chip: The core's driver.
        comparisons: The values compared so far.
        counts: What each counter has gained in each phase.
        elapsed: The clock cycles that passed in each phase, if the link can see them.
        samples: The samples of each phase.
        is_timing: Whether `elapsed` and `samples` still count. Made-up samples should not.
        learned: The number of the next training sample, in messages.
    """

    def __init__(self, model: Network, link: Link) -> None:
        self.model = model
        self.schedule = Hardware(model).schedule
        self._values = sum(array.size for array in model.state().values())
        link.set_timeout(0)
        self.chip = Chip(model.copy(), link)
        self.comparisons = 0
        self.learned = 0
        self.counts: dict[Phase, Counter[str]] = {phase: Counter() for phase in PHASES}
        self.elapsed: Counter[Phase] = Counter()
        self.samples: Counter[Phase] = Counter()
        self.is_timing = True
        # Boundaries are worked out on a copy, so that no event counts twice.
        self._front = model.copy() if len(model.stages) > 1 else None
        for phase in PHASES:
            model.take_events(phase)

    def load(self, state: State) -> None:
        """Give both the model and the core this state."""
        for each in filter(None, (self.model, self.chip, self._front)):
            each.load_state(state)

    def expect(self, what: str, found: object, expected: object) -> None:
        """Compare one value, which `what` names."""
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
        """Compare all that the two keep between samples."""
        if difference := self._difference(self.model.state()):
            raise CoreError(f"{when}, {difference}")

    def predicted_counts(self, phase: Phase, samples: int) -> dict[str, int]:
        """What each counter must gain from the samples that the model has just had."""
        events = tally_events(self.model.design, self.model.take_events(phase))
        counts = self.schedule.count(phase, events, samples)
        self.chip.link.set_timeout(round(counts[CYCLES]))
        gains = {name: round(count) for name, count in counts.items()}
        self.counts[phase].update(gains)
        return gains

    def _in_stage(self, stage: str, difference: str) -> str:
        """Without counters there are no checksums, and so no telling which stage it was."""
        can_tell = self._front and self.model.design.hardware.counter_bits
        return f"the stage '{stage}' differs first: {difference}" if can_tell else difference

    def _gains(self, before: dict[str, int]) -> dict[str, int]:
        wrap = 1 << self.model.design.hardware.counter_bits
        return {name: (value - before[name]) % wrap for name, value in self.chip.counters().items()}

    def _differing_boundary(self, samples: Array, found: dict[str, int]) -> str | None:
        """The first stage whose output, by its checksum, is not the model's for these samples."""
        wrap = 1 << self.model.design.hardware.counter_bits
        outputs = self._front.boundaries(samples) if self._front and found else {}
        for name, stage in self.schedule.checksums.items() if outputs else ():
            self.comparisons += 1
            if found[name] != checksum_of(outputs[stage]) % wrap:
                return stage
        return None

    def _compare_boundaries(
        self, kind: str, first: int, samples: Array, found: dict[str, int]
    ) -> None:
        """After a difference, the samples go through again one at a time, to find which it was."""
        if not (stage := self._differing_boundary(samples, found)):
            return
        where = f"one of {kind} samples {first} to {first + len(samples) - 1}, but for none alone"
        for number, sample in enumerate(samples[:, None], first):
            before = self.chip.counters()
            self.chip.predict(sample)
            if alone := self._differing_boundary(sample, self._gains(before)):
                stage = alone
                where = f"{kind} sample {number}"
                break
        raise CoreError(self._in_stage(stage, f"its output is not the model's for {where}"))

    def _compare_counters(self, when: str, found: dict[str, int], gains: dict[str, int]) -> None:
        wrap = 1 << self.model.design.hardware.counter_bits
        for name in sorted(
            gains if found else (), key=lambda name: name not in self.schedule.owners
        ):
            what = self._in_stage(self.schedule.owners.get(name, RULE), f"{when}, counter '{name}'")
            self.expect(what, found[name], gains[name] % wrap)

    @contextmanager
    def _timing(self, phase: Phase, samples: int) -> Iterator[None]:
        start = self.chip.link.clock()
        yield
        if self.is_timing:
            self.elapsed[phase] += self.chip.link.clock() - start
            self.samples[phase] += samples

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
                when = f"after training sample {self.learned + first}"
                return CoreError(self._in_stage(RULE, f"{when}, {difference}"))
            if difference:
                count //= 2
            else:
                first = half.stop
                count = count - count // 2
                start = self.model.state()

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Learn the samples, and compare state, counters and checksums at up to 20 points."""
        if not len(samples):
            return
        # Dumping a large state is slow, so it takes no more than a third of the time.
        dump = self._values * (1 if self.chip.streams_state else CYCLES_A_VALUE)
        worth_a_dump = affordable_samples(self.model, samples, targets, 2 * dump)
        for rows in chunks(len(samples), max(_LEAST_CHUNK, len(samples) // _CHECKS, worth_a_dump)):
            start = self.model.state()
            before = self.chip.counters()
            count = len(samples[rows])
            self.model.learn(samples[rows], targets[rows])
            gains = self.predicted_counts("train", count)
            with self._timing("train", count):
                self.chip.learn(samples[rows], targets[rows], lambda _: advance(1 / len(samples)))
            found = self._gains(before)
            self._compare_boundaries("training", self.learned, samples[rows], found)
            if self._difference(self.model.state()):
                raise self._find_first_difference(start, samples[rows], targets[rows])
            self.learned += count
            self._compare_counters(f"after {self.learned} training samples", found, gains)

    def expected_results(self, samples: Array) -> Array:
        """The result word of each sample, from the model."""
        outputs, confidences = self.model.assess(samples)
        if not self.model.has_confidence:
            return outputs
        unknown = confidences < threshold_code(USUAL_THRESHOLD)
        words = outputs | unknown << RESULT["unknown"].low | confidences << RESULT["confidence"].low
        return np.asarray(words)

    def forget(self, output: int) -> None:
        """Erase a class, and compare the state."""
        self.model.forget(output)
        self.chip.link.set_timeout(_CYCLES_TO_FORGET * self._values * self.model.shape.outputs)
        self.chip.forget(output)
        self.compare_state(f"after forgetting output {output}")

    def predict(
        self, samples: Array, advance: Callable[[float], None] = ignore_progress, first: int = 0
    ) -> None:
        """Classify the samples, and compare each answer, the counters and the checksums.

        Messages number the samples from `first`.
        """
        for rows in chunks(len(samples), _LEAST_CHUNK, advance):
            number = first + rows.start
            before = self.chip.counters()
            expected = self.expected_results(samples[rows])
            gains = self.predicted_counts("inference", len(expected))
            with self._timing("inference", len(expected)):
                answers = self.chip.results(samples[rows])
            found = self._gains(before)
            self._compare_boundaries("test", number, samples[rows], found)
            for n, answer in enumerate(answers):
                what = self._in_stage(RULE, f"the prediction for test sample {number + n}")
                self.expect(what, RESULT["output"].of(answer), RESULT["output"].of(expected[n]))
                if answer != expected[n]:
                    self.expect(f"{what}, with its confidence", f"{answer:#x}", f"{expected[n]:#x}")
            self._compare_counters(f"after {number + len(expected)} predictions", found, gains)
        self.compare_state("after predicting")
