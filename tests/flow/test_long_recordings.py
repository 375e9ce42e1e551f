"""Answers for each utterance or window of a long recording or log."""

import numpy as np
import pytest
import soundfile

from spikewright import Flow, InputError, learn, load_design, predict
from spikewright.model.data.utterances import find_utterances

SPOKEN = {0.5: 300, 1.5: 900, 2.0: 900, 3.7: 300, 4.8: 2500}  # each start, and its pitch


def chirp(hertz, rate):
    time = np.arange(rate // 5) / rate
    return 0.4 * np.sin(2 * np.pi * hertz * (time + time**2)) * np.hanning(len(time))


def recording(rate, noise, spoken=SPOKEN):
    wave = np.random.default_rng(0).normal(0, noise, 5 * rate)
    for start, hertz in spoken.items():
        wave[round(start * rate) :][: rate // 5] += chirp(hertz, rate)
    return wave


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    pitches = np.tile([300, 900], 20)
    waves = np.array([chirp(hertz + n / 2, 8000) for n, hertz in enumerate(pitches)])
    waves += np.random.default_rng(0).normal(0, 0.002, waves.shape)
    folder = tmp_path_factory.mktemp("run")
    design = load_design("selective", ["data.rate=8000", "network.hidden=8"])
    Flow(design, folder, {"x": waves, "y": pitches}).train()
    return folder


@pytest.mark.parametrize(("rate", "noise"), [(8000, 0), (8000, 0.01), (22_050, 0.002)])
def test_each_utterance_has_its_time_and_label(run, tmp_path, rate, noise):
    wave = recording(rate, noise) + 0.1
    wave[3 * rate] += 0.5  # a click
    soundfile.write(tmp_path / "long.flac", np.stack([wave, wave], axis=1), rate)
    found = predict(run, tmp_path / "long.flac", each="utterance")
    assert found["start"] == pytest.approx(list(SPOKEN), abs=0.04)
    assert found["end"] == pytest.approx(np.add(list(SPOKEN), 0.2), abs=0.04)
    assert found["label"][:4].tolist() == [300, 900, 900, 300]
    assert found["unknown"][4]


def test_windows_cover_a_recording_and_equal_its_parts(run):
    wave = recording(8000, 0.002)
    found = predict(run, wave, each="window", hop=0.25)
    assert found["start"].tolist() == [*np.arange(20) / 4, 4.8]
    parts = np.array([wave[round(8000 * start) :][:1600] for start in found["start"]])
    alone = predict(run, parts - parts.mean(axis=1, keepdims=True), confidence=True)
    assert all(np.array_equal(found[name], column) for name, column in alone.items())
    assert predict(run, wave[:100], each="window")["end"].tolist() == [0.0125]


def test_the_commands_take_folders_silence_and_lessons(run, command, tmp_path, caplog):
    (tmp_path / "day").mkdir()
    soundfile.write(tmp_path / "day/a.wav", recording(8000, 0.002), 8000)
    soundfile.write(tmp_path / "day/hiss.wav", recording(8000, 0.1, {}), 8000)
    soundfile.write(tmp_path / "new.wav", recording(8000, 0.002, {1: 2500, 3: 2510}), 8000)
    assert len(predict(run, tmp_path / "day")) == 2
    assert "only the loudest 0.2 s is taken: 2" in caplog.text
    assert not len(predict(run, tmp_path / "day/hiss.wav", each="utterance")["label"])
    with pytest.raises(InputError, match="Nothing stands out"):
        learn(run, tmp_path / "day/hiss.wav", tmp_path / "no", labels="hiss", each="utterance")

    said = command("learn", run, "new.wav", "--each", "utterance", "--label", "bird", "-o", "wiser")
    assert "Samples learned: 2." in said
    command("predict", "wiser", "day", "--each", "utterance", "-o", "day.csv")
    head, *rows = (line.split(",") for line in (tmp_path / "day.csv").read_text().splitlines())
    assert head == ["file", "start", "end", "label", "confidence", "unknown"]
    assert [row[3] for row in rows] == ["300", "900", "900", "300", "bird"]
    assert {row[0] for row in rows} == {"a.wav"}


@pytest.mark.parametrize(
    ("wave", "options", "message"),
    [
        (np.ones(9000), {"each": "word"}, "no 'word'"),
        (np.ones(9000), {"each": "window", "hop": 0}, "no step"),
        (np.ones(9000), {"each": "window", "hop": np.nan}, "no step"),
        (np.ones(9000), {"each": "utterance", "hop": 1}, "Leave out --hop"),
        (np.ones(9000), {"hop": 1}, "with --each"),
        (np.ones((3, 9000)), {"each": "window"}, "no recording"),
        ([[1], [1, 2]], {"each": "window"}, "no recording"),
        ([], {"each": "window"}, "no recording"),
        (np.full(9000, np.nan), {"each": "window"}, "NaN"),
        ("absent.wav", {"each": "window"}, "does not exist"),
    ],
)
def test_a_wrong_request_is_explained(run, wave, options, message):
    with pytest.raises(InputError, match=message):
        predict(run, wave, **options)


def test_a_logs_windows_have_their_rows(tmp_path):
    log = tmp_path / "log.csv"
    rows = (f"{n % 3 + 9 * (n // 100)},{n % 2},{'ab'[n // 100]}\n" for n in range(200))
    log.write_text("x,y,label\n" + "".join(rows))
    keys = [f"data.source={log}", "data.window=8", "data.hop=4", "network.hidden=4"]
    Flow(load_design("selective", keys), tmp_path / "run").train()
    found = predict(tmp_path / "run", log, each="window", hop=60)
    assert found["start"].tolist() == [0, 60, 120, 180]
    assert found["label"].tolist() == ["a", "a", "b", "b"]
    with pytest.raises(InputError, match="Only sound"):
        predict(tmp_path / "run", log, each="utterance")


def test_a_short_gap_divides_only_what_is_too_long():
    powers = np.repeat([1, 1000, 1, 1000, 1, 1000, 1], [50, 30, 8, 30, 12, 30, 50]).astype(float)
    assert len(find_utterances(powers, window=100)) == 1
    assert find_utterances(powers, window=50) == [(47, 121), (127, 163)]
