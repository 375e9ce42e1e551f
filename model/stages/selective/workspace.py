"""The scratch arrays of the selective rule's learning, and the searches that use them."""

from typing import NamedTuple

import numpy as np

from spikewright.model.numeric.arithmetic import Array, clamp, promote, widen
from spikewright.model.numeric.jit import inline, routine
from spikewright.model.stages.selections import note_selection
from spikewright.model.stages.selective import layer as names
from spikewright.model.stages.selective.layer import (
    Pattern,
    SelectiveLayer,
    find_distances,
    find_ranks,
    measure,
)
from spikewright.model.stages.selective.units import LEVEL_BITS

NONE = -1  # in place of a neuron


class Workspace(NamedTuple):
    """A layer, with the scratch arrays that learning needs, since routines may not allocate.

    Attributes:
        layer: The neurons that learn.
        levels: For each input, its level in the pattern being learned.
        random: For each input, the random bits of its weight's move.
        moved: For each input, its weight after the move and before encoding.
        changed, listed: For each input, whether that differs from before; and a list of those.
        members: A list of neurons.
        distances, ranks: Those of the listed neurons.
        stale: How many neurons need new lateral weights, and then those neurons.
    """

    layer: SelectiveLayer
    levels: Array
    random: Array
    moved: Array
    changed: Array
    listed: Array
    members: Array
    distances: Array
    ranks: Array
    stale: Array

    @classmethod
    def of(cls, layer: SelectiveLayer) -> Workspace:
        """Arrays of the right sizes for `layer`."""
        size, inputs = layer.decoded.shape
        return cls(
            layer,
            np.empty(inputs, layer.decoded.dtype),
            np.empty(inputs, np.uint16),
            np.empty(inputs, np.int32),
            np.empty(inputs, np.uint8),
            np.empty(inputs, np.uint32),
            np.empty(size, np.uint32),
            np.empty(size, np.int64),
            np.empty(size, np.int64),
            np.zeros(len(layer.neurons.class_sizes) + 3, np.int64),
        )


@inline
def list_neurons(work: Workspace, first: int, stop: int, skipped: int) -> int:
    """Put the neurons from `first` to `stop`, except `skipped`, in `work.members`; count them."""
    skips = first <= skipped < stop
    count = max(stop - first - skips, 0)
    gap = np.int32(skipped if skips else stop)
    for place in range(count):
        n = np.int32(first + place)
        work.members[place] = n + (n >= gap)
    return count


@inline
def list_class(work: Workspace, label: int, skipped: int) -> int:
    """`list_neurons` of one class."""
    first = names.class_start(work.layer.neurons, label)
    return list_neurons(work, first, first + widen(work.layer.neurons.class_sizes[label]), skipped)


@inline
def search(work: Workspace, pattern: Pattern, count: int) -> None:
    """Fill `work.distances` for `count` listed neurons. A core also ranks them, on every search."""
    layer = work.layer
    members = work.members[:count]
    layer.events[names.SEARCHES] += 1
    layer.events[names.ACTIVE_INPUTS] += pattern.active
    layer.events[names.WEIGHTS_READ] += pattern.active * count
    note_selection(layer.selections, members, pattern.active)
    find_distances(layer, members, pattern, work.distances)


@routine
def find_nearest(work: Workspace, pattern: Pattern, count: int) -> tuple[int, int]:
    """Of `count` listed neurons, that of lowest rank, and its distance. `distances` has all."""
    search(work, pattern, count)
    if not count:
        return NONE, 0
    members = work.members[:count]
    best = find_ranks(work.layer, members, work.distances, True, work.ranks)
    return widen(members[best]), work.distances[best]


@inline
def recall(work: Workspace, n: int) -> Pattern:
    """Neuron `n`'s weights, rounded to levels. They replace the pattern in `work.levels`."""
    layer = work.layer
    levels = work.levels
    weights = layer.decoded[n]
    shift = layer.rule.level_shift
    for j in range(len(levels)):
        nearest_level = (promote(weights[j]) + (1 << shift >> 1)) >> shift
        levels[j] = clamp(nearest_level, 0, (1 << LEVEL_BITS) - 1)
    mantissa, exponent, active = measure(layer.tape, levels, 0)
    layer.events[names.MERGED_INPUTS] += active
    return Pattern(levels, mantissa, exponent, active)


@inline
def mark_stale(work: Workspace, n: int) -> None:
    """Note that the neuron at `n` needs new lateral weights, once this sample is learned."""
    if work.layer.rule.reach:
        work.stale[0] += 1
        work.stale[work.stale[0]] = n
