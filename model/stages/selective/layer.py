"""The selective rule's neurons, and the passes over their weights that learning and predicting use.

`units` defines the terms: level, distance, rank, wins, spread and load.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.codec import Codec
from spikewright.model.blocks.tape import Tape, is_recording, note
from spikewright.model.numeric.arithmetic import Array, widen
from spikewright.model.numeric.jit import inline, routine
from spikewright.model.numeric.tiled_matrix import TiledMatrix, multiply
from spikewright.model.numeric.unit_length import inverse_root
from spikewright.model.stages.selective.records import Records
from spikewright.model.stages.selective.units import Constants, code_input, match, rank

BACKGROUND_INPUTS = 32  # among fewer inputs, the lowest is a feature and not a background
EVENTS = (
    "nonzero_inputs",  # 8-bit inputs above 0, counted once a sample
    "active_inputs",  # levels above 0, in each pattern that is searched for
    "coded_inputs",  # inputs above 0, counted each time that a sample is coded
    "coded_levels",  # the levels above 0 that came of them
    "merged_inputs",  # levels above 0, in the neurons that were merged or linked
    "searches",  # for the neuron of lowest rank
    "glances",
    "glanced_inputs",
    "glanced_neurons",
    "unmasked_neurons",  # those beyond the top K that a second look matched in full
    "weights_read",
    "ranks",
    "weighings",  # searches for the least loaded neuron of a class
    "weighed_neurons",  # the neurons that those compared
    "moves",  # updates of all the weights of one neuron
    "encodes",  # weights whose value moved
    "weight_writes",  # weights whose code changed
    "recruits",  # neurons that became a copy of a sample
    "retirements",  # those of them that had been in use
    "class_steps",  # boundaries between classes that a vacant slot crossed
    "copies",  # neurons copied into a vacant slot
    "halvings",  # of all loads
    "votes",  # neurons that got a current, and so ran their time steps
    "silent_samples",  # predictions with no active input, or with no neuron in use
    "links",  # renewals of one neuron's lateral weights
    "linked_neurons",  # the neurons that those matched it with
    "unmoved_inputs",  # active inputs of the searches in learning that no move followed
    "cross_checks",  # searches of all neurons for a sample being learned
    "drops",  # samples that another class claimed, and that were not learned
    "takings",  # neurons that went over to the class of a sample that they claimed
    "heats",  # passes over each class's best rank, to find one more contender
    "heat_entries",  # the classes that those compared
    "contenders",  # classes that came near enough to the best to compete
    "explanations",  # those of them whose neurons explained the sample together
    "explaining_neurons",
    "lateral_spikes",
    "inhibited_neurons",  # residuals that those spikes changed
    "even_inhibited_neurons",  # those of them in the time steps 0, 2, 4 and so on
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
    LINKS,
    LINKED_NEURONS,
    UNMOVED_INPUTS,
    CROSS_CHECKS,
    DROPS,
    TAKINGS,
    HEATS,
    HEAT_ENTRIES,
    CONTENDERS,
    EXPLANATIONS,
    EXPLAINING_NEURONS,
    LATERAL_SPIKES,
    INHIBITED_NEURONS,
    EVEN_INHIBITED_NEURONS,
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
    "lateral",
    "class_record",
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
    LATERAL,
    CLASS_RECORD,
) = range(len(TAPED_BLOCKS))


class Neurons(NamedTuple):
    """What is kept between samples. Neurons are stored in order of class, with the free ones last.

    Attributes:
        weights: Neurons × inputs, as codes of the weight format.
        classes: The class of each neuron.
        mantissas, exponents: The inverse length of its weights, from `inverse_root`.
        wins: The samples that it has learned, up to 511.
        spreads: The running mean of the distances at which it won.
        loads: The sum of those distances. A split shares it between two neurons.
        strikes: The samples of one other class that it has claimed since its last win.
        claimants: That class.
        class_sizes: The number of neurons in each class.
    """

    weights: Array
    classes: Array
    mantissas: Array
    exponents: Array
    wins: Array
    spreads: Array
    loads: Array
    strikes: Array
    claimants: Array
    class_sizes: Array


class SelectiveLayer(NamedTuple):
    """The neurons, with all else that the compiled passes over them need.

    Attributes:
        neurons: The learned state of each neuron.
        laterals: Neurons × reach: the lateral weight between a neuron and each that follows it.
        records: The learned state of each class.
        decoded: The weights in the compute format, kept to spare the model a lookup.
        tiled: The same, laid out for matching.
        exact_span: The number of inputs whose products can be summed without overflowing 32 bits.
        rule: The rule's constants.
        codec: The tables between weight codes and compute values.
        tape: Records the operands of `TAPED_BLOCKS`.
        events: A counter for each of `EVENTS`.
    """

    neurons: Neurons
    laterals: Array
    records: Records
    decoded: Array
    tiled: TiledMatrix
    exact_span: int
    rule: Constants
    codec: Codec
    tape: Tape
    events: Array
    selections: Array  # the gaps of a `Selections`


class Pattern(NamedTuple):
    """What neurons are matched against: a coded sample, or the weights of a neuron being merged.

    Attributes:
        levels: The 4-bit level of each input.
        mantissa, exponent: The inverse length of the levels, from `inverse_root`.
        active: The number of levels above 0.
    """

    levels: Array
    mantissa: int
    exponent: int
    active: int


@inline
def class_start(neurons: Neurons, label: int) -> int:
    """The index of a class's first neuron. Past the last class, it is the first free neuron."""
    first = 0
    for each in range(label):
        first += widen(neurons.class_sizes[each])
    return first


