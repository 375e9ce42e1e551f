"""What the golden model makes of a block's input items."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from amaranth.lib import wiring

from spikewright.hw import plasticity
from spikewright.hw.neuron import Accumulator, Lif
from spikewright.hw.random_source import RandomSource
from spikewright.hw.top_k import TopK, TraceUnit
from spikewright.hw.unit_length import InverseRoot, Scaler, WeightedSum
from spikewright.model import neurons, top_k
from spikewright.model.learners.positcl import units
from spikewright.model.random_source import scramble
from spikewright.model.unit_length import inverse_root, scale_sum
from spikewright.sim.stimulus import Item


def _step_lif(block: Lif, drive: int, voltage: int, **optional: int) -> Item:
    state = optional.get("current", 0), voltage, optional.get("hold", 0)
    threshold = optional.get("threshold", block.neuron.threshold)
    results = neurons.step_neuron(block.neuron, drive, *state, threshold)
    return dict(zip(("current", "voltage", "hold", "spike"), results, strict=False))


def _step_upkeep(block: TopK, trace: int, rise: int, spike: int, accepted: int) -> Item:
    rise = top_k.raise_threshold(block.threshold, rise, accepted)
    return {
        "trace": top_k.step_trace(block.trace, trace, spike),
        "rise": rise,
        "threshold": top_k.current_threshold(block.threshold, rise),
    }


# Each takes the block and then its input fields by name.
_ITEM_MODELS: dict[type, Any] = {
    Lif: _step_lif,
    TopK: _step_upkeep,
    TraceUnit: lambda block, trace, spike: {"trace": top_k.step_trace(block.trace, trace, spike)},
    RandomSource: lambda block, key, word: {"bits": scramble(key, word)},
    InverseRoot: lambda block, squares: dict(
        zip(("mantissa", "exponent"), inverse_root(squares), strict=True)
    ),
    Scaler: lambda block, **item: {"scaled": scale_sum(**item, shift=block.shift, high=block.high)},
    plasticity.ErrorAccumulator: lambda block, **item: dict(
        zip(("level", "gradient"), units.step_error(block.rule, **item), strict=True)
    ),
    plasticity.Exponential: lambda block, meta, weight: {
        "plasticity": units.exponential(meta, weight, block.rule)
    },
    plasticity.SynapseUpdate: lambda block, dither=0, **item: {
        "weight": units.update_synapse(block.rule, dither=dither, **item)
    },
    plasticity.Consolidation: lambda block, **item: {
        "gradient": units.pull_toward(block.rule, **item)
    },
    plasticity.Metaplasticity: lambda block, **item: {"meta": units.raise_meta(block.rule, **item)},
}


def _sums(items: list[Item]) -> Iterator[int]:
    total = 0
    for item in items:
        total += item["weight"] * item.get("level", 1)
        if item["last"]:
            yield total
            total = 0


def _winners(block: TopK, updated: list[Item]) -> Iterator[Item]:
    winners = np.zeros(block.k, np.int64)
    for traces in np.reshape([item["trace"] for item in updated], (-1, block.size)):
        top_k.select_top_k(traces, winners)
        for rank in reversed(range(block.k)):
            yield {"index": winners[rank], "last": rank == 0}


def expected_items(block: wiring.Component, items: list[Item]) -> dict[str, list[Item]]:
    """The items of each output stream."""
    if isinstance(block, Accumulator):
        drives = (neurons.synaptic_drive(block.neuron, total) for total in _sums(items))
        return {"o": [{"drive": drive, "saturated": clipped} for drive, clipped in drives]}
    if isinstance(block, WeightedSum):
        return {"o": [{"total": total} for total in _sums(items)]}
    outputs = {"o": [_ITEM_MODELS[type(block)](block, **item) for item in items]}
    if isinstance(block, TopK):
        outputs["winners"] = list(_winners(block, outputs["o"]))
    return outputs
