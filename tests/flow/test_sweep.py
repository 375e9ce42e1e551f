import csv
import json
import os
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from spikewright import Flow, InputError, load_design, sweep
from spikewright.report.tables import Table
from spikewright.studies.sweeps.space import parse_choices
from spikewright.studies.workers import open_workers

SMALL = {
    "front_end.kind": "none",
    "data.train_per_task": 150,
    "energy.technology": "cacti-65nm",
    "network.top_k": 4,
}
VARY = {"network.hidden": [5, 12, 40], "data.label_noise": [0.0, 0.5], "energy.clock_mhz": [1, 50]}


def test_a_grid_gives_the_same_front_locally_and_on_dask(tmp_path):
    design = load_design("selective", SMALL)
    result = sweep(design, VARY, tmp_path / "local", seeds=2, min_accuracy=0.8)
    points = result["points"]
    assert ["without a neuron" in (point["failure"] or "") for point in points] == [True] * 4 + [
        False
    ] * 8
    front = [point for point in points if point["on_front"]]
    assert {point["changes"]["energy.clock_mhz"] for point in front} == {50}  # less leakage
    assert all(bool(point["test_accuracies"]) == point["on_front"] for point in points)
    assert any(point["unmet"] == ["accuracy"] for point in points)
    # The two clocks share their training, and only the front meets the test set.
    assert len(list(tmp_path.glob("local/jobs/*.json"))) == 2 * (4 + len(front))

    best = max(front, key=lambda point: point["accuracy"])
    rerun = Flow(load_design(tmp_path / "local" / best["file"]), tmp_path / "best").train()
    assert rerun["accuracy"] == best["test_accuracies"][0] != best["accuracies"][0]
    rows = list(csv.DictReader((tmp_path / "local/sweep.csv").open(encoding="utf-8")))
    assert float(rows[best["point"]]["Validation %"]) == pytest.approx(
        100 * best["accuracy"], abs=1e-3
    )
    assert (tmp_path / "local/front.tex").read_text().count(r"\\") == 1 + len(front)
    assert not re.search(r'src="|href="(?!points/)', (tmp_path / "local/sweep.html").read_text())

    assert (tmp_path / "local/sweep.pdf").read_bytes().startswith(b"%PDF")
    assert "Misses a constraint" in (tmp_path / "local/sweep.svg").read_text()

    other = next(point["point"] for point in points if point["unmet"])
    more = sweep(design, VARY, tmp_path / "local", seeds=2, min_accuracy=0.8, test=[other])
    assert len(more["points"][other]["test_accuracies"]) == 2
    with pytest.raises(InputError, match="no point 12"):
        sweep(design, VARY, tmp_path / "local", test=[12])

    distributed = pytest.importorskip("distributed", reason="needs the extra 'sweep'")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        again = sweep(
            design,
            VARY,
            tmp_path / "dask",
            seeds=2,
            min_accuracy=0.8,
            scheduler=cluster.scheduler_address,
        )
    assert again == result
    with pytest.raises(InputError, match="another finished sweep"):
        sweep(design, {"network.hidden": [12]}, tmp_path / "local")


def test_figures_keep_enough_digits_to_differ():
    table = Table("", "", ["mm²", "nJ"], [[0.0041, 120.0], [0.0044, 120.0001], [1.5, None]])
    assert table.texts()[1:] == [["0.0041", "120.00"], ["0.0044", "120.00"], ["1.5000", ""]]


def test_optuna_tries_different_points_and_repeats_itself(tmp_path, blobs):
    pytest.importorskip("optuna", reason="needs the extra 'sweep'")
    design = load_design(None, {"rule.kind": "replay-buffer"})
    vary = {"network.hidden": np.arange(1, 30), "data.scenario": ["class", "joint"]}
    first, second = (
        sweep(design, vary, tmp_path, data=blobs, trials=20, max_bytes=400) for _ in range(2)
    )
    assert first == second
    assert len({json.dumps(point["changes"]) for point in first["points"]}) == 20
    assert all(point["memory_bytes"] <= 400 for point in first["points"] if point["on_front"])
    assert any(point["unmet"] == ["memory"] for point in first["points"])


