"""The band-pass filters that both modes of `filter-bank` have."""

from functools import partial

import numpy as np
from amaranth import Value

from spikewright.hw.blocks.filter_bank import Compressor, Resonator
from spikewright.hw.blocks.logic import look_up
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.stages.stage import StageHardware
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.filter_bank.units import INPUT_SHIFT, STATE_BITS


def filter_blocks(summed_values: int, damping: int) -> Builders:
    """The filter and the logarithm, for sums of this many values."""
    total_bits = bits_for(summed_values << STATE_BITS - 1 - INPUT_SHIFT)
    return {
        "resonator": partial(Resonator, total_bits=total_bits, damping=damping),
        "compressor": partial(Compressor, total_bits=total_bits),
    }


class Filters:
    """One resonator that serves all filters in turn, at two cycles each.

    Make it where a sample's steps begin, since it adds those that bring the filters to rest.

    Args:
        stage: Gets the steps.
        tunings: Each band's coefficient.
        channels: Each has a filter for every band.

    Attributes:
        states: The memory of each filter's `low`, `band` and `total`, channel by channel.
    """

    def __init__(self, stage: StageHardware, tunings: Array, channels: int = 1) -> None:
        self._program = stage.program
        self._tunings = tunings
        self._resonator = stage.parts.unit("resonator")
        fields = dict(self._resonator.output.shape().members)
        self.states = stage.parts.scratch("filters", channels * len(tunings), fields)
        with self._program.each("clear", channels * len(tunings)) as item:
            item.write(self.states, item["index"], 0)

    def step(self, drive: Value, first: Value | int = 0) -> None:
        """Give a value to the filters of one channel, which start at the address `first`."""
        bands = len(self._tunings)
        tunings = np.resize(self._tunings, 1 << bits_for(bands - 1))
        with self._program.each("band", bands, spacing=2) as item:
            item["tuning"] = look_up(item.m, "tuning", tunings, item["index"])
            before = item.fetch(self.states, first + item["index"])
            state = {name: before[name] for name, _ in self.states.shape}
            item.call(self._resonator, drive=drive, tuning=item["tuning"], **state)
            item.wait_for(self.states)  # a cycle at most, for which the result still holds
            item.write(self.states, first + item["index"], self._resonator.output.as_value())
