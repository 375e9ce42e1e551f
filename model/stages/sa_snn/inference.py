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


class Chip(NamedTuple):
    hidden: Array  # decoded weights
    readout: Array
    neuron: Neuron
    population: Population
    trace: Trace
    fine_bits: int  # of a stored threshold
    weight_shift: int
    steps: int
    top_k: int
    mask: int
    normalise: bool
    tape: Tape
    events: Array


@routine
def _set_drives(chip: Chip, levels: Array, watched: int) -> None:
    """The input is a constant current, so its weights are summed once for all steps."""
    sums = chip.population.weight_sum
    tape = chip.tape
    squares = 0
    for i in range(len(sums)):
        sums[i] = 0
    for j in range(len(levels)):
        if levels[j]:
            add_scaled_row(chip.hidden[j], widen(levels[j]), sums)
            squares += widen(levels[j]) * widen(levels[j])
            chip.events[NONZERO_INPUTS] += 1
            if is_recording(tape):
                note(tape, WEIGHTED_SUM, chip.hidden[j, watched], levels[j], 0, 0, 0)
    squares = squares if chip.normalise else FULL_SCALE_SQUARED
    mantissa, exponent = inverse_root(squares)
    if is_recording(tape):
        note(tape, WEIGHTED_SUM, 0, 0, 1, 0, 0)
        note(tape, INVERSE_ROOT, squares, 0, 0, 0, 0)
        note(tape, SCALER, sums[watched], mantissa, exponent, 0, 0)
    for i in range(len(sums)):
        sums[i] = scale_sum(sums[i], mantissa, exponent, chip.weight_shift, chip.neuron.high)


@routine
def _run_steps(chip: Chip, scores: Array, winners: Array, accepted: Array, watched: int) -> None:
    spiked = chip.population.spiked
    restart(chip.population)
    for i in range(len(scores)):
        scores[i] = accepted[i] = 0
    for _ in range(chip.steps):
        chip.events[SATURATIONS] += step_population(
            chip.neuron, chip.population, chip.tape, LIF, watched
        )
        spikes = 0
        for i in range(len(spiked)):
            spikes += spiked[i]
        chip.events[SPIKES] += spikes
        if chip.mask == BY_TRACE:
            for i in range(len(scores) if is_recording(chip.tape) else 0):
                fine = widen(chip.population.threshold[i]) << chip.fine_bits
                note(chip.tape, TOP_K, scores[i], fine, spiked[i], 0, 0)
            step_traces(chip.trace, scores, spiked)
            select_top_k(scores, winners)
            for i in winners:
                accepted[i] += spiked[i]
        else:
            for i in range(len(scores)):
                scores[i] += spiked[i]
    if chip.mask != BY_TRACE:
        if chip.mask == BY_RATE:
            select_top_k(scores, winners)
        for i in winners:
            accepted[i] = scores[i]


@kernel
def classify(chip: Chip, samples: Array, first: int, outputs: Array) -> None:
    size = chip.hidden.shape[1]
    scores = np.zeros(size, np.int32)
    accepted = np.zeros(size, np.int32)
    winners = np.arange(size if chip.mask == UNMASKED else chip.top_k)
    logits = np.zeros(chip.readout.shape[1], np.int64)
    for n in range(len(samples)):
        _set_drives(chip, samples[n], (first + n) % size)
        _run_steps(chip, scores, winners, accepted, (first + n) % size)
        logits[:] = 0
        for i in range(size):
            if accepted[i]:
                add_scaled_row(chip.readout[i], widen(accepted[i]), logits)
                chip.events[VOTERS] += 1
        chip.events[ACCEPTED_SPIKES] += accepted.sum()
        chip.events[SILENT_SAMPLES] += not logits.any()
        outputs[n] = logits.argmax()
