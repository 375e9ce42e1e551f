import csv

import numpy as np
import pytest
from PIL import Image

from spikewright import InputError, load_design, reproduce_paper
from spikewright.model.cache import write_json_entry
from spikewright.model.gradient.keys import GradientRule
from spikewright.report.tables import Spread, Table
from spikewright.steps.embed import embed_images, find_images
from spikewright.studies.papers import positcl, sa_snn, selective
from spikewright.studies.papers.jobs import PaperJob, run_jobs


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_positcl_quickly(monkeypatch, tmp_path):
    monkeypatch.setattr(positcl, "PRICED", ("fixed16", "posit8e1"))
    reproduce_paper("positcl", tmp_path / "out", "quick", seeds=1)
    means = {
        (row["Synapses"], row["Source"]): float(row["Mean"])
        for row in read_csv(tmp_path / "out/table1.csv")
    }
    assert means["posit8e0", "paper"] == 79.51
    assert means["fixed8, with aids", "ours"] > means["fixed8, no aids", "ours"] + 5
    savings = {
        row["Synapses"]: float(row["Inference saving %"])
        for row in read_csv(tmp_path / "out/figure2.csv")
    }
    assert savings["fixed16"] == 0 and 15 < savings["posit8e1"] < 27
    page = (tmp_path / "out/report.html").read_text()
    assert "is no result" in page and "What the format is worth" in page


def test_sa_snn_quickly_with_small_features_and_one_data_set_missing(command, tmp_path):
    generator = np.random.default_rng(0)
    labels = np.arange(300) % 10
    features = 3 * generator.normal(size=(10, 16))[labels] + generator.normal(size=(300, 16))
    np.savez(tmp_path / "cifar10-features.npz", x=features, y=labels)
    command("reproduce", "sa-snn", "--quick", "-o", "out", SPIKEWRIGHT_DATA=str(tmp_path))
    rows = {row["Method"]: row for row in read_csv(tmp_path / "out/table1.csv")}
    assert float(rows["None"]["MNIST"]) < float(rows["SA-SNN"]["MNIST"]) - 20
    assert rows["Joint"]["CIFAR-100"] == "no data"
    assert (tmp_path / "out/report.html").read_text().count("<img") == 5


def test_selective_quickly(monkeypatch, tmp_path, shared_data):
    # Each variant is another core to synthesise, so only a few are tried.
    monkeypatch.setattr(selective, "WIDTHS", (8,))
    monkeypatch.setitem(selective.PLAN, "ablations", {"Mask": "rule.glance=3", "Every part": ""})
    monkeypatch.setattr(selective, "FAMILIES", {"posit, es 0": {8: "posit8e0"}})
    monkeypatch.setitem(selective.PLAN, "streams", {"Shuffled": "data.scenario=joint"})
    reproduce_paper("selective", tmp_path / "out", "quick")
    masked, unmasked = read_csv(tmp_path / "out/ablations.csv")
    assert float(masked["Inference µJ"]) < 0.75 * float(unmasked["Inference µJ"])  # with edges
    errors = read_csv(tmp_path / "out/bit_errors.csv")[0]
    assert float(errors["0.0001"]) > 90 > 80 > float(errors["0.1"])
    assert all(float(row["Selective"]) > 50 for row in read_csv(tmp_path / "out/benchmarks.csv"))


@pytest.mark.parametrize("effort", ["quick", "short", "full"])
def test_gradient_learners_get_equal_batch_budgets(effort):
    for benchmark in sa_snn.PLAN["benchmarks"]:
        rules = [
            sa_snn._designs(benchmark, m, effort, 1)[0].rule
            for m in sa_snn.PLAN["methods"].values()
        ]
        budgets = {(r.batches_per_task, r.batch_size) for r in rules if isinstance(r, GradientRule)}
        assert len(budgets) == 1
        assert effort != "full" or budgets == {(20_000, 256)}


def test_a_restart_trains_only_what_is_missing(tmp_path):
    jobs = [
        PaperJob(load_design("selective", ["data.train_per_task=30", f"seed={seed}"]))
        for seed in (0, 1)
    ]
    run_jobs({"runs": jobs[:1]}, tmp_path)
    (kept,) = tmp_path.glob("*.json")
    first = run_jobs({"runs": jobs}, tmp_path)["runs"]
    (lost,) = set(tmp_path.glob("*.json")) - {kept}
    write_json_entry(kept, {"kept": True})
    lost.unlink()
    assert run_jobs({"runs": jobs}, tmp_path)["runs"] == [{"kept": True}, first[1]]


def test_a_table_in_each_form():
    table = Table("t", "Accuracy (%)", ["a_b", "c"], [["x", Spread.of([1.0, 3.0])], ["y", 2.5]])
    assert table.as_csv().split() == ["a_b,c,c", "sd", "x,2.0,1.414214", "y,2.5,"]
    assert r"a\_b & c \\" in table.as_latex() and r"x & 2.00 $\pm$ 1.41 \\" in table.as_latex()
    assert r"\caption{Accuracy (\%).}" in table.as_latex()


def test_images_are_found_in_cifar_files_and_in_folders(tmp_path):
    (cifar := tmp_path / "cifar").mkdir()
    (cifar / "train.bin").write_bytes((bytes([1, 7]) + bytes([9] * 1024 + [0] * 2048)) * 2)
    images, labels = find_images(cifar)["train"]
    assert labels.tolist() == [7, 7] and images[0][5, 5].tolist() == [9, 0, 0]
    for path in ("Train/cat/a.png", "Train/dog/b.JPG", "Test/cat/c.png"):
        (tmp_path / path).parent.mkdir(parents=True)
        Image.new("L", (5, 3)).save(tmp_path / path)
    assert {split: names.tolist() for split, (_, names) in find_images(tmp_path).items()} == {
        "train": ["cat", "dog"],
        "test": ["cat"],
    }
    (cifar / "train.bin").write_bytes(bytes(100))
    with pytest.raises(InputError, match="truncated"):
        find_images(cifar)


def test_embedding_gives_the_shared_features(shared_data, tmp_path):
    pytest.importorskip("transformers", reason="needs the embed extra, and downloads a model")
    (tmp_path / "some.bin").write_bytes(
        (shared_data / "cifar10-test-200.bin").read_bytes()[: 20 * 3073]
    )
    ours = embed_images(tmp_path / "some.bin", tmp_path / "out.npz")
    with np.load(shared_data / "cifar10-features.npz") as theirs:
        assert (ours["y_train"] == theirs["y_test"][:20]).all()
        assert np.corrcoef(ours["x_train"].ravel(), theirs["x_test"][:20].ravel())[0, 1] > 0.99
