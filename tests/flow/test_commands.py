import json
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from spikewright import load_design
from spikewright.cli import app

TINY = [
    "--set",
    "network.hidden=20",
    "--set",
    "data.train_per_task=20",
    "--set",
    "data.test_per_task=10",
]


def read(path):
    return json.loads(path.read_text())


def test_the_whole_flow_on_real_digits(command, tmp_path):
    folder = tmp_path / "mon résultat"
    assert "Verilog equals the model" in command(
        "run", "positcl", "--set=network.hidden=48", "-o", folder
    )
    train, sim, energy = (read(folder / f"{step}.json") for step in ("train", "sim", "energy"))
    assert train["accuracy"] > 0.7
    assert (
        train["accuracy"]
        == (np.load(folder / "predictions.npy") == np.repeat(np.arange(10) % 2, 100)).mean()
    )
    assert np.shape(train["accuracy_matrix"]) == (5, 5)
    assert sim["passed"] and sim["comparisons"] > 150_000
    assert {path.stem for path in folder.glob("*.v")} == {
        f"positcl_{block}" for block in sim["blocks"]
    }
    assert set(energy["blocks"]) ^ set(sim["blocks"]) == {"control", "core"}
    assert sim["samples"] >= 16 and sim["cycles"] > 1_000_000  # so that it consolidates
    assert 1e6 < energy["inference_pj_per_sample"] < energy["train_pj_per_sample"] < 1e9
    page = (folder / "report.html").read_text()
    assert "bit-exact" in page and page.count("<img") == 3 and 'class="matrix"' in page
    assert not re.search(r'(src|href)="(?!data:)', page)

    command("energy", folder, "--technology", "ihp-130nm")
    command("report", folder)
    assert "RM_IHPSG13" in (folder / "report.html").read_text()


def test_the_default_is_the_selective_rule_at_a_thirtieth_of_positcls_energy(command, tmp_path):
    assert "Verilog equals the model" in command("run")
    train, sim, energy = (
        read(tmp_path / "runs/selective" / f"{s}.json") for s in ("train", "sim", "energy")
    )
    assert train["accuracy"] > 0.96
    rules = [check for name, check in sim["blocks"].items() if not name.startswith("front_end")]
    assert all(check["stimulus"].get("recorded", 1) for check in rules)
    command("train", "positcl", "--set", "data.train_per_task=64", "--set", "data.test_per_task=5")
    command("energy", "runs/positcl")
    command("report", "runs/selective", "runs/positcl")
    page = (tmp_path / "comparison.html").read_text()
    assert "<td>rule.kind</td><td>selective</td><td>positcl</td>" in page and "bit-exact" in page
    assert energy["technology"] == "ihp-130nm" and energy["warnings"] == []
    command("energy", "runs/selective", "--technology", "positcl-65nm")
    energy = read(tmp_path / "runs/selective/energy.json")
    assert (
        30 * energy["train_pj_per_sample"]
        < read(tmp_path / "runs/positcl/energy.json")["train_pj_per_sample"]
    )


