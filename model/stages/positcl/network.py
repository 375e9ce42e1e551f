"""PositCL's time steps and samples: the compiled part of the learner.

docs/model.md lists the steps of the rule, and `units` defines its symbols. What runs in every time
step is inlined, since a call would copy each field of the network.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.blocks.neurons import Neuron, step_neuron
from spikewright.model.blocks.spiking_layer import (
    Population,
    note_sum,
    restart,
    step_population,
    sum_rows,
)
from spikewright.model.blocks.tape import is_recording, note
from spikewright.model.blocks.top_k import Trace, step_traces
from spikewright.model.numeric.arithmetic import Array, clamp, like, promote, widen
from spikewright.model.numeric.jit import inline, kernel, routine
from spikewright.model.numeric.nonzero import list_nonzero
from spikewright.model.numeric.random_source import PREDICTION_SAMPLE, random_bits, stream_key
from spikewright.model.stages.positcl import synapses as passes
from spikewright.model.stages.positcl.synapses import Context, Synapses
from spikewright.model.stages.positcl.units import step_error

SAMPLE_EVENTS = ("nonzero_inputs", "high_traces", "error_spikes", "silent_samples")
NONZERO_INPUTS, HIGH_TRACES, ERROR_SPIKES, SILENT_SAMPLES = range(len(SAMPLE_EVENTS))
# Streams of random bits. The last four are offsets from a layer's `first_stream`.
INPUT_STREAM = 0
LABEL_STREAM = 1
HIDDEN_STREAMS = 2
OUTPUT_STREAMS = 6
UPDATE_STREAM, META_STREAM, PULL_STREAM, FOLLOW_STREAM = range(4)


class PositCLLayer(NamedTuple):
    """The hidden or the output layer, with the synapses that lead into it.

    Attributes:
        neuron: The neurons' constants.
        population: Their state within a sample.
        synapses: Their weights, and what learning keeps beside each.
        feedback: Outputs × neurons: what one error spike adds to the input of U.
        error: Each neuron's U, times the learning rate and the gradient scale.
        gradient: `error` for the neurons that learn in this step, and 0 for the others.
        trace: Each neuron's spike trace.
        trace_threshold: A trace must end a sample above this for the neuron's m to rise.
        spikes: Scratch for a list of neurons.
        first_stream: The first of the layer's four streams of random bits.
        events: A counter for each of `LAYER_EVENTS`.
    """

    neuron: Neuron
    population: Population
    synapses: Synapses
    feedback: Array
    error: Array
    gradient: Array
    trace: Array
    trace_threshold: int
    spikes: Array
    first_stream: int
    events: Array


class Inputs(NamedTuple):
    """The rate coder, which turns input levels into random spikes.

    Attributes:
        probability_of_level: The chance of a spike in a step for each 8-bit level, out of 2**16.
        trace_threshold: A trace must end a sample above this for the input's m to rise.
        live: A list of the inputs that are nonzero in some frame of this sample.
        probabilities: The chance of a spike in this frame, for each entry of `live`.
        trace: The spike trace of each entry of `live`.
        spiked: Whether each entry of `live` fired in this step.
        spikes: Scratch for a list of inputs.
    """

    probability_of_level: Array
    trace_threshold: int
    live: Array
    probabilities: Array
    trace: Array
    spiked: Array
    spikes: Array


class Timing(NamedTuple):
    """How long a sample lasts, and how often and how fast each part of the rule acts.

    Attributes:
        seed: The design's seed.
        steps: The time steps of a sample.
        label_probability: The chance that the true label spikes in a step, out of 2**16.
        error_step: What a spike too many or too few adds to an error neuron's voltage.
        accumulate_samples: The samples between updates of the weights. With 0, each step updates.
        consolidate_every: The samples between consolidations.
        pull_rate: For each spike of its neuron, the share of the way that consolidation pulls a
            weight to its reference, out of 2**16. 0 turns consolidation off.
        follow_rate: The share of the way that a reference then moves to its weight, out of 2**16.
    """

    seed: int
    steps: int
    label_probability: int
    error_step: int
    accumulate_samples: int
    consolidate_every: int
    pull_rate: int
    follow_rate: int


class PositCLNetwork(NamedTuple):
    """The whole network, as the compiled code takes it.

    Attributes:
        inputs: The rate coder.
        layers: The hidden layer and the output layer.
        context: What the passes over synapses share.
        timing: The rule's periods and rates.
        trace: The constants of all spike traces.
        error_neuron: The constants of the error neurons.
        error_voltages: Outputs × 2: the voltages of the neurons for too many spikes and too few.
        error_spikes: Each output's error in this step: +1 for too many spikes, −1 for too few, or
            0.
        votes: Each output's spikes in this sample.
        events: A counter for each of `SAMPLE_EVENTS`.
    """

    inputs: Inputs
    layers: tuple[PositCLLayer, PositCLLayer]
    context: Context
    timing: Timing
    trace: Trace
    error_neuron: Neuron
    error_voltages: Array
    error_spikes: Array
    votes: Array
    events: Array


@routine
def _list_live(inputs: Inputs, frames: Array) -> int:
    """List the inputs that are nonzero in some frame in `inputs.live`, and return their number."""
    for j in range(len(inputs.live)):
        inputs.spiked[j] = 0
    for levels in frames:
        for j in range(len(levels)):
            inputs.spiked[j] |= levels[j]
    return list_nonzero(inputs.spiked, inputs.live)


@inline
def _fire_inputs(inputs: Inputs, live: Array, key: int) -> int:
    """Draw one step's input spikes, list them in `inputs.spikes`, and return their number."""
    spiked = inputs.spiked
    probabilities = inputs.probabilities
    spikes = inputs.spikes
    for n in range(len(live)):
        spiked[n] = random_bits(key, live[n]) < probabilities[n]
    count = list_nonzero(spiked[: len(live)], spikes)
    for n in range(count):
        spikes[n] = live[spikes[n]]
    return count


