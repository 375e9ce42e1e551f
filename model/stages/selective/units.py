"""The selective rule's arithmetic on single values. Each function is one hardware block's model.

A distance is 1 − cosine. Every threshold is a multiple of a distance that the stream itself gave,
so none needs setting for a data set.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.numeric.arithmetic import clamp
from spikewright.model.numeric.jit import inline
from spikewright.model.numeric.unit_length import ROOT_FRACTION, scale_sum

LEVEL_BITS = 4
CODER_INDEX_BITS = 5
# A square root, which keeps faint inputs apart. The first entry silences the faintest.
LEVEL_TABLE = np.rint(15 * np.sqrt((np.arange(32) + 0.5) / 32)).astype(np.int64) * (
    np.arange(32) > 0
)
WINS_BITS = 9
_LOG_TABLE = np.log2(np.arange(1 << WINS_BITS).clip(1)).astype(np.int64)
LOAD_EXTRA_BITS = 10  # a load is a sum of distances; all are halved when one reaches the top bit
AGE_SHIFT = 6  # each doubling of a neuron's wins scales its distance by a few parts in 2**6
SPREAD_SHIFT = 3
WINDOW_SHIFT = 2
MARGIN_SHIFT = 3
RATE_BITS = 3
MOVE_DITHER_BITS = 4


class Constants(NamedTuple):
    fraction: int  # of a distance
    level_shift: int  # from an input level to a weight in the compute format
    learning_handicap: int
    seniority: int
    senior_wins_ties: bool
    homeostasis: bool
    bounded_leeway: bool
    fastest_shift: int  # a neuron moves 2**−shift of its way to a sample
    slowest_shift: int
    split_ratio: int
    stochastic: bool


@inline
def floor_log2(value: int) -> int:
    """Of a value below 2**9. Zero gives zero."""
    return int(_LOG_TABLE[value & ((1 << WINS_BITS) - 1)])


@inline
def code_input(raw: int, floor: int, peak: int) -> int:
    """The level of an input, above its sample's floor and shifted so that the peak fills a byte."""
    lifted = ((raw - floor) & 0xFF) << (7 - floor_log2((peak - floor) & 0xFF))
    return int(LEVEL_TABLE[(lifted & 0xFF) >> (8 - CODER_INDEX_BITS)])


@inline
def match(
    rule: Constants,
    total: int,
    weight_mantissa: int,
    weight_exponent: int,
    input_mantissa: int,
    input_exponent: int,
) -> int:
    """The distance of a neuron from a sample, given their dot product and inverse lengths."""
    one = 1 << rule.fraction
    mantissa = (weight_mantissa * input_mantissa) >> ROOT_FRACTION
    cosine = scale_sum(total, mantissa, weight_exponent + input_exponent, -rule.fraction, one)
    return one - max(cosine, 0)


@inline
def rank(rule: Constants, distance: int, wins: int, spread: int, learning: int) -> int:
    """The distance as it competes: the variable threshold. The lowest wins.

    While learning, each win makes the next harder, which shares samples out among neurons. While
    predicting, a neuron with many wins is trusted more, and one whose samples lie far gets leeway.
    An outlier's spread dwarfs the distances among ordinary samples, so the distance bounds it.
    """
    age = floor_log2(wins)
    aged = distance * age
    if learning:
        return distance + ((aged * rule.learning_handicap) >> AGE_SHIFT)
    reach = min(spread, distance) if rule.bounded_leeway else spread
    leeway = reach >> SPREAD_SHIFT if rule.homeostasis else 0
    trust = ((aged * rule.seniority) >> AGE_SHIFT) + age * rule.senior_wins_ties
    return distance - trust - leeway


@inline
def is_crowded(best: int, last: int) -> bool:
    """Whether a glance's best cosine and its K-th best are too close for the mask to be trusted."""
    return best - last < best >> MARGIN_SHIFT


@inline
def inhibit(own: int, best: int) -> tuple[int, int]:
    """A neuron's drive and threshold: the best fires in every step, one a window behind in none."""
    window = max(best >> WINDOW_SHIFT, 1)
    return clamp(window - (own - best), 0, window), window


@inline
def credit_win(
    rule: Constants, wins: int, spread: int, load: int, gained: int, distance: int, cost: int
) -> tuple[int, int, int, int]:
    """A neuron's wins, spread and load after it takes `gained` samples, and how far it moves."""
    wins = min(wins + gained, (1 << WINS_BITS) - 1)
    shift = clamp(floor_log2(wins) - floor_log2(gained), rule.fastest_shift, rule.slowest_shift)
    spread += (distance - spread + (1 << shift >> 1)) >> shift
    return wins, spread, min(load + cost, (1 << (rule.fraction + LOAD_EXTRA_BITS)) - 1), shift


@inline
def move_weight(rule: Constants, weight: int, level: int, shift: int, dither: int) -> int:
    """The weight after 2**−shift of its way to the level."""
    odd = 2 * dither + 1 if rule.stochastic else 1 << MOVE_DITHER_BITS
    offset = (odd << shift) >> (MOVE_DITHER_BITS + 1)
    return weight + (((level << rule.level_shift) - weight + offset) >> shift)
