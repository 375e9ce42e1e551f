"""Reader of sound files: one folder a class to train on, or any folder or file to classify.

A recording becomes floats from -1 to 1, at one rate and of one length. Sound has one channel. Files
that are too slow for it are a sensor's, and keep their channels apart and their means.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spikewright.model.data.dataset import Dataset, check_size
from spikewright.model.data.folders import (
    class_files,
    files_below,
    note_other_files,
    split_by_folder,
)
from spikewright.model.design.keys import LOWEST_RATE, SOUND_RATE, WINDOW_LIMIT, Data
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

SUFFIXES = {".flac", ".wav"}
RECORDING_VALUES_LIMIT = 1 << 26
_USUAL_RATE_LIMIT = 16_000  # speech has little above 8 kHz, and a core's time grows with the rate
_STEREO_RATE = 4000  # several channels at a lower rate are no microphones
_WHOLE_SHARE = 0.95  # of the recordings, which the default window holds whole
_LONG_WINDOWS = 3  # a recording of more windows than this is hardly one sample
_WINDOWS_A_SECOND = 10  # the default window is a whole number of tenths of a second


class _Header(NamedTuple):
    rate: int
    seconds: float
    channels: int


@contextmanager
def open_sound(path: Path) -> Iterator[Any]:
    """The `soundfile.SoundFile` of a recording that is not empty."""
    import soundfile  # slow to import, and most commands read no sound

    try:
        with soundfile.SoundFile(path) as sound:
            if not sound.frames:
                raise InputError(f"{path} is empty. Replace or remove it.")
            yield sound
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path} cannot be read ({error.error_string}). Replace or remove it."
        ) from None


def _read_header(path: Path) -> _Header:
    with open_sound(path) as sound:
        if sound.frames * sound.channels > RECORDING_VALUES_LIMIT:
            raise InputError(
                f"{path} has over {RECORDING_VALUES_LIMIT:,} values. Give one short recording in "
                "each file, or classify it with `predict --each`."
            )
        if sound.samplerate < LOWEST_RATE:
            raise InputError(
                f"{path} has {sound.samplerate} values a second, and the least is {LOWEST_RATE}. "
                "Save a slower signal as a table, and set data.window."
            )
        return _Header(sound.samplerate, sound.frames / sound.samplerate, sound.channels)


def _resample(wave: Array, count: int) -> Array:
    """The same sound in `count` values, with nothing above what they can hold."""
    if count == len(wave):
        return wave
    return np.fft.irfft(np.fft.rfft(wave, axis=0, norm="forward"), count, 0, norm="forward")


def _fit(wave: Array, window: int, *, is_sound: bool) -> Array:
    """The `window` values with the most energy, or all of them and then no change."""
    if len(wave) <= window:
        return np.pad(wave, ((0, window - len(wave)), (0, 0)), "constant" if is_sound else "edge")
    changes = (np.diff(wave, axis=0, prepend=wave[:1]) ** 2).sum(axis=1)
    energy = np.concatenate([[0], np.cumsum(changes)])
    start = int(np.argmax(energy[window:] - energy[:-window]))
    return wave[start : start + window]


def read_values(sound: Any, count: int) -> Array:
    """The next `count` moments of an open sound, or all that are left: moments × channels."""
    wave: Array = sound.read(count, always_2d=True)
    if not len(wave) or not np.isfinite(wave).all():
        raise InputError(
            f"{sound.name} is cut short, or holds NaN or infinity. Replace or remove it."
        )
    return wave


def as_sample(wave: Array, ratio: float, shape: tuple[int, ...], where: object) -> Array:
    """Moments × channels as one sample of this shape, at `ratio` times their rate."""
    is_sound = len(shape) == 1
    if is_sound:
        # Without its mean, a microphone's offset makes no click where the silence starts.
        wave = wave.mean(axis=1, keepdims=True) - wave.mean()
    elif wave.shape[1] != shape[1]:
        raise InputError(
            f"{where} has {wave.shape[1]} channels, and the training files have {shape[1]}. Record "
            "all alike."
        )
    wave = _resample(wave, max(round(len(wave) * ratio), 1))
    return _fit(wave, shape[0], is_sound=is_sound).reshape(shape).astype(np.float32)


def _read_wave(path: Path, rate: int, shape: tuple[int, ...]) -> Array:
    with open_sound(path) as sound:
        return as_sample(read_values(sound, sound.frames), rate / sound.samplerate, shape, path)


def _read_all(files: list[Path], rate: int, shape: tuple[int, ...]) -> Array:
    check_size(len(files) * math.prod(shape), f"{files[0].parent}, at data.window = {shape[0]},")
    waves = (_read_wave(path, rate, shape) for path in files)
    return np.fromiter(waves, np.dtype((np.float32, shape)), len(files))


def sound_files(folder: Path) -> dict[str, list[Path]]:
    """The recordings in a folder, by split, as `class_files` finds them."""
    return class_files(folder, SUFFIXES)


def _usual_window(headers: list[_Header], rate: int) -> int:
    seconds = np.quantile([header.seconds for header in headers], _WHOLE_SHARE, method="higher")
    tenths = math.ceil(round(seconds * _WINDOWS_A_SECOND, 6))
    return min(tenths * rate // _WINDOWS_A_SECOND, WINDOW_LIMIT)


def read_sound_folders(folder: Path, settings: Data) -> Dataset:
    """The data set in a folder of recordings. Training ones set any rate and window left at 0."""
    splits = sound_files(folder)
    files = [path for each in splits.values() for path in each]
    headers = [_read_header(path) for path in files]
    count = len(splits["train"])
    [(commonest, _)] = Counter(header.rate for header in headers[:count]).most_common(1)
    rate = settings.rate or min(commonest, _USUAL_RATE_LIMIT)
    window = settings.window or _usual_window(headers[:count], rate)
    [(channels, _)] = Counter(header.channels for header in headers[:count]).most_common(1)
    is_sound = commonest >= (SOUND_RATE if channels == 1 else _STEREO_RATE)
    content = "sound" if is_sound else f"{channels} channels"
    notes = [f"A sample is {window / rate:.3g} s of {content}, at {rate:,} Hz."]
    changes = {
        "converted from another rate": sum(header.rate != rate for header in headers),
        "mixed to one channel": sum(is_sound and header.channels > 1 for header in headers),
        "cut to the loudest part": sum(round(each.seconds * rate) > window for each in headers),
    }
    notes += [f"Recordings {change}: {times:,}." for change, times in changes.items() if times]
    notes += note_other_files(folder, SUFFIXES, "WAV or FLAC files")
    waves = _read_all(files, rate, (window,) if is_sound else (window, channels))
    train, test = split_by_folder(waves, files, count, folder)
    return Dataset(train, test, choices={"rate": rate, "window": window}, notes=notes)


def read_sounds(path: Path, rate: int, shape: tuple[int, ...]) -> Array:
    """A recording, or all those below a folder in order of path, at this rate and in this shape."""
    files = files_below(path, SUFFIXES)
    if not files:
        raise InputError(f"{path} holds no WAV or FLAC files. Give a folder of them.")
    for file in files:
        _read_header(file)  # refuses one that is too long to hold
    return _read_all(files, rate, shape)


def count_long(path: Path, seconds: float) -> int:
    """The recordings at `path` that are far longer than a window of so many seconds."""
    lengths = (_read_header(file).seconds for file in files_below(path, SUFFIXES))
    return sum(length > _LONG_WINDOWS * seconds for length in lengths)
