"""A trained network's later life, in the user's units and labels."""

import csv
import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

from spikewright import (
    Flow,
    InputError,
    estimate_energy,
    evaluate,
    forget,
    learn,
    load_checkpoint,
    load_design,
    predict,
    write_report,
)
from spikewright.steps.scores import area_under_roc

CENTRES = {
    "idle": (20, 1000, 0.1),
    "running": (60, 1010, 0.5),
    "worn": (40, 1040, 0.9),
    "jammed": (20, 1040, 0.5),
}
CHECKPOINT = "checkpoint.safetensors"


def readings(labels, count, seed=0):
    generator = np.random.default_rng(seed)
    states = np.tile(labels, count)
    values = np.array([CENTRES[each] for each in states])
    values += generator.normal(size=values.shape) * (1.5, 1.5, 0.03)
    table = pd.DataFrame(values.round(3), columns=["celsius", "hpa", "amps"])
    return table.assign(state=states)


def train(folder, source, *keys, preset="selective"):
    Flow(load_design(preset, [f"data.source={source}", *keys]), folder).train()
    return folder


def state_of(folder):
    return load_checkpoint(folder / CHECKPOINT).state()


@pytest.fixture
def run(tmp_path):
    readings(["idle", "running", "worn"], 60).to_csv(tmp_path / "pump.csv", index=False)
    keys = ["network.hidden=12", "network.spare_outputs=1", "hardware.lanes=4"]
    return train(tmp_path / "run", tmp_path / "pump.csv", *keys)


