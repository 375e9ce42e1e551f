"""A matrix of PositCL's synapses, and the passes that change it.

In each pass, `key` is from `stream_key` and sets the random bits, and `events` has a counter for
each of `LAYER_EVENTS`. `units` defines the rule's symbols.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.codec import Codec, decode, encode
from spikewright.model.blocks.tape import Tape, is_recording, note
from spikewright.model.numeric.arithmetic import Array, Value, clamp, like, promote, widen
from spikewright.model.numeric.formats import DITHER_BITS
from spikewright.model.numeric.jit import inline, routine
from spikewright.model.numeric.nonzero import list_nonzero
from spikewright.model.numeric.random_source import random_bits
from spikewright.model.stages.positcl.units import (
    PLASTICITY_BITS,
    RATE_BITS,
    Plasticity,
    exponential,
    gradient_room,
    halvings,
    plasticity_after,
    pull_toward,
    raise_meta,
    update_synapse,
)

LAYER_EVENTS = (
    "spikes_in",
    "spikes_out",
    "saturations",
    "learning_steps",  # time steps in which some neuron had a gradient
    "gradient_rows",  # rows of G that were added to
    "gradient_adds",  # nonzero gradients that were added
    "applications",  # times that G was applied to the weights
    "update_rows",  # rows of weights that were updated, by gradients or by consolidation
    "updates",  # weights in those rows whose gradient was not 0
    "encodes",  # weights whose value moved
    "weight_writes",  # weights whose code changed
    "high_traces",  # neurons whose trace ended a sample above the threshold
    "meta_raises",  # synapses to whose m a step was added
    "consolidations",
    "pulls",  # synapses whose neuron had spiked before a consolidation
    "pull_updates",  # those of `updates` that consolidation made
    "follows",  # references that differed from their weight
    "reference_encodes",  # references whose value moved
    "reference_writes",  # references whose code changed
)
(
    SPIKES_IN,
    SPIKES_OUT,
    SATURATIONS,
    LEARNING_STEPS,
    GRADIENT_ROWS,
    GRADIENT_ADDS,
    APPLICATIONS,
    UPDATE_ROWS,
    UPDATES,
    ENCODES,
    WEIGHT_WRITES,
    HIGH_TRACES,
    META_RAISES,
    CONSOLIDATIONS,
    PULLS,
    PULL_UPDATES,
    FOLLOWS,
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
    """The synapses into one layer. Matrices are inputs × neurons, so that one spike reads one row.

    Attributes:
        weights: w, as codes of the weight format.
        decoded: w in the compute format, kept to spare the model a lookup.
        references: w_ref, a slow copy of w that consolidation pulls it back to, as codes.
        metas: m, the metaplastic state. The higher it is, the less its weight moves.
        gradients: G, the sum of the gradients since the weights were last updated.
        pending: For each input, 1 if its row of `gradients` has been added to since then.
        spike_counts: Each neuron's spikes since the last consolidation.
        bound: The largest magnitude of a weight, in the compute format.
        meta_step: Δm, with 16 fraction bits below the last bit of m.
    """

    weights: Array
    decoded: Array
    references: Array
    metas: Array
    gradients: Array
    pending: Array
    spike_counts: Array
    bound: int
    meta_step: int


class Context(NamedTuple):
    """What every pass over synapses needs.

    Attributes:
        rule: The constants of learning.
        codec: The tables between weight codes and compute values.
        tape: Records the operands of `TAPED_BLOCKS`.
        row_columns, row_random, row_flags: Scratch for one row's list of neurons, random bits and
            flags. Each is as long as the wider layer.
        row_values: Scratch for three such rows of values.
    """

    rule: Plasticity
    codec: Codec
    tape: Tape
    row_columns: Array
    row_random: Array
    row_flags: Array
    row_values: Array


@inline
def _add_within(row: Array, i: int, gradient: Value, lowest: Value, highest: Value) -> bool:
    """Add to `row[i]`, which is first held within the room given. Returns whether it had to be."""
    before = row[i]
    total = clamp(before, lowest, highest)
    row[i] = total + gradient
    return bool(total != before)


@routine
def add_gradients(
    context: Context, synapses: Synapses, rows: Array, gradient: Array, events: Array
) -> None:
    """`add_gradient` of each neuron's `gradient` to G, in the `rows` of the inputs that spiked.

    All rows share the room that a gradient needs. No value then outgrows the width of G.
    """
    lowest = context.row_values[0]
    highest = context.row_values[1]
    held = context.row_values[2]
    for i in range(len(gradient)):
        lowest[i], highest[i] = gradient_room(context.rule, promote(gradient[i]))
        held[i] = 0
    for n in range(0, len(rows) - 1, 2):  # two rows at a time halves the loads
        a = synapses.gradients[rows[n]]
        b = synapses.gradients[rows[n + 1]]
        for i in range(len(gradient)):
            terms = (gradient[i], lowest[i], highest[i])
            held[i] += int(_add_within(a, i, *terms)) + int(_add_within(b, i, *terms))
    if len(rows) % 2:
        a = synapses.gradients[rows[-1]]
        for i in range(len(gradient)):
            held[i] += _add_within(a, i, gradient[i], lowest[i], highest[i])
    for j in rows:
        synapses.pending[j] = 1
    saturations = np.int32(0)
    for i in range(len(gradient)):
        saturations = np.int32(saturations + np.int32(held[i]))
    events[SATURATIONS] += saturations


@routine
def _draw(key: int, start: int, random: Array) -> None:
    """Fill `random` for the row whose first synapse is number `start`."""
    for i in range(len(random)):
        random[i] = random_bits(key, start + i)


@inline
def _store_row(context: Context, codes: Array, moved: Array, changed: Array) -> tuple[int, int]:
    """Encode into `codes` the `moved` values that have `changed`, and list them in `row_columns`.

    Returns how many were encoded, and how many of those got a new code.
    """
    codec = context.codec
    columns = context.row_columns[: list_nonzero(changed, context.row_columns)]
    writes = 0
    for i in columns:
        code = encode(widen(moved[i]), codec, widen(context.row_random[i]))
        writes += code != codes[i]
        codes[i] = code
    return len(columns), writes


@routine
def update_row(
    context: Context, synapses: Synapses, j: int, gradient: Array, key: int, events: Array
) -> None:
    """Move the weights of input `j` against `gradient`, each as far as its plasticity lets it."""
    rule = context.rule
    codes = synapses.weights[j]
    decoded = synapses.decoded[j]
    metas = synapses.metas[j]
    random = context.row_random[: len(codes)]
    moved = context.row_values[0]
    changed = context.row_flags[: len(codes)]
    bound = synapses.bound
    updates = np.int32(0)
    for i in range(len(codes)):
        updates = np.int32(updates + (gradient[i] != 0))
    events[UPDATE_ROWS] += 1
    if not updates:
        return
    _draw(key, j * len(codes), random)
    if is_recording(context.tape):
        _note_update(context, synapses, j, gradient)
    # A lookup keeps a loop from vectorising, so it has one to itself.
    for i in range(len(codes)):
        moved[i] = halvings(promote(metas[i]), promote(decoded[i]), rule)
    for i in range(len(codes)):
        moved[i] = plasticity_after(moved[i])
    for i in range(len(codes)):
        weight = promote(decoded[i])
        dither = like(weight, widen(random[i])) >> DITHER_BITS
        plasticity = promote(moved[i])
        after = update_synapse(rule, weight, promote(gradient[i]), plasticity, bound, dither)
        moved[i] = after
        changed[i] = (gradient[i] != 0) & (after != weight)
    encodes, writes = _store_row(context, codes, moved, changed)
    for i in context.row_columns[:encodes]:
        decoded[i] = decode(codes[i], context.codec)
    events[UPDATES] += updates
    events[ENCODES] += encodes
    events[WEIGHT_WRITES] += writes


@routine
def _note_update(context: Context, synapses: Synapses, j: int, gradient: Array) -> None:
    """Record the operands of one of the updates that row `j` is about to get."""
    count = list_nonzero(gradient, context.row_columns)
    i = context.row_columns[j % count]
    weight = widen(synapses.decoded[j, i])
    meta = widen(synapses.metas[j, i])
    plasticity = exponential(meta, weight, context.rule)
    dither = widen(context.row_random[i]) >> DITHER_BITS
    note(context.tape, EXPONENTIAL, meta, weight, 0, 0, 0)
    note(context.tape, SYNAPSE_UPDATE, weight, gradient[i], plasticity, synapses.bound, dither)


@routine
def apply_gradients(context: Context, synapses: Synapses, key: int, events: Array) -> None:
    """Update the weights of every pending row from G, and clear G."""
    for j in range(len(synapses.pending)):
        if synapses.pending[j]:
            row = synapses.gradients[j]
            update_row(context, synapses, j, row, key, events)
            for i in range(len(row)):
                row[i] = 0
            synapses.pending[j] = 0
    events[APPLICATIONS] += 1


@routine
def raise_metas(
    context: Context, synapses: Synapses, rows: Array, columns: Array, key: int, events: Array
) -> None:
    """Add Δm to each synapse from one of the inputs `rows` to one of the neurons `columns`."""
    if synapses.meta_step == 0 or len(columns) == 0:
        return
    for j in rows:
        metas = synapses.metas[j]
        random = context.row_random[: len(metas)]
        _draw(key, j * len(metas), random)
        if is_recording(context.tape):
            i = columns[0]
            note(context.tape, METAPLASTICITY, metas[i], synapses.meta_step, random[i], 0, 0)
        for i in columns:
            meta = widen(metas[i])
            metas[i] = raise_meta(context.rule, meta, synapses.meta_step, widen(random[i]))
    events[META_RAISES] += len(rows) * len(columns)


@routine
def pull_weights(
    context: Context, synapses: Synapses, spike_rate: int, key: int, events: Array
) -> None:
    """Consolidate: pull each neuron's weights toward their references, and clear its spike count.

    They move the share `spike_rate / 2**RATE_BITS` of the way for each spike, times their
    plasticity.
    """
    counts = synapses.spike_counts
    rule = context.rule
    codec = context.codec
    gradient = context.row_values[1, : len(counts)]
    differs = context.row_flags[: len(counts)]
    columns = context.row_columns
    updates = events[UPDATES]
    for j in range(len(synapses.weights)):
        codes = synapses.weights[j]
        decoded = synapses.decoded[j]
        references = synapses.references[j]
        watched = j % len(counts) if is_recording(context.tape) else -1
        for i in range(len(counts)):
            gradient[i] = 0
            differs[i] = (codes[i] != references[i]) | (i == watched)
        for i in columns[: list_nonzero(differs, columns)]:
            rate = min(widen(counts[i]) * spike_rate, 1 << RATE_BITS)
            reference = decode(references[i], codec)
            gradient[i] = pull_toward(rule, widen(decoded[i]), reference, rate)
            if i == watched:
                note(context.tape, CONSOLIDATION, decoded[i], reference, rate, 0, 0)
        update_row(context, synapses, j, gradient, key, events)
    for i in range(len(counts)):
        events[PULLS] += len(synapses.weights) * (counts[i] != 0)
        counts[i] = 0
    events[PULL_UPDATES] += events[UPDATES] - updates
    events[CONSOLIDATIONS] += 1


@routine
def follow_weights(
    context: Context, synapses: Synapses, rate: int, key: int, events: Array
) -> None:
    """Move every reference the share `rate / 2**RATE_BITS` of the way to its weight."""
    rule = context.rule
    differs = context.row_flags[: len(synapses.spike_counts)]
    random = context.row_random[: len(differs)]
    moved = context.row_values[0]
    for j in range(len(synapses.weights)):
        codes = synapses.weights[j]
        decoded = synapses.decoded[j]
        references = synapses.references[j]
        for i in range(len(codes)):
            differs[i] = codes[i] != references[i]
        count = list_nonzero(differs, context.row_columns)
        if not count:
            continue
        _draw(key, j * len(codes), random)
        for i in context.row_columns[:count]:
            dither = widen(random[i]) >> DITHER_BITS
            reference = decode(references[i], context.codec)
            gradient = pull_toward(rule, reference, widen(decoded[i]), rate)
            after = update_synapse(
                rule, reference, gradient, 1 << PLASTICITY_BITS, rule.high, dither
            )
            moved[i] = after
            differs[i] = after != reference
        encodes, writes = _store_row(context, references, moved, differs)
        events[FOLLOWS] += count
        events[REFERENCE_ENCODES] += encodes
        events[REFERENCE_WRITES] += writes
