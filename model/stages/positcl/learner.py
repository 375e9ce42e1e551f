"""The PositCL learner: builds the network of a design, and keeps its state."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import cast

import numpy as np

from spikewright.model.blocks.codec import build_codec, decode_weights, quantise_weights
from spikewright.model.blocks.neurons import Neuron
from spikewright.model.blocks.spiking_layer import Population, value_type
from spikewright.model.blocks.tape import RECORDED_ROWS, Tape
from spikewright.model.blocks.top_k import Trace
from spikewright.model.chunks import chunks, ignore_progress, in_pieces
from spikewright.model.design.design import Design
from spikewright.model.design.keys import NeuronSettings
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.random_source import RANDOM_BITS
from spikewright.model.stages.activity import PHASES, Events, Memory, Phase, bits_for, take_counts
from spikewright.model.stages.learner import RISING_THRESHOLD_KEYS, Learner
from spikewright.model.stages.positcl import network as compiled
from spikewright.model.stages.positcl.rule import PositCLRule
from spikewright.model.stages.positcl.synapses import (
    LAYER_EVENTS,
    TAPED_BLOCKS,
    Context,
    Synapses,
)
from spikewright.model.stages.positcl.units import LOG2_E, RATE_BITS, Plasticity, meta_bits
from spikewright.model.stages.shapes import Shape

LAYERS = ("hidden", "output")
_ERROR_NEURON = NeuronSettings(kind="if", threshold=2.5, floor=-0.25, reset="subtract")
_VALUE_ARRAYS = ("metas", "gradients", "feedback")


def _value_type(design: Design, shape: Shape, rule: Plasticity) -> type:
    """16 bits where all that is computed from a value then fits in 32, which `promote` uses."""
    formats = design.formats
    fits = (
        formats.compute.bits <= 16
        and max(shape.inputs, design.network.hidden, shape.outputs) < 1 << 15  # terms of a sum
        and meta_bits(formats) == 8  # m times w, in `exponential`
        and rule.product_fraction >= LOG2_E.multiplier.bit_length()
    )
    return np.int16 if fits else value_type(formats)


class PositCL(Learner):
    """PositCL's golden model: two spiking layers, error-driven updates and metaplasticity."""

    Rule = PositCLRule
    preset = "positcl"
    events = (
        *compiled.SAMPLE_EVENTS,
        *(f"{name}.{event}" for name in LAYERS for event in LAYER_EVENTS),
    )
    ignores = (*RISING_THRESHOLD_KEYS, "network.top_k", "hardware.top_k")
    is_online = True

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        assert isinstance(design.rule, PositCLRule)
        self.rule = design.rule
        formats = design.formats
        shape.check_steps(design.network.steps)
        self.samples_learned = 0
        consolidates = self.rule.consolidate_every if self.rule.consolidation_rate else 1
        self.period = math.lcm(consolidates, max(self.rule.accumulate_samples, 1))
        self._events = {phase: np.zeros((3, len(LAYER_EVENTS)), np.int64) for phase in PHASES}
        generator = np.random.default_rng(design.seed)
        widest = max(design.network.hidden, shape.outputs)
        plasticity = Plasticity.build(self.rule, formats)
        self._values = _value_type(design, shape, plasticity)
        self._traces = np.uint16 if self._values is np.int16 else self._values
        error_neuron = Neuron.build(_ERROR_NEURON, formats, "PositCL's error neuron")
        self.network = compiled.PositCLNetwork(
            inputs=self._build_inputs(),
            layers=(self._build_layer("hidden", generator), self._build_layer("output", generator)),
            context=Context(
                plasticity,
                build_codec(formats),
                Tape.blank(len(TAPED_BLOCKS)),
                row_columns=np.zeros(widest, np.uint32),
                row_random=np.zeros(widest, np.uint16),
                row_flags=np.zeros(widest, np.uint8),
                row_values=np.zeros((3, widest), self._values),
            ),
            timing=self._build_timing(error_step=error_neuron.threshold),
            trace=Trace.build(design),
            error_neuron=error_neuron,
            error_voltages=np.zeros((shape.outputs, 2), np.int64),
            error_spikes=np.zeros(shape.outputs, np.int64),
            votes=np.zeros(shape.outputs, np.int64),
            events=self._events["train"][2],
        )

    def _build_inputs(self) -> compiled.Inputs:
        formats = self.design.formats
        size = self.shape.inputs
        peak = self.rule.input_rate * (1 << RANDOM_BITS)
        return compiled.Inputs(
            probability_of_level=np.rint(np.linspace(0, peak, 256)).astype(np.int32),
            probabilities=np.zeros(size, np.int32),
            trace=np.zeros(size, self._traces),
            trace_threshold=formats.constant(
                self.rule.input_trace_threshold, "rule.input_trace_threshold"
            ),
            live=np.zeros(size, np.uint32),
            spiked=np.zeros(size, np.uint8),
            spikes=np.zeros(size, np.uint32),
        )

    def _build_timing(self, error_step: int) -> compiled.Timing:
        rule = self.rule
        whole = 1 << RATE_BITS
        pull_rate = round(rule.consolidation_rate * whole)
        if rule.consolidation_rate and not pull_rate:
            raise InputError(f"rule.consolidation_rate is too small. The nearest is {1 / whole:g}.")
        return compiled.Timing(
            seed=self.design.seed,
            steps=self.design.network.steps,
            label_probability=round(rule.label_rate * (1 << RANDOM_BITS)),
            error_step=error_step,
            accumulate_samples=rule.accumulate_samples,
            consolidate_every=rule.consolidate_every,
            pull_rate=pull_rate,
            follow_rate=round(whole * (1 - (1 - 1 / rule.reference_tau) ** rule.consolidate_every)),
        )

    def _build_layer(self, name: str, generator: np.random.Generator) -> compiled.PositCLLayer:
        design = self.design
        rule = self.rule
        formats = self.design.formats
        outputs = self.shape.outputs
        keys = rule.hidden if name == "hidden" else rule.output
        if name == "hidden":
            rows = self.shape.inputs
            size = design.network.hidden
            neuron = Neuron.build(design.neuron, formats)
            feedback = generator.uniform(-rule.feedback_bound, rule.feedback_bound, (outputs, size))
        else:
            rows = design.network.hidden
            size = outputs
            neuron = Neuron.build(rule.output_neuron, formats, "rule.output_neuron")
            feedback = np.eye(outputs)
        # The learning rate and the gradient scale are folded in here, which saves a multiplier.
        feedback *= (
            rule.error_gain * keys.learning_rate * rule.gradient_scale * formats.weight_scale
        )
        formats.constant(
            float(np.abs(feedback).max()),
            f"rule.{name}.learning_rate × error_gain × gradient_scale",
        )
        initial = rule.initial_low + generator.random((rows, size)) * (
            rule.initial_high - rule.initial_low
        )
        weights = quantise_weights(initial.clip(-keys.weight_bound, keys.weight_bound), formats)
        values = self._values
        synapses = Synapses(
            weights=weights,
            decoded=decode_weights(weights, formats).astype(values),
            references=weights.copy(),
            metas=np.zeros((rows, size), values),
            gradients=np.zeros((rows, size), values),
            pending=np.zeros(rows, np.uint8),
            spike_counts=np.zeros(size, np.int32),
            bound=formats.constant(
                keys.weight_bound * formats.weight_scale,
                f"rule.{name}.weight_bound × formats.weight_scale",
            ),
            meta_step=round(
                min(keys.meta_step / rule.meta_max, 0.5) * 2 ** (meta_bits(formats) + RANDOM_BITS)
            ),
        )
        return compiled.PositCLLayer(
            neuron=neuron,
            population=Population.at_rest(size, neuron, values),
            synapses=synapses,
            feedback=np.rint(feedback * formats.one).astype(values),
            error=np.zeros(size, values),
            gradient=np.zeros(size, values),
            trace=np.zeros(size, self._traces),
            trace_threshold=formats.constant(keys.trace_threshold, f"rule.{name}.trace_threshold"),
            spikes=np.zeros(size, np.uint32),
            first_stream=compiled.HIDDEN_STREAMS if name == "hidden" else compiled.OUTPUT_STREAMS,
            events=self._events["train"][LAYERS.index(name)],
        )

    def _learn_on(self, network: compiled.PositCLNetwork, samples: Array, targets: Array) -> None:
        self.shape.check(samples, targets)
        outputs = np.empty(len(samples), np.int64)
        compiled.run_samples(network, samples, targets, self.samples_learned, outputs)
        self.samples_learned += len(samples)

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        for rows in chunks(len(samples), 100, advance):
            self._learn_on(self.network, samples[rows], targets[rows])

    def _predict_apart(self, samples: Array, outputs: Array) -> Array:
        """Predict with scratch of its own, as a thread must. Returns the counts of its events."""
        counts = np.zeros_like(self._events["inference"])
        layers = tuple(
            layer._replace(
                population=deepcopy(layer.population), spikes=layer.spikes.copy(), events=events
            )
            for layer, events in zip(self.network.layers, counts, strict=False)
        )
        network = self.network._replace(
            inputs=deepcopy(self.network.inputs),
            layers=cast("tuple[compiled.PositCLLayer, compiled.PositCLLayer]", layers),
            votes=self.network.votes.copy(),
            events=counts[2],
        )
        compiled.run_samples(network, samples, np.full(len(samples), -1), 0, outputs)
        return counts

    def predict(self, samples: Array) -> Array:
        self.shape.check(samples)
        outputs = np.empty(len(samples), np.int64)
        for counts in in_pieces(self._predict_apart, samples, outputs, 500):
            self._events["inference"] += counts
        return outputs

    def record(self, samples: Array, targets: Array) -> dict[str, Array]:
        tape = Tape.blank(len(TAPED_BLOCKS), RECORDED_ROWS)
        context = self.network.context._replace(tape=tape)
        self._learn_on(self.network._replace(context=context), samples, targets)
        return tape.play(TAPED_BLOCKS)

    def _retained_arrays(self) -> dict[str, Array]:
        arrays = {
            f"{name}.{part}": array
            for name, layer in zip(LAYERS, self.network.layers, strict=True)
            for part, array in (layer.synapses._asdict() | {"feedback": layer.feedback}).items()
        }
        return {memory.name: arrays[memory.name] for memory in self.memories()}

    def state(self) -> dict[str, Array]:
        stored = value_type(self.design.formats)
        arrays = {
            name: array.astype(stored if name.endswith(_VALUE_ARRAYS) else array.dtype)
            for name, array in self._retained_arrays().items()
        }
        return arrays | {"samples_learned": np.array([self.samples_learned])}

    def load_state(self, state: dict[str, Array]) -> None:
        for name, array in self._retained_arrays().items():
            array[...] = state[name]
        for layer in self.network.layers:
            layer.synapses.decoded[...] = decode_weights(
                layer.synapses.weights, self.design.formats
            )
        self.samples_learned = int(state["samples_learned"][0])

    def memories(self) -> list[Memory]:
        formats = self.design.formats
        rule = self.rule
        hidden = self.design.network.hidden
        weight = formats.weight.bits
        compute = formats.compute.bits
        count_bits = bits_for(self.design.network.steps * rule.consolidate_every)
        memories = [Memory("hidden.feedback", self.shape.outputs, hidden, compute, signed=True)]
        for name, layer in zip(LAYERS, self.network.layers, strict=True):
            rows, size = layer.synapses.weights.shape
            memories.append(Memory(f"{name}.weights", rows, size, weight, signed=True))
            if rule.has_metaplasticity:
                meta = 32 if formats.is_float else meta_bits(formats)
                memories.append(Memory(f"{name}.metas", rows, size, meta))
            if rule.consolidation_rate:
                memories += [
                    Memory(f"{name}.references", rows, size, weight, signed=True),
                    Memory(f"{name}.spike_counts", size, 1, count_bits, dependent=True),
                ]
            if rule.accumulate_samples:
                memories += [
                    Memory(f"{name}.gradients", rows, size, compute, signed=True),
                    Memory(f"{name}.pending", rows, 1, 1),
                ]
        return memories

    def take_events(self, phase: Phase) -> Events:
        counts = self._events[phase]
        events = take_counts(compiled.SAMPLE_EVENTS, counts[2])
        for name, row in zip(LAYERS, counts, strict=False):
            events |= take_counts([f"{name}.{event}" for event in LAYER_EVENTS], row)
        return events
