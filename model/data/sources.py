"""The one path from `data.source` to a data set."""

from pathlib import Path

from spikewright.model.data.catalogue import locate
from spikewright.model.data.dataset import Dataset
from spikewright.model.data.events.reader import labelled_event_files, read_events
from spikewright.model.data.events.recordings import split_recordings
from spikewright.model.data.idx import idx_files, read_idx_folder
from spikewright.model.data.images import image_files, read_image_folders
from spikewright.model.data.npz import read_npz, read_npz_events
from spikewright.model.data.sounds import read_sound_folders, sound_files
from spikewright.model.data.tables.logs import log_files, read_logs
from spikewright.model.data.tables.reader import read_table, table_files
from spikewright.model.data.tables.text import table_suffix
from spikewright.model.design.keys import KNOWN_NAMES, Data
from spikewright.model.errors import InputError, suggest


def load_dataset(settings: Data, *, as_words: bool = False) -> Dataset:
    """Read `settings.source`, whatever its form. The result says which choices were made.

    Recordings of events become frames, unless `as_words`.
    """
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
        if not (arrays := read_npz_events(path)):
            return read_npz(path, settings.keep_labels)
        splits = {name: (split_recordings(x), y) for name, (x, y) in arrays.items()}
        return read_events(splits, settings, path, as_words=as_words)
    is_sound = path.is_dir() and sound_files(path)["train"]
    if settings.window and not is_sound and log_files(path)["train"]:
        return read_logs(path, settings)
    if table_files(path, "train") if path.is_dir() else table_suffix(path):
        return read_table(path, settings)
    if is_sound:
        return read_sound_folders(path, settings)
    if path.is_dir() and image_files(path)["train"]:
        return read_image_folders(path)
    if path.is_dir() and "train" in (files := labelled_event_files(path)):
        return read_events(files, settings, path, as_words=as_words)
    raise InputError(
        f"data.source: {path} is not data that Spikewright reads. Give an .npz file, a table "
        "(.csv, .tsv, .txt, .data or .arff, gzipped or not), or a folder of IDX files, of "
        "train.csv and test.csv, or of images, sounds or events in one folder a class. "
        "A folder of logs needs data.window."
    )
