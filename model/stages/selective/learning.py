"""Learning one sample: as a rule, only its own class's neurons are read, and one is written."""

from spikewright.model.blocks.codec import decode, encode
from spikewright.model.blocks.tape import is_recording, note, note_more
from spikewright.model.numeric.arithmetic import Array, like, promote, widen
from spikewright.model.numeric.formats import DITHER_BITS
from spikewright.model.numeric.jit import inline, kernel, routine
from spikewright.model.numeric.nonzero import list_nonzero
from spikewright.model.numeric.random_source import random_bits, stream_key
from spikewright.model.numeric.tiled_matrix import put
from spikewright.model.stages.selective import change
from spikewright.model.stages.selective import layer as names
from spikewright.model.stages.selective.lateral import renew_laterals
from spikewright.model.stages.selective.layer import (
    Pattern,
    SelectiveLayer,
    class_start,
    code_sample,
    measure,
)
from spikewright.model.stages.selective.order import shift_classes
from spikewright.model.stages.selective.records import USUAL
from spikewright.model.stages.selective.units import LOAD_EXTRA_BITS, credit_win, move_weight
from spikewright.model.stages.selective.workspace import (
    NONE,
    Workspace,
    find_nearest,
    list_class,
    mark_stale,
    recall,
)

SAMPLE_STREAM, MERGE_STREAM = range(2)
ALWAYS_LINKED_SHIFT = 3  # after a move half as long, lateral weights are renewed half as often


@inline
def _least_loaded(work: Workspace, label: int) -> int:
    layer = work.layer
    first = class_start(layer.neurons, label)
    loads = layer.neurons.loads[first : first + layer.neurons.class_sizes[label]]
    least = loads[0]
    for place in range(len(loads)):
        least = min(least, loads[place])
    place = 0
    while loads[place] != least:
        place += 1
    layer.events[names.WEIGHINGS] += 1
    layer.events[names.WEIGHED_NEURONS] += len(loads)
    return first + place


@routine
def _move(work: Workspace, n: int, shift: int, key: int) -> None:
    """Move neuron `n`'s weights `2**-shift` of their way to the levels, and renew their length."""
    layer = work.layer
    levels = work.levels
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
    for j in range(len(levels)):
        weight = promote(decoded[j])
        dither = like(weight, widen(random[j])) >> DITHER_BITS
        after = move_weight(rule, weight, promote(levels[j]), shift, dither)
        moved[j] = after
        work.changed[j] = after != weight
    encodes = list_nonzero(work.changed, work.listed)
    writes = 0
    for j in work.listed[:encodes]:
        code = encode(widen(moved[j]), codec, widen(random[j]))
        writes += code != codes[j]
        codes[j] = code
        decoded[j] = decode(code, codec)
        put(layer.tiled, n, j, decoded[j])
    mantissa, exponent, _ = measure(tape, decoded, rule.zero_bits)
    layer.neurons.mantissas[n] = mantissa
    layer.neurons.exponents[n] = exponent
    layer.events[names.MOVES] += 1
    layer.events[names.ENCODES] += encodes
    layer.events[names.WEIGHT_WRITES] += writes
    if not widen(random[-1]) & (((1 << shift) - 1) >> ALWAYS_LINKED_SHIFT):
        mark_stale(work, n)


@inline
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
    neurons.strikes[n] = 0
    if neurons.loads[n] >> (layer.rule.fraction + LOAD_EXTRA_BITS - 1):
        for each in range(len(neurons.loads)):
            neurons.loads[each] >>= 1
        layer.events[names.HALVINGS] += 1
    return shift


@routine
def _merge(work: Workspace, n: int, key: int) -> None:
    """Before neuron `n` is recycled, let the nearest other neuron of its class absorb it.

    Its weights are learned like a sample, but one that counts for all of its wins.
    """
    layer = work.layer
    neurons = layer.neurons
    pattern = recall(work, n)
    nearest, _ = find_nearest(work, pattern, list_class(work, widen(neurons.classes[n]), n))
    wins = widen(neurons.wins[n])
    spread = widen(neurons.spreads[n])
    load = widen(neurons.loads[n])
    _move(work, nearest, _credit(layer, nearest, wins, spread, load), key)