@routine
def code_sample(
    layer: SelectiveLayer, sample: Array, levels: Array, first_time: bool
) -> tuple[int, int, int]:
    """Fill `levels` from an 8-bit `sample`, and return what `measure` gives for them.

    `first_time` is false when a sample is coded again, so that its inputs are counted as received
    only once.
    """
    peak = sample[0]
    lowest = sample[0]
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
    mantissa, exponent, active = measure(tape, levels, 0)
    layer.events[NONZERO_INPUTS] += nonzero * first_time
    layer.events[CODED_INPUTS] += nonzero
    layer.events[CODED_LEVELS] += active
    return mantissa, exponent, active


@routine
def measure(tape: Tape, values: Array, zeros: int) -> tuple[int, int, int]:
    """A vector's inverse length as mantissa and exponent, and its number of nonzero values.

    The tape leaves out the low bits that are `zeros` in every value, as a core does.
    """
    squares = 0
    nonzero = np.int32(0)
    for j in range(len(values)):
        squares += widen(values[j]) * widen(values[j])
    for j in range(len(values)):
        nonzero = np.int32(nonzero + (values[j] != 0))
    if is_recording(tape):
        for j in range(len(values)):
            note(tape, SQUARE_SUM, values[j] >> zeros, j == len(values) - 1, 0, 0, 0)
        note(tape, INVERSE_ROOT, squares >> 2 * zeros, 0, 0, 0, 0)
    mantissa, exponent = inverse_root(squares)
    return mantissa, exponent, widen(nonzero)


@routine
def find_distances(
    layer: SelectiveLayer, members: Array, pattern: Pattern, distances: Array
) -> None:
    """Fill the start of `distances` with the distances of the neurons `members` from `pattern`."""
    levels, mantissa, exponent, _ = pattern
    tape = layer.tape
    mantissas = layer.neurons.mantissas
    exponents = layer.neurons.exponents
    count = multiply(layer.tiled, members, levels, layer.exact_span, distances)
    if is_recording(tape) and len(members):
        for n, j in enumerate(layer.tiled.listed[:count]):
            note(tape, WEIGHTED_SUM, layer.decoded[members[0], j], levels[j], n == count - 1, 0, 0)
        for place, n in enumerate(members):
            total = distances[place] >> layer.rule.zero_bits
            note(tape, MATCH, total, mantissas[n], exponents[n], mantissa, exponent)
    for place, n in enumerate(members):
        own_mantissa = widen(mantissas[n])
        own_exponent = widen(exponents[n])
        distances[place] = match(
            layer.rule, distances[place], own_mantissa, own_exponent, mantissa, exponent
        )


@routine
def find_ranks(
    layer: SelectiveLayer, members: Array, distances: Array, learning: bool, ranks: Array
) -> int:
    """Fill the start of `ranks` with the rank of each neuron in `members`, from its distance.

    Returns the position in `members` of the lowest rank. The earlier wins a tie.
    """
    wins = layer.neurons.wins
    spreads = layer.neurons.spreads
    classes = layer.neurons.classes
    class_wins = layer.records.class_wins
    best = 0
    lowest = 1 << 62
    for place, n in enumerate(members):
        shots = 0 if learning else widen(class_wins[classes[n]])
        spread = widen(spreads[n])
        own = rank(layer.rule, distances[place], widen(wins[n]), spread, learning, shots)
        ranks[place] = own
        best = place if own < lowest else best
        lowest = min(own, lowest)
    for place in range(len(members) if is_recording(layer.tape) else 0):
        n = members[place]
        shots = widen(class_wins[classes[n]])
        note(layer.tape, VARIABLE_THRESHOLD, distances[place], wins[n], spreads[n], learning, shots)
    layer.events[RANKS] += len(members)
    return best
