"""Readers of IDX and `.npz` files."""

import gzip
import math
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from spikewright.model.arithmetic import Array
from spikewright.model.data.dataset import VALUES_LIMIT, Dataset, Split, check_size, make_split
from spikewright.model.errors import InputError

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_NPZ_KEYS = "x_train and y_train, and optionally x_test and y_test"


def refuse_web_page(start: bytes, where: object) -> None:
    if start.lstrip().startswith(b"<"):
        raise InputError(
            f"{where} is an HTML page, not data: probably a server's error page. Download it again."
        )


def read_idx(path: Path) -> Array:
    with path.open("rb") as file:
        refuse_web_page(file.read(64), path)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            magic = stream.read(4)
            if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
                raise InputError(f"{path} is not an IDX file. Check that it is the right one.")
            shape = [int.from_bytes(stream.read(4), "big") for _ in range(magic[3])]
            check_size(math.prod(shape), path)
            dtype = np.dtype(_IDX_TYPES[magic[2]])
            size = math.prod(shape) * dtype.itemsize
            content = stream.read(size + 1)
        if len(content) != size:
            raise EOFError
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} is truncated or damaged. Download or copy it again.") from None
    return np.frombuffer(content, dtype).reshape(shape)


def idx_files(folder: Path) -> dict[tuple[str, str], Path]:
    """The folder's IDX files by split and content, under MNIST's names or EMNIST's."""
    found: dict[tuple[str, str], Path] = {}
    for path in sorted(folder.iterdir()):
        match = re.search(r"(train|t10k|test)\W(images|labels)\Widx", path.name.lower())
        if not match or not path.is_file():
            continue
        key = (match[1].replace("t10k", "test"), match[2])
        first = found.setdefault(key, path)
        if path.name[: match.start()] != first.name[: max(first.name.lower().find(match[1]), 0)]:
            raise InputError(f"{folder} holds {first.name} and {path.name}. Keep one set a folder.")
    return found


def read_idx_folder(folder: Path) -> Dataset:
    files = idx_files(folder)

    def read(split: str) -> Split:
        for content in ("images", "labels"):
            if (split, content) not in files:
                raise InputError(f"{folder} lacks the IDX file of {split} {content}. Add it.")
        images, labels = files[split, "images"], files[split, "labels"]
        return make_split(read_idx(images), read_idx(labels), str(images))

    return Dataset(read("train"), read("test") if any("test" in key for key in files) else None)


def load_arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        refuse_web_page(file.read(64), path)
    try:
        with zipfile.ZipFile(path) as members:
            if sum(member.file_size for member in members.infolist()) > 4 * VALUES_LIMIT:
                raise InputError(f"{path} unpacks to over 16 GiB, the limit. Use a part of it.")
        with np.load(path, allow_pickle=False) as archive:
            wanted = [key for key in archive if re.fullmatch("[xy](_train|_test)?", key.lower())]
            if not wanted:
                raise InputError(f"{path} holds {', '.join(archive)}. Name them {_NPZ_KEYS}.")
            return {key.lower(): archive[key] for key in wanted}
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(f"{path} is truncated, or not from numpy.savez. Save it again.") from None
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save plain arrays of numbers, and names with "
            "astype(str): Python objects are never unpickled."
        ) from None


def read_npy(path: Path) -> Array:
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read ({error}). Save numbers with numpy.save."
        ) from None


def read_npz(path: Path) -> Dataset:
    arrays = load_arrays(path)

    def read(suffix: str) -> Split:
        for key in (f"x{suffix}", f"y{suffix}"):
            if key not in arrays:
                raise InputError(f"{path} lacks {key}. It needs {_NPZ_KEYS}.")
        check_size(arrays[f"x{suffix}"].size, path)
        return make_split(arrays[f"x{suffix}"], arrays[f"y{suffix}"], f"{path}, x{suffix}")

    has_test = "x_test" in arrays or "y_test" in arrays
    train = read("" if "x" in arrays and "x_train" not in arrays else "_train")
    return Dataset(train, read("_test") if has_test else None)