def test_a_board_chooses_the_lanes_and_rules_out_what_does_not_fit(tmp_path):
    design = load_design(
        None, ["rule.kind=nearest-prototype", "front_end.kind=none", "data.train_per_task=50"]
    )
    small, large = sweep(design, {"network.hidden": [20, 400]}, tmp_path, board="icebreaker")[
        "points"
    ]
    assert small["on_front"] and large["unmet"] == ["board"]
    assert load_design(tmp_path / small["file"]).hardware.lanes == 2


def test_a_sweep_names_its_technologies_and_no_folder(tmp_path, blobs):
    shipped = Path(__file__).parents[2] / "energy/technologies/cacti-65nm.toml"
    own = str(shutil.copy(shipped, tmp_path / "mine.toml"))
    vary = {"energy.technology": ["cacti-45nm", own, str(tmp_path / "gone.toml")]}
    design = load_design(None, {"network.hidden": 8})
    result = sweep(design, vary, tmp_path / "sweep", data=blobs)
    assert result["technology"] == "cacti-45nm and mine.toml"
    assert "positcl-65nm" not in (tmp_path / "sweep/front.tex").read_text()
    files = [path for path in (tmp_path / "sweep").rglob("*") if path.is_file()]
    assert [path for path in files if bytes(tmp_path) in path.read_bytes()] == []
    with pytest.raises(InputError, match="threshold has no effect"):
        sweep(design, {"neuron.threshold": [1, 2]}, tmp_path / "other")


def test_a_sweep_redoes_damaged_jobs_and_keeps_edited_points(tmp_path, blobs):
    def run(**options):
        design = load_design(None, {"rule.kind": "replay-buffer"})
        return sweep(design, {"network.hidden": [4, 9]}, tmp_path, data=blobs, **options)

    first = run()
    for job in tmp_path.glob("jobs/*.json"):
        job.write_text(job.read_text()[:9])
    assert run() == first
    (tmp_path / "points/000.toml").write_text("seed = 3")
    with pytest.raises(InputError, match="has changed since"):
        run()
    run(overwrite=True)
    assert (tmp_path / "points/000.original.toml").read_text() == "seed = 3"


def test_a_users_values_stay_text(tmp_path):
    odd = ["=1+1", "</script><b>", r"\input{x}"]
    rows = [f"{n * 7 % 11}.5,{n % 2},{n % 3},{n // 2 % 2}" for n in range(48)]
    (tmp_path / "odd.csv").write_text("\n".join([",".join(["a", *odd]), *rows]))
    design = load_design(None, {"rule.kind": "class-means", "data.source": tmp_path / "odd.csv"})
    sweep(design, {"data.label_column": odd}, tmp_path)
    assert "'=1+1" in (tmp_path / "sweep.csv").read_text()
    assert "<b>" not in (tmp_path / "sweep.html").read_text()
    assert r"\input" not in (tmp_path / "front.tex").read_text()


def test_a_killed_worker_or_a_failed_job_loses_no_other(tmp_path):
    def work(job):
        if job == "always" or (job == "once" and not (tmp_path / job).exists()):
            (tmp_path / job).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 1 / len(job)

    with open_workers() as workers:
        outcomes = dict(workers.run(work, ["a", "always", "", "once", "bb"]))
    assert [outcomes[n][0] for n in range(5)] == [1, None, None, 0.25, 0.5]
    assert "killed" in str(outcomes[1][1]) and "ZeroDivisionError" in str(outcomes[2][1])


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("k=1,2", [1, 2]),
        ("k = [1, 2]", [1, 2]),
        ("k=posit8e0, fixed5f3,", ["posit8e0", "fixed5f3"]),
        ("k=10:30:10,45", [10, 20, 30, 45]),
        ("k=true,false", [True, False]),
        ("k=[[0,1], [1,0]]", [[0, 1], [1, 0]]),
        ("k=[0,1],[1,0]", [[0, 1], [1, 0]]),
    ],
)
def test_values_as_people_type_them(text, values):
    assert parse_choices([text]) == {"k": values}
