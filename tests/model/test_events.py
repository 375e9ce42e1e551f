"""Address events: their files, their words, and the front end that counts them."""

import numpy as np
import pytest

import spikewright
from spikewright import Flow, InputError, load_design
from spikewright.model.data.events.reader import EventSensor
from spikewright.model.training.scenario import build_scenario

TONIC = [("x", "i2"), ("y", "i2"), ("p", "?"), ("t", "i8")]
LABELS = np.arange(48) % 2


def frames_of(path, frames):
    return EventSensor(34, 34, 0).samples([path], frames, path)[0]


def sweeps(fields=TONIC, tick=1):
    """A bar that crosses the sensor to the right or the left. Only time tells them apart."""
    generator = np.random.default_rng(0)
    recordings = [np.zeros(generator.integers(200, 400), fields) for _ in LABELS]
    for label, events in zip(LABELS, recordings, strict=True):
        times = np.sort(generator.integers(64_000, size=len(events)))
        events["t"] = (times + 10**9) * tick
        events["x"] = abs(63 * label - times // 1000)
        for name, end in {"y": 48, "p": 2}.items():
            if name in events.dtype.names:
                events[name] = generator.integers(end, size=len(events))
    return recordings


def test_events_by_hand(tmp_path):
    (tmp_path / "a.bin").write_bytes(bytes([3, 2, 0x80, 0, 1] * 2 + [33, 0, 0x04, 0x93, 0xE0]))
    counts = frames_of(tmp_path / "a.bin", 2).reshape(2, 2, 34, 34)
    assert (counts[0, 1, 2, 3], counts[1, 0, 0, 33], counts.sum()) == (2, 1, 3)
    (tmp_path / "a.bin").write_bytes(bytes(7))
    with pytest.raises(InputError, match="truncated"):
        frames_of(tmp_path / "a.bin", 2)


def test_an_overflow_marker_delays_later_events_and_is_no_spike(tmp_path):
    marker = [0, 240, 0, 0, 0]  # the times become 8,000, 8,193 and 16,385 µs
    events = [1, 0, 0, 0x1F, 0x40, *marker, 2, 0, 0, 0, 1, *marker, 3, 0, 0, 0, 1]
    (tmp_path / "a.bin").write_bytes(bytes(events))
    assert np.argwhere(frames_of(tmp_path / "a.bin", 4)).tolist() == [[1, 1], [2, 2], [3, 3]]


def test_the_counts_are_numpys_histogram(tmp_path):
    recordings = sweeps()
    arrays = {"x": recordings, "y": LABELS, "x_test": recordings[:4], "y_test": LABELS[:4]}
    scenario = build_scenario(
        Flow(load_design(None, ["data.duration=64000"]), tmp_path, arrays).design
    )
    levels = scenario.new_network().rule_input(scenario.test_samples)
    for events, found in zip(recordings, levels, strict=False):
        points = [events["t"] - events["t"][0], events["y"], events["x"], events["p"]]
        ranges = [(0, 64_000), (0, 48), (0, 64), (0, 2)]
        counts = np.histogramdd(points, (4, 6, 8, 2), ranges)[0].ravel()
        assert 128 <= found.max() <= 255
        assert np.array_equal(found[0], counts * found.max() / counts.max())


@pytest.mark.parametrize(
    ("fields", "tick"), [(TONIC, 1), ([("t", "f8"), ("x", "u2")], 1e-6)], ids=["camera", "cochlea"]
)
def test_a_list_a_folder_and_an_archive_give_one_result(fields, tick, tmp_path):
    recordings = sweeps(fields, tick)
    for number, (label, events) in enumerate(zip(LABELS, recordings, strict=True)):
        (tmp_path / "events" / str(label)).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "events" / str(label) / f"{number:02}.npy", events)
    from_list = Flow(load_design(), tmp_path / "a", {"x": recordings, "y": LABELS})
    from_folder = Flow(load_design(None, {"data.source": tmp_path / "events"}), tmp_path / "b")
    for flow in (from_list, from_folder):
        assert flow.train()["accuracy"] == 1
        assert flow.predict(recordings).tolist() == LABELS.tolist()
        assert flow.predict(recordings[1]).tolist() == [1]
        assert flow.predict(tmp_path / "events").tolist() == sorted(LABELS)
    for labelled in (tmp_path / "events", from_list.design.data.source):
        assert spikewright.evaluate(tmp_path / "b", labelled)["accuracy"] == 1
    with pytest.raises(InputError, match="in one unit"):
        from_list.predict(sweeps(fields, tick * 1000))
    with pytest.raises(InputError, match="trained on events"):
        from_list.predict(np.ones((2, 5)))


def test_long_recordings_are_thinned_and_other_rules_get_frames(tmp_path):
    arrays = {"x": sweeps(), "y": LABELS}
    thinned = Flow(load_design(None, ["data.window=100"]), tmp_path / "a", arrays).train()
    assert thinned["accuracy"] == 1
    assert any("thinned" in note for note in thinned["choices"])
    framed = Flow(load_design(None, ["rule.kind=class-means"]), tmp_path / "b", arrays)
    assert framed.train()["feature_shape"] == [3, 2 * 48 * 64]
    assert len(framed.predict(arrays["x"][:5])) == 5


@pytest.mark.parametrize(
    ("name", "value", "message"), [("x", -1, "from 0 to 2047"), ("t", np.nan, "finite")]
)
def test_a_bad_event_is_named(name, value, message, tmp_path):
    recordings = sweeps([("t", "f8"), ("x", "i2")])
    recordings[3][name][0] = value
    with pytest.raises(InputError, match=f"Sample 3.*{message}"):
        Flow(load_design(), tmp_path, {"x": recordings, "y": LABELS})


def test_n_mnist_with_default_keys(shared_data, tmp_path):
    assert Flow(load_design(None, ["data.source=n-mnist"]), tmp_path).train()["accuracy"] >= 0.88
