import json
import multiprocessing
import os
import random
import resource
import shutil
import site
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import spikewright
from spikewright import Flow, InputError, load_design
from spikewright.model.stages.checkpoint import read_arrays
from spikewright.steps import train as training

ROOT = Path(__file__).parents[2]
PARTS = ("energy", "hw", "model", "sim")  # the folders that spikewright/ links to
TRAIN = ["train", "positcl", "--set", "network.hidden=30", "--set", "data.train_per_task=100"]


def start(folder, *arguments, **options):
    command = [sys.executable, "-m", "spikewright", *arguments]
    return subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def results(folder):
    state, _ = read_arrays(folder / "checkpoint.safetensors")
    files = [(folder / name).read_bytes() for name in ("train.json", "predictions.npy")]
    return files, {name: array.tobytes() for name, array in state.items()}


def test_twenty_kills_give_twenty_identical_results(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    monkeypatch.setattr(training, "_SAVING_SHARE", 1e9)  # so that kills also land in the writes
    design = load_design("positcl", TRAIN[3::2])
    for _ in range(2):  # the first loads the kernels
        began = time.monotonic()
        Flow(design, tmp_path / "whole").train()
    seconds = time.monotonic() - began
    moments = random.Random(0)
    resumed = 0
    for folder in (tmp_path / str(number) for number in range(20)):
        process = multiprocessing.get_context("fork").Process(target=Flow(design, folder).train)
        process.start()
        time.sleep(moments.uniform(0, 1.2) * seconds)
        process.kill()
        process.join()
        resumed += (folder / "partial.safetensors").exists()
        Flow(design, folder).train()
        assert results(folder) == results(tmp_path / "whole")
        assert not list(folder.glob("*partial.safetensors*"))
    assert resumed


@pytest.mark.parametrize("kind", ["selective", "sa-snn-ewc"])
def test_a_run_resumes_from_where_it_was_saved(kind, tmp_path, monkeypatch, caplog):
    keys = [
        "network.hidden=20",
        "rule.batches_per_task=3" if "snn" in kind else "data.scenario=joint",
    ]
    design = load_design(None, [f"rule.kind={kind}", *keys])
    Flow(design, tmp_path / "whole").train()
    save = training._Saver.__call__

    def save_and_stop(*arguments, **notes):
        save(*arguments, **notes)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "SAVE_SECONDS", -1)
        patch.setattr(training._Saver, "__call__", save_and_stop)
        Flow(design, tmp_path / "cut").train()
    caplog.set_level("INFO")
    Flow(design, tmp_path / "cut").train()
    assert f"Resuming after {800 if 'snn' in kind else 2000:,} samples" in caplog.text
    assert results(tmp_path / "cut") == results(tmp_path / "whole")


def test_a_full_disk_keeps_the_earlier_run(tmp_path):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    Flow(load_design("positcl", TRAIN[3::2]), tmp_path / "run").train()
    before = results(tmp_path / "run")
    process = start(
        tmp_path, *TRAIN, "--set", "seed=1", "-o", "run", "--overwrite", preexec_fn=fill_disk
    )
    _, message = process.communicate()
    assert process.returncode == 2 and "the disk" in message and "Traceback" not in message
    assert results(tmp_path / "run") == before
    assert not list((tmp_path / "run").glob(".*"))


def test_a_killed_sweep_resumes_to_the_same_result(command, tmp_path):
    sweep = [
        "sweep",
        "--set",
        "rule.kind=replay-buffer",
        "--vary",
        "network.hidden=10:200:10",
        "-o",
    ]
    command(*sweep, "whole")
    process = start(tmp_path, *sweep, "cut")
    while process.poll() is None and len(list(tmp_path.glob("cut/jobs/*.json"))) < 3:
        time.sleep(0.005)
    process.kill()
    process.communicate()  # which ends only when its workers have
    assert "Training 20 runs" not in command(*sweep, "cut")
    assert (tmp_path / "cut/sweep.json").read_bytes() == (
        tmp_path / "whole/sweep.json"
    ).read_bytes()


