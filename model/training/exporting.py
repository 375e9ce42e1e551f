"""A trained network, with its quantised weights, as NIR."""

from dataclasses import replace
from typing import Any

import numpy as np

from spikewright.model.blocks.codec import decode_weights
from spikewright.model.design.keys import NeuronSettings
from spikewright.model.design.layer_keys import AUTO, LEVEL_LIMIT, Firing
from spikewright.model.errors import InputError, suggest
from spikewright.model.network import RULE, Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.frozen.convolution import Convolution
from spikewright.model.stages.frozen.lowering import FloatLayer, per_neuron
from spikewright.model.stages.frozen.plan import firing_of
from spikewright.model.stages.frozen.rule import Frozen
from spikewright.model.stages.frozen.two_layer import firing_from, gain_of, leaks_of
from spikewright.model.stages.frozen.writing import LOADERS, without_negative_inputs, write_layers
from spikewright.model.stages.learner import Learner
from spikewright.model.stages.positcl.learner import PositCL
from spikewright.model.stages.sa_snn.learner import SaSnn

# The layers; how each that spikes fires, by its number, with the section of its keys; and notes.
type _Described = tuple[list[FloatLayer], dict[int, tuple[str, Firing]], dict[str, Any]]


def _dense_layer(
    learner: Learner, name: str, neuron: NeuronSettings | None, factor: float
) -> FloatLayer:
    formats = learner.design.formats
    state = learner.state()
    weights: Array = decode_weights(state[f"{name}.weights"], formats)
    weights = weights * (factor / (formats.one * formats.weight_scale))
    synapses = Convolution.of((1, 1, len(weights)), weights[None, None], (1, 1))
    biases = np.ravel(state.get(f"{name}.biases", 0)) / formats.one
    synapses = replace(synapses, bias=synapses.bias + biases + (neuron.bias if neuron else 0))
    if neuron is None:
        return FloatLayer.without_leak(synapses, spikes=False, name=name)
    ones = np.ones(synapses.output)
    usual = neuron.threshold * formats.one
    gain = gain_of(neuron) * usual / np.ravel(state.get(f"{name}.thresholds", usual))
    membrane, synapse = leaks_of(neuron)
    return FloatLayer(
        name, synapses.scaled(gain), neuron.kind, membrane * ones, synapse * ones, 0 * ones
    )


def _describe_rule(learner: Learner, left_out: list[str]) -> _Described:
    design = learner.design
    output: NeuronSettings | None = None
    rate = 1.0
    if isinstance(learner, PositCL):
        output = learner.rule.output_neuron
        rate = learner.rule.input_rate
        left_out.append("random input spikes, whose mean stands in for them")
    elif not isinstance(learner, SaSnn) or learner.rule.mask != "none" or learner.rule.normalise:
        raise InputError(
            f"NIR has no node for a top-K mask or for unit length, so it cannot express this "
            f"'{design.rule.kind}' network. Those of positcl, none, joint and frozen "
            "can be exported."
        )
    elif design.formats.is_float:
        raise InputError(
            "This run has no quantised network. Train it with a posit or fixed format."
        )
    layers = [
        _dense_layer(learner, "hidden", design.neuron, rate),
        _dense_layer(learner, "output" if output else "readout", output, 1),
    ]
    firings = {}
    for number, section, neuron in (
        (1, "neuron", design.neuron),
        (2, "rule.output_neuron", output),
    ):
        if neuron:
            firings[number] = (section, firing_from(neuron))
            left_out += [f"{section}.refractory"] if neuron.refractory else []
    return layers, firings, {}


def _describe_frozen(rule: Frozen, left_out: list[str]) -> _Described:
    chain = rule.chain
    keys = chain.keys
    layers = chain.restore_layers()
    first = without_negative_inputs(layers[0]) if keys.feed.signed else layers[0]
    grid = first.synapses.input
    # An `input_low` is in the biases already.
    levels = per_neuron(LEVEL_LIMIT / np.array(keys.feed.peaks), grid)
    synapses = first.synapses.fed(levels, np.zeros(grid))
    assert synapses is not None
    layers[0] = replace(first, synapses=synapses)
    firings = {
        number: ("rule", firing_of(keys, keys.layers[str(number)]))
        for number, plan in enumerate(chain.plans, 1)
        if plan.neurons.most_spikes
    }
    if any(plan.block and plan.block.refractory for plan in chain.plans):
        left_out.append("neuron.refractory")
    notes = {"rule.readout": keys.readout}
    return (
        layers,
        firings,
        notes | ({} if keys.input_high == AUTO else {"rule.input_high": keys.input_high}),
    )


def export_network(network: Network, framework: str) -> tuple[bytes, list[str]]:
    """A NIR file for `framework` to load, and what the network will then do otherwise."""
    framework = framework.strip().lower()
    if framework not in LOADERS:
        raise InputError(f"--to cannot be '{framework}'. {suggest(framework, LOADERS)}")
    design = network.design
    rule = network.rule
    left_out: list[str] = []
    is_frozen = isinstance(rule, Frozen)
    layers, firings, notes = (
        _describe_frozen(rule, left_out)
        if isinstance(rule, Frozen)
        else _describe_rule(rule, left_out)
    )
    if fixed := [name for name in network.stages if name != RULE]:
        raise InputError(
            f"NIR cannot express this network's {fixed[0]} before its "
            f"{'layers' if is_frozen else 'rule'}. Export a design without one."
        )
    notes["network.steps"] = design.network.steps
    loaded = LOADERS[framework].firing
    for number, (section, firing) in firings.items():
        notes |= {f"rule.layers.{number}.{key}": value for key, value in firing}
        left_out += [f"{section}.{key}" for key, value in firing if value != getattr(loaded, key)]
    return write_layers(layers, framework, notes), list(dict.fromkeys(left_out))
