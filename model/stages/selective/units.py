"""The selective rule's arithmetic on single values. Each function is one hardware block's model.

A *level* is an input coded in 4 bits. A neuron's *distance* from a sample is 1 − cosine. Its *wins*
count the samples that it has learned, and its *age* is ⌊log₂ wins⌋. Its *spread* is the running
mean of the distances at which it won, and its *load* is their sum. Every threshold is a multiple of
a distance that the stream itself gave, so none needs setting for a data set.

docs/selective.md describes the whole rule.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.numeric.arithmetic import clamp
from spikewright.model.numeric.jit import inline
from spikewright.model.numeric.unit_length import ROOT_FRACTION, scale_sum

LEVEL_BITS = 4
CODER_INDEX_BITS = 5
# The level for an input's top 5 bits. A square root keeps faint inputs apart; the faintest give 0.
LEVEL_TABLE = np.rint(15 * np.sqrt((np.arange(32) + 0.5) / 32)).astype(np.int64) * (
    np.arange(32) > 0
)
WINS_BITS = 9
_LOG_TABLE = np.log2(np.arange(1 << WINS_BITS).clip(1)).astype(np.int64)
LOAD_EXTRA_BITS = 10  # a load is a sum of distances; all are halved when one reaches the top bit
AGE_SHIFT = 6  # each doubling of a neuron's wins scales its distance by a few parts in 2**6
SPREAD_SHIFT = 3  # leeway is an eighth of the spread
WINDOW_SHIFT = 2  # neurons within a quarter of the best rank get a current
MARGIN_SHIFT = 3  # a glance is trusted if the K-th cosine is an eighth below the best
RATE_BITS = 3  # the width of a move's shift
MOVE_DITHER_BITS = 4
# The 32nds of its distance that a neuron is spared, by the age of its class: a sample is about
# twice as far from one other as from what a whole class can explain.
YOUTH_TABLE = np.array([17, 15, 11, 6, 2, 0, 0, 0])
YOUTH_SHIFT = 5


class Constants(NamedTuple):
    """The settings of the rule, as its arithmetic takes them.

    Attributes:
        fraction: The fraction bits of a distance.
        level_shift: The left shift that turns a level into a weight in the compute format.
        zero_bits: The low bits that are zero in every weight in that format.
        learning_handicap: While learning, the 64ths of its distance that a neuron's rank gains for
            each unit of age.
        seniority: While predicting, the 64ths that it loses for each unit of age.
        senior_wins_ties: While predicting, each unit of age also takes one last bit off the rank.
        homeostasis: While predicting, an eighth of the spread is taken off the rank, as *leeway*.
        bounded_leeway: Leeway is at most an eighth of the distance.
        fastest_shift, slowest_shift: A neuron moves `2**-shift` of its way to a sample, with the
            shift held between these.
        split_ratio: A winner with over this many times the least load in its class is split: the
            sample gets a neuron of its own. 0 turns that off.
        stochastic: Moves are rounded stochastically, and not to nearest.
        merges: A recycled neuron is merged into its class, and not just dropped.
        reach: Neurons of a class that are fewer than this apart inhibit each other. 0: none do.
        gain_gives_confidence: What that inhibition explains also raises the confidence.
        keeps_records: Each class has a record of its samples' distances.
        adapts: Young classes get a head start, and surprising samples are judged.
        youth_shift: The right shift of a head start from `YOUTH_TABLE`.
    """

    fraction: int
    level_shift: int
    zero_bits: int
    learning_handicap: int
    seniority: int
    senior_wins_ties: bool
    homeostasis: bool
    bounded_leeway: bool
    fastest_shift: int
    slowest_shift: int
    split_ratio: int
    stochastic: bool
    merges: bool
    reach: int
    gain_gives_confidence: bool
    keeps_records: bool
    adapts: bool
    youth_shift: int


@inline
def floor_log2(value: int) -> int:
    """⌊log₂ value⌋, for a value below 2**9. Zero gives zero."""
    return int(_LOG_TABLE[value & ((1 << WINS_BITS) - 1)])


@inline
def code_input(raw: int, floor: int, peak: int) -> int:
    """The 4-bit level of the 8-bit input `raw`.

    Its sample's background, `floor`, is subtracted. The rest is doubled as often as it takes for
    the sample's `peak` to reach 128, and then compressed by a square root.
    """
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
    """The distance of a neuron from a sample, with `rule.fraction` fraction bits.

    `total` is their dot product. Each mantissa and exponent is an inverse length, from
    `inverse_root`. A negative cosine counts as 0.
    """
    one = 1 << rule.fraction
    mantissa = (weight_mantissa * input_mantissa) >> ROOT_FRACTION
    cosine = scale_sum(total, mantissa, weight_exponent + input_exponent, -rule.fraction, one)
    return one - max(cosine, 0)


@inline
def rank(
    rule: Constants, distance: int, wins: int, spread: int, learning: int, class_wins: int = 0
) -> int:
    """A neuron's distance, adjusted for its history: the variable threshold. The lowest wins.

    While `learning`, each win makes the next harder, which shares samples out among neurons. While
    predicting, a neuron with many wins is trusted more, and one whose samples lie far gets leeway.
    An outlier's spread dwarfs the distances among ordinary samples, so the distance bounds it. A
    class with few `class_wins` has had no chance to cover its samples, and gets a head start.
    """
    age = floor_log2(wins)
    aged = distance * age
    if learning:
        return distance + ((aged * rule.learning_handicap) >> AGE_SHIFT)
    reach = min(spread, distance) if rule.bounded_leeway else spread
    leeway = reach >> SPREAD_SHIFT if rule.homeostasis else 0
    trust = ((aged * rule.seniority) >> AGE_SHIFT) + age * rule.senior_wins_ties
    youth = distance * YOUTH_TABLE[floor_log2(class_wins)] >> rule.youth_shift if rule.adapts else 0
    return int(distance - trust - leeway - youth)


@inline
def is_crowded(best: int, last: int) -> bool:
    """Whether the K-th best cosine, `last`, is within an eighth of the `best`.

    If so, a glance at part of the inputs cannot tell the top K neurons from the others.
    """
    return best - last < best >> MARGIN_SHIFT


@inline
def inhibit(own: int, best: int) -> tuple[int, int]:
    """The input current and threshold of a neuron of rank `own`, when the lowest rank is `best`.

    The best neuron fires in every step. The current falls linearly with the rank, and is 0 from a
    quarter above the best.
    """
    window = max(best >> WINDOW_SHIFT, 1)
    return clamp(window - (own - best), 0, window), window


@inline
def credit_win(
    rule: Constants, wins: int, spread: int, load: int, gained: int, distance: int, cost: int
) -> tuple[int, int, int, int]:
    """Update a winner's statistics, and choose its learning rate: the metaplasticity.

    Args:
        rule: The constants.
        wins, spread, load: The winner's statistics so far.
        gained: The wins to add: 1 for a sample, or all those of a neuron that is merged into it.
        distance: What the spread moves toward: the sample's distance, or that neuron's spread.
        cost: What the load gains: the sample's distance, or that neuron's load.

    Returns:
        The new wins, spread and load, and the `shift` for `move_weight`.
    """
    wins = min(wins + gained, (1 << WINS_BITS) - 1)
    shift = clamp(floor_log2(wins) - floor_log2(gained), rule.fastest_shift, rule.slowest_shift)
    spread += (distance - spread + (1 << shift >> 1)) >> shift
    return wins, spread, min(load + cost, (1 << (rule.fraction + LOAD_EXTRA_BITS)) - 1), shift


@inline
def move_weight(rule: Constants, weight: int, level: int, shift: int, dither: int) -> int:
    """The weight after moving `2**-shift` of its way to an input's level.

    `dither` is `MOVE_DITHER_BITS` random bits, for stochastic rounding.
    """
    odd = 2 * dither + 1 if rule.stochastic else 1 << MOVE_DITHER_BITS
    offset = (odd << shift) >> (MOVE_DITHER_BITS + 1)
    return weight + (((level << rule.level_shift) - weight + offset) >> shift)
