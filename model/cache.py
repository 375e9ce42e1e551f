"""Results that are kept only to save time, and are made again if they are damaged.

An entry is a file, with its SHA-256 beside it in `<name>.sha256`. The file itself stays plain, so
a cached program runs in place. If either of the two is missing, cut short or altered, the entry
counts as missing. Threads and processes may share entries.
"""

import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from spikewright.model.files import write_atomically


def cache_folder() -> Path:
    """The folder in `SPIKEWRIGHT_CACHE`, or else the user's usual place for caches."""
    return Path(os.environ.get("SPIKEWRIGHT_CACHE") or platformdirs.user_cache_dir("spikewright"))


def digest_sources(folder: Path) -> str:
    """A short hash that changes with any edit to the Python files under `folder`."""
    sources = sorted(folder.rglob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def checksum_path(path: Path) -> Path:
    """Where the checksum of the entry at `path` is kept."""
    return path.with_name(f"{path.name}.sha256")


def _checksum(stream: io.BytesIO | io.BufferedReader) -> bytes:
    return hashlib.file_digest(stream, "sha256").hexdigest().encode()


def record_checksum(path: Path) -> None:
    """Make an entry of the file at `path`, which another program has written."""
    with path.open("rb") as stream:
        write_atomically(checksum_path(path), _checksum(stream))


def is_intact(path: Path) -> bool:
    """Whether the entry at `path` exists, and is as it was written."""
    try:
        with path.open("rb") as stream:
            return _checksum(stream) == checksum_path(path).read_bytes()
    except OSError:
        return False


def write_entry(path: Path, content: bytes, *, executable: bool = False) -> None:
    """Keep `content` at `path` with its checksum. An `executable` entry can be run."""
    write_atomically(path, content, executable=executable)
    write_atomically(checksum_path(path), _checksum(io.BytesIO(content)))


def read_entry(path: Path) -> bytes | None:
    """What `write_entry` kept at `path`, or None if that is missing or damaged."""
    return path.read_bytes() if is_intact(path) else None


def write_json_entry(path: Path, value: Any) -> None:
    """Keep `value` at `path` as JSON, with its checksum. The path may be outside the cache."""
    write_entry(path, json.dumps(value).encode())


def read_json_entry(path: Path) -> Any:
    """What `write_json_entry` kept at `path`, or None if that is missing or damaged."""
    content = read_entry(path)
    return None if content is None else json.loads(content)


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep other threads and processes out of the work `name`, where a lock can be made."""
    path = cache_folder() / "locks" / hashlib.sha256(name.encode()).hexdigest()
    with ExitStack() as held:
        with suppress(OSError):  # it may be read-only
            held.enter_context(FileLock(path))
        yield


def cached_text(name: str, produce: Callable[[], str]) -> str:
    """What `produce` returns, which is called only if the cache has no intact entry.

    `name` is the entry's path in the cache folder, and must stand for all inputs of `produce`.
    A thread or process that wants an entry which another is making waits for it.
    """
    path = cache_folder() / name
    if (content := read_entry(path)) is None:
        with locked(name):
            if (content := read_entry(path)) is None:
                content = produce().encode()
                write_entry(path, content)
    return content.decode()
