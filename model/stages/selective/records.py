"""What the selective rule knows of each class: how far its samples usually lie from its neurons.

A class's *record* is its wins, the running mean of the distances at which it learned, and their
running mean deviation. The records say which samples are surprising, and which are unknown.
"""

from typing import NamedTuple

from spikewright.model.numeric.arithmetic import Array, widen
from spikewright.model.numeric.jit import inline, routine
from spikewright.model.stages.answers import CONFIDENCE_BITS
from spikewright.model.stages.selective.units import Constants, floor_log2

CLASS_WINS_BITS = 7
RECORD_FRACTION = 6  # extra bits of a mean, so that a 64th of a small difference still counts
SETTLED_WINS = 16  # a class with fewer is never surprised
LEAST_MARGIN_SHIFT = 8  # a 256th of distance is never a surprise, however alike the samples were
USUAL, FAIR, FAR, ALIEN = range(4)  # up to the mean; and past it by 0, 1 and 4 deviations


class Records(NamedTuple):
    """The state of each class, besides its neurons.

    Attributes:
        class_wins: The samples that it has learned, up to 127.
        class_spreads: The running mean of their distances, with `RECORD_FRACTION` more bits.
        class_deviations: The running mean of how far those were from that mean.
        rivals: The class whose neurons it may take while in unrest.
        unrest: How many more of its samples are compared with all neurons.
        alert: One value for all classes, which is high after a run of far samples.
    """

    class_wins: Array
    class_spreads: Array
    class_deviations: Array
    rivals: Array
    unrest: Array
    alert: Array


@inline
def update_record(
    fraction: int, wins: int, spread: int, deviation: int, distance: int
) -> tuple[int, int, int, int]:
    """A class's wins, spread and deviation after a sample at `distance`, and its surprise."""
    gap = (distance << RECORD_FRACTION) - spread
    beyond = gap - ((1 << fraction << RECORD_FRACTION) >> LEAST_MARGIN_SHIFT)
    surprise = int(gap > 0) + int(beyond > deviation) + int(beyond > 4 * deviation)
    shift = floor_log2(wins)
    moved = gap >> shift
    return (
        min(wins + 1, (1 << CLASS_WINS_BITS) - 1),
        spread + moved,
        deviation + ((abs(gap - moved) - deviation) >> shift),
        surprise if wins >= SETTLED_WINS else USUAL,
    )


@inline
def limit_deviations(rule: Constants) -> int:
    """How far a class's limit lies past its mean distance. Lateral inhibition lowers scores."""
    return 1 if rule.gain_gives_confidence else 2 if rule.reach else 3


@inline
def class_limit(rule: Constants, spread: int, deviation: int) -> int:
    """The score that few of a class's samples pass."""
    usual = (spread + deviation * limit_deviations(rule)) >> RECORD_FRACTION
    return usual + max((1 << rule.fraction) >> LEAST_MARGIN_SHIFT, 1)


@routine
def sum_limits(rule: Constants, records: Records) -> tuple[int, int]:
    """The sum of the limits of the classes that have seen a distance, and their number.

    While there are none, it is one limit of a half.
    """
    total = 0
    count = 0
    for label in range(len(records.class_wins)):
        if records.class_wins[label] > 1:
            spread = widen(records.class_spreads[label])
            total += class_limit(rule, spread, widen(records.class_deviations[label]))
            count += 1
    return (total, count) if count else (1 << (rule.fraction - 1), 1)


@inline
def confidence_of(score: int, own_limit: int, limits: int, classes: int) -> int:
    """limit / (limit + score), in 256ths, which is a half at the limit.

    That is the mean of the `limits` of this many `classes`, or for a class that is far wider than
    the others, 3/4 of its `own_limit`.
    """
    limit = max((own_limit - (own_limit >> 2)) * classes, limits)
    share = (limit << CONFIDENCE_BITS) // (limit + max(score, 0) * classes)
    return min(share, (1 << CONFIDENCE_BITS) - 1)
