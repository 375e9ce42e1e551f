"""SA-SNN's Table 1 and Figures 2 to 4. `sa_snn.toml` lists the runs."""

import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from spikewright.model.baselines.sdmlp import SdmlpRule
from spikewright.model.design.design import Design
from spikewright.model.design.file import load_design, revise_design
from spikewright.model.gradient.keys import GradientRule
from spikewright.report.tables import Cell, Table
from spikewright.studies.papers import sa_snn_plots as plots
from spikewright.studies.papers.jobs import (
    Effort,
    PaperJob,
    PaperRun,
    Reproduction,
    is_available,
    percent,
    run_jobs,
)

PLAN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
STUDIED = "CIFAR-10"  # the data of the paper's figures
_QUICK_SHARE = 1 / 20
_PAPER_BATCHES = 20_000
_PAPER_BATCH_SIZE = 256
_INSPECTED = ("SDMLP", "SA-SNN (rate)", "SA-SNN")


def _schedule(design: Design, effort: Effort) -> list[str]:
    """Overrides that stretch a run. Counts of spikes scale with it, and long runs learn slower."""
    rule = design.rule
    changes = []
    if effort == "quick":
        changes = [
            "data.train_per_task=500",
            f"data.test_per_task={400 // design.data.classes_per_task}",
        ]
    if effort == "short" or not isinstance(rule, GradientRule):
        return changes
    if effort == "quick":
        counts = _QUICK_SHARE
        changes += [f"rule.batches_per_task={round(rule.batches_per_task * _QUICK_SHARE)}"]
    else:
        stretch = _PAPER_BATCHES / rule.batches_per_task
        counts = stretch * _PAPER_BATCH_SIZE / rule.batch_size
        changes += [f"rule.batches_per_task={_PAPER_BATCHES}"]
        changes += [f"rule.batch_size={_PAPER_BATCH_SIZE}"]
        changes.append(f"rule.hidden_rate={rule.hidden_rate / stretch}")
        changes.append(f"rule.readout_rate={rule.readout_rate / stretch}")
    changes.append(f"network.threshold_spikes={round(design.network.threshold_spikes * counts)}")
    if isinstance(rule, SdmlpRule):
        changes.append(f"rule.switch_activations={round(rule.switch_activations * counts)}")
    return changes


def _source(benchmark: str, effort: Effort) -> str:
    source: str = PLAN["benchmarks"][benchmark]["source"]
    return "mnist-5k" if (effort, source) == ("quick", "mnist") else source


def _designs(
    benchmark: str, method: dict[str, Any], effort: Effort, seeds: int, more: str = ""
) -> list[Design]:
    data = PLAN["benchmarks"][benchmark]
    source = _source(benchmark, effort)
    preset = load_design("sa-snn")
    keys = [f"data.source={source}", "formats.weight=float32", f"rule.kind={method['kind']}"]
    keys += data["set"].split()
    if isinstance(revise_design(preset, keys).rule, GradientRule):
        keys += data.get("gradient", "").split()
    keys += f"{method.get('set', '')} {method.get(benchmark, '')} {more}".split()
    keys += _schedule(revise_design(preset, keys), effort)
    return [revise_design(preset, [*keys, f"seed={seed}"]) for seed in range(seeds)]


def _plan_jobs(
    benchmarks: list[str], effort: Effort, seeds: int
) -> dict[tuple[str, str], list[PaperJob]]:
    jobs = {}
    for benchmark in benchmarks:
        for name, method in PLAN["methods"].items():
            curves = benchmark == STUDIED and "posit" not in name
            jobs[benchmark, name] = [
                PaperJob(design, curves, measure_selectivity=curves and name in _INSPECTED)
                for design in _designs(benchmark, method, effort, seeds)
            ]
    for study, variants in PLAN["studies"].items() if STUDIED in benchmarks else []:
        for name, change in variants.items():
            designs = _designs(STUDIED, PLAN["methods"]["SA-SNN"], effort, seeds, change)
            jobs[study, name] = (
                [PaperJob(design) for design in designs] if change else jobs[STUDIED, "SA-SNN"]
            )
    return jobs


