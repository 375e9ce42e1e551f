"""What the golden model makes of a block's input items."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from amaranth.lib import wiring

from spikewright.hw.blocks import plasticity, selective
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.blocks.random_source import RandomSource
from spikewright.hw.blocks.top_k import NeuronUpkeep, Score, TopK, TraceUnit
from spikewright.hw.blocks.unit_length import InverseRoot, Scaler, SquareSum, WeightedSum
from spikewright.model.blocks import neurons, top_k
from spikewright.model.numeric.random_source import scramble
from spikewright.model.numeric.unit_length import inverse_root, scale_sum
from spikewright.model.stages.positcl import units
from spikewright.model.stages.selective import units as rule
from spikewright.sim.blocks.stimulus import Item


def _named(names: str, values: tuple[Any, ...]) -> Item:
    return dict(zip(names.split(), values, strict=True))


def _step_lif(block: Lif, drive: int, voltage: int, **optional: int) -> Item:
    state = optional.get("current", 0), voltage, optional.get("hold", 0)
    threshold = optional.get("threshold", block.neuron.threshold)
    results = neurons.step_neuron(block.neuron, drive, *state, threshold)
    return _named("current voltage hold spike", results[:4])


def _step_upkeep(
    block: NeuronUpkeep, trace: int, fine_threshold: int, spike: int, accepted: int
) -> Item:
    fine = top_k.raise_threshold(block.threshold, fine_threshold, accepted)
    return {
        "trace": top_k.step_trace(block.trace, trace, spike),
        "fine_threshold": fine,
        "threshold": top_k.current_threshold(block.threshold, fine),
    }


# Each takes the block and then its input fields by name.
_ITEM_MODELS: dict[type, Any] = {
    Lif: _step_lif,
    NeuronUpkeep: _step_upkeep,
    Score: lambda block, trace: {"trace": trace},
    selective.InputCoder: lambda block, **item: {"level": rule.code_input(**item)},
    selective.Match: lambda block, **item: {"distance": rule.match(block.rule, **item)},
    selective.VariableThreshold: lambda block, **item: {"rank": rule.rank(block.rule, **item)},
    selective.Inhibition: lambda block, **item: _named("drive threshold", rule.inhibit(**item)),
    selective.WinCounter: lambda block, **item: _named(
        "wins spread load shift", rule.credit_win(block.rule, **item)
    ),
    selective.PrototypeUpdate: lambda block, dither=0, **item: {
        "weight": rule.move_weight(block.rule, dither=dither, **item)
    },
    TraceUnit: lambda block, trace, spike: {"trace": top_k.step_trace(block.trace, trace, spike)},
    RandomSource: lambda block, key, word: {"bits": scramble(key, word)},
    InverseRoot: lambda block, squares: _named("mantissa exponent", inverse_root(squares)),
    Scaler: lambda block, **item: {"scaled": scale_sum(**item, shift=block.shift, high=block.high)},
    plasticity.ErrorAccumulator: lambda block, **item: _named(
        "level gradient", units.step_error(block.rule, **item)
    ),
    plasticity.GradientAdder: lambda block, **item: {
        "total": units.add_gradient(block.rule, **item)
    },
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
            yield {"index": winners[rank], "last": rank == 0, "trace": traces[winners[rank]]}


def expected_items(block: wiring.Component, items: list[Item]) -> dict[str, list[Item]]:
    """The items of each output stream."""
    if isinstance(block, WeightedSum):
        return {"o": [{"total": total} for total in _sums(items)]}
    if isinstance(block, SquareSum):
        squared = [item | {"level": item["weight"]} for item in items]
        return {"o": [{"total": total} for total in _sums(squared)]}
    stage = block.upkeep if isinstance(block, TopK) else block
    outputs = {"o": [_ITEM_MODELS[type(stage)](stage, **item) for item in items]}
    if isinstance(block, TopK):
        outputs["winners"] = list(_winners(block, outputs["o"]))
    return outputs
