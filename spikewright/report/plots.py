"""The figures of a run's report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from spikewright.energy.estimate import KINDS
from spikewright.report.html import COLOURS, new_figure
from spikewright.report.units import energy_text
from spikewright.runs.schema import CostRecord

PHASE_TITLES = {"train": "Learning", "inference": "Inference"}
_SHOWN_PARTS = 9
_UNITS = (("µJ", 1e6), ("nJ", 1e3), ("pJ", 1))
_LABELLED_TASKS = 8


def plot_accuracy(accuracy_matrix: list[list[float | None]]) -> Figure:
    """Each task's accuracy as learning goes on. A task with no test sample is left blank."""
    matrix = 100 * np.array(accuracy_matrix, float)
    tasks = np.arange(1, len(matrix) + 1)
    figure, (curves, grid) = new_figure(2, 3.2, width_ratios=[3, 2])
    for task in tasks if len(tasks) <= _LABELLED_TASKS else []:
        curves.plot(
            tasks[task - 1 :], matrix[task - 1 :, task - 1], "o-", ms=4, label=f"Task {task}"
        )
    seen = np.ma.masked_where((tasks > tasks[:, None]) | np.isnan(matrix), matrix).mean(axis=1)
    curves.plot(tasks, seen, "k.--", lw=2, label="Mean so far")
    curves.set(xlabel="Tasks learned", ylabel="Accuracy (%)", ylim=(0, 103))
    curves.legend(frameon=False, ncols=3, loc="lower left")
    edge = len(tasks) + 0.5
    image = grid.imshow(matrix, cmap="Blues", vmin=0, vmax=100, extent=(0.5, edge, edge, 0.5))
    grid.set(xlabel="Task tested", ylabel="Tasks learned")
    for axis in (curves.xaxis, grid.xaxis, grid.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if len(tasks) > _LABELLED_TASKS:
        figure.colorbar(image, label="Accuracy (%)")
        return figure
    for (row, column), value in np.ndenumerate(matrix):
        if np.isnan(value):
            continue
        colour = "white" if value > 60 else "black"
        grid.text(column + 1, row + 1, f"{value:.0f}", ha="center", va="center", color=colour)
    return figure


def plot_energy(items: list[CostRecord]) -> Figure:
    """For each phase, the costliest parts of a sample's energy. `items` are `energy.json`'s."""
    phases = [phase for phase in PHASE_TITLES if any(item["phase"] == phase for item in items)]
    figure, axes = new_figure(len(phases), 3.3)
    colours = dict(zip(KINDS, COLOURS, strict=False))
    kind_of = {item["part"]: item["kind"] for item in items}
    for phase, plot in zip(phases, axes, strict=True):
        parts: dict[str, float] = defaultdict(float)
        for item in items:
            parts[item["part"]] += (item["phase"] == phase) * item["count"] * item["pj_each"]
        ranked = sorted((each for each in parts.items() if each[1] > 0), key=lambda each: -each[1])
        total = sum(parts.values())
        shown = dict(ranked[:_SHOWN_PARTS])
        if rest := ranked[_SHOWN_PARTS:]:
            shown[f"{len(rest)} more"] = sum(pj for _, pj in rest)
        shares = [100 * pj / total for pj in shown.values()]
        fills = [colours.get(kind_of.get(part, ""), "#bbbbbb") for part in shown]
        bars = plot.barh(list(shown), shares, color=fills)
        plot.bar_label(bars, [energy_text(pj) for pj in shown.values()], padding=3)
        plot.set(title=f"{PHASE_TITLES[phase]}: {energy_text(total)} a sample", xlabel="Share (%)")
        plot.set(xlim=(0, 1.25 * max(shares)), ylim=(_SHOWN_PARTS + 0.6, -0.6))
    legend = [Patch(color=colours[kind], label=kind) for kind in KINDS if kind in kind_of.values()]
    axes[-1].legend(handles=legend, frameon=False, loc="lower right")
    return figure


def _stack(
    plot: Axes, labels: Sequence[str], totals: Sequence[Mapping[str, float]], *, upright: bool
) -> None:
    """One bar for each label, of its pJ by kind."""
    largest = max(sum(each.values()) for each in totals) or 1
    unit, scale = next(row for row in _UNITS if largest >= row[1] or row[1] == 1)
    starts = np.zeros(len(labels))
    bar = plot.bar if upright else plot.barh
    for kind, colour in zip(KINDS, COLOURS, strict=False):
        if (sizes := np.array([each.get(kind, 0) / scale for each in totals])).any():
            bar(labels, sizes, 0.7, starts, color=colour, label=kind)
            starts = starts + sizes
    (plot.set_ylabel if upright else plot.set_xlabel)(f"{unit} a sample")


def plot_energy_by_task(by_task: list[dict[str, float]]) -> Figure:
    """A stacked bar for each task, from the pJ of learning one of its samples by kind of cost."""
    figure, (plot,) = new_figure(1, 2.2)
    _stack(plot, [str(task) for task in range(1, len(by_task) + 1)], by_task, upright=True)
    plot.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    plot.set(xlabel="Task being learned")
    figure.legend(frameon=False, loc="outside right upper")
    return figure


def plot_comparison(
    titles: list[str], accuracies: list[float], by_kind: list[dict[tuple[str, str], float]]
) -> Figure:
    """Several runs' accuracy and energy, with a row for each run.

    Args:
        titles: Each run's name.
        accuracies: From 0 to 1.
        by_kind: Each run's pJ a sample, by phase and kind of cost.
    """
    figure, (scores, *axes) = new_figure(3, 1.3 + 0.35 * len(titles), sharey=True)
    bars = scores.barh(titles, [100 * each for each in accuracies], 0.7, color="#999999")
    scores.bar_label(bars, fmt="%.1f", padding=3)
    scores.set(title="Accuracy", xlabel="%", xlim=(0, 115), ylim=(len(titles) - 0.5, -0.5))
    for (phase, title), plot in zip(PHASE_TITLES.items(), axes, strict=True):
        totals = [
            {kind: pj for (own, kind), pj in each.items() if own == phase} for each in by_kind
        ]
        _stack(plot, titles, totals, upright=False)
        plot.set(title=title)
    legend = [Patch(color=colour, label=kind) for kind, colour in zip(KINDS, COLOURS, strict=False)]
    figure.legend(handles=legend, frameon=False, loc="outside right upper")
    return figure
