"""Logs with a label a row, cut into windows."""

import numpy as np
import pytest
from PIL import Image

from spikewright import Flow, InputError, load_design, predict
from spikewright.model.data.sources import load_dataset
from spikewright.model.training.scenario import build_scenario


def write_log(path, stretches, seed=0, order="time,x,y,activity"):
    """`stretches` has each activity and its rows. No two rows have the same `x`."""
    generator = np.random.default_rng(seed)
    labels = np.repeat(*zip(*stretches, strict=True))
    columns = {
        "time": 1_700_000_000_000 + 10 * np.arange(len(labels)),
        "x": generator.normal(size=len(labels)),
        "y": generator.normal(size=len(labels)) + 4 * (labels == "walk"),
        "activity": labels,
    }
    rows = zip(*(columns[name] for name in order.split(",")), strict=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([order, *(",".join(map(str, row)) for row in rows)]))
    return np.stack([columns["x"], columns["y"]], axis=1)


def design_of(source, **keys):
    return load_design(None, {"data.source": source} | {f"data.{k}": v for k, v in keys.items()})


def test_no_window_spans_two_files_or_two_labels(tmp_path):
    first = write_log(tmp_path / "Train/a.csv", [("sit", 25), ("walk", 22)])
    second = write_log(tmp_path / "Train/more/b.csv", [("walk", 13)], 1, "activity,y,x,time")
    write_log(tmp_path / "Train/short.csv", [("walk", 9)], 2)
    write_log(tmp_path / "Test/c.csv", [("sit", 10)], 3)
    (tmp_path / "Train/README.txt").write_text("Recorded on a wrist.")
    dataset = load_dataset(design_of(tmp_path, window=10).data)
    expected = [first[n : n + 10] for n in (0, 5, 10, 15, 25, 30, 35)] + [second[:10]]
    assert np.array_equal(dataset.train.features, expected)
    assert dataset.train.labels.tolist() == ["sit"] * 4 + ["walk"] * 4
    assert dataset.test.labels.tolist() == ["sit"]
    assert "leaves out 1 in which the label changes" in dataset.notes[-1]


def test_each_log_may_hold_one_class_in_its_own_spelling(tmp_path):
    for number, label in enumerate(["sit", "Walk", "walk", "walk"]):
        write_log(tmp_path / f"{number}.csv", [(label, 20)], number)
    dataset = load_dataset(design_of(tmp_path, window=20).data)
    assert dataset.train.labels.tolist() == ["sit", "walk", "walk", "walk"]


@pytest.mark.parametrize("evaluate_on", ["test", "validation"])
def test_no_row_is_on_both_sides_of_an_automatic_split(evaluate_on, tmp_path):
    write_log(tmp_path / "log.csv", [("sit", 200), ("walk", 150), ("sit", 60), ("walk", 90)])
    design = design_of(tmp_path / "log.csv", window=20, hop=3, evaluate_on=evaluate_on)
    scenario = build_scenario(design)
    assert len(scenario.train_features) > 3 * len(scenario.test_features) > 30
    assert not np.isin(scenario.test_features[..., 0], scenario.train_features[..., 0]).any()


def test_predict_answers_for_each_window_of_a_log(tmp_path):
    write_log(tmp_path / "log.csv", [("sit", 300), ("walk", 300)])
    Flow(design_of(tmp_path / "log.csv", window=8, hop=8), tmp_path / "run").train()
    rows = write_log(tmp_path / "new/day.csv", [("walk", 16), ("sit", 11)], 5, "y,time,x")
    for source in (tmp_path / "new/day.csv", tmp_path / "new", rows, rows[:24].reshape(3, 8, 2)):
        assert predict(tmp_path / "run", source).tolist() == ["walk", "walk", "sit"]
    Image.new("L", (2, 8)).save(tmp_path / "photo.png")
    with pytest.raises(InputError, match="like those of training"):
        predict(tmp_path / "run", tmp_path / "photo.png")
    with pytest.raises(InputError, match="a window needs 8"):
        predict(tmp_path / "run", rows[:5])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"window": 50}, "no 50 rows in a row have one label"),
        ({"window": 28, "hop": 1}, "overlap"),
        ({"hop": 5}, "data.hop is for logs"),
    ],
)
def test_a_mistake_is_named(keys, message, tmp_path):
    write_log(tmp_path / "log.csv", [("sit", 30), ("walk", 30)])
    with pytest.raises(InputError, match=message):
        build_scenario(design_of(tmp_path / "log.csv", **keys))
