"""The two stages that hold frozen layers: the rule `frozen`, and a backbone."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

from amaranth import Mux, Shape, signed

from spikewright.hw.blocks.fixed_codec import FixedDecoder
from spikewright.hw.blocks.frozen import FrozenNeuron, Gain, SignedSum, output_shape
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.blocks.posit_decoder import PositDecoder
from spikewright.hw.blocks.unit_length import WeightedSum, weighted_sum_for
from spikewright.hw.sequencer.lanes import Lanes
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.schedule import SAMPLES, event
from spikewright.hw.stages.frozen.feed import Feed
from spikewright.hw.stages.frozen.layer import Layer, Shared
from spikewright.hw.stages.frozen.spike_list import SpikeList
from spikewright.hw.stages.frozen.windows import Runs
from spikewright.hw.stages.population import Steps, elect
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.stage import StageHardware
from spikewright.hw.stages.streams import VALUE_BITS
from spikewright.model.design.layer_keys import LEVEL_LIMIT
from spikewright.model.numeric.formats import Fixed
from spikewright.model.stages.frozen.backbone import FEATURES, OUTPUT_GAIN, Backbone
from spikewright.model.stages.frozen.chain import Chain
from spikewright.model.stages.frozen.plan import LayerPlan
from spikewright.model.stages.frozen.rule import Frozen


def _lanes_prefix(chain: Chain, plan: LayerPlan) -> str:
    """Layers with one format of weights share lanes. Any but the usual format's are named by it."""
    return "" if str(plan.weight) == chain.weight else f"{plan.weight}_"


def _vote_shape(chain: Chain) -> Shape:
    last = chain.plans[-1]
    most = last.neurons.most_spikes or last.neurons.high + 1
    return signed((most * (chain.steps if chain.readout == "sum" else 1)).bit_length() + 1)


def _weighted_sum(chain: Chain, plan: LayerPlan) -> WeightedSum:
    """The adder of the lanes that `plan` uses, wide enough for any layer's inputs."""
    terms = [
        chain.plans[0].fan_in,
        *(each.slots for each in chain.plans if each.structure.recurrent),
    ]
    terms += [
        sink.fan_in * math.prod(source.structure.pool) for source, sink in pairwise(chain.plans)
    ]
    sources = [
        each for each in chain.plans if each is not chain.plans[-1] or each.structure.recurrent
    ]
    plain = weighted_sum_for(plan.decode(plan.weight.all_codes()), VALUE_BITS, max(terms))
    if all(each.neurons.most_spikes for each in sources):
        return plain
    return SignedSum(
        value_bits=len(plain.i.payload.weight),
        level_bits=VALUE_BITS + 1,
        fan_in=plain.fan_in,
        dropped_bits=plain.dropped_bits,
    )


def _gain(chain: Chain, *, takes_votes: bool) -> Gain:
    adders = [_weighted_sum(chain, plan) for plan in chain.plans]
    bits = [len(adder.o.payload.total) + adder.dropped_bits for adder in adders]
    return Gain(total_bits=max(*bits, _vote_shape(chain).width * takes_votes), rounds=chain.rounds)


def _chain_blocks(chain: Chain, *, scales_votes: bool) -> Builders:
    builders: Builders = {"gain": partial(_gain, chain, takes_votes=scales_votes)}
    for plan in chain.plans:
        prefix = _lanes_prefix(chain, plan)
        is_fixed = isinstance(plan.weight, Fixed)
        name = prefix + ("fixed_decoder" if is_fixed else "posit_decoder")
        decoder: Any = FixedDecoder if is_fixed else PositDecoder
        has_reset = plan.neurons.zeroes and not plan.structure.resets_to_rest
        builders |= {
            f"{prefix}decoder": name,
            name: partial(decoder, weight=plan.weight, compute=plan.decoded),
            f"{prefix}weighted_sum": partial(_weighted_sum, chain, plan),
            f"{plan.name}_neuron": partial(FrozenNeuron, neurons=plan.neurons, has_reset=has_reset),
        }
        if plan.block:
            own = "lif" if plan is chain.plans[0] else "output_lif"
            builders |= {f"{plan.name}_neuron": own, own: partial(Lif, neuron=plan.block)}
    return builders


