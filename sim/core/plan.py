"""The whole of a core's check, as a value that any simulator can run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spikewright.model.chunks import ignore_progress
from spikewright.model.errors import CoreError
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.core.guards import check_guards
from spikewright.sim.core.lockstep import Lockstep, State
from spikewright.sim.core.random_stimulus import UNSEEN_SAMPLES, random_samples, random_state


@dataclass(frozen=True)
class CorePlan:
    """The whole of a core's check: a model to start from, and the samples to go through.

    The samples to learn and then those to predict form one sequence. It may be cut into `parts`
    of equal length, each for its own copy of the core, which starts from the model's state there.
    """

    model: Network
    samples: Array  # none if the core cannot learn
    targets: Array
    test_samples: Array
    random_states: int = 0  # random states to go on from, which reach what real runs rarely do
    parts: int = 1

    def _rows(self, part: int) -> tuple[slice, slice]:
        """A part's rows of `samples`, and of `test_samples`."""
        learned = len(self.samples)
        total = learned + len(self.test_samples)
        start = total * part // self.parts
        stop = total * (part + 1) // self.parts
        tests = slice(max(start - learned, 0), max(stop - learned, 0))
        return slice(min(start, learned), min(stop, learned)), tests

    def model_before(self, part: int) -> Network:
        """A copy of the model that has learned the samples of all earlier parts."""
        model = self.model.copy()
        if learned := self._rows(part)[0].start:
            model.learn(self.samples[:learned], self.targets[:learned])
        return model

    def run(
        self, lockstep: Lockstep, advance: Callable[[float], None] = ignore_progress, part: int = 0
    ) -> None:
        """Check the guards, learn, predict, and go on from each random state; or a part of that."""
        first_state = self.model.state()
        rows, test_rows = self._rows(part)
        samples = self.samples[rows]
        targets = self.targets[rows]
        tests = self.test_samples[test_rows]
        each = 1 / (len(self.samples) + len(self.test_samples))
        if part == 0:
            check_guards(lockstep, self.test_samples[0])
        lockstep.learned = rows.start
        lockstep.learn(samples, targets, lambda done: advance(done * len(samples) * each))
        if len(tests):
            lockstep.predict(tests, lambda done: advance(done * len(tests) * each), test_rows.start)
        lockstep.is_timing = False
        if part == self.parts - 1:
            self._run_random_states(lockstep, first_state)

    def _run_random_states(self, lockstep: Lockstep, first_state: State) -> None:
        model = lockstep.model
        generator = np.random.default_rng(model.design.seed)
        states = [model.state(), first_state]
        can_stream = lockstep.chip.streams_state
        for number in range(self.random_states):
            # Every other state goes over the bus, so that both ways are checked.
            lockstep.chip.streams_state = can_stream and number % 2 == 0
            lockstep.load(random_state(model, states[number % 4 == 3], generator))
            samples, targets = random_samples(model.shape, self.test_samples, generator)
            unseen, _ = random_samples(model.shape, self.test_samples, generator, UNSEEN_SAMPLES)
            try:
                lockstep.predict(unseen)
                if len(self.samples):
                    lockstep.learn(samples, targets)
                lockstep.predict(samples)
                if model.rule.adds_classes and number % 4 == 0:
                    lockstep.forget(int(targets[0]))
            except CoreError as error:
                raise CoreError(f"from random state {number}, {error}") from None
