"""The blocks that can be built for a design, by name."""

from collections.abc import Callable
from functools import partial

from amaranth.lib import wiring

from spikewright.hw import plasticity
from spikewright.hw.fixed_codec import FixedDecoder, FixedEncoder
from spikewright.hw.neuron import Accumulator, Lif
from spikewright.hw.posit_decoder import PositDecoder
from spikewright.hw.posit_encoder import PositEncoder
from spikewright.hw.random_source import RandomSource
from spikewright.hw.top_k import TopK, TraceUnit
from spikewright.hw.unit_length import InverseRoot, Scaler, WeightedSum, total_bits
from spikewright.model.design import Design
from spikewright.model.errors import InputError, suggest
from spikewright.model.formats import Fixed, Posit
from spikewright.model.learner import Learner
from spikewright.model.learners.positcl.learner import PositCL
from spikewright.model.learners.sa_snn.learner import SaSnn
from spikewright.model.neurons import Neuron
from spikewright.model.top_k import RisingThreshold, Trace, mask_size

Builders = dict[str, Callable[[], wiring.Component]]


def _codec_builders(design: Design) -> Builders:
    weight, compute = design.formats.weight, design.formats.compute
    stochastic = design.formats.rounding == "stochastic"
    if not isinstance(compute, Fixed):
        raise InputError("float32 has no hardware. Set formats.weight to a posit or fixed format.")
    if isinstance(weight, Posit):
        return {
            "posit_decoder": partial(PositDecoder, weight=weight, compute=compute),
            "posit_encoder": partial(
                PositEncoder, weight=weight, compute=compute, stochastic=stochastic
            ),
        }
    assert isinstance(weight, Fixed)
    return {
        "fixed_decoder": partial(FixedDecoder, weight=weight, compute=compute),
        "fixed_encoder": partial(
            FixedEncoder, weight=weight, compute=compute, stochastic=stochastic
        ),
    }


def _positcl_builders(learner: PositCL) -> Builders:
    network = learner.network
    rule = network.context.rule
    return {
        "output_lif": partial(Lif, neuron=network.layers[1].neuron),
        "error_neuron": partial(Lif, neuron=network.error_neuron),
        "error_accumulator": partial(plasticity.ErrorAccumulator, rule=rule),
        "exponential": partial(plasticity.Exponential, rule=rule),
        "synapse_update": partial(plasticity.SynapseUpdate, rule=rule),
        "consolidation": partial(plasticity.Consolidation, rule=rule),
        "metaplasticity": partial(plasticity.Metaplasticity, rule=rule),
    }


def _sa_snn_builders(learner: SaSnn) -> Builders:
    formats, inputs = learner.design.formats, learner.shape.inputs
    bits, squares_bits = formats.compute.bits, (inputs * 255**2).bit_length()
    fan_in = max(inputs, learner.design.network.hidden)
    return {
        "weighted_sum": partial(WeightedSum, value_bits=bits, fan_in=fan_in),
        "inverse_root": partial(InverseRoot, squares_bits=squares_bits),
        "scaler": partial(
            Scaler,
            total_bits=total_bits(bits, inputs),
            squares_bits=squares_bits,
            shift=formats.weight_shift,
            value_bits=bits,
        ),
    }


def _builders(learner: Learner) -> Builders:
    design, hidden = learner.design, learner.design.network.hidden
    builders = _codec_builders(design)
    neuron, trace = Neuron.build(design.neuron, design.formats), Trace.build(design)
    builders |= {
        "accumulator": partial(
            Accumulator, neuron=neuron, fan_in=max(learner.shape.inputs, hidden)
        ),
        "lif": partial(Lif, neuron=neuron, variable_threshold=isinstance(learner, SaSnn)),
        "trace": partial(TraceUnit, trace=trace),
        "top_k": lambda: TopK(
            trace=trace, threshold=RisingThreshold.build(design), size=hidden, k=mask_size(design)
        ),
        "random": RandomSource,
    }
    if isinstance(learner, PositCL):
        builders |= _positcl_builders(learner)
    if isinstance(learner, SaSnn):
        builders |= _sa_snn_builders(learner)
    return builders


def choose_blocks(learner: Learner, wanted: list[str] | None = None) -> list[str]:
    """The wanted blocks, checked; by default, those that the learner uses."""
    names = list(dict.fromkeys(name.strip().lower() for name in wanted or learner.blocks()))
    if not names:
        kind = learner.design.rule.kind
        raise InputError(f"rule.kind = '{kind}' has no hardware. Choose a rule such as 'positcl'.")
    builders = _builders(learner)
    for name in names:
        if name not in builders:
            raise InputError(f"This design has no block '{name}'. {suggest(name, builders)}")
    return names


def build_block(learner: Learner, name: str) -> wiring.Component:
    return _builders(learner)[name]()
