"""The front end `edges` in a core. It mirrors `model.stages.edges.stage`."""

from functools import partial

from amaranth import Array, Cat, Mux, Value

from spikewright.hw.blocks.edges import NEIGHBOURS, EdgeDetector, TrianglePool
from spikewright.hw.blocks.logic import named
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.program import Program
from spikewright.hw.sequencer.ram import zero_if
from spikewright.hw.sequencer.schedule import SAMPLES, Count, event
from spikewright.hw.sequencer.thread import Thread
from spikewright.hw.stages.edges.line_buffers import LineBuffers
from spikewright.hw.stages.streaming import StreamingStage
from spikewright.hw.stages.streams import VALUE_BITS
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.edges.stage import NONZERO_OUTPUTS, WINDOW, Axis, Edges
from spikewright.model.stages.edges.units import PLANES, STRENGTH_BITS, STRENGTH_LIMIT

_PLANE_BITS = bits_for(PLANES - 1)


class Position:
    """Where the pooling has got to along one axis.

    Attributes:
        offset: The positions since the last cell's centre.
        is_first: This is the first position, so that all sums start from zero.
        cell: The cell that is completed next.
    """

    def __init__(self, program: Program, name: str, axis: Axis) -> None:
        self._axis = axis
        self.offset = program.register(f"{name}_offset", bits_for(axis.pitch - 1))
        self.is_first = program.register(f"{name}_is_first")
        self.cell = program.register(f"{name}_cell", range(axis.cells + 1))
        self._is_past_a_centre = program.register(f"{name}_is_past_a_centre")

    @property
    def _ends_stretch(self) -> Value:
        return self.offset == self._axis.pitch - 1

    def completes(self, is_last: Value) -> Value:
        """Whether `cell` has its whole sum once this position has been added."""
        return self._ends_stretch & self._is_past_a_centre | is_last

    def restart(self, thread: Thread) -> None:
        """Go to the first position."""
        thread.set(self.offset.eq(-self._axis.first_centre % self._axis.pitch))
        thread.set(self._is_past_a_centre.eq(self._axis.first_centre == 0))
        thread.set(self.is_first.eq(1), self.cell.eq(0))

    def advance(self, thread: Thread, moves: Value | int = 1) -> None:
        """Go to the next position, if `moves`."""
        thread.set(self.is_first.eq(0))
        thread.set_if(moves, self.offset.eq(Mux(self._ends_stretch, 0, self.offset + 1)))
        thread.set_if(
            moves & self._ends_stretch,
            self.cell.eq(self.cell + self._is_past_a_centre),
            self._is_past_a_centre.eq(1),
        )


def _sum_bits(model: Edges) -> tuple[int, int]:
    """The widths of a cell's sum over one row, and over all of its rows."""
    over_row = STRENGTH_LIMIT * model.input.channels * model.columns.pitch**2
    return bits_for(over_row), bits_for(over_row * model.rows.pitch**2)


