"""The spike trace, the trace top-K mask and the variable threshold of SA-SNN."""

from typing import NamedTuple

from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import (
    Array,
    Leak,
    Value,
    leaked,
    like,
    promote,
    shift_down,
    widen,
)
from spikewright.model.numeric.jit import inline, routine

_SLOPE_BITS = 8  # significant bits in the threshold's rise per spike


class Trace(NamedTuple):
    """The constants of a spike trace, which is a leaky count of a neuron's recent spikes.

    Attributes:
        leak: The share that a trace loses in a step.
        one: What a spike adds: 1.0 in the compute format.
        high: Where a trace saturates. It is unsigned, and as wide as the compute format.
    """

    leak: Leak
    one: int
    high: int

    @classmethod
    def build(cls, design: Design) -> Trace:
        """The constants for `network.trace_tau`."""
        leak = Leak.from_time_constant(design.network.trace_tau)
        return cls(leak, design.formats.one, 2 * design.formats.high + 1)


@inline
def step_trace(trace: Trace, level: Value, spike: int) -> Value:
    """A trace one step after it was `level`. `spike` is 1 if its neuron fired, and otherwise 0."""
    return min(level - leaked(level, trace.leak) + spike * trace.one, trace.high)


@routine
def step_traces(trace: Trace, levels: Array, spiked: Array) -> None:
    """Apply `step_trace` to all of `levels`, in place."""
    for i in range(len(levels)):
        level = promote(levels[i])
        levels[i] = step_trace(trace, level, like(level, widen(spiked[i])))


def mask_size(design: Design) -> int:
    """K, the number of neurons that the mask lets through. It may not exceed the layer's size."""
    k = design.network.top_k
    hidden = design.network.hidden
    if k > hidden:
        raise InputError(
            f"network.top_k = {k} is more than network.hidden. The nearest valid value is {hidden}."
        )
    return k


@routine
def select_top_k(scores: Array, winners: Array) -> None:
    """Fill `winners` with the highest scores' indices, best first. The lower index wins ties."""
    last = len(winners) - 1
    for candidate in range(len(scores)):
        score = scores[candidate]
        if candidate > last and score <= scores[winners[last]]:
            continue
        place = min(candidate, last)
        while place > 0 and score > scores[winners[place - 1]]:
            winners[place] = winners[place - 1]
            place -= 1
        winners[place] = candidate


class RisingThreshold(NamedTuple):
    """A threshold that rises linearly with the spikes of its neuron that the mask accepts.

    A neuron stores a *fine* threshold, which has more fraction bits than the compute format, so
    that a spike costs one addition.

    Attributes:
        start: The fine threshold before any spike.
        slope: What one accepted spike adds to it.
        stop: Its upper limit.
        fine_bits: The number of those extra fraction bits.
    """

    start: int
    slope: int
    stop: int
    fine_bits: int

    @classmethod
    def build(cls, design: Design) -> RisingThreshold:
        """From `neuron.threshold` to `network.threshold_max`, over `network.threshold_spikes`."""
        start = design.formats.constant(design.neuron.threshold, "neuron.threshold")
        span = (
            design.formats.constant(design.network.threshold_max, "network.threshold_max") - start
        )
        if span < 0:
            raise InputError(
                f"network.threshold_max = {design.network.threshold_max} is below neuron.threshold."
                f" The nearest valid value is {design.neuron.threshold}, a fixed threshold."
            )
        spikes = design.network.threshold_spikes
        fine_bits = max(0, spikes.bit_length() + _SLOPE_BITS - span.bit_length()) if span else 0
        return cls(
            start << fine_bits,
            -(-(span << fine_bits) // spikes),
            (start + span) << fine_bits,
            fine_bits,
        )


@inline
def raise_threshold(rule: RisingThreshold, fine: Value, accepted: int) -> Value:
    """The fine threshold after `accepted` more spikes."""
    return min(fine + accepted * rule.slope, rule.stop)


@inline
def current_threshold(rule: RisingThreshold, fine: Value) -> Value:
    """A fine threshold rounded down to the compute format, to compare a voltage with."""
    return shift_down(fine, rule.fine_bits, 0)
