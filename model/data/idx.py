"""Reader of IDX files, MNIST's format."""

import gzip
import math
import re
import zlib
from pathlib import Path

import numpy as np

from spikewright.model.data.dataset import Dataset, Split, check_size, make_split
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}


def refuse_web_page(start: bytes, where: object) -> None:
    """Raise `InputError` if a file that begins with `start` is HTML. `where` names the file."""
    if start.lstrip().startswith(b"<"):
        raise InputError(
            f"{where} is an HTML page, not data: probably a server's error page. Download it again."
        )


def read_idx(path: Path) -> Array:
    """The array in an IDX file, gzipped or not. Its size is checked before it is loaded."""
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
    except EOFError, gzip.BadGzipFile, zlib.error:
        raise InputError(f"{path} is truncated or damaged. Download or copy it again.") from None
    return np.frombuffer(content, dtype).reshape(shape)


def idx_files(folder: Path) -> dict[tuple[str, str], Path]:
    """A folder's IDX files, named as MNIST's or EMNIST's are, by keys like `("test", "labels")`."""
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
    """The data set in a folder of IDX files. The test files may be missing."""
    files = idx_files(folder)

    def read(split: str) -> Split:
        for content in ("images", "labels"):
            if (split, content) not in files:
                raise InputError(f"{folder} lacks the IDX file of {split} {content}. Add it.")
        images = files[split, "images"]
        labels = files[split, "labels"]
        return make_split(read_idx(images), read_idx(labels), str(images))

    return Dataset(read("train"), read("test") if any("test" in key for key in files) else None)
