"""What one operation of a block, and one access to a memory, cost in a technology."""

import math
from dataclasses import dataclass

from spikewright.energy.cells import Cells
from spikewright.energy.technology import Cell, Macro, Technology
from spikewright.model.activity import Memory
from spikewright.model.design import Formats
from spikewright.model.errors import InputError


@dataclass(frozen=True)
class BlockPrice:
    operation_pj: float
    source: str
    leakage_nw: float | None
    area_um2: float | None


@dataclass(frozen=True)
class MemoryPrice:
    pj: dict[str, float]  # of a "read" and of a "write"
    per_word: bool  # else a value
    source: str
    tiling: str | None = None
    leakage_nw: float | None = None
    area_um2: float | None = None


def _total(cells: list[tuple[Cell, int]], figure: str) -> float | None:
    if any(getattr(cell, figure) is None for cell, _ in cells):
        return None
    return float(sum(getattr(cell, figure) * count for cell, count in cells))


def price_block(technology: Technology, formats: Formats, name: str, cells: Cells) -> BlockPrice:
    table, priced = technology.logic.cells, []
    for kind, count in cells.by_type.items():
        if (cell := table.get(kind, table.get("any"))) is None:
            raise InputError(
                f"{technology.name} has no price for the cell '{kind}' of block {name}. "
                "Add it under [logic.cells]."
            )
        priced.append((cell, count))
    units = [
        f"{unit.replace('{weight}', str(formats.weight))}_{formats.compute.bits}"
        for unit in technology.blocks.get(name, [])
    ]
    if units and all(unit in technology.units for unit in units):
        pj = sum(technology.units[unit] for unit in units)
        source = f"quoted: {technology.source} ({' + '.join(units)})"
    else:
        pj = technology.logic.toggle_rate * sum(cell.toggle_pj * count for cell, count in priced)
        source = f"estimated: {cells.total} Yosys cells"
    return BlockPrice(pj, source, _total(priced, "leakage_nw"), _total(priced, "area_um2"))


def _price_values(technology: Technology, bits: int) -> MemoryPrice:
    """Between two listed widths, on the line through them; outside, in proportion to width."""
    rows = sorted(technology.values, key=lambda row: row.bits)
    below = next((row for row in reversed(rows) if row.bits <= bits), rows[0])
    above = next((row for row in rows if row.bits >= bits), rows[-1])
    if below is above:
        weights = (bits / below.bits, 0.0)
    else:
        share = (bits - below.bits) / (above.bits - below.bits)
        weights = (1 - share, share)
    pj = {
        "read": weights[0] * below.read_pj + weights[1] * above.read_pj,
        "write": weights[0] * below.write_pj + weights[1] * above.write_pj,
    }
    how = "quoted:" if below.bits == bits else f"estimated: scaled to {bits} bits from"
    return MemoryPrice(pj, per_word=False, source=f"{how} {technology.source}")


def _tile_macros(technology: Technology, depth: int, width: int) -> MemoryPrice:
    """The tiling of least area. An access wakes every macro across a word, and no other."""

    def grid(macro: Macro) -> tuple[int, int]:
        return math.ceil(depth / macro.words), math.ceil(width / macro.bits)

    macro = min(technology.macros, key=lambda macro: math.prod(grid(macro)) * macro.area_um2)
    down, across = grid(macro)
    return MemoryPrice(
        {"read": across * macro.read_pj, "write": across * macro.write_pj},
        per_word=True,
        source=f"estimated: {across} × {macro.name} of {technology.source}",
        tiling=f"{down} × {across} {macro.name}",
        leakage_nw=down * across * macro.leakage_nw,
        area_um2=down * across * macro.area_um2,
    )


def price_memory(technology: Technology, memory: Memory, lanes: int) -> MemoryPrice:
    if technology.values:
        return _price_values(technology, memory.bits)
    return _tile_macros(technology, memory.depth(lanes), memory.width(lanes))
