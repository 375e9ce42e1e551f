"""A sweep's points as a table and as a page."""

import json
from typing import Literal

from spikewright.report.html import COLOURS, render
from spikewright.report.tables import Cell, Spread, Table
from spikewright.runs.schema import PointRecord, SweepResult

_Figure = Literal["energy_pj", "train_pj", "inference_pj", "area_um2", "cells", "memory_bytes"]
# A column's title, and what a point's figure is multiplied by.
_FIGURES: dict[_Figure, tuple[str, float]] = {
    "train_pj": ("Learning nJ", 1e-3),
    "inference_pj": ("Inference nJ", 1e-3),
    "area_um2": ("Area mm²", 1e-6),
    "cells": ("Cells", 1),
    "memory_bytes": ("Memory bytes", 1),
}


def _status(point: PointRecord) -> str:
    if point["failure"]:
        return f"failed: {point['failure']}"
    if point["unmet"]:
        return f"misses {', '.join(point['unmet'])}"
    return "front" if point["on_front"] else "dominated"


def _percent(accuracies: list[float]) -> Spread | None:
    return Spread.of([100 * each for each in accuracies]) if accuracies else None


def _scaled(figure: float | None, factor: float) -> float | None:
    return figure and figure * factor


def _setting(value: object) -> Cell:
    if isinstance(value, str) or type(value) is int:
        return value
    return json.dumps(value)


def sweep_table(sweep: SweepResult, *, only_front: bool = False) -> Table:
    """A row for each point and its status; with `only_front`, the Pareto front by rising energy."""
    points = [point for point in sweep["points"] if point["on_front"] or not only_front]
    if only_front:
        points.sort(key=lambda point: point["energy_pj"] or 0)
    figures = [name for name in _FIGURES if any(point[name] for point in sweep["points"])]
    rows: list[list[Cell]] = [
        [
            point["point"],
            *map(_setting, point["changes"].values()),
            _percent(point["accuracies"]),
            _percent(point["test_accuracies"]),
            *(_scaled(point[name], _FIGURES[name][1]) for name in figures),
            *([] if only_front else [_status(point)]),
        ]
        for point in points
    ]
    titles = [
        "Point",
        *sweep["vary"],
        "Validation %",
        "Test %",
        *(_FIGURES[name][0] for name in figures),
    ]
    technologies = dict.fromkeys(point["technology"] for point in points if not point["failure"])
    each_own = "each row's energy.technology" if len(technologies) > 1 else "".join(technologies)
    note = (
        f"Accuracy is measured over {sweep['seeds']} seed{'s' * (sweep['seeds'] > 1)}. "
        f"Energy a sample and area are estimated under {each_own or sweep['technology']}."
    )
    title = f"The Pareto front of {sweep['name']}" if only_front else "Every point"
    return Table("sweep", title, titles + ["Status"] * (not only_front), rows, note)


def sweep_page(sweep: SweepResult) -> str:
    """The HTML of a sweep: a plot of the points that were scored, and the table of all."""
    axes: dict[_Figure, tuple[str, float]] = {
        "energy_pj": ("Learning + inference nJ", 1e-3),
        **_FIGURES,
    }
    scored = [point for point in sweep["points"] if not point["failure"]]
    plotted = [
        {
            "point": point["point"],
            "status": _status(point),
            "keys": {key: str(_setting(value)) for key, value in point["changes"].items()},
            "figures": {"Validation %": _scaled(point["accuracy"], 100)}
            | {
                title: _scaled(point[name], factor)
                for name, (title, factor) in axes.items()
                if point[name]
            },
        }
        for point in scored
    ]
    return render(
        "sweep.html", sweep=sweep, table=sweep_table(sweep), plotted=plotted, colours=COLOURS
    )
