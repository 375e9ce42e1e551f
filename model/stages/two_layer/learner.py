"""The two-layer learner: it quantises a trained network's weights, and learns nothing itself."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from spikewright.model.blocks.codec import decode_weights, quantise_weights
from spikewright.model.blocks.neurons import Neuron
from spikewright.model.blocks.spiking_layer import Population
from spikewright.model.blocks.tape import RECORDED_ROWS, Tape
from spikewright.model.chunks import chunks, ignore_progress
from spikewright.model.design.keys import Design, NeuronSettings, Rule
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Memory, Phase, take_counts
from spikewright.model.stages.learner import RISING_THRESHOLD_KEYS, ArrayLearner
from spikewright.model.stages.shapes import Shape
from spikewright.model.stages.two_layer import inference

LAYERS = ("hidden", "output")


class TwoLayerRule(Rule):
    """The keys of `rule` for `kind = 'two-layer'`."""

    file: str = Field("", description="The trained network, as NIR. `import` writes this design.")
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


class TwoLayer(ArrayLearner):
    """The golden model of an imported network of two spiking layers. It does not learn."""

    Rule = TwoLayerRule
    preset = "two-layer"
    events = inference.EVENTS
    ignores = (
        *RISING_THRESHOLD_KEYS,
        "network.top_k",
        "network.trace_tau",
        "formats.rounding",
        "hardware.top_k",
    )

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        assert isinstance(design.rule, TwoLayerRule)
        self.rule = design.rule
        formats = design.formats
        shape.check_steps(design.network.steps)
        if formats.is_float:
            raise InputError("An imported network runs quantised. The nearest is 'fixed16f12'.")
        if design.neuron.bias or self.rule.output_neuron.bias:
            raise InputError("An imported network brings its own biases. Use bias = 0.")
        self.neurons = tuple(
            Neuron.build(settings, formats, where)._replace(weight_shift=0)
            for settings, where in (
                (design.neuron, "neuron"),
                (self.rule.output_neuron, "rule.output_neuron"),
            )
        )
        self.arrays = {
            memory.name: np.zeros((memory.rows, memory.columns), np.int32)
            for memory in self.memories()
        }
        self._events = np.zeros(len(inference.EVENTS), np.int64)

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Take the file's weights. The samples play no part."""
        from spikewright.model.stages.two_layer.nir_import import read_network

        formats = self.design.formats
        rule = self.rule
        network = read_network(Path(rule.file), rule.dt).with_inputs(
            rule.input_low, rule.input_high
        )
        sizes = (self.shape.inputs, self.design.network.hidden, self.shape.outputs)
        if network.sizes != sizes:
            found, wanted = ("-".join(map(str, each)) for each in (network.sizes, sizes))
            raise InputError(
                f"{rule.file} is a {found} network, but the data and network.hidden make {wanted}."
                " Use the data that it was trained on, with no negative values."
            )
        for name, layer, settings in zip(
            LAYERS, network.layers, (self.design.neuron, rule.output_neuron), strict=True
        ):
            weights, biases = layer.scaled_for(settings)
            self.arrays[f"{name}.weights"][...] = quantise_weights(weights, formats)
            biases = np.rint(biases * formats.one).clip(formats.low, formats.high)
            self.arrays[f"{name}.biases"][:, 0] = biases
        advance(1)

    def _classify(self, samples: Array, tape: Tape) -> Array:
        self.shape.check(samples)
        formats = self.design.formats
        layers = []
        for name, neuron in zip(LAYERS, self.neurons, strict=True):
            biases = self.arrays[f"{name}.biases"][:, 0]
            weights = decode_weights(self.arrays[f"{name}.weights"], formats)
            population = Population.at_rest(len(biases), neuron, formats)
            layers.append(inference.ImportedLayer(weights, biases, neuron, population))
        network = inference.ImportedNetwork(
            layers[0],
            layers[1],
            weight_shift=formats.weight_shift,
            steps=self.design.network.steps,
            counts_spikes=self.rule.readout == "spikes",
            tape=tape,
            events=self._events,
        )
        outputs = np.empty(len(samples), np.int64)
        for rows in chunks(len(samples), 500):
            inference.classify(network, samples[rows], outputs[rows])
        return outputs

    def predict(self, samples: Array) -> Array:
        return self._classify(samples, Tape.blank(len(inference.TAPED_BLOCKS)))

    def record(self, samples: Array, targets: Array) -> dict[str, Array]:
        tape = Tape.blank(len(inference.TAPED_BLOCKS), RECORDED_ROWS)
        self.learn(samples, targets)
        self._classify(samples, tape)
        return tape.play(inference.TAPED_BLOCKS)

    def memories(self) -> list[Memory]:
        formats = self.design.formats
        shape = self.shape
        hidden = self.design.network.hidden
        return [
            memory
            for name, rows, size in zip(
                LAYERS, (shape.inputs, hidden), (hidden, shape.outputs), strict=True
            )
            for memory in (
                Memory(f"{name}.weights", rows, size, formats.weight.bits, signed=True),
                Memory(f"{name}.biases", size, 1, formats.compute.bits, signed=True),
            )
        ]

    def take_events(self, phase: Phase) -> Events:
        return {} if phase == "train" else take_counts(inference.EVENTS, self._events)
