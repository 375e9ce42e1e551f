"""The SA-SNN learner: a torch network to train, and its quantised copy to score and price."""

import math
from copy import deepcopy
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from spikewright.model.blocks.codec import decode_weights, quantise_weights
from spikewright.model.blocks.neurons import Neuron
from spikewright.model.blocks.spiking_layer import Population, value_type
from spikewright.model.blocks.tape import RECORDED_ROWS, Tape, is_recording
from spikewright.model.blocks.top_k import RisingThreshold, Trace, mask_size
from spikewright.model.chunks import in_pieces
from spikewright.model.design.design import Design
from spikewright.model.design.keys import NeuronSettings
from spikewright.model.errors import InputError
from spikewright.model.gradient.keys import GradientRule
from spikewright.model.gradient.spike_trains import STEPS_LIMIT
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Memory, Phase, take_counts
from spikewright.model.stages.gradient_learner import GradientLearner
from spikewright.model.stages.sa_snn import inference
from spikewright.model.stages.shapes import Shape

if TYPE_CHECKING:
    import torch

    from spikewright.model.gradient.sa_snn import SASNN

_MASKS = {"trace": inference.BY_TRACE, "rate": inference.BY_RATE, "none": inference.UNMASKED}
_READOUT_PEAK = 1.5  # within the range of every usual format, and near a posit's finest steps


class SaSnnRule(GradientRule):
    """The keys of `rule` for `kind = 'sa-snn'`."""

    mask: Literal["trace", "rate", "none"] = Field(
        "trace", description="Top-K of the traces at each step, or of the whole sample's rates."
    )
    variable_threshold: bool = Field(True, description="Thresholds rise with accepted spikes.")
    normalise: bool = Field(True, description="Inputs and hidden weights have unit length.")
    dale: bool = Field(True, description="No weight is negative.")


def _check_neuron(design: Design) -> None:
    plain = NeuronSettings()
    for key in ("floor", "bias", "reset", "reset_timing", "refractory"):
        if getattr(design.neuron, key) != getattr(plain, key):
            raise InputError(f"SA-SNN's neuron needs neuron.{key} = {getattr(plain, key)!r}.")
    if design.neuron.kind == "cuba":
        raise InputError("SA-SNN's neuron.kind is 'if' or 'lif'. The nearest to 'cuba' is 'lif'.")
    if design.network.steps > STEPS_LIMIT:
        raise InputError(
            f"network.steps is too many for SA-SNN. The nearest valid is {STEPS_LIMIT}."
        )


class SaSnn(GradientLearner):
    """SA-SNN's golden model. It trains by gradients in floating point, and predicts in integers."""

    Rule = SaSnnRule
    events = inference.EVENTS
    ignores = ("formats.rounding", "hardware.top_k")
    rule: SaSnnRule

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        _check_neuron(design)
        self.neuron = Neuron.build(design.neuron, design.formats)
        self.top_k = design.network.hidden if self.rule.mask == "none" else mask_size(design)
        self.rising = RisingThreshold.build(design)
        self._events = np.zeros(len(inference.EVENTS), np.int64)

    def build_network(self, generator: torch.Generator) -> SASNN:
        from spikewright.model.gradient.sa_snn import SASNN

        network = self.design.network
        neuron = self.design.neuron
        rule = self.rule
        return SASNN(
            self.shape.inputs,
            network.hidden,
            self.shape.outputs,
            steps=network.steps,
            top_k=self.top_k,
            mask=rule.mask,
            trace_tau=network.trace_tau,
            tau_membrane=math.inf if neuron.kind == "if" else neuron.tau_membrane,
            threshold_min=neuron.threshold,
            threshold_max=network.threshold_max if rule.variable_threshold else neuron.threshold,
            threshold_spikes=network.threshold_spikes,
            normalise=rule.normalise,
            dale=rule.dale,
            generator=generator,
        )

    def quantised(self) -> dict[str, Array]:
        """What is loaded into the chip. Scaling the readout changes no answer."""
        formats = self.design.formats
        hidden, readout = (w.numpy() for w in self.trainer.weights)
        scale = _READOUT_PEAK / max(np.abs(readout).max(), 1e-30) / formats.weight_scale
        thresholds = np.asarray(self.trainer.network.thresholds)
        return {
            "hidden.weights": quantise_weights(hidden, formats),
            "hidden.thresholds": np.rint(thresholds * formats.one).astype(np.int32),
            "readout.weights": quantise_weights(readout * scale, formats),
        }

    def _classify(self, samples: Array, tape: Tape) -> Array:
        design = self.design
        formats = self.design.formats
        stored = self.quantised()
        neuron = self.neuron._replace(weight_shift=0)  # the scaler has taken it out already
        population = Population.at_rest(design.network.hidden, neuron, value_type(formats))
        chip = inference.QuantisedSaSnn(
            hidden=decode_weights(stored["hidden.weights"], formats),
            readout=decode_weights(stored["readout.weights"], formats),
            neuron=neuron,
            population=population._replace(threshold=stored["hidden.thresholds"]),
            trace=Trace.build(design),
            fine_bits=self.rising.fine_bits,
            weight_shift=formats.weight_shift,
            steps=design.network.steps,
            top_k=self.top_k,
            mask=_MASKS[self.rule.mask],
            normalise=self.rule.normalise,
            tape=tape,
            events=self._events,
        )
        levels = self.shape.as_vectors(samples)
        outputs = np.empty(len(samples), np.int64)

        def work(levels: Array, outputs: Array) -> Array:
            own = chip._replace(population=deepcopy(chip.population), events=0 * chip.events)
            inference.classify(own, levels, outputs)
            return own.events

        # A tape takes its rows in order.
        pieces = in_pieces(work, levels, outputs, 500)
        self._events += work(levels, outputs) if is_recording(tape) else sum(pieces)
        return outputs

    def predict(self, samples: Array) -> Array:
        if self.design.formats.is_float:
            return super().predict(samples)
        return self._classify(samples, Tape.blank(len(inference.TAPED_BLOCKS)))

    def record(self, samples: Array, targets: Array) -> dict[str, Array]:
        """An untrained network first takes a few steps on the samples."""
        if not self.trainer.tasks_learned:
            self.trainer.rule = self.rule.model_copy(update={"batches_per_task": 50})
            self.learn(samples, targets)
        tape = Tape.blank(len(inference.TAPED_BLOCKS), RECORDED_ROWS)
        self._classify(samples, tape)
        return tape.play(inference.TAPED_BLOCKS)

    def state(self) -> dict[str, Array]:
        return super().state() | ({} if self.design.formats.is_float else self.quantised())

    def memories(self) -> list[Memory]:
        formats = self.design.formats
        hidden = self.design.network.hidden
        shape = self.shape
        return [
            Memory("hidden.weights", shape.inputs, hidden, formats.weight.bits, signed=True),
            Memory("hidden.thresholds", hidden, 1, formats.compute.bits - 1),
            Memory("readout.weights", hidden, shape.outputs, formats.weight.bits, signed=True),
        ]

    def take_events(self, phase: Phase) -> Events:
        if phase == "train" or self.design.formats.is_float:
            return {}
        return take_counts(inference.EVENTS, self._events)


class SaSnnEwc(SaSnn):
    """SA-SNN with EWC, which lets it learn at higher rates."""

    Rule = SaSnnRule.with_defaults(regulariser="ewc", hidden_rate=20, readout_rate=0.4)