@routine
def _choose_recruit(work: Workspace, used: int, label: int, winner: int, is_novel: bool) -> int:
    """The neuron that will become a copy of the sample, or `NONE` if the `winner` just moves.

    It is the first of these that exists:

        1. A free neuron.
        2. The least loaded neuron of the largest class, if that has two more than class `label`.
        3. The least loaded of the class's own, if the winner is overloaded or the sample is novel:
           a split.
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
        return _least_loaded(work, largest)
    if not layer.rule.split_ratio:
        return NONE
    weakest = _least_loaded(work, label)
    overloaded = neurons.loads[winner] > layer.rule.split_ratio * widen(neurons.loads[weakest])
    return weakest if overloaded or (is_novel and sizes[label] > 1) else NONE


@routine
def _recruit(work: Workspace, recruit: int, label: int, winner: int, distance: int) -> int:
    """Give the neuron `recruit` to the class `label`, with no weights yet. Returns its place."""
    layer = work.layer
    neurons = layer.neurons
    retires = recruit < class_start(neurons, len(neurons.class_sizes))
    donor = widen(neurons.classes[recruit]) if retires else len(neurons.class_sizes)
    place = shift_classes(work, recruit, donor, label)
    if retires:
        neurons.class_sizes[donor] -= 1
    load = distance
    if winner != NONE:
        load = (widen(neurons.loads[winner]) + distance + 1) >> 1  # the two neurons share it
        neurons.loads[winner] = load
    neurons.classes[place] = label
    neurons.wins[place] = 1
    neurons.spreads[place] = distance
    neurons.loads[place] = load
    neurons.strikes[place] = 0
    neurons.claimants[place] = 0
    neurons.class_sizes[label] += 1
    layer.events[names.RECRUITS] += 1
    layer.events[names.RETIREMENTS] += retires
    return place


@inline
def _learn_sample(work: Workspace, sample: Array, label: int, seed: int, number: int) -> None:
    layer = work.layer
    rule = layer.rule
    records = layer.records
    key = stream_key(seed, number, 0, SAMPLE_STREAM)
    mantissa, exponent, active = code_sample(layer, sample, work.levels, True)
    if not active:
        return
    pattern = Pattern(work.levels, mantissa, exponent, active)
    winner, distance = find_nearest(work, pattern, list_class(work, label, NONE))
    wins = spread = deviation = 0
    surprise = USUAL
    if rule.keeps_records:
        wins, spread, deviation, surprise = change.next_record(layer, label, distance)
    verdict = change.ORDINARY
    recruit = NONE
    if rule.adapts:
        verdict, recruit = change.judge(work, pattern, label, winner, distance, surprise)
    if verdict == change.DROPPED:
        return
    records.class_wins[label] = wins
    records.class_spreads[label] = spread
    records.class_deviations[label] = deviation

    used = class_start(layer.neurons, len(layer.neurons.class_sizes))
    if verdict == change.TAKES:
        layer.events[names.TAKINGS] += 1
    else:
        recruit = _choose_recruit(work, used, label, winner, verdict == change.NOVEL)
        if NONE < recruit < used and rule.merges:
            _merge(work, recruit, stream_key(seed, number, 0, MERGE_STREAM))
            code_sample(layer, sample, work.levels, False)  # the merge has overwritten the levels
    if recruit == NONE:
        _move(work, winner, _credit(layer, winner, 1, distance, distance), key)
    else:
        _move(work, _recruit(work, recruit, label, winner, distance), 0, key)
    renew_laterals(work)


@kernel
def learn_samples(work: Workspace, samples: Array, targets: Array, seed: int, first: int) -> None:
    """Learn samples one at a time, in order.

    Args:
        work: Has the neurons, which are changed in place.
        samples: Samples × inputs, of 8 bits each.
        targets: The class of each sample.
        seed: The design's seed.
        first: The first sample's number in the whole stream, on which its random bits depend.
    """
    for n in range(len(samples)):
        _learn_sample(work, samples[n], widen(targets[n]), seed, first + n)
