"""What both ways of pooling edges need: the widths of sums, positions, and a sliding window."""

from amaranth import Cat, Module, Mux, Value

from spikewright.hw.blocks.edges import NEIGHBOURS
from spikewright.hw.blocks.logic import held_below, named
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.stages.streams import VALUE_BITS
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.edges.stage import WINDOW, Axis, Edges
from spikewright.model.stages.edges.units import STRENGTH_LIMIT


def sum_bits(model: Edges) -> tuple[int, int]:
    """The widths of a cell's sum over one row, and over all of its rows."""
    over_row = STRENGTH_LIMIT * model.input.channels * model.columns.pitch**2
    return bits_for(over_row), bits_for(over_row * model.rows.pitch**2)


def level_of(m: Module, model: Edges, total: Value) -> Value:
    """The level that leaves for a cell's whole sum."""
    return named(m, "cell_level", held_below(total >> model.shift, VALUE_BITS))


class Position:
    """Where the pooling has got to along one axis.

    Attributes:
        offset: The positions since the last cell's centre.
        cell: The cell of that centre. Before the first, it is all ones, which is no cell's number.
    """

    def __init__(self, program: Program, name: str, axis: Axis) -> None:
        self._axis = axis
        self.offset = program.register(f"{name}_offset", bits_for(axis.pitch - 1))
        self.cell = program.register(f"{name}_cell", bits_for(axis.cells))
        self._ends_stretch = self.offset == axis.pitch - 1

    def completes(self, is_last: Value) -> Value:
        """Whether `cell` has its whole sum once this position has been added."""
        return self._ends_stretch & ~self.cell.all() | is_last

    def restart(self, thread: Thread) -> None:
        """Go to the first position."""
        thread.set(self.offset.eq(-self._axis.first_centre % self._axis.pitch))
        thread.set(self.cell.eq(-1 if self._axis.first_centre else 0))

    def advance(self, thread: Thread, moves: Value | int = 1) -> None:
        """Go to the next position, if `moves`."""
        thread.set_if(moves, self.offset.eq(Mux(self._ends_stretch, 0, self.offset + 1)))
        thread.set_if(moves & self._ends_stretch, self.cell.eq(self.cell + 1))


class SlidingWindow:
    """The latest values of three rows, which hold the neighbours of `slots` values."""

    def __init__(self, program: Program, channels: int, slots: int) -> None:
        self._channels = channels
        bits = VALUE_BITS * ((WINDOW - 1) * channels + slots)
        self._rows = [program.register(f"window{number}", bits) for number in range(WINDOW)]

    def slide(self, thread: Thread, column: list[Value]) -> None:
        """Take in the next `slots` values of each row, from the top down."""
        for row, values in zip(self._rows, column, strict=True):
            thread.set(row.eq(Cat(row[len(values) :], values)))

    def neighbours(self, slot: int) -> dict[str, Value]:
        """Those of the value that is one pixel up and to the left of a slot's."""
        window = [
            row.word_select(slot + pixel * self._channels, VALUE_BITS)
            for row in self._rows
            for pixel in range(WINDOW)
        ]
        del window[len(window) // 2]
        return dict(zip(NEIGHBOURS, window, strict=True))
