"""A chain of frozen layers in integers, which both the rule and the backbone hold."""

import math
from typing import Any

import numpy as np

from spikewright.model.chunks import chunks, evenly_spaced, on_all_cores
from spikewright.model.design.layer_keys import BackboneKeys, ChainKeys
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.formats import Fixed
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.frozen import inference
from spikewright.model.stages.frozen.floats import FloatRun, run_floats
from spikewright.model.stages.frozen.inference import SpikeLists
from spikewright.model.stages.frozen.lowering import FloatLayer
from spikewright.model.stages.frozen.plan import LayerPlan, feed_places, plan_layers
from spikewright.model.stages.frozen.quantise import quantise_layer, restore_layer
from spikewright.model.stages.frozen.source import Source
from spikewright.model.stages.shapes import SampleShape

LISTED_INPUTS = "listed_inputs"  # the nonzero levels, over all frames
RATES = "spike_rates"  # layers × (in floats, quantised), on the samples that calibrated them
_CHUNK_ENTRIES = 1 << 21
_CALIBRATION_STEPS = 1 << 25  # of one neuron each
_CALIBRATION_SAMPLES = (8, 256)  # the fewest and the most
_PEAK_LEVEL = 200  # of a layer that does not spike, which leaves room up to 255
_PARAMETERS = ("gains", "biases", "synapse_leaks", "membrane_leaks", "resets")


