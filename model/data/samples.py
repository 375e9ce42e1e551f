"""Reading new samples to classify, from a file or from memory, as the training data was read."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spikewright.model.data import images, sounds
from spikewright.model.data.dataset import Columns, check_features
from spikewright.model.data.events import recordings
from spikewright.model.data.events.reader import EventSensor
from spikewright.model.data.folders import files_below
from spikewright.model.data.npz import read_npy, read_npz_samples
from spikewright.model.data.tables.logs import tables_below
from spikewright.model.data.tables.matching import match_by_name
from spikewright.model.data.tables.reader import read_features
from spikewright.model.data.tables.text import table_suffix
from spikewright.model.data.windows import cut_windows
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_IN_MEMORY = "The input"


def _read_file(path: Path, shape: tuple[int, ...], columns: Columns, rate: int, hop: int) -> Array:
    if hop and (logs := tables_below(path)):
        rows = {log: read_features(log, columns, shape[1]) for log in logs}
        return np.concatenate([cut_windows(rows[log], shape[0], hop, log) for log in logs])
    if rate and (path.is_dir() or path.suffix.lower() in sounds.SUFFIXES):
        return sounds.read_sounds(path, rate, shape)
    if not (hop or rate) and (path.is_dir() or path.suffix.lower() in images.SUFFIXES):
        return images.read_images(path, shape)
    if table_suffix(path):
        return read_features(path, columns, math.prod(shape))
    if path.suffix.lower() == ".npy":
        return read_npy(path)
    if path.suffix.lower() != ".npz":
        raise InputError(
            f"{path} is not a file of samples that Spikewright reads. Give .npy, .npz or CSV, "
            "another table (.tsv, .txt, .data, .arff), or images or sounds like those of training."
        )
    features, names = read_npz_samples(path)
    if names and columns.names:
        return features[:, match_by_name(names, columns, path)]
    return features


def _select_columns(frame: Any, columns: Columns) -> Any:
    """The features of a DataFrame, or of one row of it, in the order of training."""
    is_row = not hasattr(frame, "columns")
    keys = list(frame.keys() if is_row else getattr(frame, "column_names", frame.columns))
    names = [str(key).strip() for key in keys]
    is_unnamed = keys == list(range(len(keys))) and not set(columns.names) <= set(names)
    if columns.names and not is_unnamed:
        positions = match_by_name(names, columns, _IN_MEMORY)
    elif len(keys) == columns.width:
        positions = columns.feature_positions()
    else:
        positions = list(range(len(keys)))
    if hasattr(frame, "iloc"):  # pandas lets names repeat
        return frame.iloc[positions] if is_row else frame.iloc[:, positions]
    return np.stack([np.asarray(frame[keys[position]]) for position in positions], axis=-1)


def _read_memory(samples: Any, columns: Columns) -> Array:
    if hasattr(samples, "columns") or hasattr(samples, "keys"):
        samples = _select_columns(samples, columns)
    try:
        features = np.asarray(samples)
    except ValueError:
        raise InputError(
            f"{_IN_MEMORY} has samples of different lengths. Give each the same features."
        ) from None
    try:
        return features.astype(np.float64) if features.dtype == object else features
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{_IN_MEMORY} holds a value that is no number ({error}). Correct or remove it."
        ) from None


def _find_recordings(source: Any, *, may_be_frames: bool) -> list[recordings.Source]:
    """The recordings of events in a folder, a file or memory. None, if they are samples already."""
    if isinstance(source, str | Path):
        path = Path(source)
        if path.is_dir() or path.suffix.lower() == ".bin":
            if not (files := files_below(path, recordings.SUFFIXES)):
                raise InputError(f"{path} holds no .bin or .npy files. Give a folder of them.")
            return list(files)
        if path.suffix.lower() == ".npy":
            source = read_npy(path)
        elif path.suffix.lower() == ".npz":
            source = read_npz_samples(path)[0]
    if recordings.are_events(source):
        return recordings.split_recordings(source)
    if not (may_be_frames or getattr(source, "dtype", None) == np.uint32):
        raise InputError(
            "The network was trained on events. Give N-MNIST files, or structured arrays with the "
            "fields x, y, t and p."
        )
    return []


def read_samples(
    source: str | Path | ArrayLike,
    feature_shape: tuple[int, ...],
    columns: Columns | None,
    *,
    rate: int = 0,
    hop: int = 0,
    sensor: EventSensor | None = None,
) -> Array:
    """Finite samples × `feature_shape`, one for each row of `source`.

    `source` is the path of a table, `.npy` or `.npz` file, image or folder of images; or an array,
    a list or a DataFrame. It may be a single sample. `columns` describes the training table, if
    there was one: named columns are then matched by name, and its label and dropped columns may be
    present or not. With a `rate`, it may be sound files. With a `hop`, rows are those of a log,
    and each window of them is a sample. With a `sensor`, it may be recordings of events.
    """
    columns = columns or Columns(names=())
    shape = tuple(feature_shape)
    count = math.prod(shape)
    if sensor and (found := _find_recordings(source, may_be_frames=not sensor.duration)):
        return sensor.samples(found, shape[0], _IN_MEMORY)
    if isinstance(source, str | Path):
        where = str(source)
        features = _read_file(Path(source), shape, columns, rate, hop)
    else:
        where = _IN_MEMORY
        features = _read_memory(source, columns)
    if hop and features.shape[1:] == shape[1:]:
        features = cut_windows(features, shape[0], hop, where)
    elif features.shape in (shape, (count,)):
        features = features[None]
    elif features.ndim == 1 and count == 1:
        features = features[:, None]
    if features.shape[1:] not in (shape, (count,)):
        raise InputError(
            f"{where}: shape {features.shape} is not samples × {shape}, as in training. Reshape it."
        )
    features = features.reshape(len(features), *shape)
    check_features(features, where)
    return features