def _main_table(results: dict[tuple[str, str], list[PaperRun]]) -> Table:
    columns = ["Method"]
    rows = []
    for benchmark in PLAN["benchmarks"]:
        columns += [benchmark, f"{benchmark} paper"]
    for name, method in PLAN["methods"].items():
        row: list[Cell] = [name]
        for benchmark in PLAN["benchmarks"]:
            runs = results.get((benchmark, name))
            row += [percent(runs) if runs else "no data", method.get("paper", {}).get(benchmark)]
        rows.append(row)
    note = (
        "Our CIFAR features are not the paper's, so there compare each figure's distance to Joint."
    )
    return Table("table1", "Table 1: class-incremental accuracy (%)", columns, rows, note)


def _cost_table(results: dict[tuple[str, str], list[PaperRun]], benchmarks: list[str]) -> Table:
    columns = ["Method", "Needs task boundaries"]
    rows = []
    for benchmark in benchmarks:
        columns += [f"{benchmark} state bytes", f"{benchmark} passes"]
    for name in PLAN["methods"]:
        runs = [results[benchmark, name][0] for benchmark in benchmarks]
        row: list[Cell] = [name, "yes" if runs[0]["needs_task_boundaries"] else "no"]
        rows.append(
            row + [cell for run in runs for cell in (run["state_bytes"], float(run["passes"]))]
        )
    note = "State is all that training keeps, so Joint's includes the data. A pass is one epoch."
    return Table("costs", "What each method keeps and needs", columns, rows, note)


def reproduce(folder: Path, effort: Effort, seeds: int | None) -> Reproduction:
    """Train each method on each benchmark whose data is there, and SA-SNN's variants.

    Args:
        folder: Where finished runs are kept, and reused from.
        effort: "full" is the paper's number of batches; "short" and "quick" take fewer.
        seeds: Runs of each design, or None for the usual number.
    """
    seeds = seeds or (1 if effort == "quick" else 3)
    benchmarks = [
        name
        for name in PLAN["benchmarks"]
        if is_available(_source(name, effort), required=name == "MNIST")
    ]
    notes = [
        f"{name} is left out: no data." for name in PLAN["benchmarks"] if name not in benchmarks
    ]
    results = run_jobs(_plan_jobs(benchmarks, effort, seeds), folder)
    reproduction = Reproduction(
        "SA-SNN reproduced",
        [
            f"Seeds: {seeds}. Schedule: {effort}. Gradient learners get equal batch budgets.",
            *notes,
        ],
        [_main_table(results), _cost_table(results, benchmarks)],
    )
    if STUDIED not in benchmarks:
        return reproduction

    def group(key: str) -> dict[str, list[PaperRun]]:
        return {name: runs for (first, name), runs in results.items() if first == key}

    methods = group(STUDIED)
    rows: list[list[Cell]] = [
        [study, name, percent(runs)]
        for study in PLAN["studies"]
        for name, runs in group(study).items()
    ]
    title = f"Figures 3 and 4: accuracy (%) of SA-SNN's variants on {STUDIED}"
    note = "The paper gives these as plots, and one figure: 78% with every part."
    reproduction.tables.append(
        Table("variants", title, ["Study", "Variant", "Accuracy"], rows, note)
    )
    inspected = {name: methods[name][0] for name in _INSPECTED}
    reproduction.figures = {
        f"Figure 2: learning {STUDIED}": partial(plots.plot_curves, methods),
        "Figure 3: ablations": partial(plots.plot_ablations, group("Ablation")),
        "Figure 4a and b: the variable threshold": partial(
            plots.plot_sweeps, {study: group(study) for study in ("Th_max", "p")}
        ),
        "Figure 4c: confusion, first seed": partial(plots.plot_confusions, inspected),
        "Figure 4d: neurons selective for each class, first seed": partial(
            plots.plot_selectivity, inspected
        ),
    }
    return reproduction
