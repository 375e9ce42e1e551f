"""The integer model of a plain two-layer spiking network."""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.neurons import Neuron
from spikewright.model.blocks.spiking_layer import (
    Population,
    add_scaled_row,
    list_nonzero,
    restart,
    step_population,
    sum_rows,
)
from spikewright.model.blocks.tape import Tape
from spikewright.model.numeric.arithmetic import Array, clamp, widen
from spikewright.model.numeric.jit import kernel, routine
from spikewright.model.numeric.unit_length import FULL_SCALE_SQUARED, inverse_root, scale_sum

EVENTS = ("nonzero_inputs", "spikes", "saturations", "silent_samples")
NONZERO_INPUTS, SPIKES, SATURATIONS, SILENT_SAMPLES = range(len(EVENTS))
TAPED_BLOCKS = ("lif", "output_lif")
LIF, OUTPUT_LIF = range(len(TAPED_BLOCKS))


class ImportedLayer(NamedTuple):
    """A fully connected layer of spiking neurons.

    Attributes:
        weights: Inputs × neurons, in the compute format.
        biases: What each neuron's input gains in every step.
        neuron: The neurons' constants.
        population: Their state within a sample.
    """

    weights: Array
    biases: Array
    neuron: Neuron
    population: Population


class ImportedNetwork(NamedTuple):
    """An imported network in the formats of the hardware.

    Attributes:
        hidden, output: Its layers.
        weight_shift: Weights are stored times `2**weight_shift`.
        steps: The time steps of a sample.
        counts_spikes: The output with most spikes answers. Otherwise the outputs have no neurons,
            and the one with the largest sum of inputs answers.
        tape: Records the operands of `TAPED_BLOCKS`.
        events: A counter for each of `EVENTS`.
    """

    hidden: ImportedLayer
    output: ImportedLayer
    weight_shift: int
    steps: int
    counts_spikes: bool
    tape: Tape
    events: Array


@routine
def _show_frame(network: ImportedNetwork, levels: Array) -> None:
    """A frame is a constant current, so its weights are summed once for all of its steps."""
    weights, biases, neuron, population = network.hidden
    sums = population.weight_sum
    mantissa, exponent = inverse_root(FULL_SCALE_SQUARED)
    for i in range(len(sums)):
        sums[i] = 0
    for j in range(len(levels)):
        if levels[j]:
            add_scaled_row(weights[j], widen(levels[j]), sums)
    for i in range(len(sums)):
        scaled = scale_sum(sums[i], mantissa, exponent, network.weight_shift, neuron.high)
        sums[i] = clamp(scaled + widen(biases[i]), neuron.low, neuron.high)


@routine
def _step(network: ImportedNetwork, spikes: Array, votes: Array, watched: int) -> None:
    """Run one time step of both layers, and add the outputs to `votes`. `spikes` is scratch."""
    hidden = network.hidden
    weights, biases, neuron, population = network.output
    tape = network.tape
    saturations = step_population(hidden.neuron, hidden.population, tape, LIF, watched)
    count = list_nonzero(hidden.population.spiked, spikes)
    sums = population.weight_sum
    sum_rows(weights, spikes[:count], sums)
    for k in range(len(sums)):
        exact = (sums[k] >> network.weight_shift) + widen(biases[k])
        sums[k] = clamp(exact, neuron.low, neuron.high)
    if network.counts_spikes:
        saturations += step_population(neuron, population, tape, OUTPUT_LIF, watched)
    for k in range(len(votes)):
        votes[k] += widen(population.spiked[k]) if network.counts_spikes else sums[k]
    network.events[SPIKES] += count
    network.events[SATURATIONS] += saturations


@kernel
def classify(network: ImportedNetwork, samples: Array, outputs: Array) -> None:
    """Fill `outputs` with the class of each of `samples`, which are samples × frames × levels."""
    spikes = np.zeros(len(network.hidden.biases), np.uint32)
    votes = np.zeros(len(network.output.biases), np.int64)
    for n, frames in enumerate(samples):
        restart(network.hidden.population)
        restart(network.output.population)
        votes[:] = 0
        frame = -1
        for step in range(network.steps):
            if frame != step * len(frames) // network.steps:
                frame = step * len(frames) // network.steps
                _show_frame(network, frames[frame])
            _step(network, spikes, votes, n)
        for j in range(frames.shape[1]):
            network.events[NONZERO_INPUTS] += frames[:, j].any()
        network.events[SILENT_SAMPLES] += not votes.any()
        outputs[n] = votes.argmax()
