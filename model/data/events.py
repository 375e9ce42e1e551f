"""Reader of N-MNIST recordings: five bytes an event, from a sensor of 34 × 34."""

from pathlib import Path

import numpy as np

from spikewright.model.data.dataset import Dataset, Split, check_size, make_split
from spikewright.model.data.folders import class_files, folder_labels
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

SENSOR = 34
INPUTS = 2 * SENSOR * SENSOR
RECORDING_BYTES_LIMIT = 1 << 28
_OVERFLOW_Y = 240  # an event with this y is no spike: it makes all later events later
_OVERFLOW_MICROSECONDS = 1 << 13


def read_recording(path: Path, frames: int) -> Array:
    """Event counts, frames × (polarity, y, x), in equal slices of the recording's length."""
    size = path.stat().st_size
    if not 0 < size <= RECORDING_BYTES_LIMIT or size % 5:
        raise InputError(
            f"{path} is empty, truncated or over 256 MiB. Copy it again, or remove it."
        )
    events = np.fromfile(path, np.uint8).reshape(-1, 5).astype(np.int64)
    is_overflow = events[:, 1] == _OVERFLOW_Y
    if is_overflow.all():
        raise InputError(f"{path} has no events. Copy it again, or remove it.")
    delays = np.cumsum(is_overflow)[~is_overflow] * _OVERFLOW_MICROSECONDS
    x, y, high, middle, low = events[~is_overflow].T
    if max(x.max(), y.max()) >= SENSOR:
        raise InputError(f"{path} has events outside {SENSOR} × {SENSOR}. Is it an N-MNIST file?")
    microseconds = ((high & 0x7F) << 16 | middle << 8 | low) + delays
    frame = microseconds * frames // (microseconds.max() + 1)
    cells = frame * INPUTS + ((high >> 7) * SENSOR + y) * SENSOR + x
    counts = np.bincount(cells, minlength=frames * INPUTS)
    return counts.clip(max=255).astype(np.uint8).reshape(frames, INPUTS)


def event_files(folder: Path) -> dict[str, list[Path]]:
    """The recordings in a folder, by split, as `class_files` finds them."""
    return class_files(folder, {".bin"})


def read_events(folder: Path, frames: int) -> Dataset:
    """The data set in a folder of recordings, each as event counts in `frames` slices of time."""

    def read(files: list[Path]) -> Split:
        check_size(len(files) * frames * INPUTS, f"{folder}, at data.frames = {frames},")
        recordings = (read_recording(path, frames) for path in files)
        counts = np.fromiter(recordings, np.dtype((np.uint8, (frames, INPUTS))), len(files))
        return make_split(counts, folder_labels(files), str(folder))

    splits = {name: read(files) for name, files in event_files(folder).items() if files}
    return Dataset(splits["train"], splits.get("test"), is_raster=True)
