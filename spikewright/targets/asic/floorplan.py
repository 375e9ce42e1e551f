"""Where the macros and the rows of cells go.

The cells fill a band across the middle. Macros stand on shelves above and below it, the smallest
nearest, each with its lower edge and its pins towards the middle. A few rows before each shelf
hold the buffers of those pins.
"""

import math
from dataclasses import dataclass

from spikewright.targets.asic.process import Process

_MARGIN_ROWS = 3  # between the rows and the die's edge
_CHANNEL_ROWS = 8
_HALO_ROWS = 2
_GAP_SITES = 64  # between macros, for the wires to further shelves
_SERVED_SITES = 5200  # those gaps carry the wires of macros this wide in all,
_GAP_SHARE = 0.2  # and must grow by this share of any more
_GROWTH = 1.15  # of the cells' area, by buffers and the clock tree
_LEAST_SIDE_UM = 120  # room for the pins, and for a pair of power straps
Size = tuple[float, float]


@dataclass(frozen=True)
class Placed:
    """A macro's instance, the µm of its lower left corner, and whether it is upside down."""

    instance: str
    macro: str
    x: float
    y: float
    flipped: bool


@dataclass(frozen=True)
class Floorplan:
    """A die and what is fixed on it.

    Attributes:
        die_um: Its width and height.
        sites: The first site of each row, and their number.
        rows: The place of each row of cells, in row heights from the die's lower edge.
        macros: Where each macro lies.
    """

    die_um: Size
    sites: tuple[int, int]
    rows: list[int]
    macros: list[Placed]


def _shelves(widths: dict[str, int], sites: int) -> list[tuple[list[str], int]]:
    """The instances, in their order, split into shelves of at most `sites`.

    Each shelf comes with the further sites that each of its gaps needs. Pins lie along a macro's
    width, so the wires that cross a shelf grow with the width of the macros behind it.
    """
    shelves: list[tuple[list[str], int]] = []
    later = sum(widths.values())
    free = 0
    for instance, width in widths.items():
        later -= width
        crossing = math.ceil(_GAP_SHARE * max(later // 2 - _SERVED_SITES, 0))  # half go each way
        if width + crossing > free:
            shelves.append(([], 0))
            free = sites
        free -= width
        shelf = [*shelves[-1][0], instance]
        shelves[-1] = (shelf, min(crossing, free) // len(shelf))
    return shelves


def _arrange(process: Process, macros: dict[str, str], cell_sites: float, sites: int) -> Floorplan:
    """The floorplan whose rows have `sites` sites each."""
    site_width, row_height = process.cells.site_um
    sizes = {instance: process.macro_sizes()[macro] for instance, macro in macros.items()}
    order = sorted(sizes, key=lambda instance: sizes[instance][::-1])
    widths = {each: math.ceil(sizes[each][0] / site_width) + _GAP_SITES for each in order}
    shelves = _shelves(widths, sites)
    first_site = math.ceil(_MARGIN_ROWS * row_height / site_width)
    band = max(math.ceil(cell_sites / sites), math.ceil(_LEAST_SIDE_UM / row_height))
    rows = list(range(band))
    corners = {}
    for number, (shelf, wider) in enumerate(shelves):
        is_below = number % 2 == 1
        height = math.ceil(max(sizes[each][1] for each in shelf) / row_height) + 2 * _HALO_ROWS
        # The last rows take the power grid past the outermost shelf.
        after = _CHANNEL_ROWS if number + 2 < len(shelves) else 2
        if is_below:
            edge = min(rows) - _HALO_ROWS
            rows += range(min(rows) - height - after, min(rows) - height)
        else:
            edge = max(rows) + 1 + _HALO_ROWS
            rows += range(max(rows) + 1 + height, max(rows) + 1 + height + after)
        taken = sum(widths[each] + wider for each in shelf) - _GAP_SITES - wider
        site = first_site + (sites - taken) // 2
        for each in shelf:
            corners[each] = (site, edge, is_below)
            site += widths[each] + wider
    lift = _MARGIN_ROWS - min(rows)
    placed = [
        Placed(
            each,
            macros[each],
            round(site * site_width, 3),
            round((edge + lift) * row_height - sizes[each][1] * is_below, 3),
            is_below,
        )
        for each, (site, edge, is_below) in corners.items()
    ]
    die = (
        round((sites + 2 * first_site) * site_width, 3),
        round((max(rows) + 1 + lift + _MARGIN_ROWS) * row_height, 3),
    )
    return Floorplan(die, (first_site, sites), sorted(row + lift for row in rows), placed)


def plan_floor(process: Process, macros: dict[str, str], cells_um2: float) -> Floorplan:
    """A small die for cells of this area and for `macros`, which gives each instance's macro."""
    site_width, row_height = process.cells.site_um
    sizes = [process.macro_sizes()[macro] for macro in macros.values()]
    band_um2 = cells_um2 * _GROWTH / process.routing.density
    side = math.sqrt(band_um2 + sum(width * height for width, height in sizes))
    narrowest = max(
        [_LEAST_SIDE_UM, *(width + (_GAP_SITES + 1) * site_width for width, _ in sizes)]
    )
    widths = [max(side * percent / 100, narrowest) for percent in range(80, 135, 2)]
    cell_sites = band_um2 / site_width / row_height
    plans = [_arrange(process, macros, cell_sites, math.ceil(w / site_width)) for w in widths]
    # Of two dies of nearly one area, the squarer has the shorter wires.
    return min(plans, key=lambda plan: math.prod(plan.die_um) * sum(plan.die_um))


def floorplan_def(plan: Floorplan, process: Process, top: str) -> str:
    """The die and its rows, as DEF in nanometres."""
    site_width, row_height = (round(1000 * um) for um in process.cells.site_um)
    width, height = (round(1000 * um) for um in plan.die_um)
    first, sites = plan.sites
    lines = [
        "VERSION 5.8 ;",
        f"DESIGN {top} ;",
        "UNITS DISTANCE MICRONS 1000 ;",
        f"DIEAREA ( 0 0 ) ( {width} {height} ) ;",
        *(
            f"ROW row_{row} {process.cells.site} {first * site_width} {row * row_height} "
            f"{'FS' if row % 2 else 'N'} DO {sites} BY 1 STEP {site_width} 0 ;"
            for row in plan.rows
        ),
    ]
    for layer in process.routing.layers:
        for axis, length, um in zip("XY", (width, height), layer.pitch_um, strict=True):
            pitch = round(1000 * um)
            lines.append(
                f"TRACKS {axis} {pitch} DO {length // pitch - 1} STEP {pitch} LAYER {layer.name} ;"
            )
    return "\n".join([*lines, "END DESIGN\n"])
