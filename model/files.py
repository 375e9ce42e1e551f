"""Where caches live, and how files are written."""

import hashlib
import os
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("SPIKEWRIGHT_CACHE") or platformdirs.user_cache_dir("spikewright"))


def digest_sources(folder: Path) -> str:
    """Changes with any edit to the Python files in a folder."""
    sources = sorted(folder.rglob("*.py"))
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()[:16]


def write_atomically(path: Path, content: str | bytes, *, executable: bool = False) -> None:
    """Leave either the old file or the whole new one, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        if executable:
            partial.chmod(0o755)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def cached_text(name: str, produce: Callable[[], str]) -> str:
    """What `produce` returns, kept under a name that must stand for all of its inputs."""
    path = cache_folder() / name
    if not path.exists():
        write_atomically(path, produce())
    return path.read_text(encoding="utf-8")
