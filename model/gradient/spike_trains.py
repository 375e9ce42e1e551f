"""SA-SNN's time steps for a whole batch, and their derivative, without a graph through time.

With a constant current, a neuron's spike train depends only on the ratio of current to threshold,
and changes at a few dozen ratios. So the top-K mask of every step follows from how many neurons
have each train. Only neurons that are ever in the mask are then simulated, and each carries its
derivative by its own current forward, which equals backpropagation through time.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import kernel, routine

STEPS_LIMIT = 63  # a mask is one bit a step
_GRID = 4096
_VECTOR = 8  # a loop over a multiple of this many neurons runs wholly in SIMD instructions


class Trains(NamedTuple):
    """Every spike train that a neuron can have, in order of its ratio of current to threshold.

    A train's *score* in a step is what the mask ranks it by: its trace, or its count of spikes.

    Attributes:
        edges: Train n + 1 begins at the ratio `edges[n]`.
        lowest_train: For each cell of a grid over the ratios from 0 to 1, the first train in it.
        order: Steps × trains: the trains by falling score.
        scores: The scores in that order.
        first: Steps × trains: where in `order` this train, or one before it, first comes.
    """

    edges: Array
    lowest_train: Array
    order: Array
    scores: Array
    first: Array


@lru_cache(maxsize=16)
def list_trains(steps: int, decay: float, trace_decay: float, by_rate: bool) -> Trains:
    """Enumerate the spike trains of `steps` steps.

    In units of the threshold, a step's voltage is `gain × ratio − debt`, where the debt is what is
    left of earlier resets. So in each step, one ratio splits a range of ratios into those that
    spike and those that do not.

    Args:
        steps: The time steps of a sample.
        decay: The share of its voltage that a neuron keeps in a step.
        trace_decay: The same for its trace.
        by_rate: Score a train by its count of spikes, and not by its trace.
    """
    branches: list[tuple[float, float, float, list[int]]] = [(-math.inf, math.inf, 0.0, [])]
    gain = 0.0
    for _ in range(steps):
        gain = gain * decay + 1
        parents = branches
        branches = []
        for low, high, debt, spikes in parents:
            edge = (1 + debt * decay) / gain
            if edge > low + 1e-12:
                branches.append((low, min(edge, high), debt * decay, [*spikes, 0]))
            if edge < high - 1e-12:
                branches.append((max(edge, low), high, debt * decay + 1, [*spikes, 1]))
    edges = np.array([branch[1] for branch in branches], np.float32)
    scores = np.array([branch[3] for branch in branches], np.float64).T
    if by_rate:
        scores[:] = scores.sum(axis=0)
    for step in range(1, 0 if by_rate else steps):
        scores[step] += trace_decay * scores[step - 1]
    order = np.ascontiguousarray(np.argsort(-scores, axis=1), np.uint32)
    first = np.minimum.accumulate(np.argsort(order, axis=1), axis=1)
    grid = np.searchsorted(edges, np.arange(_GRID + 1) / _GRID, side="right").astype(np.uint32)
    return Trains(edges, grid, order, np.take_along_axis(scores, order, axis=1), first)


@routine
def _find_cutoffs(
    trains: Trains, k: int, counts: Array, above: Array, tied: Array, quota: Array
) -> None:
    """Find which trains are in the top `k`, given the `counts` of neurons that have each.

    A train's bit for a step is set in `above` if all its neurons fit into the mask, and in `tied`
    if only some do. `quota` is the number of places that tied neurons share in each step.
    """
    highest = len(counts) - 1
    while not counts[highest]:
        highest -= 1
    for step in range(len(quota)):
        order = trains.order[step]
        scores = trains.scores[step]
        start = trains.first[step, highest]
        left = k
        while left > 0:
            end = start
            members = 0
            while end < len(order) and scores[end] == scores[start]:
                members += counts[order[end]]
                end += 1
            marks = above if members <= left else tied
            for place in range(start, end):
                marks[order[place]] |= 1 << step
            quota[step] = left
            start = end
            left = left - members


@routine
def _list_masked(
    train_of: Array, above: Array, tied: Array, quota: Array, neurons: Array, masks: Array
) -> int:
    """List the neurons that are ever in the mask. Ties go to lower indices until K are chosen."""
    count = 0
    open_steps = -1
    for neuron in range(len(train_of)):
        ties = tied[train_of[neuron]] & open_steps
        mask = above[train_of[neuron]] | ties
        if mask:
            neurons[count] = neuron
            masks[count] = mask
            count += 1
            for step in range(len(quota) if ties else 0):
                quota[step] -= (ties >> step) & 1
                open_steps &= ~(int(quota[step] == 0) << step)
    return count


@routine
def _simulate(steps: int, decay: float, masks: Array, state: Array) -> None:
    """Run the listed neurons, and sum their accepted spikes and the derivatives of those.

    Voltages H are in units of the threshold, and a *gain* is a derivative by the ratio. A spike's
    derivative is the arctan surrogate, 1 / (1 + (π(H − 1))²).
    """
    ratio = state[0]
    voltage = state[1]
    gain = state[2]
    accepted = state[3]
    slope = state[4]
    keep = np.float32(decay)
    one = np.float32(1)
    pi = np.float32(np.pi)
    for n in range(len(masks)):
        voltage[n] = 0
        gain[n] = 0
        accepted[n] = 0
        slope[n] = 0
    for step in range(steps):
        for n in range(len(masks)):
            charged = voltage[n] * keep + ratio[n]
            charged_gain = gain[n] * keep + one
            spike = np.float32(charged >= one)
            distance = pi * (charged - one)
            spike_gain = charged_gain / (one + distance * distance)
            in_mask = np.float32(np.int32((masks[n] >> step) & 1))
            voltage[n] = charged - spike
            gain[n] = charged_gain - spike_gain
            accepted[n] += in_mask * spike
            slope[n] += in_mask * spike_gain


@kernel
def fire(
    currents: Array, thresholds: Array, trains: Trains, k: int, decay: float
) -> tuple[Array, Array]:
    """Run a batch of constant currents through the neurons and the top-K mask.

    Args:
        currents: Samples × neurons.
        thresholds: One for each neuron.
        trains: From `list_trains`.
        k: The number of neurons that the mask accepts in a step.
        decay: The share of its voltage that a neuron keeps in a step.

    Returns:
        Each neuron's accepted spikes per step, and the surrogate derivative of that by its current.
    """
    size = len(thresholds)
    steps = len(trains.order)
    kinds = len(trains.edges)
    rates = np.zeros_like(currents)
    slopes = np.zeros_like(currents)
    ratios = np.empty(size, np.float32)
    state = np.zeros((5, size + _VECTOR), np.float32)
    cells = np.empty(size, np.uint32)
    train_of = np.empty(size, np.uint32)
    neurons = np.arange(size)
    masks = np.full(size + _VECTOR, -1)
    marks = np.empty((3, kinds), np.int64)
    quota = np.empty(steps, np.int64)
    counts = marks[0]
    above = marks[1]
    tied = marks[2]
    for sample in range(len(currents)):
        for i in range(size):
            ratio = currents[sample, i] / thresholds[i]
            ratios[i] = min(ratio, np.float32(1e6))
            cells[i] = np.int32(min(ratio, np.float32(1)) * np.float32(_GRID) if ratio > 0 else 0)
        count = size
        if k < size:
            marks[:] = 0
            for i in range(size):
                train = trains.lowest_train[cells[i]]
                while ratios[i] >= trains.edges[train]:
                    train = np.uint32(train + 1)
                train_of[i] = train
                counts[train] += 1
            _find_cutoffs(trains, k, counts, above, tied, quota)
            count = _list_masked(train_of, above, tied, quota, neurons, masks)
        for n in range(count):
            state[0, n] = ratios[neurons[n]]
        _simulate(steps, decay, masks[: count + -count % _VECTOR], state)
        for n in range(count):
            rates[sample, neurons[n]] = state[3, n] / np.float32(steps)
            slopes[sample, neurons[n]] = state[4, n] / (np.float32(steps) * thresholds[neurons[n]])
    return rates, slopes
