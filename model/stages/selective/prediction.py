"""Predicting a sample's class with the selective rule.

All neurons first take a *glance*: they are matched on a fraction of the active inputs. The *mask*
keeps the best K, and only those are matched on the rest. They then drive spiking neurons, and each
spike is a vote for a class.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.neurons import Neuron, step_neuron, synaptic_drive
from spikewright.model.blocks.tape import is_recording, note
from spikewright.model.blocks.top_k import select_top_k
from spikewright.model.numeric.arithmetic import Array, clamp, widen
from spikewright.model.numeric.jit import kernel, routine
from spikewright.model.stages.selections import note_selection
from spikewright.model.stages.selective import layer as names
from spikewright.model.stages.selective.layer import (
    Pattern,
    SelectiveLayer,
    code_sample,
    find_distances,
    find_ranks,
)
from spikewright.model.stages.selective.units import inhibit, is_crowded

LEAST_SEEN = 24  # a glance at fewer inputs than this loses the right neurons


class Readout(NamedTuple):
    """The settings of prediction.

    Attributes:
        neuron: The constants of the spiking neurons that vote.
        steps: The time steps of the vote. With 0 there are no spikes, and the best neuron answers.
        glance: The glance takes one in this many active inputs. With 1 there is no mask.
        top_k: The number of neurons that the mask keeps.
        second_look: The mask is lifted where the glance cannot tell the best neurons apart.
    """

    neuron: Neuron
    steps: int
    glance: int
    top_k: int
    second_look: bool


@routine
def _mask(
    layer: SelectiveLayer,
    pattern: Pattern,
    glance: int,
    seen: Array,
    everyone: Array,
    scores: Array,
    kept: Array,
) -> tuple[int, bool]:
    """Match `everyone` on one in `glance` active inputs, and fill `kept` with the best of them.

    `seen` and `scores` are scratch. Returns the number of inputs that the glance took, and whether
    its result is too close to trust.
    """
    passed = 0
    for j in range(len(seen)):
        seen[j] = pattern.levels[j] if passed % glance == 0 else 0
        passed += pattern.levels[j] != 0
    part = Pattern(seen, pattern.mantissa, pattern.exponent, -(-passed // glance))
    find_distances(layer, everyone, part, scores)
    for n in range(len(scores)):
        scores[n] = (1 << layer.rule.fraction) - scores[n]
        if is_recording(layer.tape):
            note(layer.tape, names.TOP_K, scores[n], 0, 0, 0, 0)
    select_top_k(scores, kept)
    crowded = is_crowded(scores[kept[0]], scores[kept[-1]])
    for place in range(1, len(kept)):  # into index order, in which a core meets them
        while place and kept[place - 1] > kept[place]:
            kept[place - 1], kept[place] = kept[place], kept[place - 1]
            place -= 1
    note_selection(layer.selections, everyone, part.active)
    layer.events[names.GLANCES] += 1
    layer.events[names.GLANCED_INPUTS] += part.active
    layer.events[names.GLANCED_NEURONS] += len(scores)
    return part.active, crowded


@routine
def _count_spikes(layer: SelectiveLayer, readout: Readout, own: int, best: int) -> int:
    """The votes of a neuron of rank `own`, when the lowest rank is `best`."""
    excitation, threshold = inhibit(own, best)
    if is_recording(layer.tape):
        note(layer.tape, names.INHIBITION, own, best, 0, 0, 0)
    if not excitation:
        return 0
    drive, _ = synaptic_drive(readout.neuron, excitation)
    current = 0
    voltage = 0
    hold = 0
    spikes = 0
    for _ in range(readout.steps):
        if is_recording(layer.tape):
            note(layer.tape, names.LIF, drive, current, voltage, hold, threshold)
        current, voltage, hold, spike, _ = step_neuron(
            readout.neuron, drive, current, voltage, hold, threshold
        )
        spikes += spike
    layer.events[names.VOTES] += 1
    return spikes


@routine
def _vote(
    layer: SelectiveLayer,
    readout: Readout,
    kept: Array,
    distances: Array,
    ranks: Array,
    votes: Array,
) -> int:
    """The class with most spikes. The best neuron's class wins a tie."""
    classes = layer.neurons.classes
    best = find_ranks(layer, kept, distances, False, ranks)
    for label in range(len(votes)):
        votes[label] = 0
    for place in range(len(kept) if readout.steps else 0):
        votes[classes[kept[place]]] += _count_spikes(layer, readout, ranks[place], ranks[best])
    answer = widen(classes[kept[best]])
    for label in range(len(votes)):
        answer = label if votes[label] > votes[answer] else answer
    return int(answer)


@kernel
def predict_samples(
    layer: SelectiveLayer, readout: Readout, samples: Array, outputs: Array
) -> None:
    """Fill `outputs` with each sample's class. It is 0 if no input is active, or no neuron used."""
    used = int(layer.neurons.class_sizes.sum())
    events = layer.events
    masks = readout.glance > 1 and used > readout.top_k
    everyone = np.arange(used).astype(np.uint32)
    top = everyone[: readout.top_k].copy()
    scores = np.empty(used, np.int64)
    ranks = np.empty(used, np.int64)
    votes = np.empty(len(layer.neurons.class_sizes), np.int64)
    rows = np.empty((2, samples.shape[1]), layer.decoded.dtype)
    for n in range(len(samples)):
        mantissa, exponent, active = code_sample(layer, samples[n], rows[0], True)
        events[names.ACTIVE_INPUTS] += active
        if not (active and used):
            outputs[n] = 0
            events[names.SILENT_SAMPLES] += 1
            continue
        pattern = Pattern(rows[0], mantissa, exponent, active)
        kept = everyone
        glanced = 0
        if masks:
            stride = clamp(active // LEAST_SEEN, 1, readout.glance)
            glanced, crowded = _mask(layer, pattern, stride, rows[1], everyone, scores, top)
            if not (crowded and readout.second_look):
                kept = top
            events[names.UNMASKED_NEURONS] += len(kept) - len(top)
        find_distances(layer, kept, pattern, scores)
        outputs[n] = _vote(layer, readout, kept, scores, ranks, votes)
        events[names.SEARCHES] += 1
        # The kept neurons go on from their sums, so no weight is read twice.
        events[names.WEIGHTS_READ] += glanced * used + (active - glanced) * len(kept)
        note_selection(layer.selections, kept, active - glanced)