@inline
def _fire_layer(layer: PositCLLayer, context: Context, rows: Array, unit: int, watched: int) -> int:
    """Step a layer on the spikes of the inputs `rows`, list its own, and return their number."""
    decoded = layer.synapses.decoded
    tape = context.tape
    sum_rows(decoded, rows, layer.population.weight_sum)
    if is_recording(tape):
        note_sum(tape, passes.ACCUMULATOR, decoded, rows, watched % len(layer.error))
    saturations = step_population(layer.neuron, layer.population, tape, unit, watched)
    count = list_nonzero(layer.population.spiked, layer.spikes)
    layer.events[passes.SATURATIONS] += saturations
    layer.events[passes.SPIKES_IN] += len(rows)
    layer.events[passes.SPIKES_OUT] += count
    return count


@inline
def _fire_errors(network: PositCLNetwork, label: int) -> None:
    """Compare the output spikes with the label line that fires, or with none if it is −1."""
    neuron = network.error_neuron
    tape = network.context.tape
    for k in range(len(network.error_spikes)):
        excess = int(network.layers[1].population.spiked[k]) - (k == label)
        network.error_spikes[k] = 0
        for side in range(2):
            sign = 1 - 2 * side
            drive = sign * excess * network.timing.error_step
            voltage = network.error_voltages[k, side]
            if is_recording(tape):
                note(tape, passes.ERROR_NEURON, drive, 0, voltage, 0, 0)
            _, voltage, _, spike, _ = step_neuron(neuron, drive, 0, voltage, 0, neuron.threshold)
            network.error_voltages[k, side] = voltage
            network.error_spikes[k] += sign * spike
        network.events[ERROR_SPIKES] += network.error_spikes[k] != 0


@inline
def _learn_step(
    network: PositCLNetwork, layer: PositCLLayer, rows: Array, sample: int, step: int
) -> None:
    """Update a layer's errors and traces, and give its gradient to the spiking inputs `rows`."""
    context = network.context
    timing = network.timing
    state = layer.population
    rule = context.rule
    drive = state.weight_sum
    error = layer.error
    gradient = layer.gradient
    traces = layer.trace
    for i in range(len(drive)):
        drive[i] = 0
    for k in range(len(network.error_spikes)):
        if network.error_spikes[k]:
            for i in range(len(drive)):
                drive[i] += network.error_spikes[k] * layer.feedback[k, i]
    if is_recording(context.tape):
        i = sample % len(drive)
        summed = clamp(widen(drive[i]), rule.low, rule.high)
        note(context.tape, passes.ERROR_ACCUMULATOR, error[i], summed, state.current[i], 0, 0)
        note(context.tape, passes.TRACE, traces[i], state.spiked[i], 0, 0, 0)
    learning = np.int32(0)
    for i in range(len(drive)):
        level = promote(error[i])
        summed = clamp(like(level, widen(drive[i])), rule.low, rule.high)
        error[i], gradient[i] = step_error(rule, level, summed, promote(state.current[i]))
        learning = np.int32(learning + (gradient[i] != 0))
    step_traces(network.trace, traces, state.spiked)
    if timing.pull_rate:
        for i in range(len(drive)):
            layer.synapses.spike_counts[i] += state.spiked[i]
    if not learning:
        return
    layer.events[passes.LEARNING_STEPS] += 1
    if timing.accumulate_samples:
        passes.add_gradients(context, layer.synapses, rows, gradient, layer.events)
        layer.events[passes.GRADIENT_ROWS] += len(rows)
        layer.events[passes.GRADIENT_ADDS] += len(rows) * widen(learning)
    else:
        key = stream_key(timing.seed, sample, step, layer.first_stream + UPDATE_STREAM)
        for j in rows:
            passes.update_row(context, layer.synapses, j, gradient, key, layer.events)


