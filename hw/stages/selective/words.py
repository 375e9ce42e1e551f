"""The words of weights that a rule's selections lie in, for every number of lanes at once.

A selection touches one word for its first neuron, and one more wherever a word ends between a
neuron and the next. So its gaps serve any width of word, and lanes can change after training.
"""

import numpy as np

from spikewright.model.stages.activity import Events
from spikewright.model.stages.selections import WIDEST_GAP, Selections

WORD_EVENTS = ("words_visited", "words_read")


def count_words(selections: Selections) -> Events:
    """The words that hold a selected neuron, and the reads of those: for 1 lane, 2, and so on."""
    gaps = selections.gaps
    totals = np.zeros((len(gaps), 2), np.int64)
    lanes = np.arange(1, len(gaps) + 1)[:, None]
    for start in range(0, gaps.shape[1], WIDEST_GAP):  # in bands, which bounds the memory used
        band = gaps[:, start : start + WIDEST_GAP]
        at_least = band[::-1].cumsum(axis=0)[::-1]
        neurons = np.arange(band.shape[1])
        totals += at_least[lanes - 1 - (start + neurons) % lanes, neurons].sum(axis=1)
    return dict(zip(WORD_EVENTS, totals.T, strict=True))
