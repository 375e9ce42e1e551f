"""The model of the front end `filter-bank` for motion, muscle and other sensors' signals."""

import math

import numpy as np

from spikewright.model.chunks import map_rows
from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import kernel
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.columns.curves import VARYING_COLUMNS, TuningCurves
from spikewright.model.stages.filter_bank import units
from spikewright.model.stages.filter_bank.keys import FilterBankKeys
from spikewright.model.stages.shapes import SampleShape
from spikewright.model.stages.stage import Stage

DAMPING_SHIFT = 1  # the filters' Q is 2
WINDOWS = range(4, (1 << 16) + 1)  # so that a window's sum has 32 bits
SUMMARIES = 4  # of a channel's whole window: its sum, its least and greatest value, and its rise
_USUAL_SLICES = 16
_OCTAVES_A_BAND = 1.5
_LOWEST_CYCLES = 1.5  # in a window, of the lowest band
_LOWEST_TUNING = 1 / 128
_HIGHEST_TUNING = 1.25
_CLEARLY_SLOW = 3  # the variance of slices' means, over what white noise would give


@kernel
def _measure(windows: Array, tunings: Array, ends: Array, is_fast: Array) -> Array:
    """Samples × columns: each slice's measure of each channel, their summaries, and their bands."""
    count, _, channels = windows.shape
    bands = len(tunings)
    first_summary = len(ends) * channels
    first_band = first_summary + channels * SUMMARIES
    table = np.empty((count, first_band + channels * bands), np.int32)
    low = np.empty(bands, np.int64)
    band = np.empty(bands, np.int64)
    total = np.empty(bands, np.int64)
    for number in range(count):
        for channel in range(channels):
            signal = windows[number, :, channel]
            low[:] = band[:] = total[:] = 0
            first = previous = np.int64(signal[0])
            whole = 0
            for piece, end in enumerate(ends):
                pooled = 0
                for value in signal[ends[piece - 1] if piece else 0 : end]:
                    pooled += abs(value - previous) if is_fast[channel] else value
                    previous = value
                    for n in range(bands):
                        low[n], band[n] = units.resonate(
                            value - first, tunings[n], low[n], band[n], DAMPING_SHIFT
                        )
                        total[n] = units.rectify(total[n], band[n])
                if is_fast[channel]:
                    pooled = units.compress(pooled)
                table[number, piece * channels + channel] = pooled
                whole += pooled
            summaries = table[number, first_summary + channel * SUMMARIES :]
            summaries[0] = whole
            summaries[1] = signal.min()
            summaries[2] = signal.max()
            summaries[3] = previous - first
            for n in range(bands):
                table[number, first_band + channel * bands + n] = units.compress(total[n])
    return table


class SensorBank(Stage):
    """Each channel's course over a window, its range and its energy in each band, as tuning curves.

    The course of a slow channel, such as acceleration, is its sum in each slice of time. That of a
    fast one, such as a muscle's voltage, is its activity: the logarithm of how far it moved.

    Its input is the bytes of 16-bit values, low byte first: a row for each moment, and a column for
    each channel.

    Attributes:
        tunings: Each band's coefficient.
        ends: The row after each slice.
        is_fast: For each channel.
        coder: Has the range of each measure.
    """

    Keys = FilterBankKeys
    events = (VARYING_COLUMNS,)

    def __init__(self, design: Design, input: SampleShape) -> None:
        super().__init__(design, input)
        keys = design.front_end
        assert isinstance(keys, FilterBankKeys)
        rows = input.height
        if input.channels != 2 or rows not in WINDOWS:
            raise InputError(
                f"front_end.kind = 'filter-bank' takes windows of {WINDOWS[0]} to "
                f"{WINDOWS[-1]:,} moments, and a sample has {rows:,}. Give "
                "samples × time × channels, or change data.window."
            )
        slices = min(keys.slices or _USUAL_SLICES, 1 << (rows // 2).bit_length() - 1)
        self.ends = np.arange(1, slices + 1) * rows // slices
        lowest = np.clip(2 * np.pi * _LOWEST_CYCLES / rows, _LOWEST_TUNING, _HIGHEST_TUNING)
        bands = keys.bands or 1 + round(math.log2(_HIGHEST_TUNING / lowest) / _OCTAVES_A_BAND)
        tunings = np.geomspace(lowest, _HIGHEST_TUNING, bands) * 2**units.TUNING_FRACTION
        self.tunings = np.rint(tunings).astype(np.int64)
        self.is_fast = np.zeros(input.width, np.uint8)
        self.coder = TuningCurves(input.width * (slices + SUMMARIES + bands))
        self.arrays = {"knots": self.coder.knots, "is_fast": self.is_fast}
        self.output = SampleShape(channels=len(self.coder.knots) * self.coder.curves)

    def _as_windows(self, samples: Array) -> Array:
        values = np.ascontiguousarray(samples[:, 0]).view("<i2")
        return values.reshape(len(samples), self.input.height, self.input.width)

    def measure(self, samples: Array) -> Array:
        """Samples × columns: the numbers that the tuning curves code."""
        windows = self._as_windows(samples)
        return map_rows(_measure, windows, self.tunings, self.ends, self.is_fast)

    def calibrate(self, samples: Array) -> None:
        """Find the channels whose slices' means are no more than noise, and then all ranges."""
        length = self.ends[0]
        slices = self._as_windows(samples)[:, : length * len(self.ends)]
        for channel in range(self.input.width):
            values = slices[..., channel].reshape(-1, length)
            noise = values.var(axis=1, ddof=1).mean() / length
            self.is_fast[channel] = values.mean(axis=1).var() < _CLEARLY_SLOW * noise
        self.coder.calibrate(self.measure(samples))

    def forward(self, samples: Array) -> Array:
        """The curves that each window lights."""
        self.count(VARYING_COLUMNS, len(samples) * self.coder.varying_columns)
        return self.coder.light(self.measure(samples))

    def memories(self) -> list[Memory]:
        """The knots, and which channels are fast."""
        return [self.coder.memory, Memory("is_fast", len(self.is_fast), 1, 1)]
