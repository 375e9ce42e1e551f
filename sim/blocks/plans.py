"""Plans for the testbench: the words to put on each port, and the words to expect."""

from typing import Any

import numpy as np
from amaranth.hdl import Shape
from amaranth.lib import data, wiring

from spikewright.hw.blocks.top_k import TopK
from spikewright.model.blocks.codec import DITHER_MASK, build_codec, encode
from spikewright.model.design.keys import Formats
from spikewright.model.numeric.arithmetic import Array
from spikewright.sim.blocks.expected import expected_items
from spikewright.sim.blocks.stimulus import Item, make_stimulus

Plan = dict[str, Any]


def _pack(layout: data.Layout, items: list[Item]) -> list[int]:
    fields = [(name, field.offset, (1 << field.width) - 1) for name, field in layout]
    return [sum((int(item[n]) & mask) << offset for n, offset, mask in fields) for item in items]


def plan_stream(block: wiring.Component, recorded: Array | None, seed: int) -> Plan:
    stimulus = make_stimulus(block, recorded, seed)
    items = [item for group in stimulus.values() for item in group]
    outputs = {}
    for name, expected in expected_items(block, items).items():
        layout = getattr(block, name).payload.shape()
        fields = [
            (f"{name}__payload.{key}", field.offset, field.width, Shape.cast(field.shape).signed)
            for key, field in layout
        ]
        outputs[name] = {"fields": fields, "words": _pack(layout, expected)}
    first_result = next(n for n, item in enumerate(items) if item.get("last", 1))
    return {
        "seed": seed,
        "stimulus": {origin: len(group) for origin, group in stimulus.items()},
        "inputs": {"i": _pack(block.i.payload.shape(), items)},
        "outputs": outputs,
        "first_output_cycle": first_result + block.latency,
        "unbroken_inputs": block.size if isinstance(block, TopK) else len(items),
    }


def plan_codec(block: wiring.Component, formats: Formats, seed: int) -> Plan:
    """Every input value; if rounding is stochastic, on both sides of where `random` tips it."""
    codec = build_codec(formats)
    stored = "posit" if hasattr(block, "posit") else "weight"
    if block.signature.members["fixed"].flow == wiring.Out:
        inputs = {stored: np.arange(len(codec.values))}
        output = "fixed"
        expected = codec.values
    else:
        inputs = {"fixed": np.arange(len(codec.fine_codes))}
        output = stored
        if formats.rounding == "stochastic":
            last_down = ~codec.fine_codes & DITHER_MASK
            random = np.column_stack([last_down, (last_down + 1) & DITHER_MASK]).ravel()
            inputs = {"fixed": inputs["fixed"].repeat(2), "random": random}
        expected = encode(inputs["fixed"], codec, inputs.get("random", 0))
    width = len(getattr(block, output))
    words = (expected & ((1 << width) - 1)).tolist()
    return {
        "seed": seed,
        "stimulus": {"exhaustive": len(words)},
        "inputs": {name: column.tolist() for name, column in inputs.items()},
        "outputs": {output: {"fields": [(output, 0, width, output == "fixed")], "words": words}},
    }