class Chain:
    """Frozen layers, from a sample's levels to a vote for each neuron of the last.

    Args:
        keys: Settled keys, which have each layer's structure.
        input: The shape of a sample.
        steps: The time steps of a sample, over which its frames are spread.
        weight: The format of the weights of each layer that names none.

    Attributes:
        plans: The layers.
        arrays: The contents of `memories`, and `RATES`.
        events: The names of what `run` counts.
        differing: The share of answers that quantising changed in calibration, which sets it.
        rounds: A gain's product is rounded to the nearest, and not down.
    """

    differing = 0.0
    rounds = True

    def __init__(self, keys: ChainKeys, input: SampleShape, steps: int, weight: str) -> None:
        self.keys = keys
        self.steps = steps
        self.weight = weight
        self.frames = 1 if keys.feed.unrolled else input.time
        if steps < self.frames:
            section = "backbone" if isinstance(keys, BackboneKeys) else "network"
            raise InputError(
                f"{section}.steps = {steps} would skip some of the data's {self.frames} frames. "
                f"The nearest valid value is {self.frames}."
            )
        self.plans = self._plan()
        grid = self.plans[0].structure.input
        self._places = feed_places(keys, grid)
        if not len(self._places) == math.prod(grid) == input.inputs * input.time // self.frames:
            raise InputError(
                f"The frozen layers take {math.prod(grid)} inputs, but get {input.inputs}. Use "
                "the data that they were trained on."
            )
        self.readout = "sum" if self.plans[-1].neurons.most_spikes else keys.readout
        self.arrays: dict[str, Array] = {
            memory.name: np.zeros((memory.rows, memory.columns), np.int32)
            for memory in self.memories()
        }
        self.arrays[RATES] = np.zeros((len(self.plans), 2))
        own = [f"{plan.name}.{event}" for plan in self.plans for event in inference.EVENTS]
        self.events = (LISTED_INPUTS, *own)

    def _plan(self) -> list[LayerPlan]:
        return plan_layers(self.keys, self.weight, holds_drive=self.steps > self.frames)

    def memories(self) -> list[Memory]:
        """Those of all layers."""
        return [memory for plan in self.plans for memory in plan.memories()]

    def affordable(self, samples: Array, share: float = 1) -> Array:
        """Evenly spaced samples, as many as take about `share` seconds in floats."""
        steps = self.steps * sum(plan.slots for plan in self.plans)
        count = np.clip(_CALIBRATION_STEPS // steps, *_CALIBRATION_SAMPLES)
        return samples[evenly_spaced(len(samples), int(count * share))]

    def read_layers(self) -> list[FloatLayer]:
        """The file's layers in floats."""
        layers = Source(self.keys).layers(self.keys)
        if [layer.structure for layer in layers] != [plan.structure for plan in self.plans]:
            raise InputError(f"{self.keys.file} has changed since it was read. Start again.")
        return layers

    def run_floats(self, layers: list[FloatLayer], samples: Array) -> FloatRun:
        """What the samples do in these layers, before quantising."""
        frames = samples.reshape(len(samples), self.frames, -1)[:, :, self._places]
        return run_floats(layers, self.plans, frames, self.steps, self.readout)

    def calibrate(self, samples: Array) -> Array:
        """Quantise the file's layers. Returns the votes for those of the samples that it used."""
        layers = self.read_layers()
        samples = self.affordable(samples)
        floats = self.run_floats(layers, samples)
        self.quantise(layers, floats.peaks)
        return self.compare(floats, samples)

    def quantise(self, layers: list[FloatLayer], peaks: Array) -> None:
        """Fill the memories from float layers, whose values reach these `peaks`."""
        unit = 1.0
        for layer, plan, peak in zip(layers, self.plans, peaks, strict=True):
            input_unit = unit
            room = min(_PEAK_LEVEL, (plan.neurons.high >> plan.neurons.fraction) / 2)
            unit = 1.0 if plan.neurons.most_spikes else (peak or 1) / room
            self.fill(plan, quantise_layer(layer, plan, input_unit, unit))

    def restore_layers(self) -> list[FloatLayer]:
        """The float layers that the memories hold: the inverse of `quantise`."""
        return [restore_layer(plan, self.arrays) for plan in self.plans]

    def fill(self, plan: LayerPlan, arrays: dict[str, Array]) -> None:
        """Set those of a layer's memories that it has, by their names within the layer."""
        for name, values in arrays.items():
            if f"{plan.name}.{name}" in self.arrays:
                self.arrays[f"{plan.name}.{name}"][...] = values

    def compare(self, floats: FloatRun, samples: Array) -> Array:
        """Set `RATES` and `differing` from samples that did this in floats. Returns their votes."""
        votes, events = self.run(samples)
        self.differing = floats.differing(votes)
        self.arrays[RATES][...] = np.column_stack([floats.rates, self.rates(events, len(samples))])
        return votes

    def rates(self, events: dict[str, int], samples: int) -> list[float]:
        """For each layer, the mean spikes of a neuron in a step."""
        return [events[f"{p.name}.spikes"] / (samples * self.steps * p.slots) for p in self.plans]

    def describe(self) -> list[dict[str, Any]]:
        """For a report: each layer's name, sizes, formats, bytes and `RATES`."""
        return [
            {
                "name": plan.name,
                "neuron": plan.structure.neuron,
                "size": list(plan.structure.output),
                "weight": str(plan.weight),
                "voltage": str(Fixed(plan.voltage_bits, plan.neurons.fraction)),
                "state_bytes": sum(memory.size_bytes for memory in plan.memories()),
                "spike_rate_in_floats": float(before) if plan.neurons.most_spikes else None,
                "spike_rate": float(after) if plan.neurons.most_spikes else None,
            }
            for plan, (before, after) in zip(self.plans, self.arrays[RATES], strict=True)
        ]

    def _layer(self, plan: LayerPlan) -> inference.Layer:
        def stored(name: str, *empty: int) -> Array:
            return self.arrays.get(f"{plan.name}.{name}", np.zeros(empty, np.int32))

        structure = plan.structure
        parameters = {name: stored(name, 1).ravel() for name in _PARAMETERS}
        return inference.Layer(
            input=structure.input,
            kernel=structure.kernel,
            corners=plan.positions * structure.stride - structure.padding,
            pooled=math.prod(structure.pool),
            weights=plan.decode(stored("weights")),
            **{name: np.tile(own, plan.slots // len(own)) for name, own in parameters.items()},
            feedback=plan.decode(stored("feedback", 0, 0)),
            feedback_gains=stored("feedback_gains", 0).ravel(),
            neurons=plan.neurons,
            block=plan.block,
            rounds=self.rounds,
            sleeps=plan.sleeps,
            readout=inference.READOUTS.index(self.readout),
        )

    def run(self, samples: Array) -> tuple[Array, dict[str, int]]:
        """The votes, as samples × outputs, and the count of each of `events`."""
        layers = [self._layer(plan) for plan in self.plans]
        work = len(samples) * self.steps * sum(plan.slots for plan in self.plans)
        parts = on_all_cores(lambda rows: self._run(layers, samples[rows]), len(samples), work)
        votes, counts = zip(*parts, strict=True)
        totals = np.sum(counts, axis=0).tolist()
        return np.concatenate(votes), dict(zip(self.events, totals, strict=True))

    def _run(self, layers: list[inference.Layer], samples: Array) -> tuple[Array, list[int]]:
        counts = np.zeros((len(layers), len(inference.EVENTS)), np.int64)
        listed = 0
        votes = np.zeros((len(samples), self.plans[-1].slots), np.int64)
        rows, columns, _ = self.plans[0].structure.input
        widest = max(len(self._places), *(plan.slots for plan in self.plans))
        size = max(min(_CHUNK_ENTRIES // (widest * self.steps), len(samples)), 1)
        lists = [SpikeLists.blank(size * self.frames, rows * columns, len(self._places))]
        for plan in self.plans:
            lists.append(SpikeLists.blank(size * self.steps, math.prod(plan.pooled), plan.slots))
        for part in chunks(len(samples), size):
            frames = np.ascontiguousarray(samples[part]).reshape(-1, len(self._places))
            count = len(frames) // self.frames
            source = lists[0]._replace(starts=lists[0].starts[: len(frames)])
            listed += inference.list_inputs(frames, self._places, source)
            for layer, sink, own in zip(layers, lists[1:], counts, strict=True):
                sink = sink._replace(starts=sink.starts[: count * self.steps])
                wanted = votes[part] if layer is layers[-1] else np.zeros((count, 0), np.int64)
                inference.run_layer(layer, self.steps, source, sink, wanted, own)
                source = sink
        return votes, [listed, *counts.ravel().tolist()]