class EdgesHardware(StreamingStage):
    """Works on each row of an image as it arrives, so no memory grows with the image's height.

    A pass over the row, at a value a cycle, finds its edges and pools them across. A pass over the
    cells then pools those sums down. Each row of cells is sent once it is complete.
    """

    model: Edges
    sample: LineBuffers
    intake = LineBuffers

    @classmethod
    def blocks(cls, model: Edges) -> Builders:
        """The detector, and the pool of each axis."""
        row_bits, cell_bits = _sum_bits(model)
        return {
            "edge_detector": EdgeDetector,
            "pool_across": partial(
                TrianglePool, pitch=model.columns.pitch, value_bits=STRENGTH_BITS, sum_bits=row_bits
            ),
            "pool_down": partial(
                TrianglePool, pitch=model.rows.pitch, value_bits=row_bits, sum_bits=cell_bits
            ),
        }

    def write_program(self) -> None:
        """A loop over the image's rows."""
        program = self.program
        rows = self.model.rows
        height = self.model.input.height
        cells = self.model.columns.cells
        row_bits, cell_bits = _sum_bits(self.model)
        self._row_sums = self.parts.scratch("row_sums", cells, PLANES * row_bits)
        self._sums = self.parts.scratch("sums", cells, 2 * PLANES * cell_bits)
        self._next_index = program.register("next_index", range(self.model.output.inputs + 1))
        down = Position(program, "down", rows)
        down.restart(program)
        program.set(self._next_index.eq(0))
        with program.repeat("row", height) as row:
            with self.sample.next_piece(program):
                with program.when(row >= WINDOW - 1, SAMPLES * rows.positions):
                    self._pool_across()
                    self._pool_down(down)
                    with program.when(down.completes(row == height - 1), SAMPLES * rows.cells):
                        self._send_cells(cell_bits)
                    down.advance(program)

    def _slide_window(self, item: Item) -> dict[str, Value]:
        """Take in the item's column, and return the neighbours of the pixel before it."""
        channels = self.model.input.channels
        window = []
        for number, value in enumerate(self.sample.fetch_column(item)):
            recent = self.program.register(f"window{number}", VALUE_BITS * (2 * channels + 1))
            item.set(recent.eq(Cat(recent[VALUE_BITS:], value)))
            window += [recent.word_select(n * channels, VALUE_BITS) for n in range(WINDOW)]
        item.tick()
        del window[len(window) // 2]
        return dict(zip(NEIGHBOURS, window, strict=True))

    def _pool_across(self) -> None:
        program = self.program
        channels = self.model.input.channels
        columns = self.model.columns
        rows: Count = program.count
        across = Position(program, "across", columns)
        channel = program.register("channel", bits_for(channels - 1))
        pools = [self.parts.unit("pool_across") for _ in range(PLANES)]
        across.restart(program)
        program.set(channel.eq(0))
        with program.each("pixel", self.sample.length) as item:
            neighbours = self._slide_window(item)
            has_window = item["index"] >= (WINDOW - 1) * channels
            with item.when(has_window, rows * (columns.positions * channels)):
                edge = item.call(self.parts.unit("edge_detector"), **neighbours)
                parts = ((edge.straight, edge.along), (edge.diagonal, edge.aslant))
                for plane, pool in enumerate(pools):
                    direction, strength = parts[plane % 2]
                    sums = zero_if(across.is_first, pool.output)
                    item.start(
                        pool,
                        value=Mux(direction == plane // 2, strength, 0),
                        offset=across.offset,
                        opens=(across.offset == 0) & (channel == 0),
                        before=sums.before,
                        after=sums.after,
                    )
                ends_pixel = named(self.m, "ends_pixel", channel == channels - 1)
                item["completes"] = ends_pixel & across.completes(item["last"])
                item["cell"] = across.cell
                item.set(channel.eq(Mux(ends_pixel, 0, channel + 1)))
                across.advance(item, ends_pixel)
                item.tick()
                with item.when(item["completes"], rows * columns.cells):
                    complete = Cat(pool.output.before for pool in pools)
                    item.write(self._row_sums, item["cell"], complete)

    def _pool_down(self, down: Position) -> None:
        pools = [self.parts.unit("pool_down") for _ in range(PLANES)]
        with self.program.each("cell", self.model.columns.cells, spacing=2) as item:
            item.read(self._row_sums, item["index"])
            so_far = zero_if(down.is_first, item.fetch(self._sums, item["index"]))
            for plane, pool in enumerate(pools):
                bits = len(pool.inputs["before"])
                item.start(
                    pool,
                    value=self._row_sums.value.word_select(plane, len(pool.inputs["value"])),
                    offset=down.offset,
                    opens=down.offset == 0,
                    before=so_far.word_select(plane, bits),
                    after=so_far.word_select(PLANES + plane, bits),
                )
            item.tick()
            item.wait_for(self._sums)
            sums = [pool.output[side] for side in ("before", "after") for pool in pools]
            item.write(self._sums, item["index"], Cat(sums))

    def _send_cells(self, cell_bits: int) -> None:
        program = self.program
        cells = self.model.columns.cells
        words = program.count * cells
        with program.each("send", cells * PLANES) as item:
            with item.when(item["index"][:_PLANE_BITS] == 0, words):
                item.read(self._sums, item["index"][_PLANE_BITS:])
            item.tick()
            sums = Array(self._sums.value.word_select(plane, cell_bits) for plane in range(PLANES))
            scaled = named(self.m, "scaled", sums[item["index"][:_PLANE_BITS]] >> self.model.shift)
            item["level"] = Mux(scaled[VALUE_BITS:].any(), 255, scaled[:VALUE_BITS])
            item.tick()
            item.set(self._next_index.eq(self._next_index + 1))
            with item.when(item["level"], event(NONZERO_OUTPUTS)):
                self.emit(item, {"index": self._next_index, "value": item["level"]})
