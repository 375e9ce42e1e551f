"""Where prices come from: a technology file, or Liberty files."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

from spikewright.energy.liberty.files import (
    LibraryFile,
    open_liberty,
    short_name,
    standard_cells,
)
from spikewright.energy.liberty.macros import read_macros
from spikewright.energy.memory_prices import MemoryTable
from spikewright.energy.technology import Technology, load_technology, technology_files
from spikewright.model.errors import InputError, errors_naming

USUAL_MEMORY = "cacti-65nm"


@dataclass(frozen=True)
class Sources:
    """The prices of logic and of memory, as `load_sources` found them.

    Attributes:
        name: What results call the technology.
        logic: A technology file's table, or a Liberty library to map the core to.
        memory: The prices of memory.
        digest: What `digest_prices` gives for the same files.
        notes: A sentence for the user about each choice made in loading.
        files: Every Liberty file that was given, of cells or of macros.
    """

    name: str
    logic: Technology | LibraryFile
    memory: MemoryTable
    digest: str
    notes: tuple[str, ...] = ()
    files: tuple[LibraryFile, ...] = ()


def _macro_table(name: str, files: list[LibraryFile]) -> MemoryTable:
    macros = []
    homes: dict[str, Path] = {}
    for file in (each for each in files if each.has_macros):
        with errors_naming(file.path):
            macros += (found := read_macros(file.library))
        for macro in found:
            if homes.setdefault(macro.name, file.path) != file.path:
                raise InputError(
                    f"{homes[macro.name]} and {file.path} both define the macro {macro.name}, as "
                    "two corners do. Give one file, or a folder that holds one corner."
                )
    return MemoryTable(short_name(Path(name)), macros=macros)


def _table_of(technology: Technology) -> MemoryTable:
    return MemoryTable(technology.source, technology.values, technology.macros, technology.srams)


@dataclass(frozen=True)
class _Opened:
    """A technology or memory as the user named it, with its Liberty files if it is no table."""

    name: str
    files: list[LibraryFile] | None

    def digests(self) -> list[str]:
        if self.files is not None:
            return sorted(file.digest for file in self.files)
        paths = technology_files(self.name)
        return [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]


def _open(name: str) -> _Opened:
    return _Opened(name, open_liberty(name))


def _load_memory(memory: _Opened) -> MemoryTable:
    if memory.files is None:
        return _table_of(load_technology(memory.name))
    if not (table := _macro_table(memory.name, memory.files)).macros:
        raise InputError(
            f"{memory.name} has no SRAM macro: no cell with a memory group. Give another."
        )
    return table


def _digest(logic: _Opened, memory: _Opened | None) -> str:
    if memory is None and logic.files and not any(file.has_macros for file in logic.files):
        memory = _open(USUAL_MEMORY)
    return hashlib.sha256(
        json.dumps([logic.digests(), (memory or logic).digests()]).encode()
    ).hexdigest()


def digest_prices(technology: str, memory: str) -> str:
    """A SHA-256 of the contents of all the files that `load_sources` takes prices from.

    It parses no Liberty, and does not depend on the files' names or places.
    """
    return _digest(_open(technology), _open(memory) if memory else None)


def load_sources(technology: str, memory: str = "") -> Sources:
    """Load prices. Each argument is a shipped name, a technology file, or Liberty files.

    A folder holds one library of standard cells, perhaps split over several files, and any number
    of SRAM macros. With no `memory`, the technology prices the memories too.
    """
    opened = _open(technology)
    chosen = _open(memory) if memory else None
    digest = _digest(opened, chosen)
    if opened.files is None:
        logic = load_technology(technology)
        table = _load_memory(chosen) if chosen else _table_of(logic)
        notes = []
        if logic.logic.measured and not logic.logic.layout:
            notes.append(
                f"{logic.name} leaves out wires and the clock tree, which about double the "
                "logic's energy. Make it again with `spikewright technology`."
            )
        table = replace(table, layout=logic.logic.layout)
        return Sources(logic.name, logic, table, digest, tuple(notes))
    cells, parts = standard_cells(Path(technology), opened.files)
    notes = [f"{cells.name} is merged from {', '.join(parts)}."] if len(parts) > 1 else []
    table = _load_memory(chosen) if chosen else _macro_table(technology, opened.files)
    if not (chosen or table.macros):
        table = _load_memory(_open(USUAL_MEMORY))
        notes.append(
            f"{cells.name} has no SRAM, so memories are priced by {USUAL_MEMORY}. Choose with "
            "--memory."
        )
    files = (*opened.files, *(chosen.files or [] if chosen else []))
    return Sources(cells.name, cells, table, digest, tuple(notes), files)
