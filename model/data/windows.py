"""Cutting logs, which have a row for each moment, into windows that are samples."""

from itertools import pairwise

import numpy as np

from spikewright.model.data.dataset import Split, check_size
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array


def _gather(rows: Array, starts: Array, window: int, where: object) -> Array:
    check_size(len(starts) * window * rows.shape[1], f"{where}, cut into windows,")
    return rows[starts[:, None] + np.arange(window)]


def cut_windows(rows: Array, window: int, hop: int, where: object) -> Array:
    """Windows × `window` × columns: one from every `hop`-th row that has enough rows after it."""
    if len(rows) < window:
        raise InputError(f"{where} has {len(rows)} rows, and a window needs {window}. Give more.")
    return _gather(rows, np.arange(0, len(rows) - window + 1, hop), window, where)


def cut_labelled(logs: list[Split], window: int, hop: int, where: object) -> tuple[Split, int]:
    """The windows that lie within one log and have one label, and how many had several."""
    labels = np.concatenate([log.labels for log in logs])
    edges = np.cumsum([0, *map(len, logs)])
    starts = np.concatenate(
        [np.arange(first, end - window + 1, hop) for first, end in pairwise(edges)]
    )
    stretch = np.cumsum(np.concatenate([[False], labels[1:] != labels[:-1]]))
    kept = starts[stretch[starts] == stretch[starts + window - 1]]
    if not len(kept):
        raise InputError(
            f"{where}: no {window} rows in a row have one label. Use a shorter data.window."
        )
    rows = np.concatenate([log.features for log in logs])
    return Split(_gather(rows, kept, window, where), labels[kept], kept), len(starts) - len(kept)


def overlaps(split: Split, chosen: Array) -> Array:
    """For each window, whether it shares a row with one that the mask `chosen` selects."""
    assert split.starts is not None
    window = split.features.shape[1]
    others = split.starts[chosen]
    first = np.searchsorted(others, split.starts - window, side="right")
    return np.asarray(first < np.searchsorted(others, split.starts + window))
