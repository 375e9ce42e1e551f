"""The one path from `data.source` to a data set."""

from pathlib import Path

from spikewright.model.data.arrays import idx_files, read_idx_folder, read_npz
from spikewright.model.data.catalogue import KNOWN_NAMES, locate
from spikewright.model.data.dataset import Dataset
from spikewright.model.data.events import event_files, read_events
from spikewright.model.data.table import SUFFIXES, read_table, table_files
from spikewright.model.design import Data
from spikewright.model.errors import InputError, suggest


def load_dataset(settings: Data) -> Dataset:
    source = settings.source
    path = locate(source) if source in KNOWN_NAMES else Path(source)
    if not path.exists():
        raise InputError(
            f"data.source: {path} does not exist, and '{path.name}' is no known name. "
            + suggest(path.name, KNOWN_NAMES)
        )
    if path.is_dir() and idx_files(path):
        return read_idx_folder(path)
    if path.is_file() and path.suffix.lower() == ".npz":
        return read_npz(path)
    if table_files(path, "train") if path.is_dir() else path.suffix.lower() in SUFFIXES:
        return read_table(path, settings.label_column)
    if path.is_dir() and event_files(path)["train"]:
        return read_events(path, settings.frames)
    raise InputError(
        f"data.source: {path} is not data that Spikewright reads. Give an .npz or CSV file, or a "
        "folder of IDX files, of train.csv and test.csv, or of N-MNIST files by class."
    )
