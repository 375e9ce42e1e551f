"""Recognising columns of numbers that count rows or tell the time.

Recordings are made class by class, so such a column gives the label away, and says nothing about a
new sample. A name alone is seldom evidence enough, since `index` and `time` also name measurements;
nor is order alone, since a file may be sorted by a feature.
"""

import re

import numpy as np

from spikewright.model.data.tables.spelling import words_of
from spikewright.model.numeric.arithmetic import Array

_UNITS = r"( (in )?(s|secs?|seconds|[munμ]s|msec|min|h|utc|unix))?"
_STAMP_NAME = re.compile(rf"(.* )?(time ?stamps?|date ?time|date|unix ?time){_UNITS}")
_TIME_NAME = re.compile(
    rf"((elapsed|epoch|sample|start|end|log|system|unix|rel) )?(time|t|ts|elapsed|epoch|uptime"
    rf"|clock|ticks?|millis|micros|ms|seconds|secs?)( elapsed)?{_UNITS}"
)
_ID_NAME = re.compile(r"unnamed 0|(.* )?id|imageid|rowid")
_COUNTER_NAME = re.compile(
    r"(index|idx|i|n|no|nr|num|number|row|line|counter|seq|sequence|frame|sample|step|packet"
    r"|record)( (index|idx|no|nr|num|number|counter))?"
)
_ROWS_TO_JUDGE = 20  # with fewer, a feature may step evenly by chance
_SHORTEST_RUN = 12  # a shorter cycle may be labels taken in turn, or a grid of settings
# Reasons for leaving a column out, as the user reads them.
_COUNTS = "it counts rows or time"
TIMES = "it holds times"
IDENTIFIERS = "it holds identifiers"


def are_whole(values: Array) -> bool:
    """Whether all the values are whole numbers."""
    return bool((values == np.rint(values)).all())


def _is_epoch(values: Array) -> bool:
    """Whether all are times from 2001 to 2039, in s, ms, µs or ns since 1970."""
    units = (1, 1e3, 1e6, 1e9)
    return any(1e9 * unit <= values.min() and values.max() < 2.2e9 * unit for unit in units)


def _one_way_share(steps: Array) -> float:
    """Of the steps that move, the share that go in the more common direction."""
    rises = int(np.count_nonzero(steps > 0))
    falls = int(np.count_nonzero(steps < 0))
    return max(rises, falls) / max(rises + falls, 1)


def _even_share(steps: Array, tolerance: float) -> float:
    """The share of steps within `tolerance` of the usual one, relatively."""
    usual = np.median(steps)
    return float(np.mean(abs(steps - usual) <= tolerance * abs(usual))) if usual else 0.0


def _steps_evenly(values: Array) -> bool:
    """Whether the values advance like a counter or a clock, with jitter, gaps and restarts."""
    steps = np.diff(values)
    if len(values) < _ROWS_TO_JUDGE:
        return len(values) >= 8 and values[0] in (0, 1) and bool((steps == 1).all())
    if _one_way_share(steps) < 1 - 1 / _SHORTEST_RUN:
        return False
    if len(values) < 3 * _ROWS_TO_JUDGE:  # sorted whole numbers often differ by 1
        return _even_share(steps, 1e-3) == 1 or (
            _even_share(steps, 0.5) > 0.9 and (values.min() in (0, 1) or abs(np.median(steps)) != 1)
        )
    return _even_share(steps, 0.5) > 0.75 and np.mean(steps == 0) < 0.05


def _is_shuffled_count(values: Array) -> bool:
    """Whether the values are those of an even counter, in another order."""
    return len(values) >= _ROWS_TO_JUDGE and _even_share(np.diff(np.sort(values)), 1e-3) == 1


def finite_values(values: Array) -> Array:
    """The values without NaN and infinity, as float64."""
    return np.asarray(values[np.isfinite(values)], np.float64)


def could_count(start: Array, name: str) -> bool:
    """Whether a column may be a counter or a clock, from its `name` and the `start` of its values.

    It is a quick test, which spares most columns the slower `why_not_a_feature`.
    """
    words = " ".join(words_of(name))
    if any(each.fullmatch(words) for each in (_STAMP_NAME, _TIME_NAME, _ID_NAME, _COUNTER_NAME)):
        return True
    values = finite_values(start[:200])
    if len(values) < 200 or _is_epoch(values) or _one_way_share(np.diff(values)) > 0.8:
        return True
    return are_whole(values) and len(np.unique(values)) == len(values)


def why_not_a_feature(values: Array, name: str, *, is_index: bool = False) -> str:
    """Why a column is a counter or a clock, as a clause for the user. Empty if it is neither.

    `is_index` marks a first column that the header leaves unnamed, as pandas and R do.
    """
    values = finite_values(values)
    if len(values) < 2:
        return ""
    words = " ".join(words_of(name))
    steps = np.diff(values)
    one_way = _one_way_share(steps) >= (0.8 if len(values) >= _ROWS_TO_JUDGE else 1)
    is_whole = are_whole(values)
    is_epoch = _is_epoch(values) and len(values) > 3
    if _STAMP_NAME.fullmatch(words) or (is_epoch and (one_way or "time" in words)):
        return TIMES
    if _TIME_NAME.fullmatch(words):
        # A lone T is as often a temperature, by which a file may be sorted.
        is_clock = one_way and len(values) > 3 and (words != "t" or _even_share(steps, 0.5) > 0.75)
        if is_clock or is_epoch or _is_shuffled_count(values):
            return TIMES
    is_id = is_index or bool(_ID_NAME.fullmatch(words))
    if words == "id":  # also a transistor's drain current
        is_id = one_way or len(np.unique(values)) == len(values)
    if is_whole and is_id:
        return IDENTIFIERS
    if is_whole and _COUNTER_NAME.fullmatch(words) and one_way and _even_share(steps, 0.5) > 0.6:
        return _COUNTS
    if _steps_evenly(values) or (
        is_whole and values.min() in (0, 1) and _is_shuffled_count(values)
    ):
        return _COUNTS
    return ""


def may_be_time(values: Array) -> bool:
    """Whether a column could be uneven times as well as a feature by which the file is sorted."""
    values = finite_values(values)
    if len(values) < 10 * _ROWS_TO_JUDGE:
        return len(values) > 3 and _is_epoch(values)
    return _is_epoch(values) or bool(np.mean(np.diff(values) > 0) > 0.97)
