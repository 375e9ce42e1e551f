"""The rule `two-layer`: two dense frozen layers, whose neurons and scales the design spells out."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from spikewright.model.blocks.codec import quantise_weights
from spikewright.model.blocks.neurons import Neuron
from spikewright.model.design.design import Design
from spikewright.model.design.keys import NeuronSettings, Rule
from spikewright.model.design.layer_keys import ChainKeys, Feed, Firing, LayerKeys, Structure
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array, Leak
from spikewright.model.numeric.unit_length import FULL_SCALE_SQUARED, ROOT_FRACTION, inverse_root
from spikewright.model.stages.activity import Events
from spikewright.model.stages.frozen import inference
from spikewright.model.stages.frozen.chain import LISTED_INPUTS, Chain
from spikewright.model.stages.frozen.lowering import FloatLayer
from spikewright.model.stages.frozen.plan import LayerPlan, build_neurons
from spikewright.model.stages.frozen.rule import Frozen
from spikewright.model.stages.frozen.source import Source
from spikewright.model.stages.frozen.units import encode_gains
from spikewright.model.stages.learner import RISING_THRESHOLD_KEYS
from spikewright.model.stages.shapes import Shape

_LAYERS = ("hidden", "output")  # their names in a checkpoint of format 1
_SECTIONS = ("neuron", "rule.output_neuron")
_INPUT_UNITS = (1 / 255, 1)  # a level, and a spike


class TwoLayerRule(Rule):
    """The keys of `rule` for `kind = 'two-layer'`."""

    file: str = Field("", description="The trained network, as NIR.")
    dt: float = Field(1e-4, gt=0, description="Seconds a step. snnTorch exports with 1e-4.")
    input_low: float = Field(0.0, description="What the network takes for input level 0,")
    input_high: float = Field(1.0, description="and for level 255.")
    readout: Literal["spikes", "sum"] = Field(
        "spikes", description="The output with most spikes answers, or that with most input."
    )
    output_neuron: NeuronSettings = NeuronSettings()

    def input_files(self) -> list[str]:
        """The NIR file."""
        return [self.file] if self.file else []


def leaks_of(neuron: NeuronSettings) -> tuple[float, float]:
    """The shares of its voltage and of its current that a neuron loses in a step."""
    leaks = map(Leak.from_time_constant, (neuron.tau_membrane, neuron.tau_synapse))
    membrane, synapse = (leak.multiplier / (1 << leak.shift) for leak in leaks)
    return membrane * (neuron.kind != "if"), synapse if neuron.kind == "cuba" else 1


def gain_of(neuron: NeuronSettings | None) -> float:
    """The thresholds that an input of 1 adds to a neuron's voltage in its first step."""
    if neuron is None:
        return 1
    cuba = math.prod(leaks_of(neuron)) * neuron.resistance
    return (cuba if neuron.kind == "cuba" else 1) / neuron.threshold


def firing_from(neuron: NeuronSettings) -> Firing:
    """How a rule's neuron fires, in the keys of a frozen layer."""
    floor: Any = "none" if neuron.floor == "none" else neuron.floor / neuron.threshold
    return Firing(reset=neuron.reset, reset_timing=neuron.reset_timing, spikes=1, floor=floor)


def _layer_keys(inputs: int, size: int, neuron: NeuronSettings | None) -> LayerKeys:
    structure = Structure(
        input=(1, 1, inputs),
        output=(1, 1, size),
        kernel=(1, 1),
        stride=(1, 1),
        padding=(0, 0),
        pool=(1, 1),
        neuron=neuron.kind if neuron else "sum",
        recurrent=False,
        biased=True,
        resets_to_rest=True,
        shared=True,
    )
    return LayerKeys(structure=structure, **dict(firing_from(neuron) if neuron else Firing()))


def upgrade_events(design: Design, frames: int, events: Events) -> Events:
    """A sample's events as format 1 counted them, with those of its frozen layers."""
    steps = design.network.steps
    listed = events["nonzero_inputs"] * frames  # of a raster, this is an upper bound
    spikes = events["spikes"]
    layers = {
        "layer1": {"summed": frames, "terms": listed, "outputs": spikes, "spikes": spikes},
        "layer2": {"summed": steps, "terms": spikes},
    }
    usual = dict.fromkeys(inference.EVENTS, 0) | {"steps": steps, "awake": steps}
    later = {f"{name}.{key}": n for name, own in layers.items() for key, n in (usual | own).items()}
    return events | later | {LISTED_INPUTS: listed}


def _neurons_of(design: Design) -> tuple[NeuronSettings, NeuronSettings | None]:
    rule: Any = design.rule
    return design.neuron, rule.output_neuron if rule.readout == "spikes" else None


