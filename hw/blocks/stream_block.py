"""The base of blocks whose ports are streams."""

import random
from collections.abc import Iterable
from typing import Any

from amaranth import Module, Value
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from spikewright.hw.blocks.base import BaseBlock
from spikewright.hw.blocks.logic import all_of
from spikewright.hw.blocks.properties import holds_offers
from spikewright.hw.blocks.vectors import (
    Fields,
    Vectors,
    boundary_items,
    expected_output,
    field_ranges,
    pack,
    random_items,
)
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array


class StreamBlock(BaseBlock):
    """A block with the input stream `i`, the output stream `o`, and perhaps more outputs.

    `inputs` is the layout of `i`, and each keyword gives that of an output stream. The methods
    from `input_ranges` on describe the block's test. Their defaults suit a block that accepts any
    input, and gives one output for each.
    """

    clocked = True
    claim = "handshakes"

    def __init__(self, inputs: data.Layout, **outputs: data.Layout) -> None:
        self._output_layouts = outputs
        members = {name: Out(stream.Signature(layout)) for name, layout in outputs.items()}
        super().__init__({"i": In(stream.Signature(inputs)), **members})

    def operands(self, ports: Any) -> dict[str, Value]:
        return {name: ports.i.payload[name] for name, _ in ports.i.payload.shape()}

    def result(self, ports: Any) -> Any:
        return ports.o.payload

    def start(self, ports: Any, strobe: Value) -> list[Any]:
        return [ports.i.valid.eq(strobe), ports.o.ready.eq(1)]

    def specification(self, m: Module, ports: Any) -> Value:
        """Every output stream holds its offer until it is taken."""
        streams = [getattr(ports, name) for name in self._output_layouts]
        return all_of(*(holds_offers(m, s.valid, s.ready, s.payload.as_value()) for s in streams))

    def stimulus(self, recorded: Array | None, seed: int) -> dict[str, list[Fields]]:
        """The input items of `vectors`, by origin."""
        generator = random.Random(seed)
        ranges = self.input_ranges()
        rows = [] if recorded is None else recorded.tolist()
        groups = {
            "corner": [*self.corner_items(), *boundary_items(ranges, self.boundaries(), generator)],
            "recorded": [self.recorded_item(row) for row in rows],
            "random": random_items(ranges, generator),
        }
        return {origin: self.framed(items) for origin, items in groups.items()}

    def vectors(self, recorded: Array | None, seed: int) -> Vectors:
        stimulus = self.stimulus(recorded, seed)
        items = [item for group in stimulus.values() for item in group]
        outputs = {}
        for name, expected in self.expected(items).items():
            layout = self._output_layouts[name]
            self._check_fields(layout, expected)
            outputs[name] = expected_output(f"{name}__payload", layout, expected)
        first_output = next(n for n, item in enumerate(items) if self.gives_output(item))
        return {
            "stimulus": {origin: len(group) for origin, group in stimulus.items()},
            "inputs": {"i": pack(self.i.payload.shape(), items)},
            "outputs": outputs,
            "timing": {
                "first_output_cycle": first_output + self.latency,
                "unbroken_inputs": self.longest_burst() or len(items),
            },
        }

    def _check_fields(self, layout: data.Layout, expected: list[Any]) -> None:
        names = {name for name, _ in layout}
        for item in expected:
            if not isinstance(item, dict) or not names <= item.keys():
                raise InputError(
                    f"{type(self).__name__}.model returned {item!r}. It must return a dict with "
                    f"the output fields: {', '.join(sorted(names))}."
                )

    def input_ranges(self) -> dict[str, range]:
        """The values that each input field may have."""
        return field_ranges(self.i.payload.shape())

    def boundaries(self) -> list[int]:
        """Constants that the block compares with. Every field is tried at and beside each."""
        return []

    def corner_items(self) -> Iterable[Fields]:
        """Input items, in order, that neither boundaries nor chance would give."""
        return []

    def recorded_item(self, row: list[int]) -> Fields:
        """The input item in one row of the golden model's recording, which may be wider."""
        return dict(zip(self.i.payload.shape().members, row, strict=False))

    def framed(self, items: list[Fields]) -> list[Fields]:
        """`items`, adjusted to make whole frames for a block that works on several at a time."""
        return items

    def gives_output(self, item: Fields) -> bool:
        """Whether this input item gives an item on `o`."""
        return True

    def longest_burst(self) -> int | None:
        """How many items the block takes before it may pause. None if it never does."""
        return None

    def expected(self, items: list[Fields]) -> dict[str, list[Fields]]:
        """What each output stream must give for these input items."""
        return {"o": [self.model(**item) for item in items]}
