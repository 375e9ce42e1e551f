# amaranth: UnusedElaboratable=no
"""The blocks that are sized from any rule's design, whether or not its program uses them."""

from functools import partial

from spikewright.hw.blocks.fixed_codec import FixedDecoder, FixedEncoder
from spikewright.hw.blocks.neuron import Lif
from spikewright.hw.blocks.posit_decoder import PositDecoder
from spikewright.hw.blocks.posit_encoder import PositEncoder
from spikewright.hw.blocks.random_source import RandomSource
from spikewright.hw.blocks.top_k import NeuronUpkeep, TopK, TraceUnit
from spikewright.hw.blocks.unit_length import WeightedSum, weighted_sum_for
from spikewright.hw.sequencer.parts import Builders
from spikewright.model.blocks.codec import build_codec
from spikewright.model.blocks.neurons import Neuron
from spikewright.model.blocks.top_k import RisingThreshold, Trace, mask_size
from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.numeric.formats import Fixed, Posit
from spikewright.model.stages.learner import Learner


def _codec_builders(design: Design) -> Builders:
    weight = design.formats.weight
    compute = design.formats.compute
    stochastic = design.formats.rounding == "stochastic"
    if not isinstance(compute, Fixed):
        raise InputError("float32 has no hardware. Set formats.weight to a posit or fixed format.")
    if isinstance(weight, Posit):
        return {
            "decoder": "posit_decoder",
            "encoder": "posit_encoder",
            "posit_decoder": partial(PositDecoder, weight=weight, compute=compute),
            "posit_encoder": partial(
                PositEncoder, weight=weight, compute=compute, stochastic=stochastic
            ),
        }
    assert isinstance(weight, Fixed)
    return {
        "decoder": "fixed_decoder",
        "encoder": "fixed_encoder",
        "fixed_decoder": partial(FixedDecoder, weight=weight, compute=compute),
        "fixed_encoder": partial(
            FixedEncoder, weight=weight, compute=compute, stochastic=stochastic
        ),
    }


def _trace_top_k(design: Design) -> TopK:
    k = mask_size(design)
    threshold = RisingThreshold.build(design)
    upkeep = NeuronUpkeep(trace=Trace.build(design), threshold=threshold)
    return TopK(upkeep=upkeep, size=design.network.hidden, k=k)


def shared_blocks(learner: Learner) -> Builders:
    """The weight codec, sums, the neuron, its trace, the top-K unit and the random source."""
    design = learner.design
    builders = _codec_builders(design)
    neuron = Neuron.build(design.neuron, design.formats)
    fan_in = max(learner.shape.inputs, learner.shape.outputs, design.network.hidden)
    bits = design.formats.compute.bits
    return builders | {
        "accumulator": partial(WeightedSum, value_bits=bits, level_bits=0, fan_in=fan_in),
        "weighted_sum": partial(weighted_sum_for, build_codec(design.formats).values, 8, fan_in),
        "lif": partial(Lif, neuron=neuron),
        "trace": partial(TraceUnit, trace=Trace.build(design)),
        "top_k": partial(_trace_top_k, design),
        "random": RandomSource,
    }
