"""Joining one stage's output to the next stage's input."""

from typing import Any

import numpy as np
from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring

from spikewright.hw.blocks.logic import times
from spikewright.hw.stages.stage import StageHardware
from spikewright.model.numeric.arithmetic import Array


def join(m: Module, source: StageHardware, sink: StageHardware) -> None:
    """Connect two stages. A beat with more slots than the sink takes becomes several beats."""
    taken = sink.input_format.slots
    parts = source.output_format.slots // taken
    if parts == 1:
        wiring.connect(m, source.o, sink.i)
        return
    slot = Signal(range(parts), name="link_slot")
    ends_beat = slot == parts - 1
    items = source.o.payload["items"].as_value()
    m.d.comb += [
        sink.i.valid.eq(source.o.valid),
        sink.i.payload["items"].eq(items.word_select(slot, len(items) // parts)),
        sink.i.payload.last.eq(source.o.payload.last & ends_beat),
        sink.i.payload.tag.eq(source.o.payload.tag),
        source.o.ready.eq(sink.i.ready & ends_beat),
    ]
    with m.If(sink.i.valid & sink.i.ready):
        m.d.sync += slot.eq(Mux(ends_beat, 0, slot + 1))


def checksum_of(samples: Array) -> int:
    """What `add_checksum` gains from these samples × frames × inputs, before it wraps."""
    by_position = samples.sum(axis=0, dtype=np.int64).T.ravel()
    return int(by_position @ np.arange(1, len(by_position) + 1))


def add_checksum(m: Module, stream: Any, frames: int, bits: int) -> Value:
    """A running sum of each item's value times its position from 1, which wraps at `bits` bits.

    It shows a host whether a stage sent what the model did, without a port for the items.
    """
    item, *others = stream.payload["items"]
    position = times(item["index"], frames) + (item.frame if frames > 1 else 0) + 1
    product = sum((each.value for each in others), item.value) * position
    product = sum((times(each.value, n) for n, each in enumerate(others, 1)), product)
    term = Signal(min(len(product), bits), name="checksum_term", reset_less=True)
    adds = Signal(name="checksum_adds")
    total = Signal(bits, name="checksum")
    passes = stream.valid & stream.ready & item.keep
    m.d.sync += adds.eq(passes)
    with m.If(passes):
        m.d.sync += term.eq(product)
    with m.If(adds):
        m.d.sync += total.eq(total + term)
    return total
