"""Which neurons a rule reads together.

A *selection* is a set of neurons whose weights are read for the same inputs. What that costs
depends on how close together the neurons lie, so the gaps between them are counted.
"""

from dataclasses import dataclass

import numpy as np

from spikewright.model.numeric.arithmetic import Array, widen
from spikewright.model.numeric.jit import routine

WIDEST_GAP = 256  # stands for all wider gaps, and for the start of a selection


@dataclass(frozen=True)
class Selections:
    """A tally of selections. It is an event, but one with more detail than a count.

    Attributes:
        gaps: Gap − 1 × the neuron before that gap × (selections, inputs read for them).
    """

    gaps: Array

    @classmethod
    def blank(cls, neurons: int) -> Selections:
        """An empty tally for a layer of this many neurons."""
        return cls(np.zeros((min(neurons, WIDEST_GAP), neurons, 2), np.int64))


@routine
def note_selection(gaps: Array, members: Array, inputs: int) -> None:
    """Note that `members`, which are in ascending order, are read for this many inputs."""
    widest = len(gaps)
    count = len(members)
    if count > 1 and widen(members[-1]) - widen(members[0]) == count - 1:  # as they mostly are
        run = gaps[0][members[0] : members[-1]]
        for n in range(len(run)):
            run[n, 0] += 1
            run[n, 1] += inputs
        count = 1
    for place in range(count):
        before = widen(members[place - 1]) if place else 0
        gap = min(widen(members[place]) - before, widest) if place else widest
        gaps[gap - 1, before, 0] += 1
        gaps[gap - 1, before, 1] += inputs
