"""A matrix of PositCL's three-part synapses, and the passes that change it."""

from typing import NamedTuple

from spikewright.model.arithmetic import Array, clamp, narrow, widen
from spikewright.model.codec import Codec, decode, encode
from spikewright.model.formats import DITHER_BITS
from spikewright.model.jit import routine
from spikewright.model.learners.positcl.units import (
    PLASTICITY_BITS,
    RATE_BITS,
    Plasticity,
    exponential,
    pull_toward,
    raise_meta,
    update_synapse,
)
from spikewright.model.random_source import random_bits
from spikewright.model.tape import Tape, is_recording, note

LAYER_EVENTS = (
    "spikes_in",
    "spikes_out",
    "saturations",
    "gradient_rows",
    "gradient_adds",
    "update_rows",
    "updates",
    "encodes",
    "weight_writes",
    "meta_rows",
    "meta_raises",
    "consolidations",
    "pulls",
    "reference_encodes",
    "reference_writes",
)
(
    SPIKES_IN,
    SPIKES_OUT,
    SATURATIONS,
    GRADIENT_ROWS,
    GRADIENT_ADDS,
    UPDATE_ROWS,
    UPDATES,
    ENCODES,
    WEIGHT_WRITES,
    META_ROWS,
    META_RAISES,
    CONSOLIDATIONS,
    PULLS,
    REFERENCE_ENCODES,
    REFERENCE_WRITES,
) = range(len(LAYER_EVENTS))

TAPED_BLOCKS = (
    "accumulator",
    "lif",
    "output_lif",
    "error_neuron",
    "error_accumulator",
    "trace",
    "exponential",
    "synapse_update",
    "consolidation",
    "metaplasticity",
    "random",
)
(
    ACCUMULATOR,
    LIF,
    OUTPUT_LIF,
    ERROR_NEURON,
    ERROR_ACCUMULATOR,
    TRACE,
    EXPONENTIAL,
    SYNAPSE_UPDATE,
    CONSOLIDATION,
    METAPLASTICITY,
    RANDOM,
) = range(len(TAPED_BLOCKS))


class Synapses(NamedTuple):
    """Matrices are inputs × neurons, so that one spike reads one row."""

    weights: Array
    decoded: Array  # the weights in the compute format; derived, to spare the model a lookup
    references: Array
    metas: Array
    gradients: Array
    pending: Array  # rows of `gradients` that hold something
    spike_counts: Array  # of each neuron, since the last consolidation
    bound: int
    meta_step: int


class Context(NamedTuple):
    """What every pass over synapses needs."""

    rule: Plasticity
    codec: Codec
    tape: Tape
    row_values: Array  # scratch rows, as long as the wider layer
    row_gradients: Array
    row_random: Array


@routine
def add_gradients(
    rule: Plasticity, synapses: Synapses, rows: Array, gradient: Array, events: Array
) -> None:
    zero = gradient[0] * 0  # gives the limits the type of the values
    low, high, saturations = narrow(zero + rule.low), narrow(zero + rule.high), narrow(0)
    for j in rows:
        row = synapses.gradients[j]
        for i in range(len(row)):
            exact = narrow(row[i] + gradient[i])
            row[i] = clamp(exact, low, high)
            saturations = narrow(saturations + (row[i] != exact))
        synapses.pending[j] = 1
    events[SATURATIONS] += saturations


@routine
def _draw_row(key: int, start: int, random: Array) -> None:
    for i in range(len(random)):
        random[i] = random_bits(key, start + i)


@routine
def _store_row(
    codec: Codec, moved: Array, random: Array, codes: Array, decoded: Array
) -> tuple[int, int]:
    """Encode the values that moved, and only those: not every code survives a round trip."""
    encodes = writes = 0
    for i in range(len(codes)):
        changed = moved[i] != decoded[i]
        fresh = encode(widen(moved[i]), codec, random[i])
        code = fresh if changed else codes[i]
        encodes += changed
        writes += code != codes[i]
        codes[i] = code
        decoded[i] = decode(code, codec)
    return encodes, writes


