"""The units of the front end `edges`. Each mirrors functions in `model.stages.edges.units`."""

from collections.abc import Iterable
from itertools import product

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import named, times
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.edges import units
from spikewright.model.stages.edges.units import SOBEL_SHIFT, STRENGTH_BITS

NEIGHBOURS = (
    *("north_west", "north", "north_east"),
    *("west", "east"),
    *("south_west", "south", "south_east"),
)
_GRADIENT_BITS = 8 + SOBEL_SHIFT
_PARTS = {"straight": 2, "along": STRENGTH_BITS, "diagonal": 2, "aslant": STRENGTH_BITS}


class EdgeDetector(Block):
    """A pixel's Sobel gradient, as its parts along a straight and a diagonal direction.

    Ports: `i` takes the pixel's eight neighbours. `o` gives the direction `straight` with its
        strength `along`, and the direction `diagonal` with its strength `aslant`.
    Latency: 3 cycles.
    """

    latency = 3

    def __init__(self) -> None:
        super().__init__(dict.fromkeys(NEIGHBOURS, 8), _PARTS)

    def model(self, **neighbours: int) -> Fields:
        return dict(zip(_PARTS, units.split_gradient(*units.sobel(**neighbours)), strict=True))

    def corner_items(self) -> Iterable[Fields]:
        """Every window of two levels, which has the largest gradients and the ties."""
        for high in (255, 5):
            for levels in product((0, high), repeat=len(NEIGHBOURS)):
                yield dict(zip(NEIGHBOURS, levels, strict=True))

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        falling = named(m, "falling", item.south_east - item.north_west)
        rising = named(m, "rising", item.north_east - item.south_west)
        across = falling + rising + (item.east - item.west).shift_left(1)
        down = falling - rising + (item.south - item.north).shift_left(1)
        gradient = self.cut(
            m,
            across=across[: _GRADIENT_BITS + 1].as_signed(),
            down=down[: _GRADIENT_BITS + 1].as_signed(),
        )
        size = self.cut(
            m,
            across=abs(gradient.across)[:_GRADIENT_BITS],
            down=abs(gradient.down)[:_GRADIENT_BITS],
            leftward=gradient.across[-1],
            upward=gradient.down[-1],
        )
        is_vertical = named(m, "is_vertical", size.down > size.across)
        longer = Mux(is_vertical, size.down, size.across)
        shorter = named(m, "shorter", Mux(is_vertical, size.across, size.down))
        return {
            "straight": Cat(is_vertical, Mux(is_vertical, size.upward, size.leftward)),
            "along": (longer - shorter)[SOBEL_SHIFT:_GRADIENT_BITS],
            "diagonal": Cat(size.leftward ^ size.upward, size.upward),
            "aslant": (shorter + shorter[1:])[SOBEL_SHIFT:],
        }


class TrianglePool(Block):
    """Adds a value to the sums of the two cells whose centres it lies between.

    Parameters: `pitch` is the distance between centres. `value_bits` and `sum_bits` are widths.
    Ports: `i` takes the `value`, its `offset` past the first centre, and the two sums so far,
        `before` and `after`. `opens` says that a centre has just been passed, so that `after` is
        now the first sum, and the second starts from zero. `o` gives the new sums, which wrap.
    Latency: 1 cycle.
    """

    def __init__(self, *, pitch: int, value_bits: int, sum_bits: int) -> None:
        self._pitch = pitch
        self._wrap = 1 << sum_bits
        sums = {"before": sum_bits, "after": sum_bits}
        position = {"offset": bits_for(pitch - 1), "opens": 1}
        super().__init__({"value": value_bits, **position, **sums}, sums)

    def model(self, value: int, offset: int, opens: int, before: int, after: int) -> Fields:
        to_first, to_second = units.share(value, offset, self._pitch)
        first, second = (after, 0) if opens else (before, after)
        return {
            "before": (first + to_first) % self._wrap,
            "after": (second + to_second) % self._wrap,
        }

    def input_ranges(self) -> dict[str, range]:
        return super().input_ranges() | {"offset": range(self._pitch)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        to_second = named(m, "to_second", item.value * item.offset)
        to_first = times(item.value, self._pitch) - to_second
        return {
            "before": Mux(item.opens, item.after, item.before) + to_first,
            "after": Mux(item.opens, 0, item.after) + to_second,
        }
