"""`filter-bank` for a sensor's channels. It mirrors `model.stages.filter_bank.sensor`."""

import numpy as np
from amaranth import Mux, Value, signed

from spikewright.hw.blocks.filter_bank import DRIVE
from spikewright.hw.blocks.logic import look_up, named, times
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.schedule import SAMPLES
from spikewright.hw.stages.columns import CurveCoder
from spikewright.hw.stages.filter_bank.filters import Filters, filter_blocks
from spikewright.hw.stages.streaming import StreamingStage
from spikewright.hw.stages.word_stream import HalfWordBuffer
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.filter_bank.sensor import DAMPING_SHIFT, SensorBank

_VALUE = signed(16)


class SensorBankHardware(StreamingStage):
    """Filters and sums each value as it arrives, so no memory grows with the window.

    A slice's measures are coded when it ends, and the others when the window does.
    """

    model: SensorBank
    sample: HalfWordBuffer
    intake = HalfWordBuffer

    @classmethod
    def blocks(cls, model: SensorBank) -> Builders:
        """The filter, and the logarithm."""
        return filter_blocks(model.input.height, DAMPING_SHIFT)

    def write_program(self) -> None:
        """A loop over the slices, in each over its rows, and in each over the channels."""
        program = self.program
        model = self.model
        channels = model.input.width
        lengths = np.diff(model.ends, prepend=0)
        pooled = signed(DRIVE.width + bits_for(int(lengths.max()) - 1))
        fields = dict.fromkeys(("first", "previous", "least", "most"), _VALUE) | {"pooled": pooled}
        self._wholes = self.parts.scratch("wholes", channels, {"sum": signed(32)})
        self._channels = self.parts.scratch("channels", channels, fields)
        self._is_fast = self.parts.rams["is_fast"]
        self._compressor = self.parts.unit("compressor")
        self._coder = CurveCoder(self, model.coder)
        self._filters = Filters(self, model.tunings, channels)
        with program.repeat("slice", len(lengths)) as piece:
            length = look_up(self.m, "slice_rows", lengths, piece)
            with program.repeat("row", length, SAMPLES * model.input.height) as row:
                with program.repeat("channel", channels) as channel:
                    self._take_value(channel, row == 0, (piece == 0) & (row == 0))
            with program.repeat("coded_channel", channels) as channel:
                self._code_slice(channel, piece == 0)
        with program.repeat("summarised_channel", channels) as channel:
            self._code_summaries(channel)
        with program.repeat("coded_filter", self._filters.states.depth) as address:
            total = program.fetch(self._filters.states, address).total
            self._coder.code(program.call(self._compressor, total=total).level)

    def _take_value(self, channel: Value, starts_slice: Value, starts_window: Value) -> None:
        program = self.program
        value = program.register("signal_value", _VALUE)
        first = program.register("first_value", _VALUE)
        least = program.register("least_value", _VALUE)
        most = program.register("greatest_value", _VALUE)
        change = program.register("signal_change", DRIVE)
        term = program.register("slice_term", DRIVE)
        drive = program.register("drive", DRIVE)
        program.set(value.eq(self.sample.next_word(program)))
        program.read(self._is_fast, channel)
        state = program.fetch(self._channels, channel)
        program.set(first.eq(Mux(starts_window, value, state.first)))
        program.set(change.eq(Mux(starts_window, 0, value - state.previous)))
        program.set(least.eq(Mux(starts_window | (value < state.least), value, state.least)))
        program.set(most.eq(Mux(starts_window | (value > state.most), value, state.most)))
        program.tick()
        program.set(drive.eq(value - first), term.eq(Mux(self._is_fast.value, abs(change), value)))
        program.tick()
        pooled = Mux(starts_slice, 0, state.pooled) + term
        values = {"first": first, "previous": value, "least": least, "most": most}
        program.write(self._channels, channel, values | {"pooled": pooled})
        self._filters.step(drive, times(channel, len(self.model.tunings)))

    def _code_slice(self, channel: Value, is_first: Value) -> None:
        program = self.program
        program.read(self._is_fast, channel)
        program.read(self._wholes, channel)
        pooled = program.fetch(self._channels, channel).pooled
        activity = program.call(self._compressor, total=pooled.as_unsigned()).level
        measure = named(self.m, "slice_measure", Mux(self._is_fast.value, activity, pooled))
        so_far = Mux(is_first, 0, self._wholes.value.sum)
        program.write(self._wholes, channel, {"sum": so_far + measure})
        self._coder.code(measure)

    def _code_summaries(self, channel: Value) -> None:
        self.program.read(self._wholes, channel)
        state = self.program.fetch(self._channels, channel)
        for summary in (self._wholes.value.sum, state.least, state.most):
            self._coder.code(summary)
        self._coder.code(state.previous - state.first)