@routine
def update_row(
    context: Context, synapses: Synapses, j: int, gradient: Array, key: int, events: Array
) -> None:
    """Move the weights of input `j` against `gradient`, each as far as its plasticity lets it."""
    rule, size = context.rule, len(gradient)
    decoded, metas = synapses.decoded[j], synapses.metas[j]
    moved, random = context.row_values[:size], context.row_random[:size]
    _draw_row(key, j * size, random)
    bound, updates = synapses.bound, 0
    for i in range(size):
        weight = widen(decoded[i])
        plasticity = exponential(widen(metas[i]), weight, rule)
        dither = random[i] >> DITHER_BITS
        updated = update_synapse(rule, weight, widen(gradient[i]), plasticity, bound, dither)
        moved[i] = updated if gradient[i] != 0 else weight
        updates += gradient[i] != 0
    i = random[0] % size
    if is_recording(context.tape) and gradient[i] != 0:
        plasticity = exponential(widen(metas[i]), widen(decoded[i]), rule)
        dither = random[i] >> DITHER_BITS
        note(context.tape, EXPONENTIAL, metas[i], decoded[i], 0, 0, 0)
        note(context.tape, SYNAPSE_UPDATE, decoded[i], gradient[i], plasticity, bound, dither)
    encodes, writes = _store_row(context.codec, moved, random, synapses.weights[j], decoded)
    events[UPDATE_ROWS] += 1
    events[UPDATES] += updates
    events[ENCODES] += encodes
    events[WEIGHT_WRITES] += writes


@routine
def apply_gradients(context: Context, synapses: Synapses, key: int, events: Array) -> None:
    for j in range(len(synapses.pending)):
        if synapses.pending[j]:
            row = synapses.gradients[j]
            update_row(context, synapses, j, row, key, events)
            for i in range(len(row)):
                row[i] = 0
            synapses.pending[j] = 0


@routine
def raise_metas(
    context: Context, synapses: Synapses, rows: Array, columns: Array, key: int, events: Array
) -> None:
    if synapses.meta_step == 0 or len(columns) == 0:
        return
    for j in rows:
        metas = synapses.metas[j]
        for i in columns:
            random = random_bits(key, j * len(metas) + i)
            if i == columns[0] and is_recording(context.tape):
                note(context.tape, METAPLASTICITY, metas[i], synapses.meta_step, random, 0, 0)
            metas[i] = raise_meta(context.rule, widen(metas[i]), synapses.meta_step, random)
    events[META_ROWS] += len(rows)
    events[META_RAISES] += len(rows) * len(columns)


@routine
def pull_weights(
    context: Context, synapses: Synapses, spike_rate: int, key: int, events: Array
) -> None:
    """Pull each neuron's weights toward their references, in proportion to its spikes."""
    counts, rule = synapses.spike_counts, context.rule
    gradient = context.row_gradients[: len(counts)]
    for j in range(len(synapses.weights)):
        decoded, references = synapses.decoded[j], synapses.references[j]
        watched = j % len(counts)
        for i in range(len(counts)):
            rate = min(widen(counts[i]) * spike_rate, 1 << RATE_BITS)
            reference = decode(references[i], context.codec)
            gradient[i] = pull_toward(rule, widen(decoded[i]), reference, rate)
            if i == watched and is_recording(context.tape):
                note(context.tape, CONSOLIDATION, decoded[i], reference, rate, 0, 0)
        update_row(context, synapses, j, gradient, key, events)
    for i in range(len(counts)):
        events[PULLS] += len(synapses.weights) * (counts[i] != 0)
        counts[i] = 0
    events[CONSOLIDATIONS] += 1


@routine
def follow_weights(
    context: Context, synapses: Synapses, rate: int, key: int, events: Array
) -> None:
    """Move every reference the share `rate` of its way to its weight."""
    rule, size = context.rule, len(synapses.spike_counts)
    moved, random = context.row_values[:size], context.row_random[:size]
    before = context.row_gradients[:size]
    for j in range(len(synapses.weights)):
        decoded, references = synapses.decoded[j], synapses.references[j]
        _draw_row(key, j * size, random)
        for i in range(size):
            before[i] = decode(references[i], context.codec)
        for i in range(size):
            reference = widen(before[i])
            gradient = pull_toward(rule, reference, widen(decoded[i]), rate)
            dither = random[i] >> DITHER_BITS
            moved[i] = update_synapse(
                rule, reference, gradient, 1 << PLASTICITY_BITS, rule.high, dither
            )
        encodes, writes = _store_row(context.codec, moved, random, references, before)
        events[REFERENCE_ENCODES] += encodes
        events[REFERENCE_WRITES] += writes
