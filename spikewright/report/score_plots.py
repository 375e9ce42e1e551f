"""The figures of a network's scores. Each is narrow, so that it also reads well on a phone."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from spikewright.report.html import COLOURS, NARROW_INCHES
from spikewright.runs.schema import ConfidenceRecord

_NAMED_CLASSES = 25
_NAME_LETTERS = 10


def _new_plot(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(NARROW_INCHES, height), layout="constrained")
    return figure, figure.subplots()


def plot_confidence(confidence: ConfidenceRecord) -> Figure:
    """The confidences of samples of learned and of unseen classes, about the threshold."""
    figure, plot = _new_plot(2.7)
    histograms = {
        "Learned classes": confidence["known_histogram"],
        "Unseen classes": confidence["unseen_histogram"],
    }
    for (title, counts), colour in zip(histograms.items(), COLOURS, strict=False):
        if total := sum(counts):
            edges = np.linspace(0, 1, len(counts) + 1)
            shares = 100 * np.array(counts) / total
            plot.stairs(shares, edges, fill=True, color=colour, alpha=0.65, label=title)
    plot.axvline(confidence["threshold"], color="black", ls="--", lw=1, label="Threshold")
    plot.set(xlabel="Confidence", ylabel="Samples (%)", xlim=(0, 1))
    plot.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, ncols=3, loc="outside upper center", columnspacing=1)
    return figure


def plot_confusion(classes: list[Any], matrix: list[list[int]]) -> Figure:
    """Each class's answers as shares, for more classes than a table can show."""
    figure, plot = _new_plot(3.8)
    counts = np.array(matrix)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
    # The root lets a rare mistake show.
    image = plot.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100), interpolation="none")
    places = range(0, len(classes), -(-len(classes) // _NAMED_CLASSES))
    names = [str(classes[place])[:_NAME_LETTERS] for place in places]
    plot.set_xticks(places, names, rotation=90, size=7)
    plot.set_yticks(places, names, size=7)
    plot.set(xlabel="Answer", ylabel="Label")
    figure.colorbar(image, label="Samples of the label (%)", shrink=0.7)
    return figure
