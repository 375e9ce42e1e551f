"""The front end `filter-bank` in a core. It mirrors `model.stages.filter_bank.stage`."""

from functools import partial

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value, signed

from spikewright.hw.blocks.filter_bank import DRIVE, Compressor, Resonator
from spikewright.hw.blocks.logic import divide, look_up, named
from spikewright.hw.sequencer.parts import Builders, Parts
from spikewright.hw.sequencer.ram import zero_if
from spikewright.hw.sequencer.schedule import event
from spikewright.hw.stages.streaming import PieceBuffer, StreamingStage
from spikewright.hw.stages.streams import VALUE_BITS, StreamFormat
from spikewright.model.stages.activity import bits_for
from spikewright.model.stages.filter_bank.stage import (
    NOISE_SHIFT,
    NONZERO_OUTPUTS,
    SOUND_RANGE,
    TAPS,
    FilterBank,
)
from spikewright.model.stages.filter_bank.units import INPUT_SHIFT, STATE_BITS


class SoundBuffer(PieceBuffer):
    """A piece is the two bytes of one `value` of the sound."""

    def __init__(self, parts: Parts, source: StreamFormat) -> None:
        super().__init__(source, 2)
        self.value = Signal(signed(2 * VALUE_BITS), name="sound_value", reset_less=True)

    def store(self, m: Module, takes: Value, place: Value, value: Value) -> None:
        """Shift the byte in from the top."""
        with m.If(takes):
            m.d.sync += self.value.eq(Cat(self.value[VALUE_BITS:], value))


class FilterBankHardware(StreamingStage):
    """Filters each value of a sound as it arrives, and keeps only each frame's levels.

    One resonator serves all bands in turn, at two cycles each. Once the sound has ended, its levels
    are pooled into slices.
    """

    model: FilterBank
    sample: SoundBuffer
    intake = SoundBuffer

    @classmethod
    def blocks(cls, model: FilterBank) -> Builders:
        """The filter, and the logarithm."""
        total_bits = bits_for(model.framing.frame << STATE_BITS - 1 - INPUT_SHIFT)
        return {
            "resonator": partial(Resonator, total_bits=total_bits),
            "compressor": partial(Compressor, total_bits=total_bits),
        }

    def write_program(self) -> None:
        """A loop over the frames, and in each over the values of the sound."""
        program = self.program
        parts = self.parts
        frame, frames = self.model.framing
        self._bands = len(self.model.tunings)
        self._resonator = parts.unit("resonator")
        self._compressor = parts.unit("compressor")
        bits = len(self._compressor.output.level)
        state = dict(self._resonator.output.shape().members)
        self._filters = parts.scratch("filters", self._bands, state)
        self._levels = parts.scratch("levels", frames * self._bands, bits)
        self._loudness = parts.scratch("loudness", frames, bits)
        self._place = program.register("place", range(frames * self._bands + 1))
        self._loudest = program.register("loudest", bits)
        self._quietest = program.register("quietest", bits)
        self._previous = program.register("previous_value", self.sample.value.shape())
        program.set(self._place.eq(0), self._previous.eq(0))
        program.set(self._loudest.eq(0), self._quietest.eq(-1))
        with program.each("clear", self._bands) as item:
            item.write(self._filters, item["index"], 0)
        with program.repeat("frame", frames) as number:
            with program.when(~self.sample.is_cut_short, program.count):
                with program.repeat("time", frame):
                    with self.sample.next_piece(program):
                        self._filter_value()
                self._end_frame(number)

    def _filter_value(self) -> None:
        program = self.program
        drive = program.register("drive", DRIVE)
        program.set(drive.eq(self.sample.value - self._previous))
        program.set(self._previous.eq(self.sample.value))
        tunings = np.resize(self.model.tunings, 1 << bits_for(self._bands - 1))
        with program.each("band", self._bands, spacing=2) as item:
            item["tuning"] = look_up(self.m, "tuning", tunings, item["index"])
            before = item.fetch(self._filters, item["index"])
            state = {name: before[name] for name, _ in self._filters.shape}
            item.call(self._resonator, drive=drive, tuning=item["tuning"], **state)
            item.wait_for(self._filters)  # a cycle at most, for which the result still holds
            item.write(self._filters, item["index"], self._resonator.output.as_value())

    def _end_frame(self, number: Value) -> None:
        program = self.program
        loudness = program.register("frame_loudness", len(self._loudest))
        program.set(loudness.eq(0))
        with program.each("compress", self._bands, spacing=2) as item:
            state = item.fetch(self._filters, item["index"])
            item.write(
                self._filters, item["index"], {"low": state.low, "band": state.band, "total": 0}
            )
            level = item.call(self._compressor, total=state.total).level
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
                usual = item.fetch(self._band_totals, item["index"]).level
                item["contrast"] = self._spectra.value.level - usual.shift_right(
                    slices.bit_length()
                )
                item.tick()
                size = named(self.m, "contrast_size", abs(item["contrast"]))
                level = Mux(size[VALUE_BITS:].any(), 255, size[:VALUE_BITS])
                with item.when(item["contrast"] != 0, event(NONZERO_OUTPUTS)):
                    self.emit(
                        item, {"index": Cat(item["contrast"] < 0, item["slot"]), "value": level}
                    )
