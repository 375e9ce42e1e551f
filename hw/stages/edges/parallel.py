"""Pooling edges in one pipeline, which takes a beat of pixels in every cycle."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from spikewright.hw.blocks.edges import SHARES
from spikewright.hw.blocks.logic import divide, named
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import zero_if
from spikewright.hw.sequencer.schedule import SAMPLES, Count
from spikewright.hw.stages.edges.pooling import Position, SlidingWindow, level_of, sum_bits
from spikewright.hw.stages.stage import StageHardware
from spikewright.hw.stages.streams import VALUE_BITS, StreamFormat
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.edges.stage import WINDOW, Edges
from spikewright.model.stages.edges.units import PLANES

PAUSE_CYCLES = 2  # after a row: one to close its last cell, and one to keep the rows' sums apart
_FIRST_ROW = WINDOW - 1  # the first whose arrival completes a window


class PixelIntake:
    """Counts an image's beats into a pipeline, and keeps none. It pauses after each row.

    Attributes:
        holding, release, tag: As a `SampleBuffer` has them.
        has_room: The stage raises it while its last output has left.
        takes: A beat of pixels enters, whose values are `pixels`.
        closes: The first cycle of a pause. It is the row's last item.
        pausing: Any cycle of a pause.
        row, beat: Where that item is in the image. `beat` is `beats` when it `closes`.
    """

    def __init__(self, source: StreamFormat) -> None:
        shape = source.sample
        self.beats = shape.width * shape.channels // source.slots
        self.holding = Signal(name="holding")
        self.release = Signal(name="release_sample")
        self.tag = Signal(source.tag, name="tag", reset_less=True)
        self.has_room = Signal(name="has_room")
        self.takes = Signal(name="takes_pixels")
        self.pixels = Signal(VALUE_BITS * source.slots, name="pixels")
        self.row = Signal(range(shape.height + 1), name="pixel_row")
        self.beat = Signal(range(self.beats + 1), name="pixel_beat")
        self._pause = Signal(PAUSE_CYCLES, name="row_pause")
        self.closes = self._pause[0]
        self.pausing = self._pause.any()

    def connect(self, m: Module, source: Any) -> None:
        """Take beats from the stream `source`."""
        items = source.payload["items"]
        enters = source.valid & source.ready
        m.d.comb += source.ready.eq(self.has_room & ~self.holding & ~self.pausing)
        m.d.comb += self.takes.eq(enters & items[0].keep)
        m.d.comb += self.pixels.eq(Cat(item.value for item in items))
        m.d.sync += self._pause.eq(Cat(self.takes & (self.beat == self.beats - 1), self._pause))
        with m.If(self.takes):
            m.d.sync += self.beat.eq(self.beat + 1)
        with m.If(self.closes):
            m.d.sync += [self.beat.eq(0), self.row.eq(self.row + 1)]
        with m.If(enters & source.payload.last):
            m.d.sync += [self.holding.eq(1), self.tag.eq(source.payload.tag)]
        with m.If(self.release):
            m.d.sync += [self.holding.eq(0), self.beat.eq(0), self.row.eq(0)]


class _RowMemory:
    """What one row leaves for the next. Two memories take turns, since each has one port."""

    def __init__(self, stage: StageHardware, name: str, words: int, bits: int, rows: range) -> None:
        self._rams = [stage.parts.scratch(f"{name}{side}", words, bits) for side in (0, 1)]
        self._counts = [SAMPLES * words * sum(row % 2 == side for row in rows) for side in (0, 1)]

    def fetch(self, item: Item, address: Value) -> Value:
        """What the row before the item's stored."""
        for side, count in enumerate(self._counts):
            with item.when(item["is_odd"] == side, count):
                item.read(self._rams[side], address)
        item.tick()
        return named(
            item.m, "row_before", Mux(item["is_odd"], *(r.value for r in self._rams[::-1]))
        )

    def store(self, item: Item, address: Value, value: Value) -> None:
        """Keep a value for the next row."""
        for side, count in enumerate(self._counts):
            with item.when(item["is_odd"] == side, count):
                item.write(self._rams[1 - side], address, value)


