"""Cutting a long recording or log into *excerpts*: samples that each know their place in it.

A sound file is read a part at a time, so it may have any length.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from spikewright.model.chunks import chunks
from spikewright.model.data import sounds
from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.dataset import check_features
from spikewright.model.data.folders import files_below
from spikewright.model.data.npz import read_npy
from spikewright.model.data.tables.logs import tables_below
from spikewright.model.data.utterances import FRAMES_A_SECOND, find_utterances
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

Each = Literal["window", "utterance"]
_BLOCK_FRAMES = 1000
_LEAST_HOP = 0.001  # seconds


class Excerpt(NamedTuple):
    """One sample of a long recording or log.

    Attributes:
        file: Its file's path within the folder that was given, or empty if none was.
        start: In seconds of a recording, or in rows of a log, from 0.
        end: In the same units.
        features: The sample, as `Codebook.read` would give it.
    """

    file: str
    start: float
    end: float
    features: Array


class _Recording(NamedTuple):
    rate: int
    length: int
    read: Callable[[slice], Array]  # gives moments × channels
    where: object


@contextmanager
def _open(source: Any, codebook: Codebook) -> Iterator[_Recording]:
    """A sound file; or else an array, which has the rate of training."""
    is_file = isinstance(source, Path)
    if is_file and source.suffix.lower() in sounds.SUFFIXES:
        with sounds.open_sound(source) as sound:

            def read(part: slice) -> Array:
                sound.seek(part.start)
                return sounds.read_values(sound, part.stop - part.start)

            yield _Recording(sound.samplerate, sound.frames, read, source)
        return
    where = source if is_file else "The input"
    wave: Array = np.zeros(0)
    if not is_file:
        with suppress(ValueError):  # from rows of unequal lengths
            wave = np.atleast_1d(source)
    elif source.suffix.lower() == ".npy":
        wave = np.atleast_1d(read_npy(source))
    if not len(wave) or wave.shape[1:] != codebook.feature_shape[1:]:
        axes = " × ".join(["time", *map(str, codebook.feature_shape[1:])])
        raise InputError(f"{where} is no recording. Give WAV or FLAC, or an array of {axes}.")
    wave = wave.reshape(len(wave), -1)
    check_features(wave[None], str(where))
    yield _Recording(codebook.rate, len(wave), lambda part: wave[part].astype(float), where)


def _windows(recording: _Recording, seconds: float, hop: float) -> list[slice]:
    """The last one ends with the recording, so that nothing is left out."""
    size = min(round(seconds * recording.rate), recording.length)
    last = recording.length - size
    starts = np.rint(np.arange(0, last, hop * recording.rate)).astype(int)
    return [slice(start, start + size) for start in np.union1d(starts, last).tolist()]


def _utterances(recording: _Recording, seconds: float) -> list[slice]:
    frame = max(recording.rate // FRAMES_A_SECOND, 1)
    whole = recording.length - recording.length % frame
    powers = [np.zeros(0)]
    for block in chunks(whole, frame * _BLOCK_FRAMES):
        wave = recording.read(slice(block.start, min(block.stop, whole))).mean(axis=1)
        powers.append(wave[: len(wave) - len(wave) % frame].reshape(-1, frame).var(axis=1))
    found = find_utterances(np.concatenate(powers), seconds * FRAMES_A_SECOND)
    return [slice(first * frame, min(end * frame, recording.length)) for first, end in found]


def _cut_recording(
    source: Any, name: str, codebook: Codebook, each: Each, hop: float | None
) -> Iterator[Excerpt]:
    shape = codebook.feature_shape
    seconds = shape[0] / codebook.rate
    with _open(source, codebook) as recording:
        if each == "utterance":
            parts = _utterances(recording, seconds)
        else:
            parts = _windows(recording, seconds, hop or seconds / 2)
        rate = recording.rate
        for part in parts:
            sample = sounds.as_sample(
                recording.read(part), codebook.rate / rate, shape, recording.where
            )
            yield Excerpt(name, round(part.start / rate, 4), round(part.stop / rate, 4), sample)


def _cut_log(source: Any, name: str, codebook: Codebook, hop: int) -> Iterator[Excerpt]:
    for number, window in enumerate(replace(codebook, hop=hop).read(source)):
        yield Excerpt(name, number * hop, number * hop + len(window), window)


def _check_request(codebook: Codebook, each: str, hop: float | None) -> None:
    if each not in get_args(Each):
        raise InputError(f"A recording has no '{each}'. Cut it at each 'window' or 'utterance'.")
    if not (codebook.rate or codebook.hop):
        raise InputError("The network was trained on neither sound nor logs. Leave out --each.")
    if each == "utterance" and (codebook.hop or len(codebook.feature_shape) > 1):
        raise InputError("Only sound has utterances. Use --each window.")
    if hop is None:
        return
    if each == "utterance":
        raise InputError("Utterances start where the sound does. Leave out --hop.")
    if not (math.isfinite(hop) and hop >= _LEAST_HOP) or (codebook.hop and hop % 1):
        unit = "a whole number of rows" if codebook.hop else f"{_LEAST_HOP} seconds or more"
        raise InputError(f"--hop {hop:g} is no step from one window to the next. Give {unit}.")


def cut_excerpts(
    source: Any, codebook: Codebook, each: Each, hop: float | None = None
) -> Iterator[Excerpt]:
    """The excerpts of a recording or a log, or of all those below a folder, in order.

    Args:
        source: A path, or one recording or log in memory.
        codebook: Says how the training data was read.
        each: A `window` has the length of a training sample. An `utterance` lies between pauses.
        hop: From one window to the next: seconds of a recording, or rows of a log. By default it
            is half a window of a recording, and the hop of training for a log.
    """
    _check_request(codebook, each, hop)
    sources = {"": source}
    if isinstance(source, str | Path):
        path = Path(source)
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a file or a folder.")
        sources = {"": path}
        if path.is_dir():
            files = tables_below(path) if codebook.hop else files_below(path, sounds.SUFFIXES)
            sources = {file.relative_to(path).as_posix(): file for file in files}
        if not sources:
            raise InputError(f"{path} holds no files like those of training. Give another folder.")
    for name, one in sources.items():
        if codebook.hop:
            yield from _cut_log(one, name, codebook, int(hop or codebook.hop))
        else:
            yield from _cut_recording(one, name, codebook, each, hop)
