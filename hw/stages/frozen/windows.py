"""A convolution's walk over its positions, and the search for the inputs in each one's window."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from amaranth import Mux, Signal, Value, signed

from spikewright.hw.blocks.logic import named, times
from spikewright.hw.sequencer.lists import ListOwner
from spikewright.hw.sequencer.schedule import Count
from spikewright.hw.stages.frozen.spike_list import SpikeList
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.frozen.plan import LayerPlan


class Walk:
    """Visits a layer's positions pool by pool, as `LayerPlan.positions` lists them.

    Attributes:
        top, left: The first row and column of the present window. Padding makes them negative.
        first_slot: That of the position's first neuron.
        pool: The number of its pool.
        first_row: The row of that pool's first channel in the next layer's input.
    """

    def __init__(self, stage: ListOwner, plan: LayerPlan) -> None:
        self._program = stage.program
        self._plan = plan
        structure = plan.structure
        pools = math.prod(plan.pooled)
        self.top, self.left = (
            self._register(name, signed(bits_for(max(reach, padding)) + 2))
            for name, reach, padding in zip(
                ("top", "left"),
                (n * step for n, step in zip(structure.output, structure.stride, strict=False)),
                structure.padding,
                strict=True,
            )
        )
        self.first_slot = self._register("first_slot", range(plan.slots + 1))
        self.pool = self._register("pool", range(pools + 1))
        self.first_row = self._register("first_row", range(pools * plan.channels + 1))

    def _register(self, name: str, shape: object) -> Signal:
        return self._program.register(f"{self._plan.name}_{name}", shape)

    @contextmanager
    def each(self, spikes: SpikeList | None) -> Iterator[None]:
        """Repeat the steps inside for each position, and close each pool's entries in `spikes`."""
        p = self._program
        plan = self._plan
        structure = plan.structure
        height, width = structure.pool
        down_stride, across_stride = structure.stride
        pools = p.count * math.prod(plan.pooled)
        across = self._register("across", range(width + 1))
        down = self._register("down", range(height + 1))
        column = self._register("pool_column", range(plan.pooled[1] + 1))
        counters = (across, down, column, self.first_slot, self.pool, self.first_row)
        p.set(*(each.eq(0) for each in counters))
        p.set(self.top.eq(-structure.padding[0]), self.left.eq(-structure.padding[1]))
        with p.during(self.first_slot != plan.slots, p.count * len(plan.positions)):
            yield
            ends_line = across == width - 1
            ends_pool = ends_line & (down == height - 1)
            ends_row = ends_pool & (column == plan.pooled[1] - 1)
            goes_down = ends_line & ~ends_pool
            goes_back = Mux(goes_down, (1 - width) * across_stride, across_stride)
            goes_up = Mux(goes_down | ends_row, down_stride, (1 - height) * down_stride)
            p.set(self.first_slot.eq(self.first_slot + plan.channels))
            p.set(across.eq(Mux(ends_line, 0, across + 1)))
            p.set(self.left.eq(Mux(ends_row, -structure.padding[1], self.left + goes_back)))
            p.set_if(
                ends_line, down.eq(Mux(ends_pool, 0, down + 1)), self.top.eq(self.top + goes_up)
            )
            with p.when(ends_pool, pools):
                p.set(column.eq(Mux(ends_row, 0, column + 1)), self.pool.eq(self.pool + 1))
                p.set(self.first_row.eq(self.first_row + plan.channels))
                if spikes:
                    spikes.close_position(p, self.pool)


class Runs:
    """The stretches of a `SpikeList` that lie in one window: at most one for each of its rows.

    One list serves all layers. An entry has the `first` of a stretch, its `stop`, and the `offset`
    from an input's row to that of its weights.

    Attributes:
        end: How many there are.
    """

    def __init__(self, stage: ListOwner, readers: list[tuple[LayerPlan, SpikeList]]) -> None:
        self._program = stage.program
        most = max(plan.structure.kernel[0] for plan, _ in readers)
        place = max(len(source.end) for _, source in readers)
        offset = max(bits_for(plan.fan_in - 1) for plan, _ in readers)
        self.ram = stage.parts.scratch(
            "runs", most, {"first": place, "stop": place, "offset": offset}
        )
        self.end = stage.program.register("runs_end", range(most + 1))

    def find(self, plan: LayerPlan, source: SpikeList, walk: Walk, runs: Count) -> None:
        """The steps that list the present window's stretches, once `end` is 0."""
        assert source.starts
        p = self._program
        height, width, depth = plan.structure.input
        rows, columns = plan.structure.kernel
        near, far = (
            p.register(f"{plan.name}_{name}", range(width + 1)) for name in ("near", "far")
        )
        corner = p.register(
            f"{plan.name}_corner", signed(len(walk.top) + bits_for(width) + len(walk.left))
        )

        def inside(column: Value) -> Value:
            return Mux(column < 0, 0, Mux(column > width, width, column))

        p.set(near.eq(inside(walk.left)), far.eq(inside(walk.left + columns)))
        p.set(corner.eq(times(walk.top, width) + walk.left))
        with p.each(f"{plan.name}_search", rows, spacing=2) as item:
            row = named(p.m, f"{plan.name}_row", walk.top + item["index"])
            item["is_inside"] = (row >= 0) & (row < height)
            item["line"] = Mux(item["is_inside"], times(row[: bits_for(height - 1)], width), 0)
            item["shift"] = times(item["index"], columns) - times(item["index"], width) - corner
            item.tick()
            item["first"] = item.fetch(source.starts, item["line"] + near)
            item["offset"] = times(item["shift"], depth)
            item["stop"] = item.fetch(source.starts, item["line"] + far)
            item.tick()
            with item.when(item["is_inside"] & (item["first"] != item["stop"]), runs):
                item.write(self.ram, self.end, {name: item[name] for name, _ in self.ram.shape})
                item.set(self.end.eq(self.end + 1))
        p.tick()
