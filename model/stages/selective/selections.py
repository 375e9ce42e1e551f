"""Counting the memory words that sets of neurons lie in, for every number of lanes at once.

A set touches one word for its first neuron, and one more wherever a word ends between a neuron and
the next. So a tally of those gaps serves any width of word, and lanes can change after training.
"""

import numpy as np

from spikewright.model.design.keys import LANES_LIMIT
from spikewright.model.numeric.arithmetic import Array, widen
from spikewright.model.numeric.jit import routine


def blank_tally(neurons: int) -> Array:
    """Gap − 1 × the neuron before the gap × (visits, rows). The widest gap stands for all wider."""
    return np.zeros((min(neurons, LANES_LIMIT), neurons, 2), np.int64)


@routine
def tally_words(tally: Array, members: Array, rows: int) -> None:
    """Note that `rows` rows are read for `members`, which are in ascending order."""
    widest = len(tally)
    for place in range(len(members)):
        before = widen(members[place - 1]) if place else 0
        gap = min(widen(members[place]) - before, widest) if place else widest
        tally[gap - 1, before, 0] += 1
        tally[gap - 1, before, 1] += rows


def take_words(tally: Array) -> tuple[Array, Array]:
    """Words visited and words read, for 1 lane, 2 lanes, and so on. The tally restarts at zero."""
    totals = np.zeros((len(tally), 2), np.int64)
    lanes = np.arange(1, len(tally) + 1)[:, None]
    for start in range(0, tally.shape[1], LANES_LIMIT):  # in bands, which bounds the memory used
        band = tally[:, start : start + LANES_LIMIT]
        at_least = band[::-1].cumsum(axis=0)[::-1]
        neurons = np.arange(band.shape[1])
        totals += at_least[lanes - 1 - (start + neurons) % lanes, neurons].sum(axis=1)
        band[band != 0] = 0
    return totals[:, 0], totals[:, 1]
