"""Coding whole numbers of any range as tuning curves, which two front ends do.

A cosine sees neither a sample's size nor its offset. Here each column has a few inputs, and its
value decides which two of them are active, so that every difference in value turns the sample.
"""

import numpy as np

from spikewright.model.chunks import map_rows
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import inline, kernel
from spikewright.model.stages.activity import Memory

VARYING_COLUMNS = "varying_columns"  # an event: a column that was not constant in training is coded
SEGMENT_BITS = 5
SEGMENTS = 1 << SEGMENT_BITS  # a column has one knot more
PLACE_BITS = 10
STEP_BITS = 6  # of the distance from one curve's centre to the next
RISING = np.rint(255 * np.sin(np.pi * (np.arange(1 << STEP_BITS) + 0.5) / (2 << STEP_BITS)) ** 2)
RISING = RISING.astype(np.uint8)
_LEAST_CURVES = 5
_LEAST_INPUTS = 32  # a table of few columns gets more curves, and so finer steps
_QUANTILES = np.array([0, 1 / 256, 1 / 64, *np.arange(1, 16) / 16, 63 / 64, 255 / 256, 1])
_BULK = (3, -4)  # the quantiles 1/16 and 15/16
_LONGEST_STRETCH = 0.25  # of the bulk's span
_RANK_SHARE = 0.25  # the weight of a stretch's share of the samples, against that of its length


def _choose_knots(quantiles: Array) -> Array:
    """The values at evenly spaced places, for a column with these quantiles.

    The stretch between two quantiles gets room for its length, but only up to a limit, so that an
    outlier cannot squeeze the other values together. It also gets some for its share of the
    samples, which keeps small values apart where a column spans several decades.
    """
    lengths = np.diff(quantiles)
    if not lengths.any():
        return quantiles[:1]
    usual = lengths[lengths > 0]
    span = quantiles[_BULK[1]] - quantiles[_BULK[0]] or np.quantile(usual, 0.5, method="lower")
    room = (1 - _RANK_SHARE) * np.minimum(lengths / span, _LONGEST_STRETCH)
    room += _RANK_SHARE * np.diff(_QUANTILES)
    ends = np.cumsum([0, *room[lengths > 0]])
    places = np.linspace(0, ends[-1], SEGMENTS + 1)
    return np.asarray(np.ceil(np.interp(places, ends, np.unique(quantiles)).round(3)))


@inline
def find_place(value: int, knots: Array) -> int:
    """Where a value lies among a column's knots, by bisection: from 0 to 2**PLACE_BITS - 1."""
    low = np.int64(knots[0])
    high = np.int64(knots[SEGMENTS])
    place = 0
    for bit in range(PLACE_BITS - 1, -1, -1):
        trial = place | 1 << bit
        is_knot = bit >= PLACE_BITS - SEGMENT_BITS
        middle = knots[trial >> PLACE_BITS - SEGMENT_BITS] if is_knot else low + high + 1 >> 1
        is_above = value >= middle
        place = trial if is_above else place
        low = middle if is_above else low
        high = high if is_above else middle
    return int(place)


@kernel
def _light(table: Array, knots: Array, curves: int) -> Array:
    levels = np.zeros((len(table), len(knots), curves), np.uint8)
    for row in range(len(table)):
        for column in range(len(knots)):
            if knots[column, 0] != knots[column, SEGMENTS]:
                distance = find_place(table[row, column], knots[column]) * (curves - 1)
                rising = RISING[distance >> PLACE_BITS - STEP_BITS & (1 << STEP_BITS) - 1]
                levels[row, column, distance >> PLACE_BITS] = 255 - rising
                levels[row, column, (distance >> PLACE_BITS) + 1] = rising
    return levels


class TuningCurves:
    """Each column's value becomes a *place* in its range, which lights the two nearest curves.

    A constant column lights none, since it would only make all samples look more alike.

    Args:
        columns: The values in a sample. Each is signed, and has 32 bits.

    Attributes:
        curves: The inputs of each column: cos² curves, with centres evenly spaced in its range.
        knots: For each column, its values at evenly spaced places.
        memory: Holds the knots.
    """

    def __init__(self, columns: int) -> None:
        self.curves = max(_LEAST_CURVES, _LEAST_INPUTS // columns)
        self.knots = np.zeros((columns, SEGMENTS + 1), np.int32)
        self.memory = Memory("knots", self.knots.size, 1, 32, signed=True)

    def calibrate(self, table: Array) -> None:
        """Choose the knots from rows of training values."""
        ranks = np.rint(_QUANTILES * (len(table) - 1)).astype(int)
        for column, quantiles in enumerate(np.sort(table, axis=0)[ranks].T.astype(np.float64)):
            self.knots[column] = _choose_knots(quantiles)

    @property
    def varying_columns(self) -> int:
        """How many columns light any curve."""
        return int(np.count_nonzero(self.knots[:, 0] != self.knots[:, -1]))

    def light(self, table: Array) -> Array:
        """Levels, as samples × 1 × inputs. A value past the training range counts as its end."""
        levels = map_rows(_light, np.ascontiguousarray(table), self.knots, self.curves)
        return levels.reshape(len(table), 1, len(self.knots) * self.curves)
