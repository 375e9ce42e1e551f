"""SA-SNN's Figures 2 to 4."""

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from spikewright.report.html import COLOURS, new_figure
from spikewright.studies.papers.jobs import PaperRun, percent

Runs = dict[str, list[PaperRun]]


def _means_and_deviations(runs: Runs) -> tuple[list[float], list[float]]:
    spreads = [percent(results) for results in runs.values()]
    return [spread.mean for spread in spreads], [spread.deviation or 0 for spread in spreads]


def plot_curves(methods: Runs) -> Figure:
    """Figure 2: each method's accuracy as tasks are learned, and SA-SNN's on each task."""
    figure, (overall, by_task) = new_figure(2, 3.6)
    matrices = {
        name: 100 * np.mean([r["accuracy_matrix"] for r in runs], axis=0)
        for name, runs in methods.items()
    }
    tasks = np.arange(1, len(matrices["SA-SNN"]) + 1)
    for number, (name, matrix) in enumerate(item for item in matrices.items() if len(item[1]) > 1):
        style = "o-" if number < len(COLOURS) else "s--"
        overall.plot(tasks, np.tril(matrix).sum(axis=1) / tasks, style, ms=3, label=name)
    overall.set(xlabel="Tasks learned", ylabel="Accuracy on the classes so far (%)", xticks=tasks)
    figure.legend(*overall.get_legend_handles_labels(), loc="outside left center", frameon=False)
    for task in tasks:
        by_task.plot(
            tasks[task - 1 :], matrices["SA-SNN"][task - 1 :, task - 1], "o-", label=f"Task {task}"
        )
    by_task.set(xlabel="Tasks learned", ylabel="SA-SNN's accuracy (%)", xticks=tasks, ylim=(0, 103))
    by_task.legend(frameon=False)
    return figure


def plot_ablations(variants: Runs) -> Figure:
    """Figure 3: each variant's accuracy, with its deviation over the seeds."""
    figure, (plot,) = new_figure(1, 2.6)
    means, deviations = _means_and_deviations(variants)
    plot.bar_label(plot.barh(list(variants), means, xerr=deviations), fmt="%.1f", padding=4)
    plot.set(xlabel="Accuracy (%)", xlim=(0, 100))
    plot.invert_yaxis()
    return figure


def plot_sweeps(studies: dict[str, Runs]) -> Figure:
    """Figure 4a and b: accuracy against a parameter. `studies` has each one's runs by value."""
    figure, axes = new_figure(len(studies), 2.6, sharey=True)
    for plot, (study, variants) in zip(axes, studies.items(), strict=True):
        plot.errorbar(list(variants), *_means_and_deviations(variants), fmt="o-", capsize=3)
        plot.set(xlabel=study, ylabel="Accuracy (%)")
    return figure


def plot_confusions(runs: dict[str, PaperRun]) -> Figure:
    """Figure 4c: each method's confusion matrix, in per cent of the true class."""
    figure, axes = new_figure(len(runs), 3.1)
    for plot, (name, run) in zip(axes, runs.items(), strict=True):
        counts = np.array(run["confusion"])
        shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
        image = plot.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        classes = range(len(counts))
        plot.set(
            title=name, xlabel="Predicted", ylabel="True class", xticks=classes, yticks=classes
        )
    figure.colorbar(image, ax=axes, label="% of the class")
    return figure


def plot_selectivity(runs: dict[str, PaperRun]) -> Figure:
    """Figure 4d: for each method, the neurons selective for each class after each task."""
    figure, axes = new_figure(len(runs), 3.0, sharey=True)
    for plot, (name, run) in zip(axes, runs.items(), strict=True):
        counts = np.array(run["selectivity"])
        tasks = np.arange(1, len(counts) + 1)
        below = counts.cumsum(axis=1) - counts
        for label in range(counts.shape[1]):
            colour = matplotlib.colormaps["tab10"](label)
            plot.bar(
                tasks,
                counts[:, label],
                bottom=below[:, label],
                color=colour,
                label=f"Class {label}",
            )
        plot.set(title=name, xlabel="Tasks learned", xticks=tasks)
    axes[0].set(ylabel="Neurons")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
