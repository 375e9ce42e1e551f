"""The integer model of one frozen layer. It works from a list of spikes to a list of spikes."""

from typing import Any, NamedTuple

import numpy as np

from spikewright.model.blocks import neurons as shared
from spikewright.model.numeric.arithmetic import Array, clamp, widen
from spikewright.model.numeric.jit import inline, kernel
from spikewright.model.stages.frozen.units import Neurons, apply_gain, step_neuron

# `steps` counts those that the layer does not sleep through, and `windows` the positions whose
# input is looked up. A *run* is the listed inputs under one row of a window, and a *term* is one
# input of a run. `summed` counts the positions that get new drives, `awake` those that are
# stepped, `outputs` the neurons that give anything, and `spikes` what they give.
EVENTS = (
    *("steps", "windows", "runs", "terms", "feedback_terms"),
    *("summed", "awake", "outputs", "spikes"),
)
STEPS, WINDOWS, RUNS, TERMS, FEEDBACK_TERMS, SUMMED, AWAKE, OUTPUTS, SPIKES = range(len(EVENTS))
READOUTS = ("sum", "max", "last")
SUM, MAX, LAST = range(len(READOUTS))


class SpikeLists(NamedTuple):
    """The nonzero values of many frames, each in the order of its positions.

    Attributes:
        rows: The index of each in its frame.
        levels: Its value, such as a count of spikes.
        starts: Frames × (positions + 1): where each position's entries start, and the last's end.
    """

    rows: Array
    levels: Array
    starts: Array

    @classmethod
    def blank(cls, frames: int, positions: int, entries: int) -> SpikeLists:
        """With room for `entries` in each frame."""
        size = frames * entries + 1  # a value is stored before it is known to be nonzero
        starts = np.empty((frames, positions + 1), np.int64)
        return cls(np.empty(size, np.int32), np.empty(size, np.int16), starts)


class Layer(NamedTuple):
    """A layer in the formats of the hardware.

    Attributes:
        input: Its input's rows, columns and channels.
        kernel: Its window's rows and columns.
        corners: For each position in the order of visits, its window's first row and column.
        pooled: The positions in a pool.
        weights: A window's inputs × channels, decoded.
        gains, biases, synapse_leaks, membrane_leaks, resets: One for each slot.
        feedback, feedback_gains: As `weights` and `gains`, of its own spikes. Empty if it has none.
        neurons, block: As in its plan.
        rounds: A gain's product is rounded to the nearest, and not down.
        sleeps: After the first step, a position with no input is passed over.
        readout: How its outputs become votes: one of `READOUTS`.
    """

    input: tuple[int, int, int]
    kernel: tuple[int, int]
    corners: Array
    pooled: int
    weights: Array
    gains: Array
    biases: Array
    synapse_leaks: Array
    membrane_leaks: Array
    resets: Array
    feedback: Array
    feedback_gains: Array
    neurons: Neurons
    block: shared.Neuron | None
    rounds: bool
    sleeps: bool
    readout: int


@kernel
def list_inputs(frames: Array, places: Array, sink: SpikeLists) -> int:
    """List the nonzero levels of frames × inputs, taken at `places`. Returns how many there are."""
    positions = sink.starts.shape[1] - 1
    channels = len(places) // positions
    end = 0
    for number in range(len(frames)):
        for position in range(positions):
            sink.starts[number, position] = end
            for row in range(position * channels, (position + 1) * channels):
                level = frames[number, np.uint64(places[np.uint64(row)])]
                sink.rows[np.uint64(end)] = row
                sink.levels[np.uint64(end)] = level
                end += level != 0
        sink.starts[number, positions] = end
    return end


@inline
def _add_run(
    weights: Array, source: SpikeLists, first: int, stop: int, offset: int, sums: Array
) -> None:
    for entry in range(first, stop):
        row = np.uint64(source.rows[entry] + offset)
        level = np.int32(source.levels[entry])
        for channel in range(np.uint64(len(sums))):
            sums[channel] += np.int32(weights[row, channel] * level)


@inline
def _sum_window(
    layer: Layer, source: SpikeLists, frame: int, visit: int, sums: Array, events: Array
) -> bool:
    """Add the weights of a window's listed inputs to `sums`. Returns whether there were any."""
    height, width, depth = layer.input
    top = layer.corners[visit, 0]
    left = layer.corners[visit, 1]
    near = min(max(left, 0), width)
    far = min(max(left + layer.kernel[1], 0), width)
    runs = 0
    terms = 0
    for row in range(max(top, 0), min(top + layer.kernel[0], height)):
        first = source.starts[frame, np.uint64(row * width + near)]
        stop = source.starts[frame, np.uint64(row * width + far)]
        if first != stop:
            offset = ((row - top) * layer.kernel[1] - row * width - left) * depth
            _add_run(layer.weights, source, first, stop, offset, sums)
            runs += 1
            terms += stop - first
    events[RUNS] += runs
    events[TERMS] += terms
    return runs > 0


