"""Reader of logs: tables with a row and a label for each moment, cut into windows."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spikewright.model.data.dataset import Dataset
from spikewright.model.data.folders import paths_below, split_folders
from spikewright.model.data.tables.reader import read_tables, table_files
from spikewright.model.data.tables.text import table_suffix
from spikewright.model.data.windows import cut_labelled
from spikewright.model.design.keys import Data


def tables_below(path: Path) -> list[Path]:
    """The tables at or anywhere below `path`, in order of path. A README or licence is none."""
    return [
        each
        for each in paths_below(path)
        if table_suffix(each) and not each.name.lower().startswith(("readme", "licen"))
    ]


def log_files(path: Path) -> dict[str, list[Path]]:
    """The logs by split. Test logs are in a folder `test`, or have that word in their names."""
    if not path.is_dir():
        return {"train": tables_below(path), "test": []}
    found = {name: tables_below(root) for name, root in split_folders(path).items()}
    tests = found.get("test", table_files(path, "test"))
    return {"train": [each for each in found["train"] if each not in tests], "test": tests}


def read_logs(path: Path, settings: Data) -> Dataset:
    """The windows of one log, or of a folder of logs. No window spans two files or two labels."""
    files = log_files(path)
    window = settings.window
    hop = settings.hop or max(window // 2, 1)
    dataset, train_logs, test_logs = read_tables(files["train"], files["test"], settings)
    train, mixed = cut_labelled(train_logs, window, hop, path)
    test = cut_labelled(test_logs, window, hop, path)[0] if test_logs else None
    notes = [
        f"Logs for training: {len(train_logs):,}. For testing: {len(test_logs):,}.",
        *dataset.notes,
        f"A sample is {window} rows, and one starts every {hop}. That gives {len(train):,} for "
        f"training, and leaves out {mixed:,} in which the label changes.",
    ]
    labels = np.concatenate([log.labels for log in train_logs])
    if lost := np.setdiff1d(labels, train.labels).tolist():
        notes.append(f"No window has the labels {lost} throughout, so they are not learned.")
    choices = dataset.choices | {"window": window, "hop": hop}
    return replace(dataset, train=train, test=test, choices=choices, notes=notes)
