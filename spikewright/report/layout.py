"""A picture of a layout, from the places of its cells in DEF."""

import io
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import matplotlib
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from spikewright.report.html import COLOURS, matplotlib_style

_PLACED = re.compile(r"^\s*- (\S+) \S+[^;(]*(?:PLACED|FIXED) \( (-?\d+) (-?\d+) \)", re.MULTILINE)
_SHOWN = (*COLOURS[:6], "#f0e442")
_OTHERS = "#999999"
_MACRO = "#dde3ea"


@dataclass(frozen=True)
class Outline:
    """A cell or a macro: the group that it is drawn in, and its width and height in µm."""

    group: str
    size_um: tuple[float, float]
    is_macro: bool = False


def _corners(layout_def: str) -> dict[str, tuple[float, float]]:
    """The µm of each instance's lower left corner."""
    (scale,) = map(int, re.findall(r"UNITS DISTANCE MICRONS (\d+)", layout_def))
    components = layout_def.partition("\nCOMPONENTS")[2].partition("END COMPONENTS")[0]
    found = _PLACED.findall(components)
    return {name.replace("\\", ""): (int(x) / scale, int(y) / scale) for name, x, y in found}


def draw_layout(
    layout_def: str, die_um: tuple[float, float], outlines: Mapping[str, Outline]
) -> bytes:
    """A PNG of the die, with each macro named and the cells of the largest groups in colour."""
    width, height = die_um
    inches = 6.5 / max(die_um)
    boxes = defaultdict(list)
    areas = defaultdict[str, float](float)
    with matplotlib.rc_context(matplotlib_style):
        figure = Figure(figsize=(9.6, height * inches + 0.8), layout="constrained")
        plot = figure.subplots()
        for name, (x, y) in _corners(layout_def).items():
            if (each := outlines.get(name)) is None:  # a filler
                continue
            across, up = each.size_um
            if each.is_macro:
                plot.add_patch(Rectangle((x, y), across, up, fc=_MACRO, ec="#666666", lw=0.5))
                turned = 90 * (up > 1.5 * across)
                points = min(7, 115 * inches * (up if turned else across) / len(each.group))
                centre = (x + across / 2, y + up / 2)
                plot.text(
                    *centre, each.group, ha="center", va="center", size=points, rotation=turned
                )
            else:
                boxes[each.group].append(
                    [(x, y), (x + across, y), (x + across, y + up), (x, y + up)]
                )
                areas[each.group] += across * up
        ranked = sorted(areas, key=lambda group: -areas[group])
        colours = dict(zip(ranked, _SHOWN, strict=False))
        for group, own in boxes.items():
            plot.add_collection(PolyCollection(own, fc=colours.get(group, _OTHERS), lw=0))
        colours |= {f"{len(ranked) - len(colours)} more": _OTHERS} if ranked[len(colours) :] else {}
        legend = [Patch(color=colour, label=group) for group, colour in colours.items()]
        plot.legend(handles=legend, frameon=False, loc="upper left", bbox_to_anchor=(1.01, 1))
        plot.set(xlim=(0, width), ylim=(0, height), aspect="equal", xlabel="µm", ylabel="µm")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=130, bbox_inches="tight")
    return picture.getvalue()