def test_changed_data_is_not_taken_for_the_old(tmp_path, blobs, design_on):
    design = design_on(blobs, "network.hidden=8", preset="selective")
    Flow(design, tmp_path / "run").train()
    np.savez(design.data.source, **blobs | {"y_train": blobs["y_train"][::-1]})
    with pytest.raises(InputError, match="this design on other data"):
        Flow(design, tmp_path / "run").train(reuse=True)
    assert Flow(design, tmp_path / "run").train(reuse=True, overwrite=True)["accuracy"] < 0.5


def test_a_report_leaves_out_a_check_of_other_lanes(tiny_flow):
    flow = tiny_flow("selective", "network.hidden=7")
    flow.sim(["posit_decoder"])
    flow.train()
    assert "bit-exact" in flow.report().read_text()
    other = tiny_flow("selective", "network.hidden=7 hardware.lanes=2")
    other.train(reuse=True)
    assert "bit-exact" not in other.report().read_text()


def test_two_runs_share_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPIKEWRIGHT_CACHE", str(tmp_path / "le cache é"))
    both = [start(tmp_path, "verilog", "--block", "lif", "-o", name) for name in "ab"]
    assert [process.communicate() and process.returncode for process in both] == [0, 0]
    assert (tmp_path / "a/selective_lif.v").read_bytes() == (
        tmp_path / "b/selective_lif.v"
    ).read_bytes()


@pytest.mark.parametrize("stored", ["1-positcl", "1-selective"])
def test_a_stored_run_opens_whole(stored, tmp_path):
    folder = shutil.copytree(ROOT / "tests/flow/stored" / stored, tmp_path / "run")
    samples = read_arrays(folder / "samples.safetensors")[0]["test_samples"]
    labels = spikewright.predict(folder, samples[:, 0])
    assert sorted(labels) == sorted(np.load(folder / "predictions.npy"))
    state = spikewright.load_checkpoint(folder / "checkpoint.safetensors").state()
    for name, array in read_arrays(folder / "checkpoint.safetensors")[0].items():
        assert np.array_equal(state[name], array)
    page = spikewright.write_report(folder).read_text()
    assert "bit-exact" in page and "Not estimated" not in page
    before = json.loads((folder / "energy.json").read_text())["inference_pj_per_sample"]
    assert spikewright.estimate_energy(folder)["inference_pj_per_sample"] == pytest.approx(
        before, rel=0.25
    )


def _not_source(folder, names):
    outputs = ["runs", "build", "tests"] if Path(folder) == ROOT else []
    return shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", *outputs)(folder, names)


@pytest.mark.slow
def test_a_wheel_built_without_links_is_whole_and_runs(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, symlinks=True, ignore=_not_source)
    for part in PARTS:  # as git leaves them with core.symlinks=false
        (source / "spikewright" / part).unlink()
        (source / "spikewright" / part).write_text(f"../{part}")
    wanted = {path.relative_to(source) for part in PARTS for path in (source / part).rglob("*")}
    wanted |= {p.relative_to(source / "spikewright") for p in (source / "spikewright").rglob("*")}
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, source], check=True)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    installed = tmp_path / "installed"
    subprocess.run([*pip, "install", *offline, "--target", installed, wheel], check=True)
    assert [path for path in wanted if not (installed / "spikewright" / path).exists()] == []

    # -S skips .pth files, through which an editable install would supply what the wheel lacks.
    command = [sys.executable, "-S", "-m", "spikewright"]
    paths = os.pathsep.join([str(installed), *site.getsitepackages()])
    small = ["--set", "network.hidden=20", "--set", "data.train_per_task=50", "-o", "run"]
    small += ["--set", "front_end.kind=none"]
    for step in (["train"], ["verilog", "--block", "posit_decoder"]):
        subprocess.run(
            [*command, *step, *small],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": paths},
            check=True,
        )
    assert json.loads((tmp_path / "run/train.json").read_text())["accuracy"] > 0.5
    assert "endmodule" in (tmp_path / "run/selective_posit_decoder.v").read_text()
