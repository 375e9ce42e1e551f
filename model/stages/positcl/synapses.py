"""A matrix of PositCL's synapses, and the passes that change it.

In each pass, `key` is from `stream_key` and sets the random bits, and `events` has a counter for
each of `LAYER_EVENTS`. `units` defines the rule's symbols.
"""

from typing import NamedTuple

from spikewright.model.blocks.codec import Codec, decode, recode
from spikewright.model.blocks.spiking_layer import list_nonzero
from spikewright.model.blocks.tape import Tape, is_recording, note
from spikewright.model.numeric.arithmetic import Array, narrow, widen
from spikewright.model.numeric.formats import DITHER_BITS
from spikewright.model.numeric.jit import routine
from spikewright.model.numeric.random_source import random_bits
from spikewright.model.stages.positcl.units import (
    PLASTICITY_BITS,
    RATE_BITS,
    Plasticity,
    add_gradient,
    exponential,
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
        row_columns, row_random, row_gradients: Scratch for one row's list of neurons, random bits
            and gradients. Each is as long as the wider layer.
    """

    rule: Plasticity
    codec: Codec
    tape: Tape
    row_columns: Array
    row_random: Array
    row_gradients: Array


@routine
def add_gradients(
    rule: Plasticity, synapses: Synapses, rows: Array, gradient: Array, events: Array
) -> None:
    """Add each neuron's `gradient` to G, in the `rows` of the inputs that spiked."""
    saturations = narrow(0)
    for j in rows:
        row = synapses.gradients[j]
        for i in range(len(row)):
            exact = narrow(row[i] + gradient[i])
            row[i] = add_gradient(rule, row[i], gradient[i])
            saturations = narrow(saturations + (row[i] != exact))
        synapses.pending[j] = 1
    events[SATURATIONS] += saturations


@routine
def _draw(key: int, start: int, columns: Array, random: Array) -> None:
    """Fill `random` for the listed `columns` of the row whose first synapse is number `start`."""
    for n in range(len(columns)):
        random[n] = random_bits(key, start + columns[n])


@routine
def update_row(
    context: Context, synapses: Synapses, j: int, gradient: Array, key: int, events: Array
) -> None:
    """Move the weights of input `j` against `gradient`, each as far as its plasticity lets it."""
    rule, codec, tape, columns, random, _ = context
    codes = synapses.weights[j]
    decoded = synapses.decoded[j]
    metas = synapses.metas[j]
    columns = columns[: list_nonzero(gradient, columns)]
    _draw(key, j * len(codes), columns, random)
    bound = synapses.bound
    encodes = 0
    writes = 0
    recording = is_recording(tape)
    for n in range(len(columns)):
        i = columns[n]
        dither = widen(random[n]) >> DITHER_BITS
        weight = widen(decoded[i])
        plasticity = exponential(widen(metas[i]), weight, rule)
        if recording and n == j % len(columns):
            note(tape, EXPONENTIAL, metas[i], weight, 0, 0, 0)
            note(tape, SYNAPSE_UPDATE, weight, gradient[i], plasticity, bound, dither)
        moved = update_synapse(rule, weight, widen(gradient[i]), plasticity, bound, dither)
        code = recode(codec, codes[i], weight, moved, random[n])
        encodes += moved != weight
        writes += code != codes[i]
        codes[i] = code
        decoded[i] = decode(code, codec)
    events[UPDATE_ROWS] += 1
    events[UPDATES] += len(columns)
    events[ENCODES] += encodes
    events[WEIGHT_WRITES] += writes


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
        for i in columns:
            random = random_bits(key, j * len(metas) + i)
            if i == columns[0] and is_recording(context.tape):
                note(context.tape, METAPLASTICITY, metas[i], synapses.meta_step, random, 0, 0)
            metas[i] = raise_meta(context.rule, widen(metas[i]), synapses.meta_step, random)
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
    gradient = context.row_gradients[: len(counts)]
    updates = events[UPDATES]
    for j in range(len(synapses.weights)):
        decoded = synapses.decoded[j]
        references = synapses.references[j]
        watched = j % len(counts) if is_recording(context.tape) else -1
        for i in range(len(counts)):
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
    rule, codec, _, buffer, random, scratch = context
    differs = scratch[: len(synapses.spike_counts)]
    for j in range(len(synapses.weights)):
        codes = synapses.weights[j]
        decoded = synapses.decoded[j]
        references = synapses.references[j]
        for i in range(len(codes)):
            differs[i] = codes[i] != references[i]
        columns = buffer[: list_nonzero(differs, buffer)]
        _draw(key, j * len(codes), columns, random)
        encodes = 0
        writes = 0
        for n in range(len(columns)):
            i = columns[n]
            dither = widen(random[n]) >> DITHER_BITS
            reference = decode(references[i], codec)
            gradient = pull_toward(rule, reference, widen(decoded[i]), rate)
            moved = update_synapse(
                rule, reference, gradient, 1 << PLASTICITY_BITS, rule.high, dither
            )
            code = recode(codec, references[i], reference, moved, random[n])
            encodes += moved != reference
            writes += code != references[i]
            references[i] = code
        events[FOLLOWS] += len(columns)
        events[REFERENCE_ENCODES] += encodes
        events[REFERENCE_WRITES] += writes
