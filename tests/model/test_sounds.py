"""Folders of sound files, as people record them."""

import wave

import numpy as np
import pytest
import soundfile

from spikewright import Flow, InputError, load_checkpoint, load_design, predict
from spikewright.model.data.sources import load_dataset


def tone(hertz, rate, seconds=0.2):
    time = np.arange(round(rate * seconds)) / rate
    return 0.5 * np.sin(2 * np.pi * hertz * time) * np.hanning(len(time))


def save(path, sound, rate, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound, rate, subtype)


def read(folder, **keys):
    keys = {f"data.{key}": value for key, value in keys.items()}
    return load_dataset(load_design(None, {"data.source": folder} | keys).data)


def test_every_way_to_save_a_sound_gives_its_values(tmp_path):
    with wave.open(str(tmp_path / "by_hand.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes((tone(440, 8000) * 32768).astype("<i2").tobytes())
    save(tmp_path / "a/deep.flac", tone(440, 8000), 8000, "PCM_24")
    (tmp_path / "by_hand.wav").rename(tmp_path / "a/BY_HAND.WAV")
    save(tmp_path / "a/offset.wav", tone(440, 8000) + 0.2, 8000, "FLOAT")
    save(tmp_path / "b/shallow.wav", tone(440, 8000), 8000, "PCM_U8")
    save(tmp_path / "b/stereo.wav", tone(440, 8000)[:, None] * [1.5, 0.5], 8000)
    save(tmp_path / "b/fast.wav", tone(440, 44_100) + tone(9000, 44_100) / 2, 44_100)
    dataset = read(tmp_path)
    assert abs(dataset.train.features - tone(440, 8000)).max() < 0.01
    assert dataset.choices == {"rate": 8000, "window": 1600}
    assert dataset.notes[1:] == [
        "Recordings converted from another rate: 1.",
        "Recordings mixed to one channel: 1.",
    ]


def test_a_long_recording_gives_its_loudest_part_and_a_short_one_is_padded(tmp_path):
    save(tmp_path / "a/long.wav", np.pad(tone(440, 8000), (9000, 5000)), 8000)
    save(tmp_path / "b/short.wav", tone(440, 8000, 0.1), 8000)
    long, short = read(tmp_path, window=2000).train.features
    assert (long**2).sum() == pytest.approx((tone(440, 8000) ** 2).sum(), rel=0.01)
    assert short[:800].any() and not short[800:].any()


@pytest.mark.parametrize("length", [0, 30, 44])
def test_a_damaged_or_empty_recording_is_named(length, tmp_path):
    path = tmp_path / "a/cut.wav"
    save(path, tone(440, 8000), 8000)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=r"cut\.wav"):
        read(tmp_path)


def test_a_network_learns_from_folders_and_classifies_files_at_any_rate(tmp_path):
    for number in range(9):
        for name, hertz in (("low", 300), ("high", 1500)):
            sound = tone(hertz + 5 * number, 48_000, 0.1 + number / 50)
            save(tmp_path / f"sounds/{name}/{number}.wav", sound, 48_000)
    result = Flow(load_design(None, {"data.source": tmp_path / "sounds"}), tmp_path / "run").train()
    assert result["accuracy"] == 1
    network = load_checkpoint(tmp_path / "run/checkpoint.safetensors")
    assert (network.design.front_end.kind, network.design.data.rate) == ("filter-bank", 16_000)
    save(tmp_path / "new/a.flac", tone(1520, 8000) / 4, 8000)
    save(tmp_path / "new/b.wav", np.pad(tone(310, 22_050), 30_000), 22_050)
    assert predict(tmp_path / "run", tmp_path / "new").tolist() == ["high", "low"]
    floats = tone(310, 16_000, 0.3)
    assert predict(tmp_path / "run", floats).tolist() == ["low"]
    with pytest.raises(InputError, match="units of the training data"):
        predict(tmp_path / "run", floats * 32768)


def test_a_core_for_another_rate_is_another_core():
    designs = [load_design(None, ["front_end.kind=filter-bank", f"data.rate={n}000"]) for n in "89"]
    assert designs[0].circuit != designs[1].circuit
    assert designs[0].fingerprint != designs[1].fingerprint
