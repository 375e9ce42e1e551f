"""Choosing how features become the 8-bit levels that a chip takes in."""

from typing import Any

import numpy as np

from spikewright.model.data.coding.levels import ScaledCoding
from spikewright.model.data.coding.tuning_curves import ColumnCoding
from spikewright.model.data.coding.waves import WaveCoding
from spikewright.model.data.dataset import Split
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

InputCoding = ScaledCoding | ColumnCoding | WaveCoding
_NARROW_TABLE_COLUMNS = 64
_SMALL_TABLE_ROWS = 500  # fewer are too few to compare the codings on
_SMALL_TABLE_COLUMNS = 256
_WIDEST_CODED = 65_536  # features; the curves of more would pass the limit on synapses
_TRIAL_FEATURES = 4096
_TRIAL_SAMPLES = 512
_CLEAR_GAIN = 0.015  # the least gain in accuracy that overturns the usual choice
_BACKGROUND_INPUTS = 32  # from this many inputs, the selective rule subtracts a sample's lowest


def _neighbour_agrees(levels: Array, labels: Array) -> Array:
    """For each sample, whether the nearest other has its label, as a core would see them."""
    vectors = levels[:, 0].astype(np.float32)
    if vectors.shape[1] >= _BACKGROUND_INPUTS:
        vectors -= vectors.min(axis=1, keepdims=True)
    vectors = np.sqrt(vectors)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    return np.asarray(labels[cosines.argmax(axis=1)] == labels)


def choose_front_end(train: Split) -> tuple[str, str]:
    """What `auto` stands for with a rule that compares directions, and the reason.

    A narrow or small table gets `columns`, and other data `none`, unless the other is clearly
    better on a fixed draw of the training samples.
    """
    width = train.features[0].size
    if width > _WIDEST_CODED:
        return "none", f"{width:,} features are too many for tuning curves"
    is_small = len(train) < _SMALL_TABLE_ROWS and width <= _SMALL_TABLE_COLUMNS
    is_table = train.features.ndim == 2 and (width <= _NARROW_TABLE_COLUMNS or is_small)
    generator = np.random.default_rng(0)
    trial = train.take(generator.permutation(len(train))[:_TRIAL_SAMPLES])
    if width > _TRIAL_FEATURES:
        some = generator.permutation(width)[:_TRIAL_FEATURES]
        trial = Split(trial.features.reshape(len(trial), -1)[:, some], trial.labels)
    right = {
        kind: _neighbour_agrees(
            calibrate(kind, trial.features, raster=False).apply(trial.features), trial.labels
        )
        for kind in ("columns", "none")
    }
    usual = "columns" if is_table else "none"
    other = "none" if is_table else "columns"
    gain = int(right[other].sum()) - int(right[usual].sum())
    chance_gain = 2 * np.sqrt(np.sum(right[other] != right[usual]))
    if gain > max(chance_gain, _CLEAR_GAIN * len(trial)):
        shares = f"{right[other].mean():.0%} against {right[usual].mean():.0%}"
        return other, f"in a trial on training samples it beat '{usual}', {shares}"
    if is_table:
        return usual, "a table's classes may differ in level or size"
    return usual, "tuning curves were not clearly better in a trial on training samples"


def restore_coding(fields: dict[str, Any]) -> InputCoding:
    """The coding that has these fields."""
    if "amplitude" in fields:
        return WaveCoding(**fields)
    return ColumnCoding(**fields) if "knots" in fields else ScaledCoding(**fields)


def calibrate(kind: str, features: Array, *, raster: bool) -> InputCoding:
    """The coding for the front end `kind`, with ranges from `features`.

    These are the training features, and no label plays a part. `raster` says that a sample's first
    axis is time.
    """
    if raster and features.ndim < 3:
        raise InputError("data.layout = 'raster' needs samples × steps × inputs. Use 'vector'.")
    if kind == "filter-bank":
        return WaveCoding.calibrate(features)
    if kind != "columns":  # another stage in the core takes scaled levels too
        return ScaledCoding.calibrate(features, raster=raster)
    if raster:
        raise InputError("front_end.kind = 'columns' takes no raster. Use 'none'.")
    return ColumnCoding.calibrate(features)
