"""Frozen layers in floats: the reference that calibrates the integer model, and checks it."""

from dataclasses import dataclass

import numpy as np

from spikewright.model.chunks import chunks
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.frozen.lowering import FloatLayer
from spikewright.model.stages.frozen.plan import LayerPlan

_CHUNK_NEURONS = 1 << 16


@dataclass
class FloatRun:
    """What some samples did in floats.

    Attributes:
        votes: Samples × outputs: the last layer's spikes, or its voltages as read out.
        rates: For each layer, the mean spikes of a neuron in a step. 0 if it does not spike.
        peaks: For each layer, the largest size of a value that its format must hold.
    """

    votes: Array
    rates: Array
    peaks: Array

    def differing(self, votes: Array) -> float:
        """The share of the answers of these other votes that do not lead in floats."""
        own = self.votes[np.arange(len(votes)), votes.argmax(axis=1)]
        return float(np.mean(own < self.votes.max(axis=1)))


class FloatNeurons:
    """The state of one layer for a batch of samples. `step` follows `units.step_neuron`."""

    def __init__(self, layer: FloatLayer, plan: LayerPlan, samples: int) -> None:
        self.layer = layer
        self.neurons = plan.neurons
        shape = (samples, *layer.synapses.output)
        self.current = np.zeros(shape, np.float32)
        self.voltage = np.zeros(shape, np.float32)
        self.output: Array = np.zeros(shape, np.float32)
        self.peak = 0.0
        self._lowest = np.zeros(shape, np.float32)
        self._synapse_keep = (1 - layer.synapse_leak).astype(np.float32)
        self._membrane_keep = (1 - layer.membrane_leak).astype(np.float32)
        self._reset = layer.reset.astype(np.float32)
        one = 1 << plan.neurons.fraction
        has_floor = plan.neurons.floor > -plan.neurons.high - 1
        self._floor = plan.neurons.floor / one if has_floor else -np.inf
        self._reaches = np.greater if plan.neurons.threshold > one else np.greater_equal

    def _charge(self, drive: Array, was_above: Array) -> Array:
        neurons = self.neurons
        if self.layer.feedback is not None:
            back = self.output.reshape(len(drive), -1) @ self.layer.feedback.astype(np.float32)
            drive = drive + back.reshape(drive.shape)
        if neurons.has_synapse:
            drive = self.current = self.current * self._synapse_keep + drive
        self.peak = max(self.peak, float(np.abs(drive).max()))
        voltage = self.voltage
        if neurons.is_delayed and neurons.zeroes:
            voltage = np.where(was_above, self._reset, voltage)
        voltage = voltage * self._membrane_keep + drive
        if neurons.is_delayed and neurons.subtracts:
            voltage -= was_above
        return np.where(was_above, self._reset, voltage) if neurons.loses_input else voltage

    def step(self, drive: Array) -> Array:
        """Take one step's drive. Returns the spikes, or else the voltages."""
        neurons = self.neurons
        was_above = self._reaches(self.voltage, 1)
        voltage = self._charge(drive, was_above)
        if not neurons.most_spikes:
            self.peak = max(self.peak, float(np.abs(voltage).max()))
            self.voltage = self.output = voltage
            return voltage
        fires = self._reaches(voltage - was_above if neurons.fires_warily else voltage, 1)
        self.output = np.minimum(np.floor(voltage), neurons.most_spikes) * fires
        # How low a voltage sinks matters only if the neuron comes back from there to fire.
        self.peak = max(self.peak, float(voltage.max()), -float((self._lowest * fires).min()))
        if not neurons.is_delayed and neurons.subtracts:
            voltage -= self.output
        if not neurons.is_delayed and neurons.zeroes:
            voltage = np.where(fires, self._reset, voltage)
        self.voltage = np.maximum(voltage, self._floor)
        np.minimum(self._lowest, self.voltage, out=self._lowest)
        return np.asarray(self.output)


def _pool(values: Array, plan: LayerPlan) -> Array:
    down, across = plan.structure.pool
    rows, columns = plan.pooled
    covered = values[:, : rows * down, : columns * across]
    return np.asarray(covered.reshape(-1, rows, down, columns, across, plan.channels).sum((2, 4)))


def run_floats(
    layers: list[FloatLayer], plans: list[LayerPlan], frames: Array, steps: int, readout: str
) -> FloatRun:
    """Run samples × frames × levels, which are in the order of the first layer's inputs."""
    run = FloatRun(np.zeros((len(frames), plans[-1].slots)), *np.zeros((2, len(layers))))
    for rows in chunks(len(frames), max(_CHUNK_NEURONS // max(plan.slots for plan in plans), 1)):
        batch = frames[rows]
        states = [FloatNeurons(*pair, len(batch)) for pair in zip(layers, plans, strict=True)]
        votes = run.votes[rows]
        shown = -1
        for step in range(steps):
            if shown != (frame := step * batch.shape[1] // steps):
                shown = frame
                first = layers[0].synapses.apply(batch[:, frame].astype(np.float32))
            values = first
            for number, (state, plan) in enumerate(zip(states, plans, strict=True)):
                drive = state.layer.synapses.apply(values) if number else first
                values = _pool(state.step(drive), plan)
                run.rates[number] += values.sum(dtype=float) if plan.neurons.most_spikes else 0
            values = values.reshape(votes.shape)
            if step == 0 or readout == "last":
                votes[...] = values
            else:
                (np.add if readout == "sum" else np.maximum)(votes, values, out=votes)
        run.peaks = np.maximum(run.peaks, [state.peak for state in states])
    run.rates /= [len(frames) * steps * plan.slots for plan in plans]
    return run
