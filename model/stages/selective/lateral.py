"""Lateral inhibition: the neurons of a class explain a sample together.

Two neurons of one class that are less than `reach` apart share a *lateral weight*, which is the
cosine of their prototypes. A neuron's *residual* starts as its cosine with the sample. In each time
step the neuron with the largest residual fires a graded, signed spike, which takes what it
explained off the others' residuals. This is matching pursuit, and it reads no input weight.

The first spike is as large as its residual, and each later one half as large again. Neurons of one
class are much alike, so plain spikes would undo each other, and need twice the steps.
"""

import numpy as np

from spikewright.model.blocks.tape import is_recording, note
from spikewright.model.numeric.arithmetic import Array, clamp, widen
from spikewright.model.numeric.jit import inline, routine
from spikewright.model.stages.selective import layer as names
from spikewright.model.stages.selective.layer import SelectiveLayer, class_start
from spikewright.model.stages.selective.workspace import (
    NONE,
    Workspace,
    list_neurons,
    recall,
    search,
)

LATERAL_BITS = 8
FRACTION = 14  # of a residual, which has one more bit, and a sign
ONE = 1 << FRACTION
RESIDUAL_BITS = FRACTION + 2
FIRING_SHIFT = 7  # a residual below 2**-7 fires no spike
RIDGE_SHIFT = 3  # a neuron also inhibits itself, by an eighth of the class's least distance
LEAST_RIDGE = ONE >> 9


@inline
def inhibit_residual(residual: int, spike: int, weight: int) -> int:
    """`residual` less `spike` times `weight`, rounded and saturated."""
    return int(clamp(residual - ((spike * weight + ONE // 2) >> FRACTION), -2 * ONE, 2 * ONE - 1))


@inline
def overshoot(residual: int) -> int:
    """One and a half times `residual`, saturated."""
    return int(clamp(residual + (residual >> 1), -2 * ONE, 2 * ONE - 1))


@inline
def lateral_weight(fraction: int, distance: int) -> int:
    """The cosine that goes with a distance, rounded to `LATERAL_BITS` fraction bits."""
    cosine = ONE - (distance << (FRACTION - fraction))
    shift = FRACTION - LATERAL_BITS
    return min((cosine + (1 << shift >> 1)) >> shift, (1 << LATERAL_BITS) - 1)


@routine
def renew_laterals(work: Workspace) -> None:
    """Learn the lateral weights of each stale neuron, by showing its prototype to its class.

    The weight of neurons `n` and `n + k` is `laterals[n, k]`.
    """
    layer = work.layer
    reach = layer.rule.reach
    for n in work.stale[1 : work.stale[0] + 1]:
        label = widen(layer.neurons.classes[n])
        first = class_start(layer.neurons, label)
        stop = min(first + widen(layer.neurons.class_sizes[label]), n + reach)
        count = list_neurons(work, max(first, n - reach + 1), stop, NONE)
        pattern = recall(work, n)
        search(work, pattern, count)
        layer.events[names.RANKS] += count
        for offset in range(reach):  # so that nothing is left of the neuron that was here before
            layer.laterals[n, offset] = 0
        before = n - widen(work.members[0])
        for place in range(before):
            weight = lateral_weight(layer.rule.fraction, work.distances[place])
            layer.laterals[np.uint64(n - before + place), np.uint64(before - place)] = weight
        own = layer.laterals[n]
        later = work.distances[before:count]
        for offset in range(len(later)):
            own[offset] = lateral_weight(layer.rule.fraction, later[offset])
        layer.events[names.LINKS] += 1
        layer.events[names.LINKED_NEURONS] += count
        layer.events[names.UNMOVED_INPUTS] += pattern.active
    work.stale[0] = 0


@routine
def group_around(layer: SelectiveLayer, n: int) -> tuple[int, int]:
    """The first neuron and the end of the group that explains a sample along with neuron `n`."""
    label = widen(layer.neurons.classes[n])
    first = class_start(layer.neurons, label)
    stop = first + widen(layer.neurons.class_sizes[label])
    reach = layer.rule.reach
    low = max(min(n - reach // 2, stop - reach), first)
    return low, min(low + reach, stop)


@routine
def explain(layer: SelectiveLayer, steps: int, first: int, residuals: Array, least: int) -> int:
    """By how much a group of neurons together lies nearer to the sample than its best one does.

    Args:
        layer: The neurons.
        steps: The most spikes.
        first: The group's first neuron.
        residuals: The distance of each neuron of the group. It is overwritten.
        least: The distance of the best.
    """
    up = FRACTION - layer.rule.fraction
    own_weight = ONE + LEAST_RIDGE + (least << up >> RIDGE_SHIFT)
    for place in range(len(residuals)):
        residuals[place] = ONE - (residuals[place] << up)
    unexplained = ONE
    for step in range(steps):
        fired = 0
        for place in range(len(residuals)):
            fired = place if abs(residuals[place]) > abs(residuals[fired]) else fired
        largest = widen(residuals[fired])
        if abs(largest) < ONE >> FIRING_SHIFT:
            break
        spike = overshoot(largest) if step else largest
        for place in range(len(residuals)):
            lateral = widen(layer.laterals[first + min(place, fired), abs(place - fired)])
            weight = own_weight if place == fired else lateral << (FRACTION - LATERAL_BITS)
            if is_recording(layer.tape):
                note(layer.tape, names.LATERAL, residuals[place], spike, weight, 0, 0)
            residuals[place] = inhibit_residual(residuals[place], spike, weight)
        unexplained = inhibit_residual(unexplained, spike, largest + residuals[fired])
        layer.events[names.LATERAL_SPIKES] += 1
        layer.events[names.INHIBITED_NEURONS] += len(residuals)
        layer.events[names.EVEN_INHIBITED_NEURONS] += len(residuals) * (step % 2 == 0)
    # For a unit vector, half of the squared error is about the distance.
    return int(max(least - (max(unexplained, 0) >> (up + 1)), 0))
