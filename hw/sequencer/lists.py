"""A list in memory, which lets a loop visit only the inputs or neurons that matter."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import Count
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.stages.stage import Shell


class RowList:
    """Each entry has a `row` below `rows`, and the other `fields`."""

    def __init__(self, shell: Shell, name: str, length: int, rows: int, **fields: Any) -> None:
        self._program = shell.program
        self.ram = shell.parts.scratch(name, length, {"row": range(max(rows, 2)), **fields})
        self.end = shell.program.register(f"{name.replace('.', '_')}_end", range(length + 1))

    def clear(self) -> None:
        self._program.set(self.end.eq(0))

    def append(self, thread: Thread, **fields: Any) -> None:
        thread.write(self.ram, self.end, fields)
        thread.set(self.end.eq(self.end + 1))

    def fetch(self, item: Item) -> None:
        """Give an item the fields of the entry at its index."""
        entry = item.fetch(self.ram, item["index"])
        for name, _ in entry.shape():
            item[name] = entry[name]

    @contextmanager
    def each(self, name: str, count: Count, spacing: int = 1) -> Iterator[Item]:
        with self._program.each(name, self.end, count, spacing=spacing) as item:
            self.fetch(item)
            yield item
