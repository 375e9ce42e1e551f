"""Opening a table's file as text, gzipped or not, within the limits on its size."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from spikewright.model.errors import InputError

TABLE_BYTES_LIMIT = 1 << 32
LINE_LIMIT = 1 << 24
_SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".arff")
_DEFLATE_RATIO_LIMIT = 1032  # no gzip file unpacks to more than this times its size


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def table_suffix(path: Path) -> str:
    """The suffix of a table before any `.gz`, in lower case. It is empty for other files."""
    suffix = Path(path.stem if _is_gzipped(path) else path).suffix.lower()
    return suffix if suffix in _SUFFIXES else ""


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """The file as UTF-8 text. A fault in its bytes raises `InputError` when it is reached."""
    opener = gzip.open if _is_gzipped(path) else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8. Save it as 'CSV UTF-8'.") from None
    except EOFError, gzip.BadGzipFile, zlib.error:
        raise InputError(f"{path} is truncated, or not gzipped. Copy it again.") from None


def check_table_size(path: Path) -> None:
    """Refuse a table that is over the limit once unpacked, without holding any of it."""
    size = path.stat().st_size
    if _is_gzipped(path) and size <= TABLE_BYTES_LIMIT < size * _DEFLATE_RATIO_LIMIT:
        with open_text(path) as file:
            size = 0  # gzip records its size modulo 4 GiB only, so it must be counted
            while size <= TABLE_BYTES_LIMIT and (part := file.buffer.read(1 << 20)):
                size += len(part)
    if size > TABLE_BYTES_LIMIT:
        raise InputError(
            f"{path} holds over 4 GiB of text, the limit for a table. Save it as .npz, or use a "
            "part."
        )


def read_line(file: TextIO, path: Path) -> str:
    """The rest of the current line, which may not exceed `LINE_LIMIT` characters."""
    line = file.readline(LINE_LIMIT)
    if len(line) == LINE_LIMIT:
        raise InputError(f"{path} has a line of over 16 MiB. Give one sample a line.")
    return line