class _TwoLayerChain(Chain):
    """Its voltages are in `formats.compute`, and its neurons are the block that rules use."""

    rounds = False

    def __init__(self, design: Design, shape: Shape, weight: str) -> None:
        rule: Any = design.rule
        self._design = design
        self._neurons = _neurons_of(design)
        if any(each.bias for each in self._neurons if each):
            raise InputError("An imported network brings its own biases. Use bias = 0.")
        sizes = (shape.inputs, design.network.hidden, shape.outputs)
        keys = ChainKeys(
            file=rule.file,
            framework="nir",
            dt=rule.dt,
            input_low=rule.input_low,
            input_high=rule.input_high,
            feed=Feed(peaks=(rule.input_high,)),
            layers={
                str(n + 1): _layer_keys(sizes[n], sizes[n + 1], neuron)
                for n, neuron in enumerate(self._neurons)
            },
        )
        super().__init__(keys, shape.sample, design.network.steps, weight)

    def _plan(self) -> list[LayerPlan]:
        formats = self._design.formats
        compute: Any = formats.compute
        return [
            replace(
                plan,
                decoded=compute,
                neurons=build_neurons(self.keys, own, plan.structure, compute),
                block=Neuron.build(neuron, formats, section) if neuron else None,
            )
            for plan, own, neuron, section in zip(
                super()._plan(), self.keys.layers.values(), self._neurons, _SECTIONS, strict=True
            )
        ]

    def restore_layers(self) -> list[FloatLayer]:
        layers = []
        for layer, neuron in zip(super().restore_layers(), self._neurons, strict=True):
            leaks = leaks_of(neuron) if neuron else (1, 1)
            membrane, synapse = (np.full(layer.synapses.output, leak) for leak in leaks)
            synapses = layer.synapses.scaled(np.array(gain_of(neuron)))
            layers.append(
                replace(layer, synapses=synapses, membrane_leak=membrane, synapse_leak=synapse)
            )
        return layers


class TwoLayer(Frozen):
    """A frozen network of two dense layers, in which all weights of a layer share one scale."""

    Rule = TwoLayerRule  # type: ignore[assignment]
    preset = "two-layer"
    ignores = (
        *RISING_THRESHOLD_KEYS,
        *("network.top_k", "network.trace_tau", "formats.rounding", "hardware.top_k"),
    )

    def _build_chain(self, weight: str) -> Chain:
        return _TwoLayerChain(self.design, self.shape, weight)

    def calibrate(self, samples: Array) -> None:
        """Take the file's weights, times the design's thresholds and `weight_scale`."""
        chain = self.chain
        formats = self.design.formats
        layers = Source(chain.keys).layers(chain.keys)
        found = [math.prod(layers[0].synapses.input), *(layer.size for layer in layers)]
        wanted = [self.shape.inputs, *(plan.slots for plan in chain.plans)]
        is_plain = all(layer.synapses.is_dense and layer.feedback is None for layer in layers)
        if found != wanted or not is_plain:
            raise InputError(
                f"{chain.keys.file} is a {'-'.join(map(str, found))} network, but the data and "
                f"network.hidden make a plain {'-'.join(map(str, wanted))}. Use the data that it "
                "was trained on, and `spikewright import`."
            )
        state = {}
        for name, layer, neuron, unit in zip(
            _LAYERS, layers, _neurons_of(self.design), _INPUT_UNITS, strict=True
        ):
            own = layer.synapses.scaled(np.array(1 / gain_of(neuron)))
            weights = (own.kernel * own.gain).transpose(2, 0, 1, 3).reshape(-1, layer.size)
            state[f"{name}.weights"] = quantise_weights(weights / unit, formats)
            biases = np.rint(own.bias * formats.one).clip(formats.low, formats.high)
            state[f"{name}.biases"] = biases.reshape(-1, 1)
        self.load_state(state)
        if layers[0].synapses.input[:2] == (1, 1):
            samples = chain.affordable(samples)
            chain.compare(chain.run_floats(layers, samples), samples)

    def load_state(self, state: dict[str, Array]) -> None:
        """Continue from what `state` returned, or from the weights and biases of format 1."""
        if f"{_LAYERS[0]}.weights" not in state:
            super().load_state(state)
            return
        formats = self.design.formats
        mantissa, exponent = inverse_root(FULL_SCALE_SQUARED)
        units = (mantissa / 2 ** (ROOT_FRACTION + exponent), 1)
        for name, plan, unit in zip(_LAYERS, self.chain.plans, units, strict=True):
            arrays = {key: state[f"{name}.{key}"] for key in ("weights", "biases")}
            gains = encode_gains(np.array(unit / formats.weight_scale))
            self.chain.fill(plan, arrays | {"gains": gains})
