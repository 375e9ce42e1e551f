"""A list in memory, which lets a loop visit only the inputs or neurons that matter."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from spikewright.hw.sequencer.parts import Parts
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.schedule import Count
from spikewright.hw.sequencer.thread import Thread


class ListOwner(Protocol):
    """What a `RowList` needs of its stage."""

    @property
    def program(self) -> Program:
        """The program that fills and visits the list."""

    @property
    def parts(self) -> Parts:
        """The parts to which the list's memory is added."""


class RowList:
    """A list in a memory of its own. Call `clear` before its first use.

    Parameters
    ----------
    stage : ListOwner
        The program and the parts of the stage.
    name : str
        The memory's name.
    length : int
        The most entries. A simulation asserts that no more are appended.
    rows : int
        Each entry has the field `row`, which is below this.
    **fields
        The shape of each other field of an entry.

    Attributes
    ----------
    ram : Ram
        The entries, in the order in which they were appended.
    end : Signal
        How many there are.
    """

    def __init__(self, stage: ListOwner, name: str, length: int, rows: int, **fields: Any) -> None:
        self._program = stage.program
        self.ram = stage.parts.scratch(name, length, {"row": range(max(rows, 2)), **fields})
        self.end = stage.program.register(f"{name.replace('.', '_')}_end", range(length + 1))

    def clear(self) -> None:
        """A step of the program that empties the list, from the next cycle on."""
        self._program.set(self.end.eq(0))

    def append(self, thread: Thread, **fields: Any) -> None:
        """A step of `thread` that adds an entry with `fields`, from the next cycle on."""
        thread.write(self.ram, self.end, fields)
        thread.set(self.end.eq(self.end + 1))

    def fetch(self, item: Item) -> None:
        """Give `item` the fields of the entry at its index, which takes one tick."""
        entry = item.fetch(self.ram, item["index"])
        for name, _ in entry.shape():
            item[name] = entry[name]

    @contextmanager
    def each(self, name: str, count: Count, spacing: int = 1) -> Iterator[Item]:
        """A pipelined loop over the entries, with the parameters of `Program.each`.

        The item that it yields has taken one tick, and has its entry's fields.
        """
        with self._program.each(name, self.end, count, spacing=spacing) as item:
            self.fetch(item)
            yield item