def _build_lanes(stage: StageHardware, chain: Chain) -> dict[str, Lanes]:
    """By their prefix."""
    weights: dict[str, list[Any]] = {}
    for plan in chain.plans:
        own = [stage.parts.rams.get(f"{plan.name}.{name}") for name in ("weights", "feedback")]
        weights.setdefault(_lanes_prefix(chain, plan), []).extend(filter(None, own))
    return {
        prefix: Lanes(stage.program, stage.parts, f"{prefix}weighted_sum", f"{prefix}decoder", rams)
        for prefix, rams in weights.items()
    }


def _build_lists(stage: StageHardware, chain: Chain) -> list[Any]:
    """For each layer, the list of its spikes, or None if nothing reads them."""
    return [
        SpikeList(stage, plan.name, plan.slots, output_shape(plan.neurons), reader)
        if reader or plan.structure.recurrent
        else None
        for plan, reader in pairwise([*chain.plans, None])
        if plan
    ]


def _run_layers(stage: StageHardware, chain: Chain) -> Shared:
    """Add the steps that take a sample through all layers. Time is the outermost loop."""
    p = stage.program
    feed = Feed(stage, chain)
    lists = [feed.list, *_build_lists(stage, chain)]
    readers = [pair for pair in zip(chain.plans, lists, strict=False) if not pair[0].is_dense]
    steps = Steps(stage, chain.steps, chain.frames)
    votes = stage.parts.scratch("votes", chain.plans[-1].slots, {"vote": _vote_shape(chain)})
    runs = Runs(stage, readers) if readers else None
    shared = Shared(stage, chain, steps, stage.parts.unit("gain"), runs, votes)
    lanes = _build_lanes(stage, chain)
    feed.restart()
    for plan, own in zip(chain.plans, lists[1:], strict=True):
        if plan.structure.recurrent:
            own.clear()
    with steps.each():
        with p.when(steps.opens_frame, SAMPLES * chain.frames):
            feed.show(steps.frame)
        for plan, (source, sink) in zip(chain.plans, pairwise(lists), strict=True):
            Layer(shared, plan, lanes[_lanes_prefix(chain, plan)], source, sink).step()
    for each in lanes.values():
        each.finish()
    return shared


@contextmanager
def _each_vote(shared: Shared) -> Iterator[Item]:
    """A loop whose items have a `neuron` of the last layer, and its `vote`."""
    with shared.stage.program.each("read_votes", shared.votes.depth) as item:
        item["neuron"] = item["index"]
        item["vote"] = item.fetch(shared.votes, item["neuron"]).vote
        item.tick()
        yield item


class FrozenHardware(RuleHardware):
    """An imported network as the rule. It only predicts."""

    model: Frozen
    takes_rasters = True

    @classmethod
    def blocks(cls, model: Frozen) -> Builders:
        """The lanes' blocks for each format of weights, the gain, and each layer's neuron."""
        return super().blocks(model) | _chain_blocks(model.chain, scales_votes=False)

    def write_program(self) -> None:
        """Run the layers, and answer with the neuron that has most votes."""
        with _each_vote(_run_layers(self, self.model.chain)) as item:
            elect(self, item, item["vote"])


class BackboneHardware(StageHardware):
    """Frozen layers before the rule. Their scaled votes leave as features, less the zeros."""

    model: Backbone

    @classmethod
    def blocks(cls, model: Backbone) -> Builders:
        """The lanes' blocks for each format of weights, the gain, and each layer's neuron."""
        return _chain_blocks(model.chain, scales_votes=True)

    def write_program(self) -> None:
        """Run the layers, and send each feature that is not 0."""
        shared = _run_layers(self, self.model.chain)
        gain = self.program.fetch(self.parts.rams[OUTPUT_GAIN], 0)
        with _each_vote(shared) as item:
            scaled = item.call(shared.gain, total=item["vote"], gain=gain).drive
            size = abs(scaled)
            item["level"] = Mux(size > LEVEL_LIMIT, LEVEL_LIMIT, size)[:VALUE_BITS]
            item["place"] = (
                2 * item["neuron"] + (scaled < 0) if self.model.is_signed else item["neuron"]
            )
            item.tick()
            with item.when(item["level"], event(FEATURES)):
                self.emit(item, {"index": item["place"], "value": item["level"]})
