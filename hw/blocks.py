"""The blocks that can be built for a design, by name."""

from collections.abc import Callable
from functools import partial

from amaranth.lib import wiring

from spikewright.hw import plasticity, selective
from spikewright.hw.fixed_codec import FixedDecoder, FixedEncoder
from spikewright.hw.neuron import Accumulator, Lif
from spikewright.hw.posit_decoder import PositDecoder
from spikewright.hw.posit_encoder import PositEncoder
from spikewright.hw.random_source import RandomSource
from spikewright.hw.top_k import NeuronUpkeep, Score, TopK, TraceUnit
from spikewright.hw.unit_length import InverseRoot, Scaler, SquareSum, WeightedSum
from spikewright.model.design import Design
from spikewright.model.errors import InputError, suggest
from spikewright.model.formats import Fixed, Posit
from spikewright.model.learner import Learner
from spikewright.model.learners.positcl.learner import PositCL
from spikewright.model.learners.sa_snn.learner import SaSnn
from spikewright.model.learners.selective.learner import Selective
from spikewright.model.learners.selective.units import LEVEL_BITS
from spikewright.model.neurons import Neuron
from spikewright.model.top_k import RisingThreshold, Trace, mask_size
from spikewright.model.unit_length import exponent_bits, squares_bits, total_bits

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
    bits, squares = formats.compute.bits, squares_bits(255, inputs)
    fan_in = max(inputs, learner.design.network.hidden)
    return {
        "lif": partial(Lif, neuron=learner.neuron, variable_threshold=True),
        "weighted_sum": partial(WeightedSum, value_bits=bits, level_bits=8, fan_in=fan_in),
        "inverse_root": partial(InverseRoot, squares_bits=squares),
        "scaler": partial(
            Scaler,
            total_bits=total_bits(bits, 8, inputs),
            squares_bits=squares,
            shift=formats.weight_shift,
            value_bits=bits,
        ),
    }


def _selective_builders(learner: Selective) -> Builders:
    bits, inputs, rule = (
        learner.design.formats.compute.bits,
        learner.shape.inputs,
        learner.constants,
    )
    size, k = learner.design.network.hidden, learner.readout.top_k
    return {
        "input_coder": selective.InputCoder,
        "weighted_sum": partial(WeightedSum, value_bits=bits, level_bits=LEVEL_BITS, fan_in=inputs),
        "square_sum": partial(SquareSum, value_bits=bits, fan_in=inputs),
        "inverse_root": partial(InverseRoot, squares_bits=learner.squares_bits),
        "match": partial(
            selective.Match,
            rule=rule,
            total_bits=total_bits(bits, LEVEL_BITS, inputs),
            exponent_bits=exponent_bits(learner.squares_bits),
        ),
        "variable_threshold": partial(selective.VariableThreshold, rule=rule),
        "top_k": lambda: TopK(upkeep=Score(bits=rule.fraction + 1), size=size, k=k),
        "inhibition": partial(selective.Inhibition, rule=rule),
        "lif": partial(Lif, neuron=learner.readout.neuron, variable_threshold=True),
        "metaplasticity": partial(selective.WinCounter, rule=rule),
        "prototype_update": partial(selective.PrototypeUpdate, rule=rule, value_bits=bits),
    }


def _trace_top_k(design: Design) -> TopK:
    k, threshold = mask_size(design), RisingThreshold.build(design)
    upkeep = NeuronUpkeep(trace=Trace.build(design), threshold=threshold)
    return TopK(upkeep=upkeep, size=design.network.hidden, k=k)


def _builders(learner: Learner) -> Builders:
    """Those of every design, and then the rule's own."""
    design = learner.design
    builders, neuron = _codec_builders(design), Neuron.build(design.neuron, design.formats)
    fan_in = max(learner.shape.inputs, design.network.hidden)
    builders |= {
        "accumulator": partial(Accumulator, neuron=neuron, fan_in=fan_in),
        "lif": partial(Lif, neuron=neuron),
        "trace": partial(TraceUnit, trace=Trace.build(design)),
        "top_k": partial(_trace_top_k, design),
        "random": RandomSource,
    }
    if isinstance(learner, PositCL):
        builders |= _positcl_builders(learner)
    if isinstance(learner, SaSnn):
        builders |= _sa_snn_builders(learner)
    if isinstance(learner, Selective):
        builders |= _selective_builders(learner)
    return builders


def choose_blocks(learner: Learner, wanted: list[str] | None = None) -> list[str]:
    """The wanted blocks, checked; by default, those that the learner uses."""
    names = list(dict.fromkeys(name.strip().lower() for name in wanted or learner.blocks()))
    if not names:
        kind = learner.design.rule.kind
        raise InputError(
            f"rule.kind = '{kind}' has no hardware. Choose a rule such as 'selective'."
        )
    builders = _builders(learner)
    for name in names:
        if name not in builders:
            raise InputError(f"This design has no block '{name}'. {suggest(name, builders)}")
    return names


def build_block(learner: Learner, name: str) -> wiring.Component:
    return _builders(learner)[name]()