@routine
def _take_traces_above(trace: Array, threshold: int, indices: Array) -> int:
    """List the traces above the threshold, and restart them all."""
    for i in range(len(trace)):
        trace[i] = trace[i] > threshold
    count = list_nonzero(trace, indices)
    for i in indices[:count]:
        trace[i] = 0
    return count


@routine
def _finish_sample(network: PositCLNetwork, sample: int) -> None:
    """Apply the gradients and consolidate, where either is due, and then raise m."""
    context = network.context
    timing = network.timing
    inputs = network.inputs
    rows = inputs.spikes[: _take_traces_above(inputs.trace, inputs.trace_threshold, inputs.spikes)]
    for n in range(len(rows)):
        rows[n] = inputs.live[rows[n]]
    network.events[HIGH_TRACES] += len(rows)
    for layer in network.layers:
        synapses = layer.synapses
        events = layer.events
        seed = timing.seed
        step = timing.steps
        streams = layer.first_stream
        if timing.accumulate_samples and (sample + 1) % timing.accumulate_samples == 0:
            key = stream_key(seed, sample, step, streams + UPDATE_STREAM)
            passes.apply_gradients(context, synapses, key, events)
        if timing.pull_rate and (sample + 1) % timing.consolidate_every == 0:
            key = stream_key(seed, sample, step, streams + PULL_STREAM)
            passes.pull_weights(context, synapses, timing.pull_rate, key, events)
            key = stream_key(seed, sample, step, streams + FOLLOW_STREAM)
            passes.follow_weights(context, synapses, timing.follow_rate, key, events)
        columns = layer.spikes[
            : _take_traces_above(layer.trace, layer.trace_threshold, layer.spikes)
        ]
        key = stream_key(seed, sample, step, streams + META_STREAM)
        passes.raise_metas(context, synapses, rows, columns, key, events)
        events[passes.HIGH_TRACES] += len(columns)
        rows = columns
        for i in range(len(layer.error)):
            layer.error[i] = 0
    for k in range(len(network.votes)):
        network.error_voltages[k, 0] = 0
        network.error_voltages[k, 1] = 0


@routine
def _run_sample(network: PositCLNetwork, frames: Array, target: int, sample: int) -> int:
    inputs = network.inputs
    context = network.context
    timing = network.timing
    votes = network.votes
    hidden, output = network.layers
    restart(hidden.population)
    restart(output.population)
    for k in range(len(votes)):
        votes[k] = 0
    frame = -1
    live = inputs.live[: _list_live(inputs, frames)]
    network.events[NONZERO_INPUTS] += len(live)
    for step in range(timing.steps):
        if frame != step * len(frames) // timing.steps:
            frame = step * len(frames) // timing.steps
            for n in range(len(live)):
                inputs.probabilities[n] = inputs.probability_of_level[frames[frame, live[n]]]
        key = stream_key(timing.seed, sample, step, INPUT_STREAM)
        if is_recording(context.tape) and len(live):
            note(context.tape, passes.RANDOM, key, live[step % len(live)], 0, 0, 0)
        input_spikes = inputs.spikes[: _fire_inputs(inputs, live, key)]
        hidden_spikes = hidden.spikes[
            : _fire_layer(hidden, context, input_spikes, passes.LIF, sample)
        ]
        fired = _fire_layer(output, context, hidden_spikes, passes.OUTPUT_LIF, sample)
        for k in output.spikes[:fired]:
            votes[k] += 1
        if target >= 0:
            key = stream_key(timing.seed, sample, step, LABEL_STREAM)
            _fire_errors(network, target if random_bits(key, 0) < timing.label_probability else -1)
            step_traces(network.trace, inputs.trace[: len(live)], inputs.spiked)
            _learn_step(network, hidden, input_spikes, sample, step)
            _learn_step(network, output, hidden_spikes, sample, step)
    if target >= 0:
        _finish_sample(network, sample)
    winner = 0
    for k in range(len(votes)):
        winner = k if votes[k] > votes[winner] else winner
    network.events[SILENT_SAMPLES] += votes[winner] == 0
    return winner


@kernel
def run_samples(
    network: PositCLNetwork, samples: Array, targets: Array, first: int, outputs: Array
) -> None:
    """Run the network on each sample, and learn from those that have a target.

    Args:
        network: Changed in place.
        samples: Samples × frames × inputs, of 8-bit levels.
        targets: The right output of each sample, or −1 to predict only.
        first: The first sample's number in the whole stream, on which its random bits depend.
        outputs: Receives, for each sample, the output that spiked most.
    """
    for n in range(len(samples)):
        number = first + n if targets[n] >= 0 else PREDICTION_SAMPLE
        outputs[n] = _run_sample(network, samples[n], targets[n], number)
