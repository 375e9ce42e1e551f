"""The units of the front end `edges`. Each mirrors functions in `model.stages.edges.units`."""

import itertools
from collections.abc import Iterable
from typing import Any

from amaranth import Cat, Module, Mux, Value
from amaranth.lib import data

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.logic import named, product, times
from spikewright.hw.blocks.vectors import Fields
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.edges import units
from spikewright.model.stages.edges.units import SOBEL_SHIFT, STRENGTH_BITS

NEIGHBOURS = (
    *("north_west", "north", "north_east"),
    *("west", "east"),
    *("south_west", "south", "south_east"),
)
SHARES = ("to_completed", "to_before", "to_after")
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
            for levels in itertools.product((0, high), repeat=len(NEIGHBOURS)):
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


class TriangleShares(Block):
    """Shares a value between the two cells whose centres it lies between.

    Parameters: `pitch` is the distance between centres, and `value_bits` the value's width.
    Ports: `i` takes the `value`, and its `offset` past the first centre. `o` gives the shares as
        `to_before` and `to_after`. If the value `lags` behind a centre that a later one of its beat
        has passed, they are `to_completed` and `to_before`. The third is zero.
    Latency: 1 cycle.
    """

    def __init__(self, *, pitch: int, value_bits: int) -> None:
        self._pitch = pitch
        inputs = {"value": value_bits, "offset": bits_for(pitch - 1), "lags": 1}
        super().__init__(inputs, dict.fromkeys(SHARES, self.share_bits(pitch, value_bits)))

    @staticmethod
    def share_bits(pitch: int, value_bits: int) -> int:
        """The width of a share."""
        return bits_for(pitch * ((1 << value_bits) - 1))

    def model(self, value: int, offset: int, lags: int) -> Fields:
        shares = units.share(value, offset, self._pitch)
        return dict(zip(SHARES, (*shares, 0) if lags else (0, *shares), strict=True))

    def input_ranges(self) -> dict[str, range]:
        return super().input_ranges() | {"offset": range(self._pitch)}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        second = named(m, "to_second", product(item.value, item.offset))
        first = named(m, "to_first", times(item.value, self._pitch) - second)
        choices = zip(SHARES, (first, second, 0), (0, first, second), strict=True)
        return {name: Mux(item.lags, lagging, usual) for name, lagging, usual in choices}


class RowPool(Block):
    """Adds the shares of a beat's values to the sums of one plane along a row.

    Parameters: a beat has `slots` values. `share_bits` and `sum_bits` are widths.
    Ports: `i` takes the sums so far, `before` and `after`, and each slot's outputs of
        `TriangleShares`, with its number after their names. The last slot never lags. `opens` says
        that the beat passes a centre, so that `before` is completed, `after` takes its place, and
        a new sum starts. `o` gives the new `before` and `after`, and `completed`. They wrap.
    Latency: 1 cycle.
    """

    def __init__(self, *, slots: int, share_bits: int, sum_bits: int) -> None:
        self._wrap = 1 << sum_bits
        lagging = (slots - 1, slots, slots)
        self._terms = [
            [f"{name}{slot}" for slot in range(count)]
            for name, count in zip(SHARES, lagging, strict=True)
        ]
        shares = {name: share_bits for names in self._terms for name in names}
        sums = {"before": sum_bits, "after": sum_bits}
        super().__init__({"opens": 1, **sums, **shares}, {"completed": sum_bits, **sums})

    def _add(self, starts: tuple[Any, ...], shares: Any) -> dict[str, Any]:
        return {
            output: sum((shares[name] for name in names), start)
            for output, start, names in zip(
                ("completed", "before", "after"), starts, self._terms, strict=True
            )
        }

    def model(self, opens: int, before: int, after: int, **shares: int) -> Fields:
        sums = self._add((before, after, 0) if opens else (before, before, after), shares)
        return {name: total % self._wrap for name, total in sums.items()}

    def compute(self, m: Module, item: data.View) -> dict[str, Value]:
        starts = Mux(item.opens, item.after, item.before), Mux(item.opens, 0, item.after)
        return self._add((item.before, *starts), item)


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
        to_second = named(m, "to_second", product(item.value, item.offset))
        to_first = times(item.value, self._pitch) - to_second
        return {
            "before": Mux(item.opens, item.after, item.before) + to_first,
            "after": Mux(item.opens, 0, item.after) + to_second,
        }
