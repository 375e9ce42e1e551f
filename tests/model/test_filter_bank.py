"""The model of the front end `filter-bank`, against filter theory and what it must ignore."""

import numpy as np
import pytest
import soundfile

from spikewright import Flow, InputError, SampleShape, load_checkpoint, load_design
from spikewright.model.stages.filter_bank import units
from spikewright.model.stages.filter_bank.sensor import SensorBank
from spikewright.model.stages.filter_bank.sound import SoundBank, centre_frequencies


def bank(rate, window, *keys):
    design = load_design(None, ["front_end.kind=filter-bank", f"data.rate={rate}", *keys])
    return SoundBank(design, SampleShape(channels=2 * window))


def as_bytes(waves):
    return np.rint(np.atleast_2d(waves)).astype("<i2")[:, None].view(np.uint8)


def response(tunings, angles, q=8):
    """The transfer function of the difference and the filter, for each band at each angle."""
    f = tunings[:, None] / 2**units.TUNING_FRACTION
    delay = np.exp(-1j * angles)
    return f * (1 - delay) ** 2 / (1 - (2 - f * f - f / q) * delay + (1 - f / q) * delay**2)


@pytest.mark.parametrize("rate", [1000, 8000, 44_100])
def test_a_steady_tone_gives_the_levels_of_the_transfer_function(rate):
    stage = bank(rate, 4 * rate, "front_end.bands=12")
    angles = 2 * np.pi * centre_frequencies(12, rate)[[2, 6, 9]] / rate
    tones = 9000 * np.sin(angles[:, None] * np.arange(4 * rate))
    found = stage.spectrograms(as_bytes(tones))[:, -100:].mean(axis=1)
    sums = 9000 * abs(response(stage.tunings, angles)).T * 2 / np.pi * stage.framing.frame
    assert abs(found - 8 * np.log2(1 + sums / 8)).max() < 2.5
    assert found.argmax(axis=1).tolist() == [2, 6, 9]


@pytest.mark.parametrize("rate", [1000, 16_000, 192_000])
def test_no_sound_can_overflow_a_filter(rate):
    tunings = bank(rate, 100, "front_end.bands=64").tunings
    angles = 2 * np.pi * (np.arange(1 << 16) + 0.5) / (1 << 16)
    band = response(tunings, angles)
    delay = np.exp(-1j * angles)
    low = band * tunings[:, None] / 2**units.TUNING_FRACTION * delay / (1 - delay)
    worst_gain = max(abs(np.fft.ifft(each)).sum(axis=1).max() for each in (low, band))
    assert 10 < worst_gain < 0.9 * 2 ** (units.STATE_BITS - 16 - units.INPUT_SHIFT)


def test_the_logarithm_is_within_two_levels():
    totals = np.unique(np.geomspace(1, 2**34, 3000).astype(int))
    levels = np.array([units.compress(total) for total in totals.tolist()])
    assert units.compress(0) == 0 and (np.diff(levels) >= 0).all()
    assert abs(levels - 8 * np.log2(1 + totals / 8)).max() < 2


def test_volume_timing_and_pace_matter_far_less_than_the_sound():
    def glide(start, length, volume, pitches):
        phase = np.cumsum(np.linspace(*pitches, length))
        return np.pad(volume * np.sin(phase), (start, 8000 - start - length))

    alike = [(0, 3000, 20_000), (0, 3000, 500), (4000, 3000, 20_000), (800, 6000, 20_000)]
    sounds = [glide(*each, (0.4, 1.6)) for each in alike] + [glide(*alike[0], (1.6, 0.4))]
    levels = bank(8000, 8000).run(as_bytes(sounds), "inference")[:, 0].astype(float)
    levels /= np.linalg.norm(levels, axis=1, keepdims=True)
    *same, reversed_ = levels[1:] @ levels[0]
    assert min(same) > 0.9 and reversed_ < 0.6


def test_white_noise_is_level_in_all_bands():
    stage = bank(8000, 16_000)
    noise = np.random.default_rng(0).normal(0, 3000, 16_000)
    levels = stage.spectrograms(as_bytes(noise))[0].mean(axis=0)
    assert np.ptp(levels - stage.noise_levels) < 4 < 20 < np.ptp(levels)


