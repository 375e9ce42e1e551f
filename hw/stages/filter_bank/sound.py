"""`filter-bank` for sound. It mirrors `model.stages.filter_bank.sound`."""

import numpy as np
from amaranth import Cat, Mux, Value, signed

from spikewright.hw.blocks.filter_bank import DRIVE
from spikewright.hw.blocks.logic import divide, held_below, look_up, named, times
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.ram import zero_if
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.filter_bank.filters import Filters, filter_blocks
from spikewright.hw.stages.streams import VALUE_BITS
from spikewright.hw.stages.word_stream import HalfWordBuffer, ShortPacketStage
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.filter_bank.sound import (
    DAMPING_SHIFT,
    NOISE_SHIFT,
    SOUND_RANGE,
    TAPS,
    SoundBank,
)
from spikewright.model.stages.stage import NONZERO_OUTPUTS


class SoundBankHardware(ShortPacketStage):
    """Filters each value of a sound as it arrives, and keeps only each frame's levels.

    A packet that ends early is followed by silence. Then the levels are pooled into slices.
    """

    model: SoundBank
    sample: HalfWordBuffer
    intake = HalfWordBuffer
    packet_unit = HalfWordBuffer.word_bytes

    @classmethod
    def blocks(cls, model: SoundBank) -> Builders:
        """The filter, and the logarithm."""
        return filter_blocks(model.framing.frame, DAMPING_SHIFT)

    def write_program(self) -> None:
        """A loop over the frames, and in each over the values of the sound."""
        program = self.program
        parts = self.parts
        frame, frames = self.model.framing
        self._bands = len(self.model.tunings)
        self._filters = Filters(self, self.model.tunings)
        self._compressor = parts.unit("compressor")
        bits = len(self._compressor.output.level)
        self._levels = parts.scratch("levels", frames * self._bands, bits)
        self._loudness = parts.scratch("loudness", frames, bits)
        self._place = program.register("place", range(frames * self._bands + 1))
        self._loudest = program.register("loudest", bits)
        self._quietest = program.register("quietest", bits)
        previous = program.register("previous_value", signed(16))
        drive = program.register("drive", DRIVE)
        program.set(self._place.eq(0), previous.eq(0))
        program.set(self._loudest.eq(0), self._quietest.eq(-1))
        with program.repeat("frame", frames) as number:
            with program.when(~self.sample.is_cut_short, program.count):
                with program.repeat("time", frame):
                    value = self.sample.next_word(program)
                    program.set(drive.eq(value - previous), previous.eq(value))
                    self._filters.step(drive)
                self._end_frame(number)

    def _end_frame(self, number: Value) -> None:
        program = self.program
        loudness = program.register("frame_loudness", len(self._loudest))
        program.set(loudness.eq(0))
        states = self._filters.states
        noise_levels = np.resize(self.model.noise_levels, 1 << bits_for(self._bands - 1))
        with program.each("compress", self._bands, spacing=2) as item:
            state = item.fetch(states, item["index"])
            item.write(states, item["index"], {"low": state.low, "band": state.band, "total": 0})
            heard = item.call(self._compressor, total=state.total).level
            excess = heard - look_up(self.m, "noise_level", noise_levels, item["index"])
            item["level"] = Mux(excess < 0, 0, excess[: len(heard)])
            item.tick()
            level = item["level"]
            item.write(self._levels, self._place, level)
            item.set(self._place.eq(self._place + 1))
            item.set_if(level > loudness, loudness.eq(level))
        program.tick()
        program.write(self._loudness, number, loudness)
        program.set_if(loudness > self._loudest, self._loudest.eq(loudness))
        program.set_if(loudness < self._quietest, self._quietest.eq(loudness))

    def write_ending(self) -> None:
        """Find the frames that have sound, pool them into slices, and send those."""
        program = self.program
        slices = self.model.output.height
        self._sum_bits = len(self._loudest) + bits_for(TAPS - 1)
        self._pooled = self.parts.scratch("pooled", self._bands, self._sum_bits)
        spectrum = {"level": signed(self._sum_bits + 1)}
        self._spectra = self.parts.scratch("spectra", slices * self._bands, spectrum)
        total = {"level": signed(self._sum_bits + 1 + bits_for(slices - 1))}
        self._band_totals = self.parts.scratch("band_totals", self._bands, total)
        self._slot = program.register("slot", range(slices * self._bands + 1))
        first, length = self._find_sound()
        # A tap's frame, as a distance from `first` with a fraction.
        fraction = (slices * TAPS).bit_length()
        position = program.register("tap_position", len(length) + fraction + 1)
        program.set(position.eq(length), self._slot.eq(0))
        with program.repeat("slice", slices) as number:
            mean = self._pool_slice(first + position[fraction:], position.eq(position + 2 * length))
            self._store_spectrum(mean, is_first=number == 0)
        self._send()

    def _find_sound(self) -> tuple[Value, Value]:
        """The first frame that has sound, and the number of frames from it to the last that has."""
        program = self.program
        frames = self.model.framing.frames
        threshold = program.register("sound_threshold", len(self._loudest))
        first = program.register("first_frame", range(frames + 1))
        length = program.register("sound_frames", range(frames + 1))
        spread = (self._loudest - self._quietest)[: len(threshold)]
        program.set(threshold.eq(self._quietest + spread[NOISE_SHIFT:]), length.eq(0))
        program.tick()
        near_peak = self._loudest - SOUND_RANGE
        program.set_if(near_peak > threshold, threshold.eq(near_peak))
        with program.each("find_sound", frames) as item:
            is_sound = item.fetch(self._loudness, item["index"]) >= threshold
            item.set_if(is_sound & (length == 0), first.eq(item["index"]), length.eq(1))
            item.set_if(is_sound & (length != 0), length.eq(item["index"] + 1 - first))
        program.tick()
        return first, length

    def _pool_slice(self, frame: Value, next_tap: object) -> Value:
        """Sum the taps' levels into `pooled`. Returns the mean of that over the bands."""
        program = self.program
        total = program.register("slice_total", self._sum_bits + bits_for(self._bands - 1))
        mean = program.register("slice_mean", self._sum_bits)
        program.set(total.eq(0))
        with program.repeat("tap", TAPS) as tap:
            program.set(self._place.eq(frame * self._bands), next_tap)
            with program.each("pool", self._bands, spacing=2) as item:
                item.read(self._levels, self._place + item["index"])
                so_far = zero_if(tap == 0, item.fetch(self._pooled, item["index"]))
                item.write(self._pooled, item["index"], so_far + self._levels.value)
                item.set(total.eq(total + self._levels.value))
        program.tick()
        program.set(mean.eq(divide(total, self._bands)))
        return mean

    def _store_spectrum(self, mean: Value, *, is_first: Value) -> None:
        with self.program.each("spectrum", self._bands, spacing=2) as item:
            item.read(self._band_totals, item["index"])
            level = named(self.m, "level", item.fetch(self._pooled, item["index"]) - mean)
            so_far = zero_if(is_first, self._band_totals.value).level
            item.write(self._band_totals, item["index"], {"level": so_far + level})
            item.write(self._spectra, self._slot, {"level": level})
            item.set(self._slot.eq(self._slot + 1))

    def _send(self) -> None:
        program = self.program
        slices = self.model.output.height
        program.set(self._slot.eq(0))
        with program.repeat("sent_slice", slices):
            with program.each("send", self._bands) as item:
                item["slot"] = self._slot
                item.set(self._slot.eq(self._slot + 1))
                item.read(self._spectra, self._slot)
                total = item.fetch(self._band_totals, item["index"]).level
                usual = times(total, 3).shift_right(slices.bit_length() + 1)
                item["contrast"] = self._spectra.value.level - usual
                item.tick()
                level = held_below(named(self.m, "size", abs(item["contrast"])), VALUE_BITS)
                with item.when(item["contrast"] != 0, event(NONZERO_OUTPUTS)):
                    self.emit(
                        item, {"index": Cat(item["contrast"] < 0, item["slot"]), "value": level}
                    )
