"""Learning one sample: only the neurons of its class are read, and one of them is written."""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.codec import decode, recode
from spikewright.model.blocks.tape import is_recording, note, note_more
from spikewright.model.numeric.arithmetic import Array, clamp, widen
from spikewright.model.numeric.formats import DITHER_BITS
from spikewright.model.numeric.jit import kernel, routine
from spikewright.model.numeric.random_source import random_bits, stream_key
from spikewright.model.stages.selections import note_selection
from spikewright.model.stages.selective import layer as names
from spikewright.model.stages.selective.layer import (
    Neurons,
    Pattern,
    SelectiveLayer,
    code_sample,
    find_distances,
    find_ranks,
    measure,
)
from spikewright.model.stages.selective.units import (
    LEVEL_BITS,
    LOAD_EXTRA_BITS,
    credit_win,
    move_weight,
)

SAMPLE_STREAM, MERGE_STREAM = range(2)
_NONE = -1


class _Workspace(NamedTuple):
    """A layer, with the scratch arrays that learning needs, since routines may not allocate.

    Attributes:
        layer: The neurons that learn.
        merges: A recycled neuron is merged into its class, and not just dropped.
        levels: For each input, its level in the pattern being learned.
        random: For each input, the random bits of its weight's move.
        moved: For each input, its weight after the move and before encoding.
        members: A list of the neurons of one class.
        distances, ranks: Those of the listed neurons.
    """

    layer: SelectiveLayer
    merges: bool
    levels: Array
    random: Array
    moved: Array
    members: Array
    distances: Array
    ranks: Array


@routine
def _class_start(neurons: Neurons, label: int) -> int:
    """The index of a class's first neuron. Past the last class, it is the first free neuron."""
    first = 0
    for each in range(label):
        first += widen(neurons.class_sizes[each])
    return first


@routine
def _list_class(work: _Workspace, label: int, skipped: int) -> int:
    """Put a class's neurons, except `skipped`, in `work.members`, and return their number."""
    neurons = work.layer.neurons
    count = 0
    first = _class_start(neurons, label)
    for n in range(first, first + widen(neurons.class_sizes[label])):
        work.members[count] = n
        count += n != skipped
    return count


@routine
def _nearest(work: _Workspace, pattern: Pattern, members: Array) -> tuple[int, int]:
    """The member of lowest rank, and its distance."""
    layer = work.layer
    layer.events[names.SEARCHES] += 1
    layer.events[names.ACTIVE_INPUTS] += pattern.active
    if not len(members):
        return _NONE, 0
    note_selection(layer.selections, members, pattern.active)
    layer.events[names.WEIGHTS_READ] += pattern.active * len(members)
    find_distances(layer, members, pattern, work.distances)
    best = find_ranks(layer, members, work.distances, True, work.ranks)
    return widen(members[best]), work.distances[best]


@routine
def _least_loaded(layer: SelectiveLayer, members: Array) -> int:
    weakest = members[0]
    loads = layer.neurons.loads
    for n in members:
        weakest = n if loads[n] < loads[weakest] else weakest
    layer.events[names.WEIGHINGS] += 1
    layer.events[names.WEIGHED_NEURONS] += len(members)
    return int(widen(weakest))


@routine
def _move(work: _Workspace, n: int, levels: Array, shift: int, key: int) -> None:
    """Move neuron `n`'s weights `2**-shift` of their way to `levels`, and renew their length."""
    layer = work.layer
    random = work.random
    moved = work.moved
    rule = layer.rule
    codec = layer.codec
    tape = layer.tape
    codes = layer.neurons.weights[n]
    decoded = layer.decoded[n]
    for j in range(len(levels)):
        random[j] = random_bits(key, j)
    for j in range(len(levels) if is_recording(tape) else 0):
        note(tape, names.RANDOM, key, j, 0, 0, 0)
        note(
            tape, names.PROTOTYPE_UPDATE, decoded[j], levels[j], shift, random[j] >> DITHER_BITS, 0
        )
    encodes = 0
    writes = 0
    for j in range(len(levels)):
        dither = widen(random[j]) >> DITHER_BITS
        moved[j] = move_weight(rule, widen(decoded[j]), widen(levels[j]), shift, dither)
        encodes += moved[j] != decoded[j]
    for j in range(len(levels)):
        code = recode(codec, codes[j], widen(decoded[j]), widen(moved[j]), widen(random[j]))
        writes += code != codes[j]
        codes[j] = code
        decoded[j] = decode(code, codec)
    layer.neurons.mantissas[n], layer.neurons.exponents[n], _ = measure(tape, decoded)
    layer.events[names.MOVES] += 1
    layer.events[names.ENCODES] += encodes
    layer.events[names.WEIGHT_WRITES] += writes