def test_the_commands_flag_learn_score_and_forget_a_class(run, command, tmp_path):
    readings(["jammed"], 5, seed=1).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    later = readings(list(CENTRES), 10, seed=2)
    later.to_csv(tmp_path / "later.csv", index=False)
    (tmp_path / "pump.csv").unlink()
    before = (run / CHECKPOINT).read_bytes()

    command("predict", run, "later.csv", "-o", "answers.csv", "--confidence")
    answers = pd.read_csv(tmp_path / "answers.csv")
    is_new = later.state == "jammed"
    assert list(answers) == ["label", "confidence", "unknown"]
    assert answers.unknown[is_new].all() and answers.unknown[~is_new].mean() < 0.1
    assert (answers.label == later.state)[~is_new].all()

    assert "New classes: jammed" in command("learn", run / CHECKPOINT, "new.csv", "-o", "wiser")
    assert "100.00% on 40" in command("evaluate", "wiser", "later.csv", "-o", "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["classes"] == list(CENTRES)
    assert scores["confusion_matrix"] == (10 * np.eye(4)).tolist()

    assert "Free outputs: 1" in command("forget", "wiser", "Idle", "-o", "less")
    scores = evaluate(tmp_path / "less", later)
    assert scores["accuracy"] == 0.75
    assert scores["accuracy_by_class"] == {"idle": 0, "running": 1, "worn": 1, "jammed": 1}
    assert scores["confidence"]["unseen_classes"] == ["idle"]
    assert scores["confidence"]["unseen_flagged"] == scores["confidence"]["area_under_roc"] == 1
    assert (run / CHECKPOINT).read_bytes() == before


def test_the_simulator_does_the_same(tiny_flow, tmp_path):
    flow = tiny_flow("selective", "network.hidden=7 network.top_k=2 hardware.lanes=3")
    flow.train()
    later = {"x": flow.scenario.test_features, "y": flow.scenario.test_targets + 1}
    found = {}
    for on in ("model", "simulator"):
        new = tmp_path / on
        learn(flow.folder.path, later, new, on=on)
        forget(new, 2, new, on=on, overwrite=True)
        answers = predict(new, later["x"], on, confidence=True, threshold=0.7)
        found[on] = [(new / CHECKPOINT).read_bytes(), answers, evaluate(new, later, on=on)]
    np.testing.assert_equal(found["simulator"], found["model"])


def test_a_label_that_does_not_take_is_named(run, tmp_path, caplog):
    learn(run, readings(["idle", "worn"], 1), tmp_path / "new", labels=["running", "worn"])
    assert "most samples of running still get another label" in caplog.text


def test_a_forgotten_class_leaves_no_trace_and_frees_its_output(run, tmp_path):
    life = forget(run, "running", tmp_path / "less")
    assert life["labels"] == ["idle", None, "worn"]
    state = state_of(tmp_path / "less")
    kept = state["class_sizes"].sum()
    assert kept == 12 - state_of(run)["class_sizes"][1] < 12
    assert not state["weights"][kept:].any()
    assert b"running" not in (tmp_path / "less" / CHECKPOINT).read_bytes()
    life = learn(tmp_path / "less", [[20, 1040, 0.5]], tmp_path / "more", labels=7)
    assert life["labels"] == ["idle", "7", "worn"]
    assert [change["step"] for change in life["history"]] == ["forget", "learn"]


def test_every_form_of_the_same_samples_teaches_the_same(run, tmp_path):
    table = readings(["jammed", "idle"], 3, seed=1)
    features = table.iloc[:, :3].to_numpy()
    names = table.state.to_numpy(str)
    np.savez(tmp_path / "both.npz", x_train=features, y_train=names, x_test=features, y_test=names)
    table.to_csv(tmp_path / "bare.csv", index=False, header=False)
    shouted = table.assign(state=table.state.replace("idle", " IDLE "))
    shouted.to_csv(tmp_path / "saved.csv", sep=";", decimal=",", encoding="utf-8-sig")
    learn(run, features, tmp_path / "arrays", labels=names.tolist())
    files = [tmp_path / name for name in ("both.npz", "bare.csv", "saved.csv")]
    for number, samples in enumerate([table, {"x": features, "y": names}, *files]):
        life = learn(run, samples, tmp_path / str(number))
        assert life["labels"] == list(CENTRES)
        np.testing.assert_equal(state_of(tmp_path / str(number)), state_of(tmp_path / "arrays"))


def test_a_later_run_says_which_to_price(run, tmp_path):
    forget(run, "worn", tmp_path / "less")
    with pytest.raises(InputError, match="Price the run that it"):
        estimate_energy(tmp_path / "less")


def test_one_row_is_enough(run, tmp_path):
    (tmp_path / "one.csv").write_text("celsius,hpa,amps,state\n20,1040,0.5,=jammed\n")
    learn(run, tmp_path / "one.csv", tmp_path / "new.safetensors")
    assert predict(tmp_path / "new.safetensors", [21, 1039, 0.5]).tolist() == ["=jammed"]


def test_printed_answers_are_csv_that_runs_no_formula(run, command, tmp_path):
    learn(run, [20, 1040, 0.5], tmp_path / "new", labels='=1+1,"x"')
    np.save(tmp_path / "one.npy", [20, 1040, 0.5])
    printed = command("predict", "new", "one.npy", "--threshold", "0.2")
    [row] = csv.DictReader(printed.splitlines())
    assert row["label"] == '\'=1+1,"x"' and row["unknown"] == "0"


def test_folders_of_images_with_names_among_numbers(tmp_path):
    def save(folder, label, column, count):
        (tmp_path / folder / label).mkdir(parents=True)
        for number in range(count):
            pixels = np.random.default_rng(number).integers(0, 30, (6, 6), np.uint8)
            pixels[:, column] = 250
            Image.fromarray(pixels).save(tmp_path / folder / label / f"{number}.png")

    for label in range(3):
        save("old", str(label), label, 12)
    save("new", "01", 1, 1)
    save("new", unicodedata.normalize("NFD", "café"), 5, 1)
    run = train(tmp_path / "run", tmp_path / "old", "network.hidden=12")
    assert learn(run, tmp_path / "new", tmp_path / "wiser")["labels"] == [0, 1, 2, "café"]
    assert predict(tmp_path / "wiser", tmp_path / "new").tolist() == ["1", "café"]
    assert evaluate(tmp_path / "wiser", tmp_path / "new")["accuracy"] == 1
    forget(tmp_path / "wiser", "café", tmp_path / "again")
    assert predict(tmp_path / "again", tmp_path / "new/01").tolist() == [1]


def test_sound_files_and_silence(tmp_path):
    def save(path, hertz, seed):
        path.parent.mkdir(parents=True, exist_ok=True)
        wave = np.sin(2 * np.pi * hertz * np.arange(1600) / 8000) * np.hanning(1600)
        noise = np.random.default_rng(seed).normal(0, 0.002, 1600)
        soundfile.write(path, 0.4 * wave + noise, 8000)

    for hertz in (300, 900):
        for number in range(12):
            save(tmp_path / f"old/{hertz} Hz/{number}.wav", hertz + 2 * number, number)
    save(tmp_path / "whistle.wav", 2500, 0)
    save(tmp_path / "silence.wav", 0, 0)
    run = train(tmp_path / "run", tmp_path / "old", "network.hidden=8")
    assert predict(run, tmp_path / "silence.wav", confidence=True)["unknown"].all()
    learn(run, tmp_path / "whistle.wav", tmp_path / "wiser", labels="whistle")
    assert predict(tmp_path / "wiser", tmp_path / "whistle.wav").tolist() == ["whistle"]
    assert evaluate(tmp_path / "wiser", tmp_path / "old")["accuracy"] == 1


def test_logs_are_cut_as_in_training(tmp_path):
    def log(*states):
        return pd.concat([readings([state], 80) for state in states]).eval("hpa = hpa - 1000")

    log("idle", "running", "worn").to_csv(tmp_path / "log.csv", index=False)
    run = train(tmp_path / "run", tmp_path / "log.csv", "data.window=8", "network.hidden=12")
    later = log("idle", "jammed")
    later.to_csv(tmp_path / "later.csv", index=False)
    life = learn(run, tmp_path / "later.csv", tmp_path / "file")
    assert life["history"][0]["samples"] == 2 * 19
    learn(run, later, tmp_path / "frame")
    np.testing.assert_equal(state_of(tmp_path / "frame"), state_of(tmp_path / "file"))
    assert evaluate(tmp_path / "file", later)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("samples", "labels", "message"),
    [
        ([[20, 1000, 0.1]] * 2, ["a", "b"], "room for 1 more.*spare_outputs = 2"),
        ([[20, 1000, 0.1]] * 2, ["idle"], "2 samples have 1 labels"),
        ([[20, 1000, 0.1]] * 2, ["idle", None], "missing value"),
        ([[20, 1000, 0.1]], None, "no labels"),
        ([[20, 1000, 0.1]], " ", "no label"),
        ([[20, 1000]], "idle", "shape"),
        ([[293, 100_000, 100]], "idle", "range is not that of training"),
        ("missing.csv", None, "does not exist"),
    ],
)
def test_bad_samples_teach_nothing(run, tmp_path, samples, labels, message):
    with pytest.raises(InputError, match=message):
        learn(run, samples, tmp_path / "new", labels=labels)
    assert not (tmp_path / "new").exists()


