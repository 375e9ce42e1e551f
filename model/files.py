"""Where caches live, and how files are written."""

import os
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("SPIKEWRIGHT_CACHE") or platformdirs.user_cache_dir("spikewright"))


def write_atomically(path: Path, content: str | bytes) -> None:
    """Leave either the old file or the whole new one, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cached_text(name: str, produce: Callable[[], str]) -> str:
    """What `produce` returns, kept under a name that must stand for all of its inputs."""
    path = cache_folder() / name
    if not path.exists():
        write_atomically(path, produce())
    return path.read_text(encoding="utf-8")