@routine
def _credit(layer: SelectiveLayer, n: int, gained: int, distance: int, cost: int) -> int:
    """Apply `credit_win` to neuron `n`, and return the shift of its move.

    If its load reaches the top bit, all loads are halved, which keeps their ratios.
    """
    neurons = layer.neurons
    wins = widen(neurons.wins[n])
    spread = widen(neurons.spreads[n])
    load = widen(neurons.loads[n])
    if is_recording(layer.tape):
        note(layer.tape, names.METAPLASTICITY, wins, spread, load, gained, distance)
        note_more(layer.tape, names.METAPLASTICITY, cost)
    neurons.wins[n], neurons.spreads[n], neurons.loads[n], shift = credit_win(
        layer.rule, wins, spread, load, gained, distance, cost
    )
    if neurons.loads[n] >> (layer.rule.fraction + LOAD_EXTRA_BITS - 1):
        for each in range(len(neurons.loads)):
            neurons.loads[each] >>= 1
        layer.events[names.HALVINGS] += 1
    return shift


@routine
def _merge(work: _Workspace, n: int, key: int) -> None:
    """Before neuron `n` is recycled, let the nearest other neuron of its class absorb it.

    Its weights are learned like a sample, but one that counts for all of its wins.
    """
    layer = work.layer
    levels = work.levels
    neurons = layer.neurons
    shift = layer.rule.level_shift
    for j in range(len(levels)):
        nearest_level = (widen(layer.decoded[n, j]) + (1 << shift >> 1)) >> shift
        levels[j] = clamp(nearest_level, 0, (1 << LEVEL_BITS) - 1)
    mantissa, exponent, active = measure(layer.tape, levels)
    pattern = Pattern(levels, mantissa, exponent, active)
    layer.events[names.MERGED_INPUTS] += active
    others = work.members[: _list_class(work, widen(neurons.classes[n]), n)]
    nearest, _ = _nearest(work, pattern, others)
    wins = widen(neurons.wins[n])
    spread = widen(neurons.spreads[n])
    load = widen(neurons.loads[n])
    _move(work, nearest, levels, _credit(layer, nearest, wins, spread, load), key)


@routine
def _copy_neuron(layer: SelectiveLayer, source: int, target: int) -> None:
    weights, classes, mantissas, exponents, wins, spreads, loads, _ = layer.neurons
    for j in range(weights.shape[1]):
        weights[target, j] = weights[source, j]
        layer.decoded[target, j] = layer.decoded[source, j]
    for values in (classes, mantissas, exponents, wins, spreads, loads):
        values[target] = values[source]
    layer.events[names.COPIES] += 1


@routine
def _shift_classes(layer: SelectiveLayer, vacancy: int, donor: int, label: int) -> int:
    """Move a vacant slot from the class `donor` to the edge of the class `label`, and return it.

    Neurons are stored in order of class, but in any order within one. So the vacancy crosses a
    whole class when that class's farthest neuron is copied into it. Here class A gives a slot to
    class C:

        _ A A B B C  ->  A A _ B B C  ->  A A B B _ C

    The free neurons at the end count as one more class. `class_sizes` is left as it was.
    """
    sizes = layer.neurons.class_sizes
    upward = donor < label
    edge = _class_start(layer.neurons, donor + upward) - upward
    while donor != label:
        if edge != vacancy:
            _copy_neuron(layer, edge, vacancy)
        vacancy = edge
        donor = donor + (1 if upward else -1)
        edge += widen(sizes[donor]) if upward else -widen(sizes[donor])
        layer.events[names.CLASS_STEPS] += 1
    return vacancy


