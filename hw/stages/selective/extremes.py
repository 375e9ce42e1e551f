"""The lowest and the highest input of a sample, found as it enters."""

from amaranth import Module, Mux, Signal, Value

from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.streams import VALUE_BITS
from spikewright.model.design.layer_keys import LEVEL_LIMIT
from spikewright.model.stages.selective.layer import BACKGROUND_INPUTS


def _track(m: Module, stage: RuleHardware, name: str, *, lowest: bool) -> Value:
    """A tournament among a beat's values, with a cycle for each round."""

    def beats(one: Value, other: Value) -> Value:
        return one < other if lowest else one > other

    values = stage.sample.values
    takes: Value = stage.sample.takes
    while len(values) > 1:
        winners = [Signal(VALUE_BITS, name=f"{name}_so_far", reset_less=True) for _ in values[::2]]
        with m.If(takes):
            for winner, one, other in zip(winners, values[::2], values[1::2], strict=True):
                m.d.sync += winner.eq(Mux(beats(one, other), one, other))
        m.d.sync += (later := Signal(name=f"{name}_round")).eq(takes)
        values = winners
        takes = later
    extreme = Signal(VALUE_BITS, init=LEVEL_LIMIT * lowest, name=name)
    with m.If(stage.sample.release):
        m.d.sync += extreme.eq(extreme.init)
    with m.Elif(takes & beats(values[0], extreme)):
        m.d.sync += extreme.eq(values[0])
    return extreme


def track_range(stage: RuleHardware) -> tuple[Value | int, Value]:
    """The sample's background and its largest input, by the time that the program codes it."""
    sample = stage.sample
    peak = _track(stage.m, stage, "peak_input", lowest=False)
    if sample.inputs < BACKGROUND_INPUTS:
        return 0, peak
    lowest = _track(stage.m, stage, "lowest_input", lowest=True)
    return Mux(sample.is_whole, lowest, 0), peak
