"""Templates and figures as one HTML file. Everything is escaped, except figures as images."""

import base64
import io
import json
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spikewright.report.units import energy_text, list_labels, with_prefix

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#666666", "#000000")
matplotlib_style: Any = {"svg.hashsalt": "spikewright", "text.parse_math": False, "font.size": 9}
NARROW_INCHES = 4.4  # of a figure that reads well on a phone
_IS_NARROW = ContextVar("is_narrow", default=False)


def new_figure(columns: int, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, and its row of plots. On a narrow page, they form a column.

    Args:
        columns: The number of plots.
        height: In inches.
        options: For Matplotlib's `subplots` of the row.
    """
    if _IS_NARROW.get():
        figure = Figure(figsize=(NARROW_INCHES, columns * height), layout="constrained")
        axes = list(figure.subplots(columns, 1, squeeze=False)[:, 0])
    else:
        figure = Figure(figsize=(9.6, height), layout="constrained")
        axes = list(figure.subplots(1, columns, squeeze=False, **options)[0])
    for plot in axes:
        plot.spines[["top", "right"]].set_visible(False)
        plot.set_prop_cycle(color=COLOURS)
    return figure, axes


def _as_image_source(figure: Figure | bytes) -> str:
    if isinstance(figure, bytes):
        return "data:image/png;base64," + base64.b64encode(figure).decode()
    drawing = io.BytesIO()
    figure.savefig(drawing, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


@lru_cache(maxsize=32)
def _draw(plot: Callable[..., Figure], arguments: str, narrow: bool) -> str:
    token = _IS_NARROW.set(narrow)
    try:
        return _as_image_source(plot(*json.loads(arguments)))
    finally:
        _IS_NARROW.reset(token)


def _drawing(plot: Callable[..., Figure], *arguments: Any, narrow: bool = False) -> str:
    """An image's source. The `arguments` are plain values, so that equal figures are drawn once."""
    return _draw(plot, json.dumps(arguments), narrow)


def _picture(description: str, plot: Callable[..., Figure], *arguments: Any) -> Markup:
    """A figure, drawn for a wide page and again for a narrow one."""
    wide = _drawing(plot, *arguments)
    narrow = _drawing(plot, *arguments, narrow=True)
    return Markup(
        '<picture><source media="(max-width: 40rem)" srcset="{}"><img alt="{}" src="{}"></picture>'
    ).format(narrow, description, wide)


def render(template: str, **context: Any) -> str:
    """Templates call the plotting functions that they are given, so those get our style."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"image": _as_image_source, "energy": energy_text, "si": with_prefix}
    environment.filters["labels"] = list_labels
    environment.globals |= {"drawing": _drawing, "picture": _picture}
    with matplotlib.rc_context(matplotlib_style):
        return environment.get_template(template).render(context)
