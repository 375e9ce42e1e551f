"""The integer model of a trained SA-SNN."""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.neurons import Neuron
from spikewright.model.blocks.spiking_layer import (
    Population,
    add_scaled_row,
    restart,
    step_population,
)
from spikewright.model.blocks.tape import Tape, is_recording, note
from spikewright.model.blocks.top_k import Trace, select_top_k, step_traces
from spikewright.model.numeric.arithmetic import Array, widen
from spikewright.model.numeric.jit import kernel, routine
from spikewright.model.numeric.unit_length import FULL_SCALE_SQUARED, inverse_root, scale_sum

EVENTS = ("nonzero_inputs", "spikes", "accepted_spikes", "voters", "saturations", "silent_samples")
NONZERO_INPUTS, SPIKES, ACCEPTED_SPIKES, VOTERS, SATURATIONS, SILENT_SAMPLES = range(len(EVENTS))
TAPED_BLOCKS = ("weighted_sum", "inverse_root", "scaler", "lif", "top_k")
WEIGHTED_SUM, INVERSE_ROOT, SCALER, LIF, TOP_K = range(len(TAPED_BLOCKS))
BY_TRACE, BY_RATE, UNMASKED = range(3)


class QuantisedSaSnn(NamedTuple):
    """A trained SA-SNN in the formats of the hardware.

    Attributes:
        hidden: Inputs × neurons: the hidden weights, in the compute format.
        readout: Neurons × outputs: the readout's weights, likewise.
        neuron: The hidden neurons' constants.
        population: Their state, with the thresholds that training left.
        trace: The constants of the spike traces.
        fine_bits: The extra fraction bits of a stored threshold. Only the tape needs them.
        weight_shift: Weights are stored times `2**weight_shift`.
        steps: The time steps of a sample.
        top_k: The number of neurons whose spikes the mask accepts.
        mask: What picks those neurons: `BY_TRACE` in each step, or `BY_RATE` over the whole sample.
            `UNMASKED` accepts all spikes.
        normalise: Each sample is scaled to unit length.
        tape: Records the operands of `TAPED_BLOCKS`.
        events: A counter for each of `EVENTS`.
    """

    hidden: Array
    readout: Array
    neuron: Neuron
    population: Population
    trace: Trace
    fine_bits: int
    weight_shift: int
    steps: int
    top_k: int
    mask: int
    normalise: bool
    tape: Tape
    events: Array


@routine
def _set_drives(network: QuantisedSaSnn, levels: Array, watched: int) -> None:
    """The input is a constant current, so its weights are summed once for all steps."""
    sums = network.population.weight_sum
    tape = network.tape
    squares = 0
    for i in range(len(sums)):
        sums[i] = 0
    for j in range(len(levels)):
        if levels[j]:
            add_scaled_row(network.hidden[j], widen(levels[j]), sums)
            squares += widen(levels[j]) * widen(levels[j])
            network.events[NONZERO_INPUTS] += 1
            if is_recording(tape):
                note(tape, WEIGHTED_SUM, network.hidden[j, watched], levels[j], 0, 0, 0)
    squares = squares if network.normalise else FULL_SCALE_SQUARED
    mantissa, exponent = inverse_root(squares)
    if is_recording(tape):
        note(tape, WEIGHTED_SUM, 0, 0, 1, 0, 0)
        note(tape, INVERSE_ROOT, squares, 0, 0, 0, 0)
        note(tape, SCALER, sums[watched], mantissa, exponent, 0, 0)
    for i in range(len(sums)):
        sums[i] = scale_sum(sums[i], mantissa, exponent, network.weight_shift, network.neuron.high)


@routine
def _run_steps(
    network: QuantisedSaSnn, scores: Array, winners: Array, accepted: Array, watched: int
) -> None:
    """Run one sample's time steps, and count each neuron's `accepted` spikes."""
    spiked = network.population.spiked
    restart(network.population)
    for i in range(len(scores)):
        scores[i] = 0
        accepted[i] = 0
    for _ in range(network.steps):
        network.events[SATURATIONS] += step_population(
            network.neuron, network.population, network.tape, LIF, watched
        )
        spikes = 0
        for i in range(len(spiked)):
            spikes += spiked[i]
        network.events[SPIKES] += spikes
        if network.mask == BY_TRACE:
            for i in range(len(scores) if is_recording(network.tape) else 0):
                fine = widen(network.population.threshold[i]) << network.fine_bits
                note(network.tape, TOP_K, scores[i], fine, spiked[i], 0, 0)
            step_traces(network.trace, scores, spiked)
            select_top_k(scores, winners)
            for i in winners:
                accepted[i] += spiked[i]
        else:
            for i in range(len(scores)):
                scores[i] += spiked[i]
    if network.mask != BY_TRACE:
        if network.mask == BY_RATE:
            select_top_k(scores, winners)
        for i in winners:
            accepted[i] = scores[i]


@kernel
def classify(network: QuantisedSaSnn, samples: Array, outputs: Array) -> None:
    """Fill `outputs` with the class of each of `samples`, which are samples × 8-bit levels."""
    size = network.hidden.shape[1]
    scores = np.zeros(size, np.int32)
    accepted = np.zeros(size, np.int32)
    winners = np.arange(size if network.mask == UNMASKED else network.top_k)
    logits = np.zeros(network.readout.shape[1], np.int64)
    for n in range(len(samples)):
        _set_drives(network, samples[n], n % size)
        _run_steps(network, scores, winners, accepted, n % size)
        logits[:] = 0
        for i in range(size):
            if accepted[i]:
                add_scaled_row(network.readout[i], widen(accepted[i]), logits)
                network.events[VOTERS] += 1
        network.events[ACCEPTED_SPIKES] += accepted.sum()
        network.events[SILENT_SAMPLES] += not logits.any()
        outputs[n] = logits.argmax()
