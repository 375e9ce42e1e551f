"""Pooling edges with one adder, for the smallest cores."""

from amaranth import Cat, Mux, Value

from spikewright.hw.blocks.logic import named
from spikewright.hw.sequencer.schedule import SAMPLES, event
from spikewright.hw.stages.edges.pooling import Position, SlidingWindow, level_of, sum_bits
from spikewright.hw.stages.streaming import StreamingStage
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.edges.stage import WINDOW, Axis, Edges
from spikewright.model.stages.edges.units import PLANES
from spikewright.model.stages.stage import NONZERO_OUTPUTS

_PLANE_BITS = bits_for(PLANES - 1)
_TERMS = 8  # each of a gradient's two parts goes to four cells


def _share(position: Position, axis: Axis, is_next: Value) -> tuple[Value, Value]:
    """The cell of the last centre or of the next, and its weight at this position."""
    weight = Mux(is_next, position.offset, axis.pitch - position.offset)
    return (position.cell + is_next)[: len(position.cell)], weight[: bits_for(axis.pitch)]


class SerialPooling:
    """Every cell's sums are in one memory, and each pixel adds its terms to them one at a time.

    The memory has a spare row and column of cells, for the terms that fall outside the grid.
    """

    def __init__(self, stage: StreamingStage) -> None:
        self._stage = stage
        self._model: Edges = stage.model
        self._p = stage.program
        self._down = Position(self._p, "down", self._model.rows)
        self._across = Position(self._p, "across", self._model.columns)
        words = PLANES << len(self._down.cell) + len(self._across.cell)
        self._sums = stage.parts.scratch("sums", words, sum_bits(self._model)[1])

    def write_program(self) -> None:
        """Clear the sums, add each row to them as it arrives, and send them."""
        p = self._p
        model = self._model
        with p.each("clear", self._sums.depth) as item:
            item.write(self._sums, item["index"], 0)
        self._down.restart(p)
        with p.repeat("row", model.input.height) as row:
            with self._stage.sample.next_piece(p):
                with p.when(row >= WINDOW - 1, SAMPLES * model.rows.positions):
                    self._add_row()
                    self._down.advance(p)
        self._send()

    def _add_row(self) -> None:
        p = self._p
        lines = self._stage.sample
        channels = self._model.input.channels
        values = p.count * (self._model.columns.positions * channels)
        window = SlidingWindow(p, channels, 1)
        channel = p.register("channel", bits_for(channels - 1))
        ends_pixel = channel == channels - 1
        self._across.restart(p)
        p.set(channel.eq(0))
        with p.repeat("value", lines.length) as place:
            window.slide(p, lines.fetch_column(p, place))
            p.tick()
            with p.when(place >= (WINDOW - 1) * channels, values):
                detector = self._stage.parts.unit("edge_detector")
                self._add_terms(p.call(detector, **window.neighbours(0)))
                p.set(channel.eq(Mux(ends_pixel, 0, channel + 1)))
                self._across.advance(p, ends_pixel)

    def _add_terms(self, edge: Value) -> None:
        model = self._model
        with self._p.each("term", _TERMS, spacing=2) as item:
            is_diagonal, is_right, is_below = item["index"][:3]
            column, column_weight = _share(self._across, model.columns, is_right)
            row, row_weight = _share(self._down, model.rows, is_below)
            plane = Cat(is_diagonal, Mux(is_diagonal, edge.diagonal, edge.straight))
            item["address"] = named(self._p.m, "sum_address", Cat(plane, column, row))
            strength = Mux(is_diagonal, edge.aslant, edge.along)
            item["term"] = strength * (column_weight * row_weight)
            so_far = item.fetch(self._sums, item["address"])
            item.write(self._sums, item["address"], so_far + item["term"])

    def _send(self) -> None:
        p = self._p
        model = self._model
        index = p.register("next_index", range(model.output.inputs + 1))
        p.set(index.eq(0))
        with p.repeat("cell_row", model.rows.cells) as row:
            with p.each("send", model.columns.cells * PLANES) as item:
                place = item["index"][: _PLANE_BITS + len(self._across.cell)]
                level = level_of(p.m, model, item.fetch(self._sums, Cat(place, row)))
                item.set(index.eq(index + 1))
                with item.when(level, event(NONZERO_OUTPUTS)):
                    self._stage.emit(item, {"index": index, "value": level})
