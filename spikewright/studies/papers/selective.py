"""The selective rule's benchmarks, hard streams, ablations and formats, as in `selective.toml`."""

import tomllib
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from spikewright.model.design.file import load_design, revise_design
from spikewright.progress import show_progress
from spikewright.report.html import new_figure
from spikewright.report.tables import Cell, Spread, Table
from spikewright.studies.papers.jobs import (
    Effort,
    PaperJob,
    PaperRun,
    Reproduction,
    estimate_runs,
    is_available,
    percent,
    run_jobs,
)

PLAN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
BASE = "MNIST, 200"
ABLATED = (BASE, "MNIST, domain, 200", "CIFAR-100 features, 2,000")
WIDTHS = (4, 5, 6, 8, 12, 16)
FAMILIES = {
    "posit, es 0": {bits: f"posit{bits}e0" for bits in WIDTHS},
    "posit, es 1": {bits: f"posit{bits}e1" for bits in WIDTHS},
    "fixed point": {bits: f"fixed{bits}f{bits - 2}" for bits in WIDTHS},
}
ERROR_RATES = (1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
Groups = dict[tuple[str, str], list[PaperJob]]
Results = dict[tuple[str, str], list[PaperRun]]


def _plan_jobs(effort: Effort, seeds: int) -> Groups:
    def jobs(*changes: str, rates: tuple[float, ...] = ()) -> list[PaperJob]:
        keys = ["data.class_order=shuffled", *" ".join(changes).split()]
        if effort == "quick":
            keys = [key.replace("source=mnist", "source=mnist-5k") for key in keys]
            keys = ["data.train_per_task=500", "data.test_per_task=100", *keys]
        preset = load_design("selective", {"energy.technology": "positcl-65nm"})
        designs = [revise_design(preset, [*keys, f"seed={seed}"]) for seed in range(seeds)]
        return [PaperJob(design, bit_error_rates=rates) for design in designs]

    base = PLAN["benchmarks"][BASE]
    streams = {name: f"{base} {change}" for name, change in PLAN["streams"].items()}
    groups: Groups = {}
    for name, data in (PLAN["benchmarks"] | streams).items():
        if not is_available(jobs(data)[0].design.data.source, required=name == BASE):
            continue
        variants = PLAN["learners"] | (PLAN["ablations"] if name in ABLATED else {})
        groups |= {(name, variant): jobs(data, change) for variant, change in variants.items()}
    for family, names in FAMILIES.items():
        for bits in WIDTHS:
            rates = ERROR_RATES if bits == 8 else ()
            groups[family, str(bits)] = jobs(base, f"formats.weight={names[bits]}", rates=rates)
    return groups


def _accuracy(results: Results, row: str, column: str) -> Cell:
    return percent(results[row, column]) if (row, column) in results else "no data"


def _comparison(results: Results, section: str, title: str, note: str) -> Table:
    rows: list[list[Cell]] = [
        [name, *(_accuracy(results, name, learner) for learner in PLAN["learners"])]
        for name in PLAN[section]
    ]
    return Table(section, title, ["Data", *PLAN["learners"]], rows, note)


def _energies(groups: Groups, results: Results) -> dict[tuple[str, str], list[float]]:
    """Mean µJ a sample, for learning and for inference."""
    priced = [(BASE, name) for name in PLAN["ablations"]] + [k for k in groups if k[0] in FAMILIES]
    energies = {}
    with show_progress("Counting cells") as advance:
        for key in priced:
            summaries = estimate_runs(groups[key][0].design, results[key])
            pj = [[s["train_pj_per_sample"], s["inference_pj_per_sample"]] for s in summaries]
            energies[key] = (np.array(pj, float).mean(axis=0) / 1e6).tolist()
            advance(1 / len(priced))
    return energies


def _plot_formats(rows: list[list[Cell]]) -> Figure:
    figure, axes = new_figure(2, 3.2, sharey=True)
    for family in FAMILIES:
        bits, spreads, sizes, _, energies = zip(
            *(r[1:] for r in rows if r[0] == family), strict=True
        )
        means = [spread.mean for spread in spreads]
        for plot, costs in zip(axes, (np.array(sizes) / 1000, energies), strict=True):
            deviations = [spread.deviation or 0 for spread in spreads]
            plot.errorbar(costs, means, deviations, fmt="o-", ms=4, capsize=2, label=family)
            if family == "fixed point":
                widths = plot.secondary_xaxis("top")
                widths.set_xticks(costs, bits)
                widths.set_xlabel("Bits a weight")
    axes[0].set(xlabel="State (kB)", ylabel="Accuracy (%)")
    axes[1].set(xlabel="Estimated inference energy (µJ a sample)")
    axes[1].legend(frameon=False, loc="lower right")
    return figure


def _plot_errors(spreads: dict[str, list[Spread]]) -> Figure:
    figure, (plot,) = new_figure(1, 3.0)
    for name, row in spreads.items():
        deviations = [spread.deviation or 0 for spread in row]
        plot.errorbar(
            ERROR_RATES, [s.mean for s in row], deviations, fmt="o-", capsize=2, label=name
        )
    plot.set(
        xscale="log", xlabel="Share of weight bits flipped after training", ylabel="Accuracy (%)"
    )
    plot.set_xticks(ERROR_RATES, [f"{rate:g}" for rate in ERROR_RATES])
    plot.legend(frameon=False)
    return figure


def reproduce(folder: Path, effort: Effort, seeds: int | None) -> Reproduction:
    """Train each benchmark, stream, ablation and format whose data is there.

    Args:
        folder: Where finished runs are kept, and reused from.
        effort: "quick" takes a few hundred samples a task; the others take all.
        seeds: Runs of each design, or None for the usual number.
    """
    seeds = seeds or (1 if effort == "quick" else 5)
    groups = _plan_jobs(effort, seeds)
    results = run_jobs(groups, folder)
    energies = _energies(groups, results)
    costs = ["Learning µJ", "Inference µJ"]
    ablations: list[list[Cell]] = [
        [name, *(_accuracy(results, data, name) for data in ABLATED), *energies[BASE, name]]
        for name in PLAN["ablations"]
    ]
    formats: list[list[Cell]] = [
        [*key, percent(results[key]), results[key][0]["state_bytes"], *energies[key]]
        for key in groups
        if key[0] in FAMILIES
    ]
    errors = {
        names[8]: [
            Spread.of((100 * column).tolist())
            for column in np.array([run["accuracy_with_errors"] for run in results[family, "8"]]).T
        ]
        for family, names in FAMILIES.items()
    }
    sizes = ", ".join(
        f"{name} {results[BASE, name][0]['state_bytes']:,}" for name in PLAN["learners"]
    )
    priced = f"Energy is estimated on {BASE} under positcl-65nm."
    tables = [
        _comparison(results, "benchmarks", "Accuracy (%)", f"State bytes on {BASE}: {sizes}."),
        _comparison(results, "streams", f"Accuracy (%) on hard streams of {BASE}", ""),
        Table(
            "ablations",
            "Accuracy (%) without each part",
            ["Variant", *ABLATED, *costs],
            ablations,
            priced,
        ),
        Table(
            "formats",
            "Weight formats",
            ["Family", "Bits", "Accuracy", "State bytes", *costs],
            formats,
            priced,
        ),
        Table(
            "bit_errors",
            "Accuracy (%) by the share of weight bits flipped after training",
            ["Format", *(f"{rate:g}" for rate in ERROR_RATES)],
            [[name, *row] for name, row in errors.items()],
        ),
    ]
    return Reproduction(
        "The selective rule",
        [f"Seeds: {seeds}, each with its own order of classes. Every learner makes one pass."],
        tables,
        {
            "Accuracy against bytes and energy": partial(_plot_formats, formats),
            "Accuracy against bit errors": partial(_plot_errors, errors),
        },
    )
