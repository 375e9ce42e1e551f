"""Predicting a sample's class with the selective rule.

Each neuron is matched with the sample, and ranked. The classes whose best neurons come close then
compete by lateral inhibition, or by a vote of spikes.

To read fewer weights, all neurons may first take a *glance*: a match on a fraction of the active
inputs. The *mask* keeps the best K, and only those are matched on the rest.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.neurons import Neuron, step_neuron, synaptic_drive
from spikewright.model.blocks.tape import is_recording, note
from spikewright.model.blocks.top_k import select_top_k
from spikewright.model.numeric.arithmetic import Array, clamp, widen
from spikewright.model.numeric.jit import kernel, routine
from spikewright.model.stages.answers import CERTAIN
from spikewright.model.stages.selections import note_selection
from spikewright.model.stages.selective import layer as names
from spikewright.model.stages.selective.lateral import explain, group_around
from spikewright.model.stages.selective.layer import (
    Pattern,
    SelectiveLayer,
    code_sample,
    find_distances,
    find_ranks,
)
from spikewright.model.stages.selective.records import (
    class_limit,
    confidence_of,
    sum_limits,
)
from spikewright.model.stages.selective.units import inhibit, is_crowded

LEAST_SEEN = 24  # a glance at fewer inputs than this loses the right neurons
CONTENDERS_LIMIT = 3
DOUBT_SHIFT = 3  # a lone contender's score loses an eighth, and that of one among three gains two
CONTEST_SHIFT = 1  # a class contends if its rank is at most half as high again as the best


class Readout(NamedTuple):
    """The settings of prediction.

    Attributes:
        neuron: The constants of the spiking neurons that vote.
        steps: The time steps of the vote or of lateral inhibition.
        votes: Spikes vote for their classes.
        confident: Answers have a confidence.
        glance: The glance takes one in this many active inputs. With 1 there is no mask.
        top_k: The number of neurons that the mask keeps.
        second_look: The mask is lifted where the glance cannot tell the best neurons apart.
    """

    neuron: Neuron
    steps: int
    votes: bool
    confident: bool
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
    layer: SelectiveLayer, readout: Readout, kept: Array, ranks: Array, best: int, votes: Array
) -> int:
    """The class with most spikes. That of the neuron at the place `best` wins a tie."""
    classes = layer.neurons.classes
    for label in range(len(votes)):
        votes[label] = 0
    for place in range(len(kept)):
        votes[classes[kept[place]]] += _count_spikes(layer, readout, ranks[place], ranks[best])
    answer = widen(classes[kept[best]])
    for label in range(len(votes)):
        answer = label if votes[label] > votes[answer] else answer
    return int(answer)


@routine
def _find_contenders(layer: SelectiveLayer, kept: Array, ranks: Array, places: Array) -> int:
    """Put the next best classes' best neurons after `places[0]`, and return how many there are."""
    classes = layer.neurons.classes
    highest = ranks[places[0]] + (max(ranks[places[0]], 0) >> CONTEST_SHIFT)
    entries = 1
    for place in range(1, len(kept)):
        entries += classes[kept[place]] != classes[kept[place - 1]]
    for count in range(1, CONTENDERS_LIMIT):
        layer.events[names.HEATS] += 1
        layer.events[names.HEAT_ENTRIES] += entries
        leader = classes[kept[places[0]]]
        latest = classes[kept[places[count - 1]]]
        lowest = highest + 1
        for place, n in enumerate(kept):
            if ranks[place] < lowest and classes[n] != leader and classes[n] != latest:
                lowest = ranks[place]
                places[count] = place
        if lowest > highest:
            return count
    return CONTENDERS_LIMIT


class _Scratch(NamedTuple):
    everyone: Array
    distances: Array
    ranks: Array
    residuals: Array
    residual_ranks: Array
    places: Array


