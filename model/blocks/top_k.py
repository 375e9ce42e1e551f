"""The spike trace, the trace top-K mask and the variable threshold of SA-SNN."""

from typing import NamedTuple

from spikewright.model.design.keys import Design
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array, Leak, Value, leaked, shift_down, widen
from spikewright.model.numeric.jit import inline, routine

_SLOPE_BITS = 8  # significant bits in the threshold's rise per spike


class Trace(NamedTuple):
    """A trace is unsigned, as wide as the compute format, and saturates at `high`."""

    leak: Leak
    one: int
    high: int

    @classmethod
    def build(cls, design: Design) -> "Trace":
        leak = Leak.from_time_constant(design.network.trace_tau)
        return cls(leak, design.formats.one, 2 * design.formats.high + 1)


@inline
def step_trace(trace: Trace, level: Value, spike: int) -> Value:
    return min(level - leaked(level, trace.leak) + spike * trace.one, trace.high)


@routine
def step_traces(trace: Trace, levels: Array, spiked: Array) -> None:
    for i in range(len(levels)):
        levels[i] = step_trace(trace, widen(levels[i]), widen(spiked[i]))


def mask_size(design: Design) -> int:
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
    """Each neuron stores its threshold with `fine_bits` more bits, so a spike costs one add."""

    start: int
    slope: int
    stop: int
    fine_bits: int

    @classmethod
    def build(cls, design: Design) -> "RisingThreshold":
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
    return min(fine + accepted * rule.slope, rule.stop)


@inline
def current_threshold(rule: RisingThreshold, fine: Value) -> Value:
    return shift_down(fine, rule.fine_bits, 0)