def test_what_was_learned_is_not_replaced_unasked(run, tmp_path):
    new = tmp_path / "new"
    for _ in range(2):
        learn(run, readings(["jammed"], 2), new)
    learned = state_of(new)
    flow = Flow(load_design(new / "design.toml"), new)
    for replace in (
        lambda: forget(run, "idle", new),
        lambda: forget(new, "idle", new),
        lambda: forget(new, "idle", run),
        lambda: forget(run, "idle", new / CHECKPOINT),
        flow.train,
    ):
        with pytest.raises(InputError, match="--overwrite"):
            replace()
    with pytest.raises(InputError, match="cannot take the scores"):
        evaluate(new, readings(["idle"], 2), new / "life.json", overwrite=True)
    np.testing.assert_equal(state_of(new), learned)
    flow.train(overwrite=True)
    assert not (new / "life.json").exists()
    np.testing.assert_equal(state_of(new), state_of(run))


def test_forgetting_needs_a_class_and_keeps_one(run, tmp_path):
    with pytest.raises(InputError, match=r"no class 'idol'\. It has idle, running, worn"):
        forget(run, "idol", tmp_path / "new")
    for label in ("idle", "worn"):
        forget(run, label, run, overwrite=True)
    with pytest.raises(InputError, match="last class"):
        forget(run, "running", tmp_path / "new")


