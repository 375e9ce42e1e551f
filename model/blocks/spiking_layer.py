"""A layer of neurons behind a weight matrix, driven by lists of spikes."""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.neurons import Neuron, step_neuron, synaptic_drive
from spikewright.model.blocks.tape import Tape, is_recording, note
from spikewright.model.design.keys import Formats
from spikewright.model.numeric.arithmetic import Array, like, promote, widen
from spikewright.model.numeric.jit import routine

_SUM_TYPES: dict[type, type] = {np.int16: np.int32, np.int32: np.int64, np.float32: np.float32}


def value_type(formats: Formats) -> type:
    """The NumPy type of an array of compute values."""
    return np.float32 if formats.is_float else np.int32


class Population(NamedTuple):
    """The state of a layer's neurons within one sample. Each array has an entry for each neuron.

    Attributes:
        weight_sum: The sum of the weights of this step's inputs.
        threshold: The voltage at which it fires.
        current: Its synaptic current.
        voltage: Its membrane voltage.
        hold: The refractory steps that it has left.
        spiked: 1 if it fired in the latest step, and otherwise 0.
    """

    weight_sum: Array
    threshold: Array
    current: Array
    voltage: Array
    hold: Array
    spiked: Array

    @classmethod
    def at_rest(cls, size: int, neuron: Neuron, values: type) -> Population:
        """`size` neurons with no charge, at the threshold of `neuron`, in arrays of `values`."""
        return cls(
            weight_sum=np.zeros(size, _SUM_TYPES[values]),
            threshold=np.full(size, neuron.threshold, values),
            current=np.zeros(size, values),
            voltage=np.zeros(size, values),
            hold=np.zeros(size, np.uint8),
            spiked=np.zeros(size, np.uint8),
        )


@routine
def restart(population: Population) -> None:
    """Clear the currents, voltages and refractory counts, before a new sample."""
    for i in range(len(population.hold)):
        population.current[i] = 0
        population.voltage[i] = 0
        population.hold[i] = 0


@routine
def sum_rows(weights: Array, rows: Array, sums: Array) -> None:
    """Fill `sums` with the exact sum of `weights[rows]`. Four rows at a time saves passes."""
    for i in range(len(sums)):
        sums[i] = 0
    whole = len(rows) - len(rows) % 4
    for n in range(0, whole, 4):
        a = weights[rows[n]]
        b = weights[rows[n + 1]]
        c = weights[rows[n + 2]]
        d = weights[rows[n + 3]]
        for i in range(len(sums)):
            sums[i] += (promote(a[i]) + b[i]) + (promote(c[i]) + d[i])
    for n in range(whole, len(rows)):
        a = weights[rows[n]]
        for i in range(len(sums)):
            sums[i] += a[i]


@routine
def add_scaled_row(weights: Array, level: int, sums: Array) -> None:
    """Add one input's row of `weights`, times that input's `level`, to `sums`."""
    factor = np.int32(level)  # a 32-bit multiplication vectorises, and a 64-bit one does not
    for i in range(len(sums)):
        sums[i] += np.int32(weights[i] * factor)


@routine
def note_sum(tape: Tape, unit: int, weights: Array, rows: Array, column: int) -> None:
    """Record the terms of one neuron's sum, `weights[rows, column]`, as stimulus for `unit`."""
    for n in range(len(rows)):
        note(tape, unit, weights[rows[n], column], n == len(rows) - 1, 0, 0, 0)


@routine
def step_population(neuron: Neuron, state: Population, tape: Tape, unit: int, watched: int) -> int:
    """Step every neuron on its weight sum, and return how many neurons saturated.

    If `tape` is recording, the neuron `watched` (modulo their number) is recorded under `unit`.
    """
    sums, threshold, current, voltage, hold, spiked = state
    if is_recording(tape):
        i = watched % len(sums)
        drive, _ = synaptic_drive(neuron, widen(sums[i]))
        note(tape, unit, drive, current[i], voltage[i], hold[i], threshold[i])
    saturations = np.int32(0)
    for i in range(len(sums)):
        start = promote(voltage[i])
        drive, clipped = synaptic_drive(neuron, like(start, widen(sums[i])))
        current[i], voltage[i], hold[i], spiked[i], saturated = step_neuron(
            neuron, drive, promote(current[i]), start, promote(hold[i]), promote(threshold[i])
        )
        saturations = np.int32(saturations + (clipped | saturated))
    return int(saturations)
