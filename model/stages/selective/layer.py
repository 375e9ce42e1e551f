"""The selective rule's neurons, and the passes over their weights that both phases use."""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.codec import Codec
from spikewright.model.blocks.tape import Tape, is_recording, note
from spikewright.model.numeric.arithmetic import Array, Value, widen
from spikewright.model.numeric.jit import inline, routine
from spikewright.model.numeric.unit_length import inverse_root
from spikewright.model.stages.selective.units import Constants, code_input, match, rank

BACKGROUND_INPUTS = 32  # among fewer inputs, the lowest is a feature and not a background
_VECTOR = 32  # a run of inputs of this length needs no scalar tail
EVENTS = (
    "nonzero_inputs",
    "active_inputs",
    "coded_inputs",
    "coded_levels",
    "merged_inputs",
    "searches",
    "glances",
    "glanced_inputs",
    "glanced_neurons",
    "unmasked_neurons",
    "weights_read",
    "ranks",
    "weighings",
    "weighed_neurons",
    "moves",
    "encodes",
    "weight_writes",
    "recruits",
    "retirements",
    "class_steps",
    "copies",
    "halvings",
    "votes",
    "silent_samples",
)
(
    NONZERO_INPUTS,
    ACTIVE_INPUTS,
    CODED_INPUTS,
    CODED_LEVELS,
    MERGED_INPUTS,
    SEARCHES,
    GLANCES,
    GLANCED_INPUTS,
    GLANCED_NEURONS,
    UNMASKED_NEURONS,
    WEIGHTS_READ,
    RANKS,
    WEIGHINGS,
    WEIGHED_NEURONS,
    MOVES,
    ENCODES,
    WEIGHT_WRITES,
    RECRUITS,
    RETIREMENTS,
    CLASS_STEPS,
    COPIES,
    HALVINGS,
    VOTES,
    SILENT_SAMPLES,
) = range(len(EVENTS))
TAPED_BLOCKS = (
    "input_coder",
    "weighted_sum",
    "square_sum",
    "inverse_root",
    "match",
    "variable_threshold",
    "top_k",
    "inhibition",
    "lif",
    "metaplasticity",
    "prototype_update",
    "random",
)
(
    INPUT_CODER,
    WEIGHTED_SUM,
    SQUARE_SUM,
    INVERSE_ROOT,
    MATCH,
    VARIABLE_THRESHOLD,
    TOP_K,
    INHIBITION,
    LIF,
    METAPLASTICITY,
    PROTOTYPE_UPDATE,
    RANDOM,
) = range(len(TAPED_BLOCKS))


class Neurons(NamedTuple):
    """What is kept between samples. Neurons lie in order of class, and free ones last."""

    weights: Array  # neurons × inputs
    classes: Array
    mantissas: Array  # with `exponents`, the inverse length of the weights
    exponents: Array
    wins: Array
    spreads: Array  # the running mean of the distances that a neuron won at
    loads: Array  # their sum, which a split shares out
    class_sizes: Array


class Layer(NamedTuple):
    neurons: Neurons
    decoded: Array  # the weights in the compute format; derived, to spare the model a lookup
    exact_span: int  # inputs whose products cannot overflow 32 bits
    rule: Constants
    codec: Codec
    tape: Tape
    events: Array
    words: Array  # a tally of the words of weights that are read


class Pattern(NamedTuple):
    """Input levels, with their inverse length."""

    levels: Array
    mantissa: int
    exponent: int
    active: int


@routine
def code_sample(
    layer: Layer, sample: Array, levels: Array, first_time: bool
) -> tuple[int, int, int]:
    """Fill `levels`, and return what `measure` makes of them."""
    peak = lowest = sample[0]
    tape = layer.tape
    nonzero = np.int32(0)
    for j in range(len(sample)):
        peak = max(peak, sample[j])
        lowest = min(lowest, sample[j])
        nonzero = np.int32(nonzero + (sample[j] != 0))
    floor = widen(lowest) if len(sample) >= BACKGROUND_INPUTS else 0
    for j in range(len(sample)):
        levels[j] = code_input(widen(sample[j]), floor, widen(peak))
    for j in range(len(sample) if is_recording(tape) else 0):
        note(tape, INPUT_CODER, sample[j], floor, peak, 0, 0)
    mantissa, exponent, active = measure(tape, levels)
    layer.events[NONZERO_INPUTS] += nonzero * first_time
    layer.events[CODED_INPUTS] += nonzero
    layer.events[CODED_LEVELS] += active
    return mantissa, exponent, active


