"""The whole of a core's check, as a value that any simulator can run."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spikewright.model.chunks import ignore_progress
from spikewright.model.errors import CoreError
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.core.guards import check_guards
from spikewright.sim.core.lockstep import Lockstep
from spikewright.sim.core.random_stimulus import UNSEEN_SAMPLES, random_samples, random_state


@dataclass(frozen=True)
class CorePlan:
    """The whole of a core's check: a model to start from, and the samples to go through."""

    model: Network
    samples: Array  # none if the core cannot learn
    targets: Array
    test_samples: Array
    random_states: int = 0  # random states to go on from, which reach what real runs rarely do

    def run(self, lockstep: Lockstep, advance: Callable[[float], None] = ignore_progress) -> None:
        """Check the guards, learn, predict, and go on from each random state."""
        share = len(self.samples) / (len(self.samples) + len(self.test_samples))
        check_guards(lockstep, self.test_samples[0])
        lockstep.learn(self.samples, self.targets, lambda done: advance(done * share))
        lockstep.predict(self.test_samples, lambda done: advance(done * (1 - share)))
        lockstep.cycles_per_sample = {
            phase: lockstep.elapsed[phase] / count for phase, count in lockstep.samples.items()
        }
        generator = np.random.default_rng(self.model.design.seed)
        states = [self.model.state(), lockstep.first_state]
        can_stream = lockstep.chip.streams_state
        for number in range(self.random_states):
            # Every other state goes over the bus, so that both ways are checked.
            lockstep.chip.streams_state = can_stream and number % 2 == 0
            lockstep.load(random_state(self.model, states[number % 4 == 3], generator))
            samples, targets = random_samples(self.model.shape, self.test_samples, generator)
            unseen, _ = random_samples(
                self.model.shape, self.test_samples, generator, UNSEEN_SAMPLES
            )
            try:
                lockstep.predict(unseen)
                if len(self.samples):
                    lockstep.learn(samples, targets)
                lockstep.predict(samples)
                if self.model.rule.adds_classes and number % 4 == 0:
                    lockstep.forget(int(targets[0]))
            except CoreError as error:
                raise CoreError(f"from random state {number}, {error}") from None
