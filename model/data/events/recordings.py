"""One recording of address events: from an N-MNIST file, or an array as Tonic gives it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spikewright.model.data.events.words import ADDRESS_BITS
from spikewright.model.data.npz import read_npy
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

SUFFIXES = {".bin", ".npy"}
N_MNIST_SIDE = 34
N_MNIST_BYTES_LIMIT = 1 << 28
SAMPLE_FIELD = "sample"  # in an array of several recordings, the number of each event's
_OVERFLOW_Y = 240  # an event with this y is no spike: it makes all later events later
_OVERFLOW_MICROSECONDS = 1 << 13

type Recording = dict[str, Array]  # x, y, t and p, with one value for each event
type Source = Path | Array


def _read_n_mnist(path: Path) -> Recording:
    size = path.stat().st_size
    if not 0 < size <= N_MNIST_BYTES_LIMIT or size % 5:
        raise InputError(
            f"{path} is empty, truncated or over 256 MiB. Copy it again, or remove it."
        )
    events = np.fromfile(path, np.uint8).reshape(-1, 5).astype(np.int64)
    is_overflow = events[:, 1] == _OVERFLOW_Y
    if is_overflow.all():
        raise InputError(f"{path} has no events. Copy it again, or remove it.")
    delays = np.cumsum(is_overflow)[~is_overflow] * _OVERFLOW_MICROSECONDS
    x, y, high, middle, low = events[~is_overflow].T
    if max(x.max(), y.max()) >= N_MNIST_SIDE:
        raise InputError(
            f"{path} has events outside {N_MNIST_SIDE} × {N_MNIST_SIDE}. Is it an N-MNIST file?"
        )
    microseconds = ((high & 0x7F) << 16 | middle << 8 | low) + delays
    return {"x": x, "y": y, "t": microseconds, "p": high >> 7}


def _read_fields(events: Array, where: object) -> Recording:
    fields = {name.lower(): events[name] for name in events.dtype.names or ()}
    if events.ndim != 1 or not {"x", "t"} <= set(fields) or not len(events):
        raise InputError(
            f"{where} holds no events. Give a structured array of one or more, with the fields x "
            "and t, and perhaps y and p."
        )
    zeros = np.zeros(len(events), np.int64)
    read = {name: fields.get(name, zeros) for name in "xytp"}
    if any(v.ndim > 1 or v.dtype.kind not in "biuf" for v in read.values()) or not all(
        np.isfinite(values).all() for values in read.values()
    ):
        raise InputError(f"{where}: x, y, t and p must be finite numbers. Correct them.")
    addresses = {name: read[name].astype(np.int64) for name in "xy"}
    if any(each.min() < 0 or each.max() >> ADDRESS_BITS for each in addresses.values()):
        raise InputError(
            f"{where}: x and y must be from 0 to {(1 << ADDRESS_BITS) - 1}. Crop the events."
        )
    times = read["t"].astype(np.float64 if read["t"].dtype.kind == "f" else np.int64)
    return addresses | {"t": times - times.min(), "p": (read["p"] > 0).astype(np.int64)}


def read_recording(source: Source) -> Recording:
    """The events of a file or of a structured array."""
    if not isinstance(source, Path):
        return _read_fields(source, "A sample")
    if source.suffix.lower() == ".bin":
        return _read_n_mnist(source)
    return _read_fields(read_npy(source), source)


def are_events(samples: Any) -> bool:
    """Whether this is a structured array, or a list of them."""
    first = samples[0] if isinstance(samples, list | tuple) and samples else samples
    return isinstance(first, np.ndarray) and bool(first.dtype.names)


def join_recordings(recordings: Sequence[Array]) -> Array:
    """Structured arrays of any lengths as one, with the field `sample`."""
    read = [_read_fields(np.asarray(each), f"Sample {n}") for n, each in enumerate(recordings)]
    columns = {name: np.concatenate([each[name] for each in read]) for name in "xytp"}
    columns[SAMPLE_FIELD] = np.repeat(np.arange(len(read)), [len(each["t"]) for each in read])
    types = {"x": "u2", "y": "u2", "t": columns["t"].dtype, "p": "u1", SAMPLE_FIELD: "u4"}
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype=list(types.items())))


def split_recordings(events: Array | Sequence[Array]) -> list[Source]:
    """The recordings in a list, or in an array with the field `sample`. Any other array is one."""
    if not isinstance(events, np.ndarray):
        return [np.asarray(each) for each in events]
    if events.ndim != 1 or SAMPLE_FIELD not in (events.dtype.names or ()):
        return list(events) if events.ndim == 2 else [events]
    events = events[np.argsort(events[SAMPLE_FIELD], kind="stable")]
    return list(np.split(events, np.flatnonzero(np.diff(events[SAMPLE_FIELD])) + 1))