@routine
def measure(tape: Tape, values: Array) -> tuple[int, int, int]:
    """A vector's inverse length as mantissa and exponent, and its number of nonzero values."""
    squares = 0
    nonzero = np.int32(0)
    for j in range(len(values)):
        squares += widen(values[j]) * widen(values[j])
    for j in range(len(values)):
        nonzero = np.int32(nonzero + (values[j] != 0))
    if is_recording(tape):
        for j in range(len(values)):
            note(tape, SQUARE_SUM, values[j], j == len(values) - 1, 0, 0, 0)
        note(tape, INVERSE_ROOT, squares, 0, 0, 0, 0)
    mantissa, exponent = inverse_root(squares)
    return mantissa, exponent, widen(nonzero)


@inline
def _add_product(total: Value, weight: Value, level: Value) -> Value:
    return np.int32(total + np.int32(weight) * np.int32(level))


@routine
def _add_dots(weights: Array, members: Array, levels: Array, start: int, totals: Array) -> None:
    """Add each member's dot product with the levels from input `start`, four members at a time."""
    last = len(members) - 1
    for n in range(0, len(members), 4):
        a = weights[members[n], start:]
        b = weights[members[min(n + 1, last)], start:]
        c = weights[members[min(n + 2, last)], start:]
        d = weights[members[min(n + 3, last)], start:]
        p = q = r = s = np.int32(0)
        for j in range(len(levels)):
            p = _add_product(p, a[j], levels[j])
            q = _add_product(q, b[j], levels[j])
            r = _add_product(r, c[j], levels[j])
            s = _add_product(s, d[j], levels[j])
        for offset, part in enumerate((p, q, r, s)):
            if n + offset <= last:
                totals[n + offset] += part


@routine
def find_distances(layer: Layer, members: Array, pattern: Pattern, distances: Array) -> None:
    """Fill the start of `distances` with each member's distance from the pattern."""
    (levels, mantissa, exponent, _) = pattern
    tape = layer.tape
    mantissas = layer.neurons.mantissas
    exponents = layer.neurons.exponents
    start = 0
    stop = len(levels)
    while start < stop and not levels[start]:
        start += 1
    while start < stop and not levels[stop - 1]:
        stop -= 1
    stop = min(stop + (start - stop) % _VECTOR, len(levels))
    for place in range(len(members)):
        distances[place] = 0
    for first in range(start, stop, layer.exact_span):
        part = levels[first : min(first + layer.exact_span, stop)]
        _add_dots(layer.decoded, members, part, first, distances)
    if is_recording(tape) and len(members):
        for j in range(start, stop):
            if levels[j] or j == stop - 1:
                note(
                    tape, WEIGHTED_SUM, layer.decoded[members[0], j], levels[j], j == stop - 1, 0, 0
                )
        for place, n in enumerate(members):
            note(tape, MATCH, distances[place], mantissas[n], exponents[n], mantissa, exponent)
    for place, n in enumerate(members):
        own = widen(mantissas[n]), widen(exponents[n])
        distances[place] = match(layer.rule, distances[place], own[0], own[1], mantissa, exponent)


@routine
def find_ranks(layer: Layer, members: Array, distances: Array, learning: bool, ranks: Array) -> int:
    """Fill the start of `ranks`, and return the place of the lowest. The earlier wins a tie."""
    wins = layer.neurons.wins
    spreads = layer.neurons.spreads
    best = 0
    lowest = 1 << 62
    for place, n in enumerate(members):
        own = rank(layer.rule, distances[place], widen(wins[n]), widen(spreads[n]), learning)
        ranks[place] = own
        best, lowest = (place, own) if own < lowest else (best, lowest)
    for place in range(len(members) if is_recording(layer.tape) else 0):
        n = members[place]
        note(layer.tape, VARIABLE_THRESHOLD, distances[place], wins[n], spreads[n], learning, 0)
    layer.events[RANKS] += len(members)
    return best
