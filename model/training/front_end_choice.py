"""What `front_end.kind = 'auto'` stands for, and the modes of a front end that its data settles."""

import math
from typing import Any

import numpy as np

from spikewright.model.data.coding.front_end import calibrate, frame_grid
from spikewright.model.data.dataset import Dataset, Split
from spikewright.model.design.design import Design
from spikewright.model.design.keys import SOUND_RATE
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.edges.stage import CHANNELS_LIMIT
from spikewright.model.stages.filter_bank.sensor import WINDOWS
from spikewright.model.stages.shapes import Shape

_NARROW_TABLE_COLUMNS = 64
_SMALL_TABLE_ROWS = 500  # fewer are too few to compare the front ends on
_SMALL_TABLE_COLUMNS = 256
_WIDEST_CODED = 65_536  # features; the curves of more would pass the limit on synapses
_LEAST_IMAGE_SIDE = 12
_SIGNAL_CHANNELS_LIMIT = 128
_TRIAL_FEATURES = 4096
_TRIAL_SAMPLES = 512
_CLEAR_GAIN = 0.015  # the least gain in accuracy that overturns the usual choice
_BACKGROUND_INPUTS = 32  # from this many inputs, the selective rule subtracts a sample's lowest
_UNBEATEN = "no other was clearly better in a trial on training samples"
_SENSOR_BANK = {"kind": "filter-bank", "mode": "sensor"}


def _rule_may_choose(design: Design) -> bool:
    """A backbone finds its own features, so it takes the data as it is."""
    return bool(design.stage_kinds["rule"].model.compares_directions and not design.backbone.file)


def takes_event_words(design: Design) -> bool:
    """Whether recordings of events reach the design as words, and not as frames."""
    if design.front_end.kind != "auto":
        return design.front_end.kind == "events"
    asks_for_frames = design.data.frames != type(design.data).model_fields["frames"].default
    return _rule_may_choose(design) and not asks_for_frames


def _levels(design: Design, kind: str, features: Array) -> Array:
    """What a front end with its default keys makes of the samples that it is calibrated on."""
    keys = _SENSOR_BANK if kind == "filter-bank" else {"kind": kind}
    design = Design.model_validate(design.model_dump(mode="json") | {"front_end": keys})
    if kind in ("none", "columns") and features[0].size > _TRIAL_FEATURES:
        some = np.random.default_rng(0).permutation(features[0].size)[:_TRIAL_FEATURES]
        features = features.reshape(len(features), -1)[:, some]
    coding = calibrate(design.front_end, features, raster=False)
    samples = coding.apply(features)
    if not design.front_end.stage_kind:
        return samples
    inputs = samples.shape[2]
    shape = Shape(inputs, 2, 1, *frame_grid(coding, features.shape[1:], inputs))
    stage = design.front_end.stage_kind.model(design, shape.sample)
    stage.calibrate(samples)
    return np.asarray(stage.forward(samples))


def _neighbour_agrees(levels: Array, trial: Split) -> Array:
    """For each sample, whether the nearest other has its label, as a core would see them."""
    vectors = levels[:, 0].astype(np.float32)
    if vectors.shape[1] >= _BACKGROUND_INPUTS:
        vectors -= vectors.min(axis=1, keepdims=True)
    vectors = np.sqrt(vectors)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    return np.asarray(trial.labels[cosines.argmax(axis=1)] == trial.labels)


def _candidates(train: Split) -> tuple[list[str], str]:
    """The front ends that can take these samples, with the usual one first, and why it is."""
    height, *rest = train.features.shape[1:]
    size = train.features[0].size
    plain = ["none", "columns"] if size <= _WIDEST_CODED else ["none"]
    may_be_signal = len(rest) <= 1 and math.prod(rest) < min(height, _SIGNAL_CHANNELS_LIMIT + 1)
    signal = ["filter-bank"] if may_be_signal and height in WINDOWS else []
    if not rest:
        is_small = len(train) < _SMALL_TABLE_ROWS and size <= _SMALL_TABLE_COLUMNS
        if size <= _NARROW_TABLE_COLUMNS or is_small:
            long = signal if size > _NARROW_TABLE_COLUMNS else []
            return plain[::-1] + long, "a table's classes may differ in level or size"
        return plain + signal, _UNBEATEN
    if min(height, rest[0]) < _LEAST_IMAGE_SIDE and signal:
        return signal + plain, "the samples look like time × channels"
    has_pixels = len(rest) == 1 or (len(rest) == 2 and rest[1] <= CHANNELS_LIMIT)
    if has_pixels and min(height, rest[0]) >= _LEAST_IMAGE_SIDE and train.features.min() >= 0:
        return ["edges", *plain, *signal], "the samples are images"
    return plain + signal, _UNBEATEN


def _choose_by_trial(design: Design, train: Split) -> tuple[str, str]:
    """The usual front end, unless another is clearly better on a fixed draw of training samples."""
    (usual, *others), reason = _candidates(train)
    trial = train.take(np.random.default_rng(0).permutation(len(train))[:_TRIAL_SAMPLES])
    right = {
        kind: _neighbour_agrees(_levels(design, kind, trial.features), trial)
        for kind in ((usual, *others) if others else ())
    }
    for other in sorted(others, key=lambda kind: -right[kind].sum()):
        gain = int(right[other].sum()) - int(right[usual].sum())
        chance_gain = 2 * np.sqrt(np.sum(right[other] != right[usual]))
        if gain > max(chance_gain, _CLEAR_GAIN * len(trial)):
            shares = f"{right[other].mean():.0%} against {right[usual].mean():.0%}"
            return other, f"in a trial on training samples it beat '{usual}', {shares}"
    return usual, reason


def _choose_kind(design: Design, dataset: Dataset, train: Split) -> tuple[str, str]:
    shape = train.features.shape[1:]
    if "duration" in dataset.choices:
        return "events", "the data is address events"
    if design.data.rate or "rate" in dataset.choices:
        return "filter-bank", "the data is a sampled signal"
    may_choose = _rule_may_choose(design) and not dataset.is_raster
    is_raster = design.data.layout == "raster"
    fits_bank = shape[0] in WINDOWS and train.features[0, 0].size <= _SIGNAL_CHANNELS_LIMIT
    if may_choose and fits_bank and (is_raster or "hop" in dataset.choices):
        return "filter-bank", "the data is a sampled signal"
    is_backbones_table = design.backbone.file and len(shape) == 1
    if (may_choose or is_backbones_table) and not is_raster:
        return _choose_by_trial(design, train)
    return "none", ""


def choose_front_end(design: Design, dataset: Dataset, train: Split) -> tuple[dict[str, Any], str]:
    """The keys of `front_end` that the data settles, and a sentence if it chose the kind."""
    kind = design.front_end.kind
    reason = ""
    if kind == "auto":
        kind, reason = _choose_kind(design, dataset, train)
    keys = {"kind": kind}
    if kind == "filter-bank" and dict(design.front_end).get("mode", "auto") == "auto":
        rate = design.data.rate or dataset.choices.get("rate", 0)
        is_sound = rate >= SOUND_RATE and train.features[0, 0].size == 1
        keys["mode"] = "sound" if is_sound else "sensor"
        if reason and rate >= SOUND_RATE:
            reason = (
                "the data is sound" if is_sound else "several channels are taken for a sensor's"
            )
    return keys, reason and f"The front end is '{kind}': {reason}."
