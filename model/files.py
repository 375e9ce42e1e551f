"""Writing files so that no reader, and no crash, ever finds one half written."""

import uuid
from pathlib import Path


def write_atomically(path: Path, content: str | bytes, *, executable: bool = False) -> None:
    """Write `content` to `path`, making its folder if need be. Text is written as UTF-8.

    Whenever the process dies, `path` holds either the old file or the whole new one. An
    `executable` file can be run.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        if executable:
            partial.chmod(0o755)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
