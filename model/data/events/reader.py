"""Recordings of address events as samples: lists of words, or frames of counts."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spikewright.model.data.dataset import Dataset, check_size, make_split
from spikewright.model.data.events.recordings import (
    N_MNIST_SIDE,
    SUFFIXES,
    Recording,
    Source,
    read_recording,
)
from spikewright.model.data.events.words import pack_events
from spikewright.model.data.folders import class_files, folder_labels
from spikewright.model.design.keys import Data
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_USUAL_EVENTS_LIMIT = 1 << 16
_USUAL_WORDS_LIMIT = 1 << 29  # in all recordings together
_WHOLE_SHARE = 0.95  # of the recordings, which the default duration holds whole
_OTHER_UNIT = 100  # times too short or too long
type Labelled = tuple[Sequence[Source], Array]


class EventSensor(NamedTuple):
    """What turns a sensor's recordings into samples.

    Attributes:
        width: Its pixels in a row.
        height: Its rows.
        duration: The time that a word's ticks span, in the units of `t`. At 0, samples are frames.
    """

    width: int
    height: int
    duration: float

    def _count(self, events: Recording, frames: int) -> Array:
        """Frames × (polarity, y, x), in equal slices of the recording's length."""
        times = events["t"]
        length = times.max() + 1 if times.dtype.kind == "i" else times.max() or 1
        frame = np.minimum(times * frames // length, frames - 1).astype(np.int64)
        pixels = ((2 * frame + events["p"]) * self.height + events["y"]) * self.width + events["x"]
        is_inside = (events["x"] < self.width) & (events["y"] < self.height)
        counts = np.bincount(pixels[is_inside], minlength=2 * frames * self.height * self.width)
        return counts.clip(max=255).astype(np.uint8).reshape(frames, -1)

    def _pack(
        self, recordings: Iterable[Recording], shape: tuple[int, int], where: object
    ) -> Array:
        words = np.empty(shape, np.uint32)
        spans = []
        for row, events in zip(words, recordings, strict=True):
            row[:] = pack_events(events, self.duration, len(row))
            spans.append(np.ptp(events["t"]))
        usual = np.median(spans)
        if usual and not 1 / _OTHER_UNIT < usual / self.duration < _OTHER_UNIT:
            raise InputError(
                f"{where}: a recording spans about {usual:.3g} units of time, and data.duration is "
                f"{self.duration:.3g}. Give both in one unit, and one sample in each recording."
            )
        return words

    def samples(self, sources: Sequence[Source], length: int, where: object) -> Array:
        """A sample for each recording, of `length` words or frames."""
        recordings = map(read_recording, sources)
        if self.duration:
            check_size(len(sources) * length, f"{where}, at data.window = {length},")
            return self._pack(recordings, (len(sources), length), where)
        inputs = 2 * self.height * self.width
        check_size(len(sources) * length * inputs, f"{where}, at data.frames = {length},")
        counts = (self._count(each, length) for each in recordings)
        return np.fromiter(counts, np.dtype((np.uint8, (length, inputs))), len(sources))


def labelled_event_files(folder: Path) -> dict[str, Labelled]:
    """The recordings in a folder and their labels, by split, as `class_files` finds them."""
    splits = class_files(folder, SUFFIXES)
    return {name: (files, folder_labels(files)) for name, files in splits.items() if files}


def _survey(sources: Sequence[Source]) -> Array:
    """For each recording: the width and height that it needs, its duration, and its events."""
    return np.array(
        [
            (each["x"].max() + 1, each["y"].max() + 1, np.ptp(each["t"]), len(each["t"]))
            for each in map(read_recording, sources)
        ]
    )


def read_events(
    splits: Mapping[str, Labelled], settings: Data, where: object, *, as_words: bool
) -> Dataset:
    """The data set of these recordings. Training ones set any size or duration left out.

    Each becomes a list of words if `as_words`, and else event counts in `data.frames` frames.
    """
    training = splits["train"][0]
    size = settings.sensor_size
    if not size and isinstance(training[0], Path) and training[0].suffix.lower() == ".bin":
        size = (N_MNIST_SIDE, N_MNIST_SIDE)
    if as_words or not size:
        widths, heights, durations, counts = _survey(training).T
        size = size or (int(widths.max()), int(heights.max()))
    choices: dict[str, object] = {"sensor_size": size}
    notes = [f"The sensor has {size[0]} × {size[1]} pixels."]
    duration = 0.0
    length = settings.frames
    if as_words:
        duration = settings.duration or float(np.quantile(durations, _WHOLE_SHARE)) or 1.0
        limit = min(_USUAL_EVENTS_LIMIT, _USUAL_WORDS_LIMIT // len(training))
        length = settings.window or min(int(counts.max()), limit)
        choices |= {"duration": duration, "window": length}
        notes.append(f"A sample is up to {length:,} events, over {duration:.6g} units of time.")
        if thinned := int(np.count_nonzero(counts > length)):
            notes.append(f"Recordings thinned evenly to that, by data.window: {thinned:,}.")
    sensor = EventSensor(*size, duration)
    read = {
        name: make_split(sensor.samples(sources, length, where), labels, str(where))
        for name, (sources, labels) in splits.items()
    }
    return Dataset(read["train"], read.get("test"), not as_words, choices, notes)