def sensor_bank(rows, channels):
    design = load_design(
        None, ["front_end.kind=filter-bank", "front_end.mode=sensor", "front_end.slices=8"]
    )
    return SensorBank(design, SampleShape(rows, channels, 2))


def test_a_sensors_measures_are_its_sums_and_the_levels_of_the_transfer_function():
    stage = sensor_bank(4000, 1)
    angles = np.array([0.05, 0.3, 1.2])
    tones = np.rint(9000 * np.sin(angles[:, None] * np.arange(4000)))
    found = stage.measure(as_bytes(tones))
    assert np.array_equal(found[:, :8], tones.reshape(3, 8, 500).sum(axis=2))
    summaries = [
        tones.sum(axis=1),
        tones.min(axis=1),
        tones.max(axis=1),
        tones[:, -1] - tones[:, 0],
    ]
    assert np.array_equal(found[:, 8:12].T, summaries)
    gains = abs(response(stage.tunings, angles, q=2) / (1 - np.exp(-1j * angles))).T
    assert abs(found[:, 12:] - 8 * np.log2(1 + 9000 * gains * 2 / np.pi * 4000 / 8)).max() < 2.5


@pytest.mark.parametrize("rows", [4, 50, 65_536])
def test_no_signal_can_overflow_a_sensors_filter(rows):
    tunings = sensor_bank(rows, 1).tunings
    angles = 2 * np.pi * (np.arange(1 << 16) + 0.5) / (1 << 16)
    delay = np.exp(-1j * angles)
    band = response(tunings, angles, q=2) / (1 - delay)
    low = band * tunings[:, None] / 2**units.TUNING_FRACTION * delay / (1 - delay)
    worst_gain = max(abs(np.fft.ifft(each)).sum(axis=1).max() for each in (low, band))
    assert 1 < worst_gain < 2 ** (units.STATE_BITS - 17 - units.INPUT_SHIFT)


def test_a_slow_file_keeps_its_channels_and_their_strength(tmp_path):
    """As for muscles: noise about zero, whose strength in each channel is the class."""
    generator = np.random.default_rng(0)
    for number in range(72):
        strengths = [[0.02, 0.1, 0.02], [0.1, 0.02, 0.02], [0.04, 0.2, 0.04]][number % 3]
        signal = generator.normal(0, strengths, (generator.integers(90, 100), 3))
        signal[:, 2] += np.linspace(0, generator.random() / 2, len(signal))
        (tmp_path / "arm" / f"grip{number % 3}").mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "arm" / f"grip{number % 3}" / f"{number}.wav", signal, 200)
    flow = Flow(load_design(None, {"data.source": tmp_path / "arm"}), tmp_path / "run")
    assert flow.train()["accuracy"] == 1
    assert set(flow.predict(tmp_path / "arm" / "grip2")) == {"grip2"}
    state = load_checkpoint(tmp_path / "run" / "checkpoint.safetensors").state()
    assert state["front_end.is_fast"].tolist() == [1, 1, 0]


def test_silence_lights_nothing():
    assert not bank(8000, 800).run(as_bytes(np.zeros(800)), "inference").any()


@pytest.mark.parametrize(
    ("shape", "keys", "message"),
    [
        ((200,), "front_end.kind=filter-bank front_end.mode=sound", "with its data.rate"),
        ((200, 2), "front_end.kind=filter-bank front_end.mode=sound", "samples × time"),
        ((3, 2), "front_end.kind=filter-bank", "windows of 4 to"),
        ((200,), "data.rate=16", "kHz"),
        ((200,), "data.rate=8000 front_end.bands=8", "Set front_end.kind"),
    ],
)
def test_a_mistake_is_named(shape, keys, message, tmp_path):
    arrays = {"x": np.random.default_rng(0).random((24, *shape)), "y": np.arange(24) % 2}
    with pytest.raises(InputError, match=message):
        Flow(load_design(None, keys.split()), tmp_path, arrays).train()


def test_spoken_digits_with_default_keys(shared_data, tmp_path):
    design = load_design(None, {"data.source": shared_data / "spoken-digits"})
    result = Flow(design, tmp_path).train()
    assert result["accuracy"] > 0.95
    assert result["baselines"]["nearest_neighbour"]["accuracy"] > 0.9  # on the same levels