def test_a_users_labels_come_back_and_stay_text(command, tmp_path):
    names = ["<script>alert(1)</script>", "$b^$"]
    rows = [f"{n % 2 * 9},{n % 3},{names[n % 2]}" for n in range(24)]
    (tmp_path / "my <data>.csv").write_text("\n".join(["a,b,label", *rows]))
    (tmp_path / "d.toml").write_text(
        'preset = "sa-snn"\n[data]\nsource = "my <data>.csv"\n[rule]\nkind = "class-means"'
    )
    assert "Accuracy 100.00%" in command("run", "d.toml", "-o", "run")
    assert set(np.load(tmp_path / "run" / "predictions.npy")) == set(names)
    page = (tmp_path / "run" / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and str(tmp_path) not in page


def test_a_finished_run_is_kept_and_never_mixed_with_another(command, tmp_path):
    command("train", *TINY, "-o", "run")
    assert "Training" not in command("train", *TINY, "-o", "run", "--reuse")
    before = (tmp_path / "run" / "train.json").read_bytes()
    assert "--overwrite" in command("train", *TINY, "--set", "seed=1", "-o", "run", status=2)
    assert (tmp_path / "run" / "train.json").read_bytes() == before
    command(
        "sim", *TINY, "--set", "formats.weight=posit6e1", "--block", "posit_decoder", "-o", "run"
    )
    command("report", "run")
    assert "bit-exact" not in (tmp_path / "run" / "report.html").read_text()
    command("train", *TINY, "--set", "seed=1", "-o", "run", "--overwrite")
    resolved = tmp_path / "run" / "design.toml"
    resolved.write_text(resolved.read_text().replace("hidden = 20", "hidden = 30"))
    assert "changed after training" in command("energy", "run", status=2)


def test_a_users_own_design_file_in_the_folder_is_kept(command, tmp_path):
    (tmp_path / "design.toml").write_text("seed = 4  # my note")
    for _ in range(2):
        command("train", "design.toml", *TINY, "-o", ".")
    assert (tmp_path / "design.original.toml").read_text() == "seed = 4  # my note"


def test_a_network_silenced_by_quantising_is_flagged(command):
    keys = ["formats.weight=fixed4f0", "formats.weight_scale=1", "rule.batches_per_task=2"]
    assert "silent on 100%" in command("train", "sa-snn", *TINY, *(f"--set={key}" for key in keys))


def test_a_failed_check_exits_with_one(command, tmp_path):
    (tmp_path / "wrong.v").write_text(
        "module positcl_posit_decoder(input [7:0] posit, output [15:0] fixed);"
        "assign fixed = 0; endmodule"
    )
    assert "fixed at cycle 1: Verilog gives 0, the model 1" in command(
        "sim", "positcl", "--rtl", "wrong.v", status=1
    )
    assert read(tmp_path / "runs" / "positcl" / "sim.json")["passed"] is False


def test_init_writes_a_design_that_reads_back_the_same(command, tmp_path):
    command("init", "positcl", "--set", "network.hidden=30")
    assert load_design(tmp_path / "design.toml") == load_design("positcl", ["network.hidden=30"])
    assert "--overwrite" in command("init", status=2)
    assert "hidden = 30  # Hidden neurons." in (tmp_path / "design.toml").read_text()


def test_predict_takes_new_samples_as_people_save_them(command, tmp_path):
    rows = [(n % 2 * 90 + n % 7, 5 - n % 2 * 4, n % 3, ["=cold", "hot"][n % 2]) for n in range(60)]
    lines = [",".join(map(str, row)) for row in rows]
    (tmp_path / "train.csv").write_text("\n".join(["Heat,Flow,Noise,Label", *lines]))
    command("train", "--set", "data.source=train.csv", "--set", "network.hidden=4", "-o", "run")
    (tmp_path / "mixed.csv").write_text("My log\n\nnoise;HEAT;id;flow\n1;93,5;1;1\n\n0;2;2;5\n")
    (tmp_path / "bare.txt").write_text("93 1 1\n2 5 0\n")
    np.save(tmp_path / "new.npy", [[93, 1, 1], [2, 5, 0]])
    for name in ("mixed.csv", "bare.txt", "new.npy"):
        assert command("predict", "run", name).split() == ["hot", "=cold"]
    command("predict", "run", "train.csv", "-o", "labels.csv")
    assert (tmp_path / "labels.csv").read_text().split() == ["label", *["'=cold", "hot"] * 30]


def test_doctor_and_a_missing_simulator(command, tmp_path):
    assert "Icarus Verilog version" in command("doctor")
    for arguments in ("doctor", "run"):
        assert "apt-get install iverilog" in command(arguments, status=2, PATH=str(tmp_path))


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import spikewright.cli", {"numpy", "numba", "amaranth", "pydantic", "matplotlib"}),
        ("import spikewright.flow; spikewright.load_design('sa-snn')", {"torch", "matplotlib"}),
    ],
)
def test_nothing_heavy_is_imported_before_it_is_needed(code, heavy):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not heavy & set(loaded.split())


def test_the_version_is_that_of_the_project(command):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert command("--version") == f"spikewright {project['version']}\n"


def test_every_command_has_a_benchmark():
    bench = runpy.run_path(str(Path(__file__).parents[2] / "bench" / "commands.py"))
    lines = [line for line, _ in bench["STEPS"]] + bench["SLOW"]
    assert {each.name for each in app.registered_commands} <= {line.split()[0] for line in lines}
