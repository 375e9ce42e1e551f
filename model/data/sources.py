"""The one path from `data.source` to a data set."""

from pathlib import Path

from spikewright.model.data.catalogue import locate
from spikewright.model.data.dataset import Dataset
from spikewright.model.data.events import event_files, read_events
from spikewright.model.data.idx import idx_files, read_idx_folder
from spikewright.model.data.images import image_files, read_image_folders
from spikewright.model.data.npz import read_npz
from spikewright.model.data.sounds import read_sound_folders, sound_files
from spikewright.model.data.tables.logs import log_files, read_logs
from spikewright.model.data.tables.reader import read_table, table_files
from spikewright.model.data.tables.text import table_suffix
from spikewright.model.design.keys import KNOWN_NAMES, Data
from spikewright.model.errors import InputError, suggest


def load_dataset(settings: Data) -> Dataset:
    """Read `settings.source`, whatever its form. The result says which choices were made."""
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
        return read_npz(path, settings.keep_labels)
    is_sound = path.is_dir() and sound_files(path)["train"]
    if settings.window and not is_sound and log_files(path)["train"]:
        return read_logs(path, settings)
    if table_files(path, "train") if path.is_dir() else table_suffix(path):
        return read_table(path, settings)
    if path.is_dir() and event_files(path)["train"]:
        return read_events(path, settings.frames)
    if is_sound:
        return read_sound_folders(path, settings)
    if path.is_dir() and image_files(path)["train"]:
        return read_image_folders(path)
    raise InputError(
        f"data.source: {path} is not data that Spikewright reads. Give an .npz file, a table "
        "(.csv, .tsv, .txt, .data or .arff, gzipped or not), or a folder of IDX files, of "
        "train.csv and test.csv, or of images, sounds or N-MNIST files in one folder a class. "
        "A folder of logs needs data.window."
    )
