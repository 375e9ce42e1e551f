"""Choosing the samples to learn and those to score, and holding some out where needed."""

import numpy as np

from spikewright.model.data.dataset import CLASSES_LIMIT, Dataset, Split
from spikewright.model.data.windows import overlaps
from spikewright.model.design.keys import Data
from spikewright.model.errors import InputError

_HELD_OUT_SHARE = 6
_TEST_SPLIT, _VALIDATION_SPLIT = range(2)  # each seeds a generator of its own


def _hold_out(split: Split, purpose: int) -> tuple[Split, Split]:
    """A sixth of each class. The design's seed plays no part, so all runs are scored alike.

    Of windows, it is the last sixth, and those that overlap it are dropped.
    """
    generator = np.random.default_rng(purpose)
    held = np.zeros(len(split), bool)
    for label in np.unique(split.labels):
        rows = np.flatnonzero(split.labels == label)
        rows = generator.permutation(rows) if split.starts is None else rows[::-1]
        held[rows[: min(-(-len(rows) // _HELD_OUT_SHARE), len(rows) - 1)]] = True
    rest = split.take(~(held if split.starts is None else overlaps(split, held)))
    if lost := np.setdiff1d(split.labels, rest.labels).tolist():
        raise InputError(
            f"All windows of {lost} overlap, so none can be held out to test on. Record more, or "
            "use a shorter data.window."
        )
    return rest, split.take(held)


def choose_splits(dataset: Dataset, settings: Data) -> tuple[Split, Split]:
    """The samples to learn, and those that `data.evaluate_on` scores."""
    train = dataset.train
    test = dataset.test
    count = len(np.unique(train.labels))
    if not 2 <= count <= CLASSES_LIMIT:
        raise InputError(
            f"{settings.source} has {count} different labels, and 2 to {CLASSES_LIMIT:,} classes "
            "are supported. Check that the labels name classes."
        )
    if test is None:
        train, test = _hold_out(train, _TEST_SPLIT)
    if settings.evaluate_on == "validation":
        return _hold_out(train, _VALIDATION_SPLIT)
    if test.features.shape[1:] != train.features.shape[1:]:
        raise InputError(
            f"Training samples have shape {train.features.shape[1:]}, and test samples "
            f"{test.features.shape[1:]}. Save both alike."
        )
    unknown = set(np.unique(test.labels).tolist()) - set(np.unique(train.labels).tolist())
    if unknown:
        raise InputError(
            f"The test label {min(unknown)!r} is not among the training labels. Spell both sets "
            "alike, or remove those test samples."
        )
    return train, test