@routine
def _choose_recruit(work: _Workspace, used: int, label: int, members: Array, winner: int) -> int:
    """The neuron that will become a copy of the sample, or `_NONE` if the `winner` just moves.

    It is the first of these that exists:

        1. A free neuron.
        2. The least loaded neuron of the largest class, if that has two more than class `label`.
        3. The least loaded of `members`, the class's own, if the winner is overloaded: a split.
    """
    layer = work.layer
    neurons = layer.neurons
    sizes = layer.neurons.class_sizes
    if used < len(neurons.classes):
        return used
    largest = 0
    for each in range(len(sizes)):
        largest = each if sizes[each] > sizes[largest] else largest
    if sizes[largest] > sizes[label] + 1:
        return _least_loaded(layer, work.members[: _list_class(work, largest, _NONE)])
    if not layer.rule.split_ratio:
        return _NONE
    weakest = _least_loaded(layer, members)
    overloaded = neurons.loads[winner] > layer.rule.split_ratio * widen(neurons.loads[weakest])
    return weakest if overloaded else _NONE


@routine
def _learn_sample(work: _Workspace, sample: Array, label: int, seed: int, number: int) -> None:
    layer = work.layer
    levels = work.levels
    neurons = layer.neurons
    key = stream_key(seed, number, 0, SAMPLE_STREAM)
    mantissa, exponent, active = code_sample(layer, sample, levels, True)
    if not active:
        return
    used = _class_start(neurons, len(neurons.class_sizes))
    members = work.members[: _list_class(work, label, _NONE)]
    winner, distance = _nearest(work, Pattern(levels, mantissa, exponent, active), members)
    recruit = _choose_recruit(work, used, label, members, winner)
    if recruit == _NONE:
        _move(work, winner, levels, _credit(layer, winner, 1, distance, distance), key)
        return
    donor = widen(neurons.classes[recruit]) if recruit < used else len(neurons.class_sizes)
    if recruit < used and work.merges:
        _merge(work, recruit, stream_key(seed, number, 0, MERGE_STREAM))
        code_sample(layer, sample, levels, False)  # the merge has overwritten `levels`
    layer.events[names.RETIREMENTS] += recruit < used
    place = _shift_classes(layer, recruit, donor, label)
    if recruit < used:
        neurons.class_sizes[donor] -= 1
    load = distance
    if winner != _NONE:
        load = (widen(neurons.loads[winner]) + distance + 1) >> 1  # the two neurons share it
        neurons.loads[winner] = load
    neurons.classes[place] = label
    neurons.wins[place] = 1
    neurons.spreads[place] = distance
    neurons.loads[place] = load
    neurons.class_sizes[label] += 1
    _move(work, place, levels, 0, key)
    layer.events[names.RECRUITS] += 1


@kernel
def learn_samples(
    layer: SelectiveLayer, merges: bool, samples: Array, targets: Array, seed: int, first: int
) -> None:
    """Learn samples one at a time, in order.

    Args:
        layer: The neurons, which are changed in place.
        merges: A recycled neuron is merged into its class, and not just dropped.
        samples: Samples × inputs, of 8 bits each.
        targets: The class of each sample.
        seed: The design's seed.
        first: The first sample's number in the whole stream, on which its random bits depend.
    """
    levels = np.empty(samples.shape[1], layer.decoded.dtype)
    words = np.empty((2, samples.shape[1]), np.int32)
    members = np.empty(len(layer.decoded), np.uint32)
    scores = np.empty((2, len(layer.decoded)), np.int64)
    work = _Workspace(layer, merges, levels, words[0], words[1], members, scores[0], scores[1])
    for n in range(len(samples)):
        _learn_sample(work, samples[n], widen(targets[n]), seed, first + n)
