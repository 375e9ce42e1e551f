"""Readers of NumPy's `.npz` and `.npy` files, which check each array's size before loading it."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from spikewright.model.data.dataset import (
    VALUES_LIMIT,
    Columns,
    Dataset,
    Split,
    check_size,
    make_split,
)
from spikewright.model.data.idx import refuse_web_page
from spikewright.model.data.tables.labels import check_label
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_KEYS = "x_train and y_train, and optionally x_test and y_test"
_NAMES_KEY = "feature_names"
_BYTES_LIMIT = 4 * VALUES_LIMIT


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    """Turn what NumPy and zipfile raise for a bad file into an `InputError` that names it."""
    with path.open("rb") as file:
        refuse_web_page(file.read(64), path)
    try:
        yield
    except zipfile.BadZipFile, zlib.error, EOFError, tokenize.TokenError, RuntimeError:
        raise InputError(f"{path} is truncated, or not from NumPy. Save it again.") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save plain arrays of numbers, and names with "
            "astype(str): Python objects are never unpickled."
        ) from None


def _read_shape(stream: IO[bytes], size: int, where: object) -> tuple[tuple[int, ...], Any]:
    """An array's shape and type, checked against the limit and the `size` stored."""
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    if is_first_version:
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
    check_size(math.prod(shape), where)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > size:
        raise EOFError
    return shape, dtype


def read_npy(path: Path) -> Array:
    """The array of a `.npy` file, mapped into memory."""
    with _translate_errors(path), path.open("rb") as file:
        _read_shape(file, path.stat().st_size, path)
        return np.asarray(np.lib.format.open_memmap(path, "r"))


class _Archive:
    """The arrays of an open `.npz` file, by their names in lower case."""

    def __init__(self, path: Path, zipped: zipfile.ZipFile) -> None:
        self.path = path
        self._zipped = zipped
        self._members = {
            member.filename.lower().removesuffix(".npy"): member
            for member in zipped.infolist()
            if member.filename.endswith(".npy")
        }
        self.shapes = {}
        self.types = {}
        for key, member in self._members.items():
            with zipped.open(member) as stream:
                header = _read_shape(stream, member.file_size, f"{path}, {key},")
            self.shapes[key], self.types[key] = header
        if sum(member.file_size for member in self._members.values()) > _BYTES_LIMIT:
            raise InputError(f"{path} unpacks to over 16 GiB, the limit. Use a part of it.")

    def load(self, key: str) -> Array:
        with self._zipped.open(self._members[key]) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    def feature_names(self, key: str) -> tuple[str, ...]:
        """The names of the columns of the array `key`, if the file has them."""
        if _NAMES_KEY not in self.shapes:
            return ()
        names = self.load(_NAMES_KEY)
        if names.dtype.kind not in "SU" or names.ndim != 1 or names.shape != self.shapes[key][1:]:
            raise InputError(
                f"{self.path}: {_NAMES_KEY} must be text, with one name for each column of {key}, "
                f"whose shape is {self.shapes[key]}. Correct or remove it."
            )
        names = np.strings.decode(names) if names.dtype.kind == "S" else names
        return tuple(np.strings.strip(names).tolist())


@contextmanager
def _open_archive(path: Path) -> Iterator[_Archive]:
    with _translate_errors(path), zipfile.ZipFile(path) as zipped:
        yield _Archive(path, zipped)


def read_npz_samples(path: Path) -> tuple[Array, tuple[str, ...]]:
    """The samples to classify in an `.npz` file, and the names of their columns, if any."""
    with _open_archive(path) as archive:
        for key in ("x_test", "x", "x_train"):
            if key in archive.shapes:
                return archive.load(key), archive.feature_names(key)
    raise InputError(f"{path} holds no samples. Name them x or x_test.")


def _split_suffixes(archive: _Archive) -> dict[str, str]:
    """What follows `x` and `y` in the names of each split's arrays."""
    shapes = archive.shapes
    suffixes = {"train": "" if "x" in shapes and "x_train" not in shapes else "_train"}
    suffixes |= {"test": "_test"} if {"x_test", "y_test"} & set(shapes) else {}
    wanted = [axis + suffix for suffix in suffixes.values() for axis in "xy"]
    if missing := [key for key in wanted if key not in shapes]:
        raise InputError(
            f"{archive.path} lacks {missing[0]}, and holds {', '.join(shapes) or 'no array'}. "
            f"Name the arrays {_KEYS}."
        )
    return suffixes


def read_npz_events(path: Path) -> dict[str, tuple[Array, Array]]:
    """Each split's events and labels. It is empty unless the samples are structured arrays."""
    with _open_archive(path) as archive:
        suffixes = _split_suffixes(archive)
        if not archive.types[f"x{suffixes['train']}"].names:
            return {}
        return {
            name: (archive.load(f"x{suffix}"), archive.load(f"y{suffix}"))
            for name, suffix in suffixes.items()
        }


def _read_split(archive: _Archive, suffix: str, keep_labels: Collection[str]) -> Split:
    where = f"{archive.path}, x{suffix}"
    split = make_split(archive.load(f"x{suffix}"), archive.load(f"y{suffix}"), where)
    if split.labels.dtype.kind == "U":
        for label, row in zip(*np.unique(split.labels, return_index=True), strict=True):
            # Python spells a missing value `None`, so `none` was typed, and is meant.
            check_label(str(label), f"{where}, sample {row}", [*keep_labels, "none"])
    return split


def read_npz_split(
    path: Path, split: str, keep_labels: Collection[str]
) -> tuple[Split, tuple[str, ...], list[str]]:
    """The labelled samples of `split` (`train` or `test`), or else any that the file has.

    Also returns the names of their columns, and the names of all arrays of samples, theirs first.
    """
    with _open_archive(path) as archive:
        suffixes = dict.fromkeys([f"_{split}", "", "_train", "_test"])
        found = [each for each in suffixes if {f"x{each}", f"y{each}"} <= set(archive.shapes)]
        if not found:
            raise InputError(f"{path} holds no labelled samples. Name the arrays x and y.")
        keys = [f"x{each}" for each in found]
        return _read_split(archive, found[0], keep_labels), archive.feature_names(keys[0]), keys


def read_npz(path: Path, keep_labels: Collection[str]) -> Dataset:
    """The data set of an `.npz` file. `keep_labels` is `data.keep_labels`."""
    with _open_archive(path) as archive:
        shapes = archive.shapes
        suffixes = list(_split_suffixes(archive).values())
        train = suffixes[0]
        wanted = [axis + suffix for suffix in suffixes for axis in "xy"]
        unknown = [key for key in shapes if key not in (*wanted, _NAMES_KEY)]
        like_samples = any(
            "test" in key or shapes[key][1:] == shapes[f"x{train}"][1:] != () for key in unknown
        )
        if like_samples and "_test" not in suffixes:
            raise InputError(
                f"{path} holds the unknown arrays {', '.join(unknown)}. If they are the test set, "
                "name them x_test and y_test; if not, remove them."
            )
        splits = [_read_split(archive, suffix, keep_labels) for suffix in suffixes]
        names = archive.feature_names(f"x{train}")
    return Dataset(
        train=splits[0],
        test=splits[1] if splits[1:] else None,
        notes=[f"Did not use {', '.join(unknown)} of {path.name}."] if unknown else [],
        columns=Columns(names=names, width=len(names)) if names else None,
    )
