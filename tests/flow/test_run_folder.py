"""Nothing in a run's folder is lost, and a report vouches only for what is there."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import spikewright
from spikewright import Flow, InputError, load_design
from spikewright.runs.owned_files import OwnedFolder

ROOT = Path(__file__).parents[2]
CORE = "selective_core.v"


def write_table(path, labels=("idle", "walk", "run"), scale=1, columns="abc"):
    generator = np.random.default_rng(0)
    rows = [",".join([*columns, "label"])]
    for number in range(90):
        place = number % len(labels)
        values = scale * (10 + 3 * place + generator.normal(0, 0.3, len(columns)))
        rows.append(",".join([*map(str, values), labels[place]]))
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(rows))
    return path


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "private" / "log.csv")


@pytest.fixture
def flow_of(tmp_path, table):
    def make(*keys, folder="run"):
        keys = [f"data.source={table}", "network.hidden=6", "hardware.lanes=2", *keys]
        return Flow(load_design(ROOT / "tests/plain.toml", keys), tmp_path / folder)

    return make


@pytest.fixture
def checked(flow_of):
    """A trained run whose core is written and checked."""
    flow = flow_of()
    flow.train()
    flow.verilog(["core"])
    assert flow.sim(["core"], samples=4)["passed"]
    assert "bit-exact" in flow.report().read_text()
    return flow.folder.path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def learn_more(folder, table):
    with spikewright.connect(folder / "checkpoint.safetensors") as learner:
        learner.learn(learner.codebook.encode(table), np.zeros(90, int))
        learner.save(folder / "checkpoint.safetensors")
    return (folder / "checkpoint.safetensors").read_bytes()


def test_an_edited_core_stays_and_is_the_one_that_is_checked(checked, flow_of):
    edited = (checked / CORE).read_text() + "// my macros\n"
    (checked / CORE).write_text(edited)
    assert "bit-exact" not in flow_of().report().read_text()
    flow_of().verilog(["core"])
    assert flow_of().sim(["core"], samples=4)["passed"]
    assert "bit-exact" in flow_of().report().read_text()
    with pytest.raises(InputError, match="has changed since"):
        flow_of("hardware.lanes=1").verilog(["core"])
    assert (checked / CORE).read_text() == edited
    (checked / CORE).write_text("garbage")
    assert not flow_of().sim(["core"], samples=4)["passed"]
    assert not (checked / "report.html").exists()
    assert "FAILED" in flow_of().report().read_text()


def test_a_check_of_another_core_is_left_out(checked, flow_of, table):
    flow_of("hardware.lanes=1").verilog(["core"])
    assert "bit-exact" not in spikewright.write_report(checked).read_text()
    assert flow_of().sim(["core"], samples=4)["passed"]  # which brings the file up to date
    assert "bit-exact" in spikewright.write_report(checked).read_text()
    write_table(table, ("idle", "walk", "run", "jump"), columns="abcd")
    flow_of().train(overwrite=True)
    page = spikewright.write_report(checked).read_text()
    assert "bit-exact" not in page
    assert "sim.json is left out" in page


def test_energy_under_other_keys_or_prices_is_left_out(flow_of, tmp_path):
    prices = shutil.copy(ROOT / "energy/technologies/cacti-65nm.toml", tmp_path / "mine.toml")
    flow = flow_of(f"energy.technology={prices}")
    design = flow.folder.path / "design.toml"
    for file, old, new in ((design, "= 50.0", "= 5.0"), (prices, "name =", "# Mine\nname =")):
        flow.train(reuse=True)
        spikewright.estimate_energy(flow.folder.path)
        assert "Not estimated" not in flow.report().read_text()
        file.write_text(file.read_text().replace(old, new, 1))
        assert "Not estimated" in flow.report().read_text()


def test_later_learning_is_never_lost_nor_given_the_old_figures(flow_of, table):
    flow = flow_of()
    flow.energy()
    later = learn_more(flow.folder.path, table)
    page = flow.report().read_text()
    assert "Accuracy<b>" not in page
    assert "Not estimated" in page
    assert "not of it" in flow.train(reuse=True)["warnings"][0]
    for step in (flow.train, flow.run, flow.energy):
        with pytest.raises(InputError, match="has changed since"):
            step()
    flow.train(overwrite=True)
    assert (flow.folder.path / "checkpoint.original.safetensors").read_bytes() == later


@pytest.mark.parametrize(
    "change", [{"labels": ("idle", "walk", "sprint")}, {"scale": 1 / 1024}, {"columns": "abd"}]
)
def test_reuse_sees_any_change_to_the_data(flow_of, table, change):
    flow_of().train()
    write_table(table, **change)
    with pytest.raises(InputError, match="on other data"):
        flow_of().train(reuse=True)


def test_a_users_own_files_are_kept(flow_of, table, tmp_path, command):
    folder = tmp_path / "run"
    folder.mkdir()
    (folder / "report.html").write_text("mine")
    for number, name in enumerate(["design.original.toml", "design.original-2.toml"]):
        (folder / "design.toml").write_text(f"seed = {number}")
        flow_of().train()
        assert (folder / name).read_text() == f"seed = {number}"
    for step in (flow_of().report, flow_of().run):
        with pytest.raises(InputError, match="was not written by Spikewright"):
            step()
    assert (folder / "report.html").read_text() == "mine"
    samples = shutil.copy(table, tmp_path / "new.csv")
    before = table.read_bytes()
    assert "--overwrite" in command("predict", folder, samples, "-o", table, status=2)
    assert table.read_bytes() == before
    command("predict", folder, samples, "-o", "labels.csv")
    np.save(tmp_path / "one.npy", [10, 10, 10])
    command("predict", folder, "one.npy", "-o", "labels.csv")
    assert (tmp_path / "labels.csv").read_text().split() == ["label", "idle"]


@pytest.mark.parametrize("method", ["write_bytes", "replace"])
def test_a_failure_at_any_write_leaves_one_whole_set(tmp_path, monkeypatch, method):
    real = getattr(Path, method)
    outcomes = set()
    for failing in range(5):
        folder = OwnedFolder(tmp_path / str(failing))
        folder.put({"a": "old", "b": "old", "c": "old"})
        calls = iter(range(99))

        def fail(path, argument, calls=calls, failing=failing):
            if next(calls) == failing:
                raise OSError("No space left on device")
            return real(path, argument)

        with monkeypatch.context() as patch, pytest.raises(OSError):
            patch.setattr(Path, method, fail)
            folder.put({"a": "new", "b": "new"}, ["c"])
            raise OSError("It came through")
        reopened = OwnedFolder(folder.path)
        found = contents(folder.path)
        del found["files.json"]
        assert found in ({"a": b"old", "b": b"old", "c": b"old"}, {"a": b"new", "b": b"new"})
        assert {reopened.status(name) for name in found} == {"ours"}
        outcomes.add(found["a"])
    assert outcomes == {b"old", b"new"}


def test_a_run_holds_no_sample_file_and_no_machine_path(flow_of, tmp_path):
    prices = shutil.copy(ROOT / "energy/technologies/cacti-65nm.toml", tmp_path / "mine.toml")
    flow = flow_of(f"energy.technology={prices}")
    flow.energy()
    flow.report()
    found = contents(flow.folder.path)
    assert "samples.safetensors" not in found
    assert [name for name, content in found.items() if bytes(tmp_path) in content] == []
    assert [name for name, content in found.items() if b"private" in content] == ["design.toml"]


def test_a_run_on_arrays_moves_and_repeats(tmp_path, blobs):
    first = Flow(load_design(None, ["network.hidden=8"]), tmp_path / "here", blobs).train()
    moved = (tmp_path / "here").rename(tmp_path / "there")
    design = load_design(moved / "design.toml")
    assert Flow(design, moved).train(reuse=True) == first
    assert Flow(design, tmp_path / "again").train()["made_from"] == first["made_from"]


def test_a_checkpoint_is_enough_to_predict(flow_of, table, tmp_path):
    flow = flow_of()
    labels = flow.predict(table)
    alone = shutil.move(flow.folder.path / "checkpoint.safetensors", tmp_path)
    assert (
        spikewright.predict(alone, table).tolist()
        == labels.tolist()
        == ["idle", "walk", "run"] * 30
    )


def test_choices_are_said_and_recorded(flow_of, caplog):
    caplog.set_level("INFO")
    flow = flow_of()
    choices = flow.train()["choices"]
    assert all(choice in caplog.text for choice in choices)
    assert "front end is 'columns'" in caplog.text
    resolved = load_design(flow.folder.path / "design.toml")
    assert resolved.front_end.kind == "columns"
    assert resolved.data.label_column == "label"
    assert Flow(resolved, flow.folder.path).train(reuse=True)["choices"] == choices


def test_samples_in_other_units_are_refused(flow_of, tiny_flow):
    with pytest.raises(InputError, match=r"range is not that of training: 'b' is about 1e\+04"):
        flow_of().predict([[10, 10_000, 10]] * 20)
    assert flow_of().predict([[16, 10_000, 16]]).tolist() == ["run"]
    images = tiny_flow("selective", folder="images")
    with pytest.raises(InputError, match="range is not that of training"):
        images.predict(images.scenario.test_features / 1000)


def test_shared_outputs_give_the_users_labels_or_say_what_they_mean(tmp_path, blobs, caplog):
    design = load_design("positcl", ["network.hidden=8", "network.steps=20"])
    pair = {"x": blobs["x_train"], "y": blobs["y_train"] % 2 + 1}
    assert set(Flow(design, tmp_path / "pair", pair).predict(pair["x"])) <= {1, 2}
    assert "means" not in caplog.text
    Flow(design, tmp_path / "four", blobs).predict(pair["x"])
    assert "0 means 0 or 2; 1 means 1 or 3" in caplog.text


def test_a_task_with_no_test_sample_has_no_score(tmp_path, blobs):
    tested = blobs["y_test"] > 1
    data = blobs | {"x_test": blobs["x_test"][tested], "y_test": blobs["y_test"][tested]}
    flow = Flow(load_design(None, ["network.hidden=8"]), tmp_path, data)
    assert flow.train()["accuracy"] == 1
    assert json.loads((tmp_path / "train.json").read_text())["accuracy_matrix"][-1] == [None, 1]
    assert "not tested" in flow.report().read_text()


def test_gates_are_priced_without_the_data_and_it_says_so(flow_of, table):
    flow = flow_of("front_end.kind=none", "hardware.host_ports=false")
    library = ROOT / "tests/energy/toy.lib"
    real = flow.energy(library)
    table.unlink()
    made_up = spikewright.estimate_energy(flow.folder.path, library)
    assert "random samples" in made_up["warnings"][0]
    assert "random samples" not in str(real["warnings"])
    assert made_up["inference_pj_per_sample"] == pytest.approx(real["inference_pj_per_sample"], 0.2)


def test_a_released_run_is_replaced_without_loss(tmp_path):
    folder = shutil.copytree(ROOT / "tests/flow/stored/1-selective", tmp_path / "run")
    (folder / "report.html").write_text("perhaps mine")
    before = contents(folder)
    design = load_design(folder / "design.toml")
    assert Flow(design, folder).train(reuse=True)["format_version"] == 1
    assert contents(folder) == before
    Flow(load_design(design, ["hardware.lanes=2"]), folder).train(reuse=True)
    assert len(spikewright.predict(folder, np.full((1, 784), 200))) == 1
    flow = Flow(load_design(design, ["seed=1"]), folder)
    flow.train(overwrite=True)
    flow.report()
    after = contents(folder)
    assert after["checkpoint.original.safetensors"] == before["checkpoint.safetensors"]
    assert after["report.original.html"] == b"perhaps mine"
    assert "samples.safetensors" not in after


def test_opening_a_folder_removes_nothing_outside_it(tmp_path):
    (mine := tmp_path / "mine.txt").write_text("mine")
    (unfinished := tmp_path / "received/.whole-0").mkdir(parents=True)
    (unfinished / "removals.json").write_text('["../mine.txt"]')
    with pytest.raises(InputError, match="outside it"):
        OwnedFolder(tmp_path / "received")
    assert mine.exists()


def test_a_report_leaves_to_the_host_only_what_the_core_lacks(tiny_flow):
    flow = tiny_flow("selective", "front_end.kind=columns")
    flow.train()
    page = flow.report().read_text()
    assert "The host sends each value as a whole number of 32 bits." in page
    assert "The front end columns is in the core" in page