@pytest.mark.parametrize("kind", ["selective", "positcl"])
def test_runs_of_format_version_1_go_on_learning(tmp_path, kind):
    run = shutil.copytree(Path(__file__).parent / "stored" / f"1-{kind}", tmp_path / "run")
    trained = json.loads((run / "train.json").read_text())
    samples = np.random.default_rng(0).random((4, *trained["feature_shape"]))
    samples *= max(trained["input_coding"]["full_scale"])
    label = trained["tasks"][0][0]
    learn(run, samples, tmp_path / "new", labels=label)
    assert state_of(tmp_path / "new")["samples_learned"] == state_of(run)["samples_learned"] + 4
    assert evaluate(tmp_path / "new", samples, labels=label)["samples"] == 4
    with pytest.raises(InputError, match=r"room for 0 more|cannot add a class"):
        learn(run, samples, tmp_path / "other", labels="new")


def test_a_class_between_two_others_is_unknown_among_few_inputs(tmp_path):
    """There, the neurons of a class together can explain nearly any sample."""
    generator = np.random.default_rng(0)
    labels = np.arange(600) % 3
    rows = np.array([2.0, 3, 4])[labels, None] * generator.normal(1, 0.06, (600, 6))
    old = labels != 1
    Flow(load_design(), tmp_path, {"x": rows[old][:300], "y": labels[old][:300]}).train()
    found = evaluate(tmp_path, rows[450:], labels=labels[450:])["confidence"]
    assert found["known_flagged"] <= 0.05 and found["unseen_flagged"] >= 0.9


def test_training_scores_each_class(run):
    trained = json.loads((run / "train.json").read_text())
    scores = trained["scores"]
    assert trained["held_out"]
    assert np.trace(scores["confusion_matrix"]) == trained["accuracy"] * trained["test_samples"]
    assert scores["samples_by_class"] == {"idle": 10, "running": 10, "worn": 10}
    assert scores["confidence"]["unseen_classes"] == ["worn"]
    assert sum(scores["confidence"]["unseen_histogram"]) == 10


def test_the_area_under_the_roc_is_the_share_of_pairs_in_order():
    known, unseen = np.random.default_rng(0).integers(0, 6, (2, 50)) + np.array([[1], [0]])
    pairs = known[:, None] - unseen
    assert area_under_roc(known, unseen) == pytest.approx(np.mean((pairs > 0) + (pairs == 0) / 2))


def test_the_report_shows_only_the_scores_of_its_checkpoint(run, tmp_path):
    page = write_report(run).read_text()
    assert "held out automatically" in page and "Confusion matrix" in page
    assert "a copy of the network forgot worn" in page

    hostile = "<script>$x$"
    later = readings(list(CENTRES), 5).replace("jammed", hostile)
    for number, source in enumerate([run, run / CHECKPOINT]):
        new = tmp_path / str(number)
        learn(source, later, new)
        page = write_report(new).read_text()
        assert "Learned 20 samples" in page and "Confusion matrix" not in page
        evaluate(new, later, new / "evaluate.json")
        page = write_report(new).read_text()
        assert "Confusion matrix" in page and "&lt;script&gt;" in page and "<script" not in page
    shutil.copy(run / CHECKPOINT, new)
    page = write_report(new).read_text()
    assert "evaluate.json is left out" in page and "Confusion matrix" not in page


@pytest.mark.parametrize(("classes", "has_matrix"), [(30, True), (300, False)])
def test_many_classes_are_scored_and_reported(tmp_path, classes, has_matrix):
    generator = np.random.default_rng(0)
    labels = np.tile(np.arange(classes), 3)
    features = generator.random((classes, 16))[labels] + generator.random((3 * classes, 16))
    keys = [f"network.hidden={classes}", "data.scenario=joint", "front_end.kind=none"]
    flow = Flow(load_design("selective", keys), tmp_path, {"x": features, "y": labels})
    scores = flow.train()["scores"]
    assert (scores["confusion_matrix"] is not None) == has_matrix
    page = flow.report().read_text()
    assert "Commonest mistakes" in page and ("Confusion matrix" in page) == has_matrix
