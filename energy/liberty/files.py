"""Finding and opening Liberty files."""

import hashlib
import re
from functools import cached_property
from pathlib import Path

from spikewright.energy.liberty.library import Library
from spikewright.energy.liberty.merging import choose_parts, merge
from spikewright.energy.liberty.syntax import parse, read_text
from spikewright.model.errors import InputError, errors_naming

_SUFFIXES = (".lib", ".lib.gz", ".liberty")


class LibraryFile:
    """Liberty text, which is parsed only when `library` is first asked for.

    Attributes:
        path: The file that it came from, or the folder of a split library.
        text: Its content.
        name: The last part of the path, which is what results call it.
        digest: The SHA-256 of the text.
        has_macros: It declares a RAM.
    """

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text
        self.name = short_name(path)
        self.digest = hashlib.sha256(text.encode()).hexdigest()
        self.has_macros = bool(re.search(r'\btype\s*:\s*"?ram\b', text))

    @cached_property
    def library(self) -> Library:
        """The parsed text."""
        with errors_naming(self.path):
            return Library(parse(self.text))


def short_name(path: Path) -> str:
    """The last part of a path, even of `.` or `..`. Results hold this, and never the path."""
    return path.resolve().name if path.name in ("", "..") else path.name


def open_liberty(name: str) -> list[LibraryFile] | None:
    """A Liberty file, or all those below a folder, with copies left out. None for other names."""
    path = Path(name)
    if not path.is_dir():
        return [LibraryFile(path, read_text(path))] if name.lower().endswith(_SUFFIXES) else None
    files: dict[str, LibraryFile] = {}
    for each in sorted(path.rglob("*")):
        if each.name.lower().endswith(_SUFFIXES) and not each.is_dir():
            file = LibraryFile(each, read_text(each))
            files.setdefault(file.digest, file)
    if not files:
        raise InputError(f"{path} holds no .lib file. Give a Liberty file, or a shipped name.")
    return list(files.values())


def standard_cells(source: Path, files: list[LibraryFile]) -> tuple[LibraryFile, list[str]]:
    """The one library of standard cells among the `files` of `source`, and its files' names.

    A library that is split over several files is merged.
    """
    # A file of macros alone is passed over unparsed, so that a cached library is not parsed.
    candidates = [
        file for file in files if not file.has_macros or re.search(r"\bfunction\s*:", file.text)
    ]
    if len(candidates) > 1:
        by_name = {file.path.relative_to(source).as_posix(): file for file in candidates}
        with errors_naming(source):
            parts = choose_parts((name, file.library) for name, file in by_name.items())
            if len(parts) > 1:
                return LibraryFile(source, merge(list(parts.values())).text()), list(parts)
        candidates = [by_name[name] for name in parts]
    if not candidates:
        raise InputError(
            f"{source} has no standard cells. Give a library of them as the technology, and SRAM "
            "macros with --memory."
        )
    (file,) = candidates
    if not re.search(r"\bff\s*\(", file.text):
        _ = file.library  # a file that is no Liberty says so
        raise InputError(
            f"{file.path} has no flip-flops. If the library is split over several files, give a "
            "folder that holds them all."
        )
    return file, [file.name]
