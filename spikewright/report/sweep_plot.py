"""A sweep's figure for a paper: accuracy against energy and against memory."""

import io
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from spikewright.report.html import COLOURS, matplotlib_style, new_figure
from spikewright.report.tables import Spread
from spikewright.runs.schema import PointRecord, SweepResult

type _Cost = Literal["energy_pj", "memory_bytes"]
_TITLES: dict[_Cost, str] = {
    "energy_pj": "Learning + inference (nJ a sample, estimated)",
    "memory_bytes": "Memory (kB)",
}
_STYLES = {
    "On the front": {"color": COLOURS[0], "marker": "o"},
    "Dominated": {"color": "#888888", "marker": "o", "markerfacecolor": "white"},
    "Misses a constraint": {"color": "#bbbbbb", "marker": "x"},
}
_WIDE_RANGE = 8  # costs that span this factor get a logarithmic axis
_NUMBERED_POINTS = 16
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def _group(point: PointRecord) -> str:
    front, dominated, missing = _STYLES
    return front if point["on_front"] else missing if point["unmet"] else dominated


def _plot_points(plot: Axes, points: list[PointRecord], cost: _Cost) -> None:
    costs = np.array([point[cost] for point in points], float) / 1000
    spreads = [Spread.of([100 * each for each in point["accuracies"]]) for point in points]
    means = np.array([spread.mean for spread in spreads])
    deviations = np.array([spread.deviation or 0 for spread in spreads])
    for name, style in _STYLES.items():
        if (own := np.array([_group(point) == name for point in points])).any():
            plot.errorbar(costs[own], means[own], deviations[own], ls="", label=name, **style)  # type: ignore[arg-type]
    # The front has four dimensions. The line joins those of its points that lead in these two.
    leaders: list[int] = []
    for place in np.lexsort((-means, costs)):
        if points[place]["on_front"] and (not leaders or means[place] > means[leaders[-1]]):
            leaders.append(int(place))
    plot.step(costs[leaders], means[leaders], where="post", color=COLOURS[0], lw=1)
    for leader in leaders if len(leaders) <= _NUMBERED_POINTS else ():
        number = str(points[leader]["point"])
        where = (costs[leader], means[leader])
        plot.annotate(number, where, (-5, 4), textcoords="offset points", ha="right")
    if costs.max() > _WIDE_RANGE * costs.min():
        plot.set_xscale("log")
        plot.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        plot.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        plot.xaxis.set_minor_formatter(NullFormatter())


def _draw(sweep: SweepResult) -> Figure:
    scored = [point for point in sweep["points"] if not point["failure"]]
    costs = [cost for cost in _TITLES if any(point[cost] for point in scored)]
    figure, axes = new_figure(max(len(costs), 1), 3.8, sharey=True)
    limits = sweep["constraints"]
    for cost, plot in zip(costs, axes, strict=False):
        _plot_points(plot, [point for point in scored if point[cost]], cost)
        plot.set_xlabel(_TITLES[cost])
        if limits["min_accuracy"]:
            plot.axhline(
                100 * limits["min_accuracy"], color=COLOURS[5], ls="--", label="Constraint"
            )
        if limits["max_bytes"] and cost == "memory_bytes":
            plot.axvline(limits["max_bytes"] / 1000, color=COLOURS[5], ls="--", label="Constraint")
    spread = f", mean ± sd of {sweep['seeds']} seeds" * (sweep["seeds"] > 1)
    axes[0].set_ylabel(f"Validation accuracy (%{spread})")
    axes[0].set_title(f"{sweep['name']}, under {sweep['technology']}", loc="left")
    handles, names = axes[-1].get_legend_handles_labels()
    legend = dict(zip(names, handles, strict=True))
    figure.legend(legend.values(), legend, frameon=False, loc="outside lower center", ncols=4)
    return figure


def sweep_figures(sweep: SweepResult) -> dict[str, bytes]:
    """The content of `sweep.svg` and `sweep.pdf`, by name."""
    files = {}
    with matplotlib.rc_context(matplotlib_style | {"pdf.fonttype": 42}):  # journals refuse type 3
        figure = _draw(sweep)
        for suffix, metadata in _UNDATED.items():
            content = io.BytesIO()
            figure.savefig(content, format=suffix, metadata=metadata)
            files[f"sweep.{suffix}"] = content.getvalue()
    return files
