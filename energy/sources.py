"""Where prices come from: a technology file, or Liberty files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from spikewright.energy.gates.mapping import LibraryFile
from spikewright.energy.liberty.macros import read_macros
from spikewright.energy.memory_prices import MemoryTable
from spikewright.energy.technology import Technology, load_technology
from spikewright.model.errors import InputError

USUAL_MEMORY = "cacti-65nm"
_SUFFIXES = (".lib", ".lib.gz", ".liberty")


@dataclass(frozen=True)
class Sources:
    name: str
    logic: Technology | LibraryFile
    memory: MemoryTable
    notes: tuple[str, ...] = ()


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name the library in an error about its content."""
    try:
        yield
    except InputError as error:
        if type(error) is not InputError or path.name in str(error):
            raise
        raise InputError(f"{path}: {error}") from None


def _liberty_files(name: str) -> list[LibraryFile] | None:
    path = Path(name)
    if not path.is_dir():
        return [LibraryFile(path)] if name.lower().endswith(_SUFFIXES) else None
    if not (
        found := sorted(each for each in path.rglob("*") if each.name.lower().endswith(_SUFFIXES))
    ):
        raise InputError(f"{path} holds no .lib file. Give a Liberty file, or a shipped name.")
    return [LibraryFile(each) for each in found]


def _macro_table(name: str, files: list[LibraryFile]) -> MemoryTable:
    macros = []
    for file in (each for each in files if each.has_macros):
        with blaming(file.path):
            macros += read_macros(file.library)
    return MemoryTable(Path(name).name, macros=macros)


def _table_of(technology: Technology) -> MemoryTable:
    return MemoryTable(technology.source, technology.values, technology.macros, technology.srams)


def load_memory(name: str) -> MemoryTable:
    if (files := _liberty_files(name)) is None:
        return _table_of(load_technology(name))
    if not (table := _macro_table(name, files)).macros:
        raise InputError(f"{name} has no SRAM macro: no cell with a memory group. Give another.")
    return table


def load_sources(technology: str, memory: str = "") -> Sources:
    """A folder holds one library of standard cells, and any number of SRAM macros."""
    if (files := _liberty_files(technology)) is None:
        logic = load_technology(technology)
        return Sources(logic.name, logic, load_memory(memory) if memory else _table_of(logic))
    libraries = [each for each in files if each.has_flip_flops]
    if len(libraries) != 1:
        for file in files[:1]:
            with blaming(file.path):
                _ = file.library  # a file that is no Liberty says so
        raise InputError(
            f"{technology} has {len(libraries)} libraries of standard cells with flip-flops. Give "
            "one of them as the technology, and SRAM macros with --memory."
        )
    table = load_memory(memory) if memory else _macro_table(technology, files)
    name = libraries[0].path.name
    if not (memory or table.macros):
        note = (
            f"{name} has no SRAM, so memories are priced by {USUAL_MEMORY}. Choose with --memory."
        )
        return Sources(name, libraries[0], load_memory(USUAL_MEMORY), (note,))
    return Sources(name, libraries[0], table)
