"""Writing files without ever losing one that Spikewright did not write, or that has changed since.

A folder of results lists what was written there, by SHA-256, in `files.json`. A single output
elsewhere, such as a file of labels, is remembered in the cache.
"""

import hashlib
import itertools
import json
import logging
import shutil
import time
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from spikewright.model.cache import cache_folder
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically

MANIFEST = "files.json"
_REMOVALS = "removals.json"
_ABANDONED_SECONDS = 600
Content = str | bytes
# An inherited file was there before the folder had a manifest, and may or may not be ours.
Status = Literal["absent", "ours", "changed", "foreign", "inherited"]
log = logging.getLogger(__name__)


def _as_bytes(content: Content) -> bytes:
    return content.encode() if isinstance(content, str) else content


def digest_content(content: Content) -> str:
    """The SHA-256 of bytes, or of text in UTF-8."""
    return hashlib.sha256(_as_bytes(content)).hexdigest()


def digest_file(path: Path) -> str | None:
    """The SHA-256 of a file, or None if there is none."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OwnedFolder:
    """A folder whose files are replaced all together or not at all, and only if they are ours."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._finish_writing()

    def _inside(self, name: str) -> Path:
        """A folder may come from someone else, with a name that leads out of it."""
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"{self.path} lists {name}, which is outside it. Remove its .whole-*.")
        return self.path / name

    def _finish_writing(self) -> None:
        """Move into place each set of files that is whole, even one left by a killed process."""
        for whole in self.path.glob(".whole-*"):
            with suppress(FileNotFoundError):  # another process may be finishing it too
                for name in json.loads((whole / _REMOVALS).read_bytes()):
                    self._inside(name).unlink(missing_ok=True)
            (whole / _REMOVALS).unlink(missing_ok=True)
            for staged in sorted(path for path in whole.rglob("*") if path.is_file()):
                target = self.path / staged.relative_to(whole)
                target.parent.mkdir(exist_ok=True)
                with suppress(FileNotFoundError):
                    staged.replace(target)
            shutil.rmtree(whole, ignore_errors=True)

    def inherit(self) -> dict[str, str | None]:
        """What to make of a folder with no manifest: each file's hash as written, or None."""
        return {}

    def written(self) -> dict[str, str | None]:
        """The hash that each of our files had when it was written."""
        path = self.path / MANIFEST
        if not path.exists():
            return self.inherit()
        try:
            return dict(json.loads(path.read_bytes())["sha256"])
        except ValueError, KeyError, TypeError:
            raise InputError(f"{path} is not Spikewright's list of files. Move it away.") from None

    def status(self, name: str, written: Mapping[str, str | None] | None = None) -> Status:
        """Whose a file is. `written` spares reading the manifest again."""
        written = self.written() if written is None else written
        if not (self.path / name).exists():
            return "absent"
        if name not in written:
            return "foreign"
        if written[name] is None:
            return "inherited"
        return "ours" if written[name] == digest_file(self.path / name) else "changed"

    def check_replaceable(self, *names: str, overwrite: bool = False) -> None:
        """Refuse, before any long work, if a user's file is in the way of one of these.

        With `overwrite` nothing is refused, and `put` keeps such a file under another name.
        """
        written = self.written()
        for name in () if overwrite else names:
            if (status := self.status(name, written)) in ("changed", "foreign"):
                cause = "has changed since Spikewright wrote it"
                cause = cause if status == "changed" else "was not written by Spikewright"
                raise InputError(
                    f"{self.path / name} {cause}, so it is not replaced. Move it, or choose "
                    "another folder."
                )

    def _spare_name(self, name: str) -> Path:
        own = Path(name)
        numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        spares = (own.with_suffix(f".original{number}{own.suffix}") for number in numbers)
        return next(spare for spare in spares if not (self.path / spare).exists())

    def put(self, files: Mapping[str, Content], remove: Iterable[str] = ()) -> None:
        """Write `files`, and delete those of `remove` that are ours, as one step.

        Whatever is in the way and is not ours stays in the folder, as `NAME.original.SUFFIX`.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        for abandoned in self.path.glob(".staged-*"):
            with suppress(FileNotFoundError):
                if time.time() - abandoned.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(abandoned)
        token = uuid.uuid4().hex
        staging = self.path / f".staged-{token}"
        try:
            spared = self._stage(staging, files, remove)
            staging.replace(self.path / f".whole-{token}")
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        self._finish_writing()
        for name, spare in spared.items():
            log.warning("The %s that was there is kept as %s.", name, self.path / spare)

    def _stage(
        self, staging: Path, files: Mapping[str, Content], remove: Iterable[str]
    ) -> dict[str, Path]:
        """Fill a hidden folder. Returns the new name of each file that is spared."""
        written = self.written()
        digests = {name: digest_content(content) for name, content in files.items()}
        spared = {}
        staging.mkdir()
        for name, content in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_bytes(_as_bytes(content))
            if digest_file(self.path / name) not in (None, digests[name], written.get(name)):
                spared[name] = self._spare_name(name)
                shutil.copy2(self.path / name, staging / spared[name])
        removed = [n for n in remove if n not in files and self.status(n, written) == "ours"]
        listed = {name: own for name, own in self.written().items() if name not in removed}
        (staging / _REMOVALS).write_text(json.dumps(removed))
        (staging / MANIFEST).write_text(
            json.dumps({"sha256": listed | digests}, indent=1, sort_keys=True) + "\n"
        )
        return spared


def _receipt(path: Path, digest: str) -> Path:
    return cache_folder() / "written" / digest_content(ascii([str(path.resolve()), digest]))


def check_output(path: Path, *, overwrite: bool = False) -> None:
    """Refuse if a file is at `path`, unless it is ours and unchanged, or with `overwrite`."""
    found = digest_file(path)
    if found and not (overwrite or _receipt(path, found).exists()):
        raise InputError(
            f"{path} was not written by Spikewright, or has changed since. Choose another file, "
            "or replace it with --overwrite."
        )


def write_output(path: Path, content: Content, *, overwrite: bool = False) -> None:
    """Write a single file that the user named, if `check_output` allows it."""
    digest = digest_content(content)
    check_output(path, overwrite=overwrite or digest_file(path) == digest)
    write_atomically(_receipt(path, digest), b"")
    write_atomically(path, content)
