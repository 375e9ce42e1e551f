"""The model of the front end `filter-bank` for sound."""

import math
from typing import NamedTuple

import numpy as np

from spikewright.model.chunks import map_rows
from spikewright.model.design.design import Design
from spikewright.model.design.keys import SOUND_RATE
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import inline, kernel
from spikewright.model.stages.filter_bank import units
from spikewright.model.stages.filter_bank.keys import FilterBankKeys
from spikewright.model.stages.shapes import SampleShape
from spikewright.model.stages.stage import NONZERO_OUTPUTS, PACKET_UNITS, Stage, count_units

DAMPING_SHIFT = 3  # the filters' Q is 8
TAPS = 8  # frames that are averaged into a slice
SOUND_RANGE = 4 << units.LOG_FRACTION  # a frame this far below the loudest is silence: 24 dB
NOISE_SHIFT = 2  # and so is one in the lowest quarter from the quietest to the loudest
HIGHEST_SHARE = 0.45  # of the rate
_USUAL_BANDS = 24
_USUAL_SLICES = 8
_LOWEST_HZ = 100
_FRAMES_A_SECOND = 100
_FRAMES_LIMIT = 256


class Framing(NamedTuple):
    """The sizes of the frames that a sound is cut into.

    Attributes:
        frame: The values of the sound that are summed into one frame.
        frames: The frames of a sample. Any values after the last whole one are not used.
    """

    frame: int
    frames: int


def centre_frequencies(bands: int, rate: int) -> Array:
    """In Hz, evenly spaced on the mel scale."""
    lowest = min(_LOWEST_HZ, rate / 40)
    return np.geomspace(700 + lowest, 700 + HIGHEST_SHARE * rate, bands) - 700


def _tunings_for(angles: Array) -> Array:
    """The tunings whose poles are nearest to these angles, in radians a value of the sound."""
    tunings = np.arange(1, 2 << units.TUNING_FRACTION)
    gains = tunings / 2**units.TUNING_FRACTION
    radii_squared = 1 - gains / 2**DAMPING_SHIFT
    poles = np.arccos(((1 + radii_squared - gains**2) / (2 * np.sqrt(radii_squared))).clip(-1, 1))
    return np.asarray(tunings[abs(poles - angles[:, None]).argmin(axis=1)])


def _noise_levels(tunings: Array) -> Array:
    """Each band's level for white noise, above the lowest band's."""
    gains = tunings[:, None] / 2**units.TUNING_FRACTION
    damping = gains / 2**DAMPING_SHIFT
    delay = np.exp(-1j * np.linspace(0, np.pi, 1 << 14))
    poles = 1 - (2 - gains**2 - damping) * delay + (1 - damping) * delay**2
    sizes = np.linalg.norm(gains * (1 - delay) ** 2 / poles, axis=1)
    return np.asarray(np.rint(np.log2(sizes / sizes.min()) * 2**units.LOG_FRACTION), np.int32)


@inline
def _listen(wave: Array, tunings: Array, framing: Framing, state: Array, levels: Array) -> None:
    """Fill `levels`, which is frames × bands, with each band's loudness."""
    low = state[0]
    band = state[1]
    total = state[2]
    state[:] = 0
    previous = 0
    for frame in range(framing.frames):
        for time in range(frame * framing.frame, (frame + 1) * framing.frame):
            drive = wave[time] - previous  # the difference lifts the weak high bands
            previous = wave[time]
            for n in range(len(tunings)):
                low[n], band[n] = units.resonate(drive, tunings[n], low[n], band[n], DAMPING_SHIFT)
                total[n] = units.rectify(total[n], band[n])
        for n in range(len(tunings)):
            levels[frame, n] = units.compress(total[n])
            total[n] = 0


@kernel
def _spectrograms(waves: Array, tunings: Array, framing: Framing) -> Array:
    levels = np.empty((len(waves), framing.frames, len(tunings)), np.int32)
    state = np.empty((3, len(tunings)), np.int64)
    for number in range(len(waves)):
        _listen(waves[number], tunings, framing, state, levels[number])
    return levels


