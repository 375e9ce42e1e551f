"""Two plain classifiers, scored on a scenario's own split to show what its data allows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spikewright.model.chunks import chunks, evenly_spaced
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.training.scenario import Scenario

_PRODUCTS = 4_000_000_000  # the most that 1-NN may take: a fraction of a second
_STORED_SAMPLES = 20_000
_LEAST_TESTED = 1000
_CHUNK_VALUES = 1 << 21


class _Vectors:
    """Samples as float vectors. Columns in unlike units are standardised."""

    def __init__(self, sample: Array, *, raster: bool, mixes_units: bool) -> None:
        self._raster = raster
        self._type = np.float64 if mixes_units else np.float32
        vectors = self._flatten(sample)
        self._mean = vectors.mean(axis=0)
        spread = vectors.std(axis=0) if mixes_units else np.abs(vectors).max()
        self._scale = np.where(spread > 0, spread, 1)

    def _flatten(self, features: Array) -> Array:
        summed = features.sum(axis=1, dtype=self._type) if self._raster else features
        return summed.reshape(len(features), -1).astype(self._type)

    def __call__(self, features: Array) -> Array:
        vectors = self._flatten(features)
        vectors -= self._mean
        vectors /= self._scale
        return vectors


def _nearest(references: Array, features: Array, as_vectors: _Vectors) -> Array:
    """For each sample, the reference at the least Euclidean distance."""
    halves = (references**2).sum(axis=1) / 2
    rows = chunks(len(features), max(1, _CHUNK_VALUES // max(references.shape)))
    return np.concatenate(
        [(halves - as_vectors(features[part]) @ references.T).argmin(axis=1) for part in rows]
    )


def score_baselines(
    scenario: Scenario, rule_inputs: Sequence[Array] = ()
) -> dict[str, dict[str, Any]]:
    """The accuracy of `class_means` and of `nearest_neighbour`, on the features as given.

    Behind any stage but `columns`, they get the levels that the rule gets instead. `rule_inputs`
    has those, if a run kept them.

    Both see the whole training stream at once. On large data, the nearest neighbour takes evenly
    spaced samples of both splits, and `train_samples` and `test_samples` say how many.
    """
    features = scenario.train_features
    test_features = scenario.test_features
    rows = np.concatenate([task.rows for task in scenario.tasks])
    raster = scenario.codebook.coding.raster
    mixes_units = scenario.codebook.coding.mixes_units
    if len(scenario.design.stage_kinds) > 1 + (scenario.design.front_end.kind == "columns"):
        if not rule_inputs:
            parts = [*(task.samples for task in scenario.tasks), scenario.test_samples]
            rule_inputs = list(map(scenario.new_network().rule_input, parts))
        features = np.concatenate(rule_inputs[:-1])
        test_features = rule_inputs[-1]
        rows = np.arange(len(rows))
        raster = True
        mixes_units = False
    targets = np.concatenate([task.targets for task in scenario.tasks])
    tests = len(scenario.test_targets)
    pairs = max(_PRODUCTS // features[0].size, 1)
    affordable = max(pairs // min(tests, _LEAST_TESTED), 1)
    stored = evenly_spaced(len(rows), min(affordable, _STORED_SAMPLES))
    tested = evenly_spaced(tests, pairs // len(stored))
    as_vectors = _Vectors(features[rows[stored]], raster=raster, mixes_units=mixes_units)

    present = np.unique(targets)
    means = np.stack(
        [features[rows[targets == target]].mean(axis=0, dtype=np.float64) for target in present]
    )
    by_means = present[_nearest(as_vectors(means), test_features, as_vectors)]
    references = as_vectors(features[rows[stored]])
    by_neighbour = targets[stored][_nearest(references, test_features[tested], as_vectors)]
    return {
        "class_means": {
            "accuracy": float(np.mean(by_means == scenario.test_targets)),
            "train_samples": len(rows),
            "test_samples": tests,
        },
        "nearest_neighbour": {
            "accuracy": float(np.mean(by_neighbour == scenario.test_targets[tested])),
            "train_samples": len(stored),
            "test_samples": len(tested),
        },
    }
