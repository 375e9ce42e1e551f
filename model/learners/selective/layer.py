"""The selective rule's neurons, and the passes over their weights that both phases use."""

from typing import NamedTuple

import numpy as np

from spikewright.model.arithmetic import Array, widen
from spikewright.model.codec import Codec
from spikewright.model.jit import routine
from spikewright.model.learners.selective.units import Constants, code_input, match, rank
from spikewright.model.tape import Tape, is_recording, note
from spikewright.model.unit_length import inverse_root

EVENTS = (
    "searches",
    "active_inputs",
    "rows_read",
    "weights_read",
    "matches",
    "ranks",
    "candidates",
    "moves",
    "encodes",
    "weight_writes",
    "recruits",
    "merges",
    "halvings",
    "neuron_steps",
    "votes",
    "silent_samples",
)
(
    SEARCHES,
    ACTIVE_INPUTS,
    ROWS_READ,
    WEIGHTS_READ,
    MATCHES,
    RANKS,
    CANDIDATES,
    MOVES,
    ENCODES,
    WEIGHT_WRITES,
    RECRUITS,
    MERGES,
    HALVINGS,
    NEURON_STEPS,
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
    """What is kept between samples. Neurons are taken into use in index order."""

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


class Pattern(NamedTuple):
    """Input levels, with their inverse length."""

    levels: Array
    mantissa: int
    exponent: int
    active: int


@routine
def code_sample(tape: Tape, sample: Array, levels: Array) -> None:
    peak = sample[0]
    for raw in sample:
        peak = max(peak, raw)
    for j in range(len(sample)):
        levels[j] = code_input(widen(sample[j]), widen(peak))
    for j in range(len(sample) if is_recording(tape) else 0):
        note(tape, INPUT_CODER, sample[j], peak, 0, 0, 0)


@routine
def measure(tape: Tape, values: Array) -> tuple[int, int, int]:
    """A vector's inverse length as mantissa and exponent, and its number of nonzero values."""
    squares = nonzero = 0
    for j in range(len(values)):
        squares += widen(values[j]) * widen(values[j])
        nonzero += values[j] != 0
    if is_recording(tape):
        for j in range(len(values)):
            note(tape, SQUARE_SUM, values[j], j == len(values) - 1, 0, 0, 0)
        note(tape, INVERSE_ROOT, squares, 0, 0, 0, 0)
    mantissa, exponent = inverse_root(squares)
    return mantissa, exponent, nonzero


@routine
def _dot(weights: Array, levels: Array, span: int) -> int:
    total = 0
    for start in range(0, len(levels), span):
        left, right, part = weights[start : start + span], levels[start : start + span], np.int32(0)
        for j in range(len(right)):
            part = np.int32(part + np.int32(left[j]) * np.int32(right[j]))
        total += widen(part)
    return total


@routine
def distance_to(layer: Layer, n: int, pattern: Pattern) -> int:
    weights, (levels, mantissa, exponent, _) = layer.decoded[n], pattern
    total = _dot(weights, levels, layer.exact_span)
    own_mantissa, own_exponent = (
        widen(layer.neurons.mantissas[n]),
        widen(layer.neurons.exponents[n]),
    )
    if is_recording(layer.tape):
        for j in range(len(levels) if n % 16 == 0 else 0):
            if levels[j] or j == len(levels) - 1:
                note(layer.tape, WEIGHTED_SUM, weights[j], levels[j], j == len(levels) - 1, 0, 0)
        note(layer.tape, MATCH, total, own_mantissa, own_exponent, mantissa, exponent)
    layer.events[MATCHES] += 1
    return match(layer.rule, total, own_mantissa, own_exponent, mantissa, exponent)


@routine
def rank_of(layer: Layer, n: int, distance: int, learning: bool) -> int:
    wins, spread = widen(layer.neurons.wins[n]), widen(layer.neurons.spreads[n])
    if is_recording(layer.tape):
        note(layer.tape, VARIABLE_THRESHOLD, distance, wins, spread, learning, 0)
    layer.events[RANKS] += 1
    return rank(layer.rule, distance, wins, spread, learning)
