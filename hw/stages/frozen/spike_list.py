"""The list in which one step's spikes, or one frame's levels, pass to a frozen layer."""

import math
from typing import Any

from amaranth import Value

from spikewright.hw.sequencer.lists import ListOwner, RowList
from spikewright.hw.sequencer.thread import Thread
from spikewright.model.stages.frozen.plan import LayerPlan


class SpikeList(RowList):
    """Entries of a `row` and a `level`, in the order of the positions of the layer that reads them.

    Args:
        stage: Gets its memories.
        name: Starts their names.
        length: The most entries.
        level: The shape of a level.
        reader: The layer that takes it as input. With None, only its own layer reads it.

    Attributes:
        starts: For a reader with windows, where each position's entries start, and the last's end.
    """

    def __init__(
        self, stage: ListOwner, name: str, length: int, level: Any, reader: LayerPlan | None
    ) -> None:
        rows = math.prod(reader.structure.input) if reader else length
        super().__init__(stage, f"{name}.list", length, rows, level=level)
        self.starts = None
        if reader and not reader.is_dense:
            positions = math.prod(reader.structure.input[:2])
            self.starts = stage.parts.scratch(f"{name}.starts", positions + 1, len(self.end))

    def restart(self) -> None:
        """A step of the program that empties the list."""
        self.clear()
        if self.starts:
            self._program.write(self.starts, 0, 0)

    def close_position(self, thread: Thread, position: Value) -> None:
        """A step that ends the entries of a position, a cycle or more after the last of them."""
        if self.starts:
            thread.write(self.starts, position + 1, self.end)
