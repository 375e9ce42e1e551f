"""What an operation of a block, and a cycle of control, cost under a technology file."""

from dataclasses import dataclass, replace
from statistics import median

from spikewright.energy.cells import CellCounts
from spikewright.energy.clock_tree import running_pj
from spikewright.energy.technology import CellPrice, LayoutPrices, Logic, Switching, Technology
from spikewright.hw.hardware import CONTROL
from spikewright.model.design.keys import Formats
from spikewright.model.errors import InputError
from spikewright.model.stages.activity import PHASES, Phase


@dataclass(frozen=True)
class PartPrice:
    """What a part costs: a kind of block, or control. A figure that the technology lacks is None.

    Attributes:
        logic_pj: By phase, the switching energy of one operation, or of one cycle of control.
        clock_pj: Likewise, the energy of the clock pulses.
        source: Where the price is from, starting with `quoted` or `estimated`.
        leakage_nw, area_um2: Those of all its copies together.
        critical_path_ns: For control, the longest path of the whole core.
        idle_pj: For control, the energy of a cycle in which the core rests, if its clock can stop.
    """

    logic_pj: dict[Phase, float]
    clock_pj: dict[Phase, float] | None
    source: str
    leakage_nw: float | None
    area_um2: float | None
    critical_path_ns: float | None = None
    idle_pj: float | None = None


def _total(cells: list[tuple[CellPrice, int]], figure: str, copies: float) -> float | None:
    if any(getattr(cell, figure) is None for cell, _ in cells):
        return None
    return float(copies * sum(getattr(cell, figure) * count for cell, count in cells))


def _price_cells(
    technology: Technology, name: str, cells: CellCounts
) -> list[tuple[CellPrice, int]]:
    table = technology.logic.cells
    priced = []
    for kind, count in cells.by_type.items():
        if (cell := table.get(kind, table.get("any"))) is None:
            raise InputError(
                f"{technology.name} has no price for the cell '{kind}' of block {name}. "
                "Add it under [logic.cells]."
            )
        priced.append((cell, count))
    return priced


def find_switching(logic: Logic, family: str, name: str) -> tuple[Switching | None, str]:
    """The switching that best stands for a part, if any was measured, and how it was found.

    That is its own in this `family`, or else in another, or else that of the same block in another
    stage, or else the median of all blocks.
    """
    if own := logic.measured.get(family, {}).get(name):
        return own, "measured"
    known = [each for parts in logic.measured.values() for each in parts.items()]
    # A stage's name comes before that of its block, so the longest ending fits best.
    alike = [(other, rates) for other, rates in known if f"_{name}".endswith(f"_{other}")]
    if alike:
        other, rates = max(alike, key=lambda each: len(each[0]))
        return rates.model_copy(update={"critical_path_ns": None}), f"measured for another {other}"
    blocks = [rates for other, rates in known if other != CONTROL]
    if name == CONTROL or not blocks:
        return None, "assumed"
    usual = Switching(
        toggle_rate=median(rates.toggle_rate for rates in blocks),
        clock_rate=median([rates.clock_rate for rates in blocks if rates.clock_rate] or [0]),
        size=median(rates.size for rates in blocks),
    )
    return usual, "the median of the blocks measured"


def main_clock_pj(
    layout: LayoutPrices, cells: dict[str, CellCounts], copies: dict[str, int], area_um2: float
) -> float:
    """One pulse of the clock that no gate stops while the core works, in logic of this area."""
    sinks = sum(
        copies[name] * (own.clock_sinks if layout.gate_pj else own.flip_flops)
        for name, own in cells.items()
    )
    return running_pj(sinks, area_um2, layout)


def price_parts(
    technology: Technology,
    formats: Formats,
    family: str,
    cells: dict[str, CellCounts],
    copies: dict[str, int],
) -> dict[str, PartPrice]:
    """The price of each part under a technology file.

    A block costs the sum of its units if the file lists them all, and otherwise the toggles of its
    cells. Where the file has no measured switching, no clock is taken to be gated, so control pays
    for every flip-flop of the core in every cycle.

    Args:
        technology: The prices.
        formats: The design's number formats, which choose among the units.
        family: The reference core whose measured switching applies, such as `selective`.
        cells: The cells of one copy of each part.
        copies: The number of copies of each part.
    """
    logic = technology.logic
    prices = {}
    is_gated = find_switching(logic, family, CONTROL)[0] is not None
    for name, own in cells.items():
        priced = _price_cells(technology, name, own)
        toggles = logic.control_toggle_rate if name == CONTROL else logic.toggle_rate
        pulses = float(own.flip_flops)
        size = float(copies[name])
        measured, basis = find_switching(logic, family, name)
        if measured:
            toggles = measured.toggle_rate
            pulses = pulses * measured.clock_rate
            size = size * measured.size
        if CONTROL in cells and not is_gated:
            pulses = (name == CONTROL) * sum(c.flip_flops * copies[n] for n, c in cells.items())
        units = [
            f"{unit.replace('{weight}', str(formats.weight))}_{formats.compute.bits}"
            for unit in technology.blocks.get(name, [])
        ]
        if units and all(unit in technology.units for unit in units):
            pj = sum(technology.units[unit] for unit in units)
            source = f"quoted: {technology.source} ({' + '.join(units)})"
        else:
            pj = toggles * sum(cell.toggle_pj * count for cell, count in priced)
            source = f"estimated: {own.total} Yosys cells, switching as {basis}"
            source += f" in {technology.logic_source}" if technology.logic_source else ""
        pulse_pj = logic.clock_pj_per_flip_flop
        prices[name] = PartPrice(
            dict.fromkeys(PHASES, pj),
            None if pulse_pj is None else dict.fromkeys(PHASES, pulses * pulse_pj),
            source,
            _total(priced, "leakage_nw", size),
            _total(priced, "area_um2", size),
            measured.critical_path_ns if measured else None,
            logic.layout.idle_pj if logic.layout and name == CONTROL else None,
        )
    if logic.layout and is_gated and (control := prices.get(CONTROL)) and control.clock_pj:
        area_um2 = sum(price.area_um2 or 0 for price in prices.values())
        main_pj = main_clock_pj(logic.layout, cells, copies, area_um2)
        clock_pj = {phase: pj + main_pj for phase, pj in control.clock_pj.items()}
        prices[CONTROL] = replace(control, clock_pj=clock_pj)
    return prices
