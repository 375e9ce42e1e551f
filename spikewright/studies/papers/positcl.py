"""PositCL's Table 1 and Figure 2."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spikewright.model.data.catalogue import locate
from spikewright.model.design.design import Design
from spikewright.model.design.file import load_design
from spikewright.model.stages.activity import PHASES
from spikewright.progress import show_progress
from spikewright.report.html import COLOURS, new_figure
from spikewright.report.tables import Cell, Spread, Table
from spikewright.studies.papers.jobs import (
    Effort,
    PaperJob,
    PaperRun,
    Reproduction,
    estimate_runs,
    percent,
    run_jobs,
)

NO_CONTINUAL_LEARNING = "rule.hidden.meta_step=0 rule.output.meta_step=0 rule.consolidation_rate=0"
NO_AIDS = "formats.rounding=nearest rule.accumulate_samples=0 rule.gradient_scale=1"
SYNAPSE_MEMORIES = (".weights", ".references", ".metas", ".gradients")


@dataclass(frozen=True)
class Column:
    """One kind of synapse in Table 1: its `weight` format, and other `changes` to the preset."""

    weight: str
    changes: str = ""
    published: tuple[float, ...] = ()  # the five tasks and their mean, as printed


COLUMNS = {
    "Without CL": Column(
        "float32", NO_CONTINUAL_LEARNING, (31.54, 58.72, 13.18, 89.93, 97.73, 58.22)
    ),
    "float32": Column("float32", "", (93.84, 78.78, 69.45, 92.82, 77.60, 82.11)),
    "fixed16": Column("fixed16f12", "", (91.76, 74.04, 61.26, 90.87, 81.87, 79.31)),
    "fixed8, no aids": Column("fixed8f5", NO_AIDS, (46.35, 50.80, 52.53, 87.65, 49.01, 49.37)),
    "posit8e0": Column("posit8e0", "", (89.63, 70.96, 59.15, 93.44, 84.37, 79.51)),
    "posit8e1": Column("posit8e1", "", (87.78, 72.58, 59.64, 93.39, 81.97, 79.07)),
    "posit8e2": Column("posit8e2", "", (88.03, 73.18, 59.53, 94.30, 81.19, 79.30)),
    "fixed8, with aids": Column("fixed8f5"),
    "posit8e1, no aids": Column("posit8e1", NO_AIDS),
}
PRICED = ("fixed16", "fixed8, with aids", "posit8e0", "posit8e1", "posit8e2")


def _accuracy_table(results: dict[str, list[PaperRun]]) -> Table:
    rows: list[list[Cell]] = []
    for name, runs in results.items():
        by_task = 100 * np.array([run["accuracy_matrix"][-1] for run in runs])
        tasks = [Spread.of(task.tolist()) for task in by_task.T]
        rows.append([name, "ours", *tasks, percent(runs), runs[0]["state_bytes"]])
        if published := COLUMNS[name].published:
            rows.append([name, "paper", *published, None])
    note = (
        "Aids are stochastic rounding, gradient scaling and gradient accumulation. Every network "
        "makes one pass over the data, and needs no task boundaries."
    )
    columns = ["Synapses", "Source", "0/1", "2/3", "4/5", "6/7", "8/9", "Mean", "State bytes"]
    return Table("table1", "Table 1: accuracy (%) on each task after all five", columns, rows, note)


def _price(design: Design, runs: list[PaperRun]) -> dict[str, list[float]]:
    """µJ a sample in each run: for both phases, and for their accesses to synapse memory alone."""
    prices: dict[str, list[float]] = {}
    for summary in estimate_runs(design, runs):
        items = summary["items"]
        for phase in PHASES:
            costs = [
                (i["part"], i["count"] * i["pj_each"] / 1e6) for i in items if i["phase"] == phase
            ]
            synapses = sum(cost for part, cost in costs if part.endswith(SYNAPSE_MEMORIES))
            prices.setdefault(phase, []).append(sum(cost for _, cost in costs))
            prices.setdefault(f"{phase} synapses", []).append(synapses)
    return prices


def _energy_table(energies: dict[str, dict[str, list[float]]]) -> Table:
    rows: list[list[Cell]] = []
    for name, prices in energies.items():
        rows.append([name])
        for phase in PHASES:
            savings = (
                100 * float(1 - np.mean(prices[key]) / np.mean(energies["fixed16"][key]))
                for key in (phase, f"{phase} synapses")
            )
            rows[-1] += [Spread.of(prices[phase]), *savings]
    columns = ["Synapses"]
    for title in ("Learning", "Inference"):
        columns += [f"{title} µJ", f"{title} saving %", f"{title} saving %, synapses only"]
    note = "Estimated under positcl-65nm. Savings are against fixed16; the paper's is about 27%."
    return Table("figure2", "Figure 2: energy a sample", columns, rows, note)


def _plot_energy(energies: dict[str, dict[str, list[float]]]) -> Figure:
    figure, axes = new_figure(2, 2.6, sharey=True)
    for plot, phase, title in zip(axes, PHASES, ("Learning", "Inference"), strict=True):
        totals, synapses = (
            [np.mean(prices[key]) for prices in energies.values()]
            for key in (phase, f"{phase} synapses")
        )
        bars = plot.barh(list(energies), totals, color=COLOURS[1], label="All else")
        plot.barh(list(energies), synapses, color=COLOURS[0], label="Synapse memory")
        plot.bar_label(bars, fmt="%.0f", padding=3)
        plot.set(title=title, xlabel="µJ a sample", xlim=(0, 1.1 * max(totals)))
    axes[0].invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure


def _format_worth(results: dict[str, list[PaperRun]]) -> str:
    def gap(first: str, second: str) -> str:
        pairs = zip(results[first], results[second], strict=True)
        return str(Spread.of([100 * (a["accuracy"] - b["accuracy"]) for a, b in pairs]))

    return (
        f"What the format is worth, in points, posit8e1 less fixed8 seed by seed: "
        f"{gap('posit8e1', 'fixed8, with aids')} when both have the aids, and "
        f"{gap('posit8e1, no aids', 'fixed8, no aids')} when neither has. The aids alone give "
        f"fixed8 {gap('fixed8, with aids', 'fixed8, no aids')}."
    )


def reproduce(folder: Path, effort: Effort, seeds: int | None) -> Reproduction:
    """Train and price each column of Table 1.

    Args:
        folder: Where finished runs are kept, and reused from.
        effort: "quick" takes a part of the shipped digits; the others take all of MNIST.
        seeds: Runs of each design, or None for the usual number.
    """
    source, usual_seeds = ("mnist-5k", 2) if effort == "quick" else ("mnist", 5)
    locate(source)
    data = [f"data.source={source}"] + ["data.train_per_task=400"] * (effort == "quick")
    jobs = {
        name: [
            PaperJob(load_design("positcl", [*data, f"seed={seed}", *changes]))
            for seed in range(seeds or usual_seeds)
        ]
        for name, column in COLUMNS.items()
        for changes in [[f"formats.weight={column.weight}", *column.changes.split()]]
    }
    results = run_jobs(jobs, folder)
    energies = {}
    with show_progress("Counting cells") as advance:
        for name in PRICED:
            energies[name] = _price(jobs[name][0].design, results[name])
            advance(1 / len(PRICED))
    accuracy = _accuracy_table(results)
    return Reproduction(
        "PositCL reproduced",
        [f"784-200-2 on domain-incremental {source}, {len(jobs['float32'])} seeds."],
        [
            replace(accuracy, note=f"{accuracy.note} {_format_worth(results)}"),
            _energy_table(energies),
        ],
        {"Figure 2: estimated energy by format": partial(_plot_energy, energies)},
    )
