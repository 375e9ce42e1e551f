"""Input items for the stream blocks: corner cases, random values, and rows from real training."""

import itertools
import math
import random
from collections.abc import Iterator

from amaranth.hdl import Shape
from amaranth.lib import data, wiring

from spikewright.hw.blocks import plasticity
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.blocks.top_k import NeuronUpkeep, TopK
from spikewright.hw.blocks.unit_length import InverseRoot, SquareSum, WeightedSum
from spikewright.model.numeric.arithmetic import Array

Item = dict[str, int]
Summing = WeightedSum | SquareSum
CORNER_ITEMS = 1500
RANDOM_ITEMS = 1500
_LIF_COLUMNS = ("drive", "current", "voltage", "hold", "threshold")


def _ranges(block: wiring.Component) -> dict[str, range]:
    layout: data.Layout = block.i.payload.shape()
    ranges = {}
    for name, field in layout:
        low = -(1 << (field.width - 1)) if Shape.cast(field.shape).signed else 0
        ranges[name] = range(1 if name == "threshold" else low, low + (1 << field.width))
    return ranges


def _landmarks(block: wiring.Component) -> list[int]:
    """The constants that the block compares with."""
    if isinstance(block, Lif):
        return [block.neuron.threshold, block.neuron.floor]
    if isinstance(block, plasticity.ErrorAccumulator):
        return [block.rule.current_window, -block.rule.current_window]
    if isinstance(block, TopK) and isinstance(block.upkeep, NeuronUpkeep):
        rule = block.upkeep.threshold
        return [rule.start, rule.stop, rule.stop - rule.slope]
    if isinstance(block, InverseRoot):
        return [1 << bit for bit in range(len(block.i.payload.squares))]
    return []


def _corner_items(block: wiring.Component, generator: random.Random) -> list[Item]:
    corners = {}
    for name, values in _ranges(block).items():
        marks = [0, values[0], values[-1], *_landmarks(block)]
        corners[name] = sorted(
            {m + step for m in marks for step in (-1, 0, 1) if m + step in values}
        )
    if math.prod(map(len, corners.values())) <= CORNER_ITEMS:
        return [
            dict(zip(corners, row, strict=True)) for row in itertools.product(*corners.values())
        ]
    return [
        {name: generator.choice(values) for name, values in corners.items()}
        for _ in range(CORNER_ITEMS)
    ]


def _random_items(block: wiring.Component, generator: random.Random, count: int) -> list[Item]:
    def draw(values: range) -> int:
        """Half are uniform, and half spread over all magnitudes."""
        shift = generator.randrange(values[-1].bit_length() + 1) * generator.getrandbits(1)
        return max(generator.choice(values) >> shift, values[0])

    ranges = _ranges(block)
    return [{name: draw(values) for name, values in ranges.items()} for _ in range(count)]


def _accumulator_corners(block: Summing) -> Iterator[Item]:
    """Every input at each extreme; a sum that leaves the range and returns; the range's edges."""
    ranges = _ranges(block)
    size = block.fan_in
    low = ranges["weight"][0]
    high = ranges["weight"][-1]
    peaks = {name: values[-1] for name, values in ranges.items()}
    there_and_back = [high] * (size // 2) + [low] * (size // 2)
    for weights in ([high] * size, [low] * size, there_and_back, [0], [high, 1], [low, -1], [high]):
        for position, weight in enumerate(weights[:size], 1):
            yield peaks | {"weight": weight, "last": int(position == len(weights[:size]))}


def _top_k_corners(block: TopK) -> Iterator[Item]:
    """Passes with all traces zero, equal, saturated, rising, falling, and tied in pairs."""
    ranges = _ranges(block)
    size = block.size
    high = ranges["trace"][-1]
    rising = [high * n // size for n in range(size)]
    for traces in (
        [0] * size,
        [5] * size,
        [high] * size,
        rising,
        rising[::-1],
        [high // 2, 0] * size,
    ):
        for trace in traces[:size]:
            yield {name: int(name == "spike" and trace == high) for name in ranges} | {
                "trace": trace
            }


def _close_sums(items: list[Item], fan_in: int) -> list[Item]:
    """End each sum within the fan-in, and the last at the last item."""
    length = 0
    for position, item in enumerate(items, 1):
        length += 1
        item["last"] |= length == fan_in or position == len(items)
        length *= not item["last"]
    return items


def make_stimulus(
    block: wiring.Component, recorded: Array | None, seed: int
) -> dict[str, list[Item]]:
    """Items by origin. `recorded` has the block's input fields as its columns."""
    generator = random.Random(seed)
    fields = list(_ranges(block))
    columns = _LIF_COLUMNS if isinstance(block, Lif) else fields
    rows = [] if recorded is None else recorded.tolist()
    stimulus = {
        "corner": _corner_items(block, generator),
        "recorded": [{name: row[columns.index(name)] for name in fields} for row in rows],
        "random": _random_items(block, generator, RANDOM_ITEMS),
    }
    for item in stimulus["recorded"] if isinstance(block, WeightedSum) else []:
        item["weight"] >>= block.dropped_bits
    if isinstance(block, Summing):
        stimulus["corner"] = [*_accumulator_corners(block), *stimulus["corner"]]
        stimulus = {origin: _close_sums(items, block.fan_in) for origin, items in stimulus.items()}
    if isinstance(block, TopK):
        stimulus["corner"] = [*_top_k_corners(block), *stimulus["corner"]]
        missing = -sum(map(len, stimulus.values())) % block.size
        stimulus["random"] += _random_items(block, generator, missing + block.size)
    return stimulus
