"""Reading labelled samples for a trained network, in any form that training reads."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from spikewright.model.data import images, sounds
from spikewright.model.data.catalogue import locate
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.dataset import Columns, Split, make_split
from spikewright.model.data.events import recordings
from spikewright.model.data.folders import class_files, folder_labels
from spikewright.model.data.idx import idx_files, read_idx_folder
from spikewright.model.data.npz import read_npz_events, read_npz_split
from spikewright.model.data.samples import read_samples
from spikewright.model.data.tables.labels import check_label
from spikewright.model.data.tables.logs import log_files, tables_below
from spikewright.model.data.tables.matching import match_by_name
from spikewright.model.data.tables.reader import read_labelled_tables, table_files
from spikewright.model.data.tables.roles import match_name
from spikewright.model.data.tables.spelling import LABEL_NAMES
from spikewright.model.data.tables.text import table_suffix
from spikewright.model.data.windows import cut_labelled
from spikewright.model.design.keys import KNOWN_NAMES, Data
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

SplitName = Literal["train", "test"]
_IN_MEMORY = "The input"
_TITLES = {"train": "training", "test": "test"}
log = logging.getLogger(__name__)


def _choose[Part](parts: Mapping[str, Part], split: SplitName, path: Path) -> Part | None:
    """The part for `split`, or the other if that is all there is."""
    present = {name: part for name, part in parts.items() if part}
    if len(present) > 1:
        log.info("Taking the %s samples of %s.", _TITLES[split], path.name)
    return present.get(split, next(iter(present.values()), None))


def _read_npz(path: Path, codebook: Codebook, settings: Data, split: SplitName) -> Split:
    if codebook.sensor and (events := _choose(read_npz_events(path), split, path)):
        return make_split(codebook.read(events[0]), events[1], str(path))
    found, names, keys = read_npz_split(path, split, settings.keep_labels)
    if keys[1:]:
        log.info("Taking %s of %s.", keys[0], path.name)
    if names and codebook.columns and codebook.columns.names:
        return Split(found.features[:, match_by_name(names, codebook.columns, path)], found.labels)
    return found


def _read_tables(paths: list[Path], codebook: Codebook, settings: Data) -> Split:
    shape = codebook.feature_shape
    count = int(np.prod(shape[1:] if codebook.hop else shape))
    tables = read_labelled_tables(paths, codebook.columns or Columns(names=()), count, settings)
    if codebook.hop:
        return cut_labelled(tables, shape[0], codebook.hop, paths[0])[0]
    features = np.concatenate([table.features for table in tables])
    return Split(features, np.concatenate([table.labels for table in tables]))


def _read_folder(path: Path, codebook: Codebook, settings: Data, split: SplitName) -> Split | None:
    if idx_files(path):
        dataset = read_idx_folder(path)
        return _choose({"train": dataset.train, "test": dataset.test}, split, path)
    if codebook.hop:
        logs = _choose(log_files(path), split, path)
        return _read_tables(logs, codebook, settings) if logs else None
    suffixes = sounds.SUFFIXES if codebook.rate else images.SUFFIXES
    suffixes = recordings.SUFFIXES if codebook.sensor else suffixes
    if files := _choose(class_files(path, suffixes), split, path):
        return Split(np.concatenate([codebook.read(file) for file in files]), folder_labels(files))
    tables = _choose({name: table_files(path, name) for name in _TITLES}, split, path)
    tables = tables or (tables_below(path) if codebook.columns else [])
    return _read_tables(tables, codebook, settings) if tables else None


def _read_path(path: Path, codebook: Codebook, settings: Data, split: SplitName) -> Split:
    found = None
    if path.is_dir():
        found = _read_folder(path, codebook, settings, split)
    elif path.suffix.lower() == ".npz":
        found = _read_npz(path, codebook, settings, split)
    elif table_suffix(path):
        found = _read_tables([path], codebook, settings)
    if found is None:
        raise InputError(
            f"{path} holds no labelled samples like those of training. Give an .npz file with x "
            "and y, a table with its label column, or a folder with one folder a class. Or give "
            "all its samples one label with --label."
        )
    return Split(codebook.read(found.features), found.labels)


def _find_labels(samples: Any, codebook: Codebook) -> tuple[Any, Any]:
    """The samples and labels of a mapping with `x` and `y`, or of a DataFrame."""
    if isinstance(samples, Mapping) and {"x", "y"} == set(samples):
        return samples["x"], samples["y"]
    keys = list(getattr(samples, "column_names", getattr(samples, "columns", [])))
    columns = codebook.columns or Columns(names=())
    names = [str(key).strip() for key in keys]
    for name in filter(None, (columns.label_name, *LABEL_NAMES)):
        if name not in columns.names and (found := match_name(names, name)):
            return samples, samples[keys[found[0]]]
    raise InputError(f"{_IN_MEMORY} has no labels. Give `labels`, with one for each sample.")


def _as_labels(labels: Any, count: int, settings: Data) -> Array:
    array = np.full(count, labels) if np.ndim(labels) == 0 else np.asarray(labels)
    if array.dtype == object:
        array = np.array([str(each) if each is None else each for each in array.tolist()])
    if array.dtype.kind == "U":
        # A single label was typed, and is meant, however it reads.
        kept = [*settings.keep_labels, "none", *([labels] if isinstance(labels, str) else [])]
        for label in np.unique(array).tolist():
            check_label(label.strip(), _IN_MEMORY, kept)
    return array


def read_labelled(
    samples: Any, labels: Any, codebook: Codebook, settings: Data, split: SplitName
) -> Split:
    """Samples in the user's units, in their own order, each with its label.

    Args:
        samples: A known name, a path, an array, a DataFrame, or a mapping with `x` and `y`.
        labels: One for each sample, one for all, or None if `samples` has them.
        codebook: Says how the training data was read.
        settings: The design's `[data]` keys.
        split: The part to take, of data that has both a training and a test set.
    """
    if isinstance(samples, str | Path):
        is_known = str(samples) in KNOWN_NAMES and not Path(samples).exists()
        samples = locate(str(samples)) if is_known else Path(samples)
        if not samples.exists():
            raise InputError(f"{samples} does not exist. Give a file or a folder of samples.")
        if labels is None:
            return _read_path(samples, codebook, settings, split)
    elif labels is None:
        samples, labels = _find_labels(samples, codebook)
    where = str(samples) if isinstance(samples, Path) else _IN_MEMORY
    if codebook.hop and np.ndim(labels) and np.ndim(samples) == 2:  # a log, labelled row by row
        rows = read_samples(samples, codebook.feature_shape[1:], codebook.columns)
        whole = make_split(rows, _as_labels(labels, len(rows), settings), where)
        return cut_labelled([whole], codebook.feature_shape[0], codebook.hop, where)[0]
    features = codebook.read(samples)
    return make_split(features, _as_labels(labels, len(features), settings), where)