@routine
def _compete(
    layer: SelectiveLayer, readout: Readout, pattern: Pattern, kept: Array, scratch: _Scratch
) -> tuple[int, int]:
    """The class that explains the sample best, and the score for the confidence.

    A class's score is its rank, less 3/4 of its gain. A strange sample tends to lie about as far
    from several classes. So its score is raised if three contend, and lowered if one is alone.
    """
    everyone, _, ranks, residuals, residual_ranks, places = scratch
    events = layer.events
    count = _find_contenders(layer, kept, ranks, places)
    events[names.CONTENDERS] += count
    answer = widen(layer.neurons.classes[kept[places[0]]])
    lowest = ranks[places[0]]
    needs_gain = count > 1 or (readout.confident and layer.rule.gain_gives_confidence)
    for number, place in enumerate(places[: count * needs_gain]):
        n = widen(kept[place])
        first, stop = group_around(layer, n)
        group = everyone[first:stop]
        find_distances(layer, group, pattern, residuals)
        least = residuals[find_ranks(layer, group, residuals, False, residual_ranks)]
        note_selection(layer.selections, group, pattern.active)
        events[names.WEIGHTS_READ] += pattern.active * len(group)
        events[names.EXPLANATIONS] += 1
        events[names.EXPLAINING_NEURONS] += len(group)
        gain = explain(layer, readout.steps, first, residuals[: len(group)], least)
        score = ranks[place] - gain + (gain >> 2)
        if number == 0 or score < lowest:
            answer = widen(layer.neurons.classes[n])
            lowest = score
    score = lowest if layer.rule.gain_gives_confidence else ranks[places[0]]
    return answer, score + ((1 << count >> 1) - 2) * (score >> DOUBT_SHIFT)


@kernel
def predict_samples(
    layer: SelectiveLayer, readout: Readout, samples: Array, outputs: Array, confidences: Array
) -> None:
    """Fill `outputs` with each sample's class, and `confidences` with how sure that is, in 256ths.

    A sample with no active input gets the first class in use, and a confidence of 0.
    """
    classes = layer.neurons.classes
    used = int(layer.neurons.class_sizes.sum())
    events = layer.events
    records = layer.records
    limits, limited = sum_limits(layer.rule, records)
    masks = readout.glance > 1 and used > readout.top_k
    everyone = np.arange(used).astype(np.uint32)
    top = everyone[: readout.top_k].copy()
    arrays = np.empty((4, used), np.int64)
    places = np.empty(CONTENDERS_LIMIT, np.int64)
    scratch = _Scratch(everyone, arrays[0], arrays[1], arrays[2], arrays[3], places)
    votes = np.empty(len(layer.neurons.class_sizes), np.int64)
    rows = np.empty((2, samples.shape[1]), layer.decoded.dtype)
    for n in range(len(samples)):
        mantissa, exponent, active = code_sample(layer, samples[n], rows[0], True)
        events[names.ACTIVE_INPUTS] += active
        if not (active and used):
            outputs[n] = classes[0] if readout.confident else 0
            confidences[n] = 0
            events[names.SILENT_SAMPLES] += 1
            continue
        pattern = Pattern(rows[0], mantissa, exponent, active)
        kept = everyone
        glanced = 0
        if masks:
            stride = clamp(active // LEAST_SEEN, 1, readout.glance)
            glanced, crowded = _mask(
                layer, pattern, stride, rows[1], everyone, scratch.distances, top
            )
            if not (crowded and readout.second_look):
                kept = top
            events[names.UNMASKED_NEURONS] += len(kept) - len(top)
        find_distances(layer, kept, pattern, scratch.distances)
        events[names.SEARCHES] += 1
        # The kept neurons go on from their sums, so no weight is read twice.
        events[names.WEIGHTS_READ] += glanced * used + (active - glanced) * len(kept)
        note_selection(layer.selections, kept, active - glanced)

        best = find_ranks(layer, kept, scratch.distances, False, scratch.ranks)
        answer = widen(classes[kept[best]])
        score = scratch.ranks[best]
        if readout.votes:
            answer = _vote(layer, readout, kept, scratch.ranks, best, votes)
        elif layer.rule.reach:
            places[0] = best
            answer, score = _compete(layer, readout, pattern, kept, scratch)
        outputs[n] = answer
        confidences[n] = CERTAIN
        if readout.confident:
            spread = widen(records.class_spreads[answer])
            own_limit = class_limit(layer.rule, spread, widen(records.class_deviations[answer]))
            confidences[n] = confidence_of(score, own_limit, limits, limited)