def _pool(levels: Array, slices: int) -> Array:
    """Samples × slices × bands: sums of evenly spaced frames, from the first sound to the last."""
    loudness = levels.max(axis=2)
    loudest = loudness.max(axis=1, keepdims=True)
    quietest = loudness.min(axis=1, keepdims=True)
    above_noise = quietest + (loudest - quietest >> NOISE_SHIFT)
    is_sound = loudness >= np.maximum(loudest - SOUND_RANGE, above_noise)
    first = is_sound.argmax(axis=1)[:, None]
    length = is_sound.shape[1] - is_sound[:, ::-1].argmax(axis=1)[:, None] - first
    taps = slices * TAPS
    frames = first + (2 * np.arange(taps) + 1) * length // (2 * taps)
    tapped = np.take_along_axis(levels, frames[..., None], axis=1)
    return np.asarray(tapped.reshape(len(levels), slices, TAPS, levels.shape[2]).sum(axis=2))


def _contrast(pooled: Array) -> Array:
    """Less each slice's mean, which is its volume, and 3/4 of each band's, partly the room's."""
    _, slices, bands = pooled.shape
    spectra = pooled - pooled.sum(axis=2, keepdims=True) // bands
    return np.asarray(spectra - 3 * spectra.sum(axis=1, keepdims=True) // (4 * slices))


class SoundBank(Stage):
    """Band-pass filters, rectified and compressed, then pooled over the time that has sound.

    Its input is the bytes of 16-bit values, low byte first. Its output has a row for each slice of
    time, a column for each band, and two channels: how far that is above the usual, and below.

    Attributes:
        tunings: Each band's coefficient.
        noise_levels: What each band's level loses, so that white noise is level.
        framing: The sizes of its frames and slices.
    """

    Keys = FilterBankKeys
    events = (PACKET_UNITS, NONZERO_OUTPUTS)

    def __init__(self, design: Design, input: SampleShape) -> None:
        super().__init__(design, input)
        keys = design.front_end
        assert isinstance(keys, FilterBankKeys)
        rate = design.data.rate
        if rate < SOUND_RATE or input.time > 1 or input.inputs % 2:
            raise InputError(
                f"front_end.mode = 'sound' needs {SOUND_RATE:,} values a second or more. Give WAV "
                "or FLAC files, or an array of samples × time with its data.rate."
            )
        window = input.inputs // 2
        frame = min(max(rate // _FRAMES_A_SECOND, math.ceil(window / _FRAMES_LIMIT)), window)
        self.framing = Framing(frame, window // frame)
        bands = keys.bands or _USUAL_BANDS
        if bands < 2:
            raise InputError("front_end.bands = 1 gives a sound no spectrum. Use 2 or more.")
        self.tunings = _tunings_for(2 * np.pi * centre_frequencies(bands, rate) / rate)
        self.noise_levels = _noise_levels(self.tunings)
        self.output = SampleShape(keys.slices or _USUAL_SLICES, bands, 2)

    def spectrograms(self, samples: Array) -> Array:
        """Samples × frames × bands: each band's level in each frame, in eighths of an octave."""
        waves = np.ascontiguousarray(samples[:, 0]).view("<i2").astype(np.int32)
        return map_rows(_spectrograms, waves, self.tunings, self.framing)

    def forward(self, samples: Array) -> Array:
        """The pooled spectrogram of each sound."""
        self.count(PACKET_UNITS, count_units(np.ascontiguousarray(samples[:, 0]).view("<i2")))
        whitened = np.maximum(self.spectrograms(samples) - self.noise_levels, 0)
        contrast = _contrast(_pool(whitened, self.output.height))
        levels = np.stack([contrast, -contrast], axis=-1).clip(0, 255)
        self.count(NONZERO_OUTPUTS, int(np.count_nonzero(levels)))
        return levels.reshape(len(samples), 1, self.output.inputs)