class ParallelPooling:
    """Each beat is an item, which finds its edges and adds them to its row's cells.

    A *stretch* is the values from one cell's centre to the next. An item that *opens* a stretch
    completes the row's sum for the cell before, and goes on to pool that down the rows.
    """

    def __init__(self, stage: StageHardware) -> None:
        self._stage = stage
        self._model: Edges = stage.model
        self._intake: Any = stage.sample
        self._m = stage.m
        self._register = stage.program.register
        self._slots = stage.input_format.slots
        self._rows = SAMPLES * self._model.rows.positions

    def build(self) -> Value:
        """Add the pipeline, and the program's wait for it to empty. That waits for no input."""
        intake = self._intake
        model = self._model
        height = model.input.height
        items = SAMPLES * height * (intake.beats + 1)
        item = Item(self._m, "pixel", intake.takes | intake.closes, Const(1), 1, items)
        item["closes"] = intake.closes
        item["beat"] = intake.beat
        item["is_odd"] = intake.row[0]
        item["has_rows"] = intake.row >= _FIRST_ROW
        item["is_first_row"] = intake.row == _FIRST_ROW
        item["is_last_row"] = intake.row == height - 1
        self._down = Position(self._stage.program, "down", model.rows)
        self._sent = self._register("cells_sent", bits_for(model.rows.cells * model.columns.cells))
        window = self._slide_window(item)
        with item.when(item["has_rows"], self._rows * (intake.beats + 1)):
            row_sums = self._pool_across(item, self._find_edges(item, window))
            self._pool_down(item, row_sums)
        # No row with a gradient is in the pipeline when the image's first row enters.
        start = Item(self._m, "image", intake.takes & (intake.row == 0), Const(1), 1, SAMPLES)
        self._down.restart(start)
        start.set(self._sent.eq(0))
        self._stage.program.tick(item.stage + 1)
        self._stage.program.cycles += SAMPLES * PAUSE_CYCLES * (height - 1)
        return Const(0)

    def _slide_window(self, item: Item) -> SlidingWindow:
        intake = self._intake
        shape = self._model.input
        bits = len(intake.pixels)
        lines = _RowMemory(self._stage, "lines", intake.beats, 2 * bits, range(shape.height))
        window = SlidingWindow(self._stage.program, shape.channels, self._slots)
        with item.when(~item["closes"], SAMPLES * shape.height * intake.beats):
            item["pixels"] = intake.pixels
            above = lines.fetch(item, item["beat"])
            lines.store(item, item["beat"], Cat(above[bits:], item["pixels"]))
            window.slide(item, [above[:bits], above[bits:], item["pixels"]])
        item.tick()
        return window

    def _find_edges(self, item: Item, window: SlidingWindow) -> list[Any]:
        """Each slot's edge, which has no strength where the slot has no window."""
        beats = self._intake.beats
        margin = (WINDOW - 1) * self._model.input.channels
        detectors = [self._stage.parts.unit("edge_detector") for _ in range(self._slots)]
        for slot, detector in enumerate(detectors):
            first = len(range(slot, margin, self._slots))
            item[f"has_edge{slot}"] = (item["beat"] >= first) & ~item["closes"]
            with item.when(item[f"has_edge{slot}"], self._rows * (beats - first)):
                item.start(detector, **window.neighbours(slot))
        item.tick(detectors[0].latency)
        return [zero_if(~item[f"has_edge{n}"], each.output) for n, each in enumerate(detectors)]

    def _locate(self, item: Item) -> list[dict[str, Value]]:
        """Each slot's `offset`, and whether it `lags` in the stretch before one that opens."""
        channels = self._model.input.channels
        columns = self._model.columns
        stretch = columns.pitch * channels
        first_centre = (WINDOW - 1 + columns.first_centre) * channels
        following = self._register("stretch_place", bits_for(stretch - 1))
        place = Mux(item["beat"] == 0, -first_centre % stretch, following)
        place = named(self._m, "first_slot_place", place)
        wraps = [place >= stretch - slot for slot in range(self._slots + 1)]
        *places, after = (
            named(
                self._m, "slot_place", Mux(wrap, place + slot - stretch, place + slot)[: len(place)]
            )
            for slot, wrap in enumerate(wraps)
        )
        item.set(following.eq(after))
        item["opens"] = (place == 0) | wraps[-2] | item["closes"]
        is_past_a_cell = item["beat"] >= (first_centre + stretch) // self._slots
        item["completes"] = item["opens"] & is_past_a_cell | item["closes"]
        return [
            {"offset": divide(own, channels), "lags": wraps[-2] & ~wrap}
            for own, wrap in zip(places, wraps, strict=False)
        ]

    def _pool_across(self, item: Item, edges: list[Any]) -> list[Value]:
        """Returns each plane's sum over the row, for the cell that the item completes."""
        parts = self._stage.parts
        shares = {}
        for slot, (edge, place) in enumerate(zip(edges, self._locate(item), strict=True)):
            halves = ((edge.straight, edge.along), (edge.diagonal, edge.aslant))
            for half, (direction, strength) in enumerate(halves):
                shares[slot, half] = parts.unit("shares")
                item.start(shares[slot, half], value=strength, **place)
                item[f"direction{slot}_{half}"] = direction
        item.tick()
        pools = [parts.unit("pool_across") for _ in range(PLANES)]
        for plane, pool in enumerate(pools):
            terms: dict[str, Value] = {}
            for slot in range(self._slots):
                is_elsewhere = item[f"direction{slot}_{plane % 2}"] != plane // 2
                own = zero_if(is_elsewhere, shares[slot, plane % 2].output)
                terms |= {f"{name}{slot}": own[name] for name in SHARES}
            sums = zero_if(item["beat"] == 0, pool.output)
            item.start(pool, opens=item["opens"], before=sums.before, after=sums.after, **terms)
        item.tick()
        return [pool.output.completed for pool in pools]

    def _pool_down(self, item: Item, row_sums: list[Value]) -> None:
        model = self._model
        down = self._down
        cells = model.columns.cells
        bits = sum_bits(model)[1]
        rows = range(_FIRST_ROW, model.input.height)
        sums = _RowMemory(self._stage, "sums", cells, 2 * PLANES * bits, rows)
        pools = [self._stage.parts.unit("pool_down") for _ in range(PLANES)]
        cell = self._register("across_cell", bits_for(cells))
        item.set_if(item["beat"] == 0, cell.eq(0))
        with item.when(item["completes"], self._rows * cells):
            item["cell"] = cell
            item["row_sums"] = Cat(row_sums)
            item.set(cell.eq(cell + 1))
            so_far = sums.fetch(item, item["cell"])
            so_far = zero_if(item["is_first_row"], so_far)
            for plane, pool in enumerate(pools):
                item.start(
                    pool,
                    value=item["row_sums"].word_select(plane, len(row_sums[0])),
                    offset=down.offset,
                    opens=down.offset == 0,
                    before=so_far.word_select(plane, bits),
                    after=so_far.word_select(PLANES + plane, bits),
                )
            item["is_whole"] = down.completes(item["is_last_row"])
            down.advance(item, item["closes"])
            item.tick()
            both = [pool.output[side] for side in ("before", "after") for pool in pools]
            sums.store(item, item["cell"], Cat(both))
            self._send(item, both[:PLANES], SAMPLES * model.rows.cells * cells)

    def _send(self, item: Item, totals: list[Value], count: Count) -> None:
        with item.when(item["is_whole"], count):
            first = self._sent * PLANES
            levels = (level_of(self._m, self._model, total) for total in totals)
            items = ({"index": first | n, "value": level} for n, level in enumerate(levels))
            self._stage.emit(item, *items)
            item.set(self._sent.eq(self._sent + 1))
