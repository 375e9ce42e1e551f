"""Finding the utterances in a long recording: stretches that stand out from the background."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikewright.model.numeric.arithmetic import Array

FRAMES_A_SECOND = 100
_SMOOTHED_FRAMES = 3
_BACKGROUND_FRAMES = 150  # on each side, or a window if that is longer
_EDGE_DB = 6  # above the background, where an utterance starts and ends
_PEAK_DB = 12  # which it must reach somewhere
_RANGE_DB = 70  # what lies further below the recording's peak is background, even amid silence
_PAUSE_FRAMES = 20  # a shorter gap is within a word, like that before the t of "eight"
_LEAST_FRAMES = 7  # anything shorter is a click
_MARGIN_FRAMES = 2
_LONGEST_WINDOWS = 1.5  # a longer stretch is cut at its longest gap


def _rolling(values: Array, reach: int) -> Array:
    """For each value, a row of it and `reach` more on either side."""
    return sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1)


def _split_long(runs: Array, longest: float) -> list[Array]:
    """Runs of sound, as rows of first frame and end, in groups that are short or have no gap."""
    groups = []
    pending = [runs]
    while pending:
        group = pending.pop()
        if len(group) == 1 or group[-1, 1] - group[0, 0] <= longest:
            groups.append(group)
        else:
            cut = 1 + np.argmax(group[1:, 0] - group[:-1, 1])
            pending += [group[cut:], group[:cut]]
    return groups


def find_utterances(powers: Array, window: float) -> list[tuple[int, int]]:
    """The first frame and the end of each utterance.

    Args:
        powers: The variance of the sound in each frame.
        window: The length of a training sample, in frames.
    """
    if not powers.any():
        return []
    smooth = _rolling(powers, _SMOOTHED_FRAMES // 2).mean(axis=1)
    levels = 10 * np.log10(np.maximum(smooth / smooth.max(), 10 ** (-_RANGE_DB / 10)))
    above = levels - _rolling(levels, max(_BACKGROUND_FRAMES, round(window))).min(axis=1)
    runs = np.flatnonzero(np.diff(above > _EDGE_DB, prepend=False, append=False)).reshape(-1, 2)
    runs = runs[[above[first:end].max() > _PEAK_DB for first, end in runs]]
    if not len(runs):
        return []
    phrases = np.split(runs, 1 + np.flatnonzero(runs[1:, 0] - runs[:-1, 1] >= _PAUSE_FRAMES))
    groups = [group for each in phrases for group in _split_long(each, _LONGEST_WINDOWS * window)]
    return [
        (max(int(group[0, 0]) - _MARGIN_FRAMES, 0), int(group[-1, 1]) + _MARGIN_FRAMES)
        for group in groups
        if group[-1, 1] - group[0, 0] >= min(_LEAST_FRAMES, window / 2)
    ]