@inline
def _step(
    layer: Layer, block: shared.Neuron | None, state: tuple[Array, ...], slot: Any, drive: int
) -> int:
    """Step one neuron, and return its output. Only one branch is compiled for a layer."""
    currents, voltages, holds = state
    current = widen(currents[slot])
    voltage = widen(voltages[slot])
    if block is None:
        currents[slot], voltages[slot], output = step_neuron(
            layer.neurons,
            drive,
            current,
            voltage,
            widen(layer.synapse_leaks[slot]),
            widen(layer.membrane_leaks[slot]),
            widen(layer.resets[slot]),
        )
        return output
    drive = clamp(drive, block.low, block.high)
    currents[slot], voltages[slot], holds[slot], spike, _ = shared.step_neuron(
        block, drive, current, voltage, widen(holds[slot]), block.threshold
    )
    return int(spike)


@kernel
def run_layer(
    layer: Layer, steps: int, source: SpikeLists, sink: SpikeLists, votes: Array, events: Array
) -> None:
    """Run samples through a layer, for `steps` steps each.

    `source` has each sample's frames, and `sink` gets its steps. `votes` is samples × slots for the
    last layer, and has no columns for any other. `events` has a counter for each of `EVENTS`.
    """
    neurons = layer.neurons
    channels = layer.weights.shape[1]
    slots = len(layer.gains)
    frames = len(source.starts) // len(votes)
    sums = np.zeros(channels, np.int64)
    outputs = np.zeros(channels, np.int64)
    drives = np.zeros(slots, np.int32)
    returned = np.zeros(slots, np.int64)
    state = (np.zeros(slots, np.int32), np.zeros(slots, np.int32), np.zeros(slots, np.int32))
    voltages = state[1]
    end = 0
    for sample in range(len(votes)):
        for values in state:
            values[:] = 0
        frame = -1
        begun = end
        for step in range(steps):
            opens = frame != sample * frames + step * frames // steps
            frame = sample * frames + step * frames // steps
            if len(layer.feedback):
                returned[:] = 0
                _add_run(layer.feedback, sink, begun, end, 0, returned)
                events[FEEDBACK_TERMS] += end - begun
                for slot in range(slots):
                    returned[slot] = apply_gain(returned[slot], widen(layer.feedback_gains[slot]))
            begun = end
            now = sample * steps + step
            has_input = source.starts[frame, 0] != source.starts[frame, -1]
            if layer.sleeps and step and not has_input:
                sink.starts[now] = end
                continue
            events[STEPS] += 1
            events[WINDOWS] += len(layer.corners) if opens and has_input else 0
            visit = -1
            for pool in range(sink.starts.shape[1] - 1):
                sink.starts[now, pool] = end
                for _ in range(layer.pooled):
                    visit += 1
                    base = np.uint64(visit * channels)
                    if opens:
                        is_fed = _sum_window(layer, source, frame, visit, sums, events)
                        if layer.sleeps and step and not is_fed:
                            continue
                        events[SUMMED] += 1
                        for channel in range(np.uint64(channels)):
                            gain = widen(layer.gains[base + channel])
                            drives[base + channel] = apply_gain(sums[channel], gain, layer.rounds)
                            sums[channel] = 0
                    for channel in range(np.uint64(channels)):
                        own = base + channel
                        drive = widen(drives[own]) + widen(layer.biases[own]) + returned[own]
                        outputs[channel] = _step(layer, layer.block, state, own, drive)
                    spikes = 0
                    for channel in range(np.uint64(channels)):
                        sink.rows[np.uint64(end)] = pool * channels + np.int64(channel)
                        sink.levels[np.uint64(end)] = outputs[channel]
                        end += outputs[channel] != 0
                        spikes += outputs[channel]
                    events[AWAKE] += 1
                    events[SPIKES] += spikes if neurons.most_spikes else 0
                    for slot in range(
                        visit * channels, (visit + 1) * channels if votes.size else 0
                    ):
                        spiked = outputs[slot - visit * channels]
                        vote = spiked if neurons.most_spikes else widen(voltages[slot])
                        if step and layer.readout != LAST:
                            before = votes[sample, slot]
                            vote = before + vote if layer.readout == SUM else max(before, vote)
                        votes[sample, slot] = vote
            sink.starts[now, -1] = end
    events[OUTPUTS] += end
