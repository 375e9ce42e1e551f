"""Test vectors: the words on a block's ports, and the corner and random items that fill them."""

import itertools
import math
import random
from typing import TypedDict

from amaranth.hdl import Shape
from amaranth.lib import data

type Fields = dict[str, int]  # one item of a stream: the value of each field, by name
CORNER_ITEMS = 1500
RANDOM_ITEMS = 1500


class ExpectedOutput(TypedDict):
    """The `words` that a port must give, and each field's name, offset, width and signedness."""

    fields: list[tuple[str, int, int, bool]]
    words: list[int]


class StreamTiming(TypedDict):
    """If nothing stalls: when the first output leaves, and how many items enter with no gap."""

    first_output_cycle: int
    unbroken_inputs: int


class Vectors(TypedDict):
    """One test of a block. `inputs` and `outputs` are by port, or with `timing` by stream."""

    stimulus: dict[str, int]  # the number of input items, by origin
    inputs: dict[str, list[int]]
    outputs: dict[str, ExpectedOutput]
    timing: StreamTiming | None


def field_ranges(layout: data.Layout) -> dict[str, range]:
    """Every value that each field of `layout` can hold."""
    ranges = {}
    for name, field in layout:
        low = -(1 << (field.width - 1)) if Shape.cast(field.shape).signed else 0
        ranges[name] = range(low, low + (1 << field.width))
    return ranges


def pack(layout: data.Layout, items: list[Fields]) -> list[int]:
    """Each item as one word. As in an assignment, a field keeps only the bits that it has."""
    fields = [(name, field.offset, (1 << field.width) - 1) for name, field in layout]
    return [sum((int(item[n]) & mask) << offset for n, offset, mask in fields) for item in items]


def expected_output(port: str, layout: data.Layout, items: list[Fields]) -> ExpectedOutput:
    """What the port named `port`, whose words have this `layout`, must give for these `items`."""
    fields = [
        (f"{port}.{name}", field.offset, field.width, Shape.cast(field.shape).signed)
        for name, field in layout
    ]
    return {"fields": fields, "words": pack(layout, items)}


def boundary_items(
    ranges: dict[str, range], constants: list[int], generator: random.Random
) -> list[Fields]:
    """Items whose fields are at or beside zero, the ends of their `ranges`, or the `constants`.

    These are all the combinations, or a random choice if there are more than `CORNER_ITEMS`.
    """
    corners = {}
    for name, values in ranges.items():
        marks = [0, values[0], values[-1], *constants]
        nearby = {mark + step for mark in marks for step in (-1, 0, 1)}
        corners[name] = sorted(value for value in nearby if value in values)
    if math.prod(map(len, corners.values())) <= CORNER_ITEMS:
        rows = itertools.product(*corners.values())
        return [dict(zip(corners, row, strict=True)) for row in rows]
    return [
        {name: generator.choice(values) for name, values in corners.items()}
        for _ in range(CORNER_ITEMS)
    ]


def random_items(ranges: dict[str, range], generator: random.Random) -> list[Fields]:
    """Half of the values are uniform over their `ranges`, and half spread over all magnitudes."""

    def draw(values: range) -> int:
        shift = generator.randrange(values[-1].bit_length() + 1) * generator.getrandbits(1)
        return max(generator.randrange(values.start, values.stop) >> shift, values[0])

    return [{name: draw(values) for name, values in ranges.items()} for _ in range(RANDOM_ITEMS)]
