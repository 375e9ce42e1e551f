"""What an access to a memory costs, by its capacity and the width of its words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from spikewright.energy.technology import Macro, Sram, ValuePrice
from spikewright.hw.sequencer.words import depth_of, width_of
from spikewright.model.stages.activity import Memory

_FIGURES = ("read_pj", "write_pj", "leakage_nw", "area_um2")


@dataclass(frozen=True)
class MemoryPrice:
    """What one memory costs. A figure that the technology lacks is None.

    Attributes:
        pj: The energy of a `read` and of a `write`.
        per_word: An access is of a whole word. Otherwise each value in the word is charged.
        source: Where the price is from, starting with `quoted` or `estimated`.
        tiling: The macros that it is built of, as "banks × macros across a word", and their name.
        leakage_nw, area_um2: Those of the whole memory.
        outside: A warning, if the memory lies outside the range that the table prices well.
    """

    pj: dict[str, float]
    per_word: bool
    source: str
    tiling: str | None = None
    leakage_nw: float | None = None
    area_um2: float | None = None
    outside: str | None = None


@dataclass(frozen=True)
class MemoryTable:
    """A technology's prices of memory, in one of three forms. Only that form's list has rows.

    Attributes:
        source: Where the prices are from.
        values: A price for each value accessed, by its width, whatever the memory's size.
        macros: SRAM macros, of which a memory is tiled.
        srams: SRAMs of several capacities and widths, between which a memory is interpolated.
    """

    source: str
    values: Sequence[ValuePrice] = field(default_factory=list)
    macros: Sequence[Macro] = field(default_factory=list)
    srams: Sequence[Sram] = field(default_factory=list)

    def price(self, memory: Memory, lanes: int) -> MemoryPrice:
        """The price of `memory`, when a word holds a value for each of `lanes` lanes."""
        if self.values:
            return self._price_values(memory.bits)
        depth = depth_of(memory, lanes)
        width = width_of(memory, lanes)
        return self._tile(depth, width) if self.macros else self._interpolate(depth, width)

    def _price_values(self, bits: int) -> MemoryPrice:
        """Between two listed widths, on the line through them; outside, in proportion to width."""
        points = sorted((row.bits, [row.read_pj, row.write_pj]) for row in self.values)
        nearest = min(max(bits, points[0][0]), points[-1][0])
        read, write = _on_line(points, nearest)
        pj = {"read": read * bits / nearest, "write": write * bits / nearest}
        how = "quoted:" if bits in dict(points) else f"estimated: scaled to {bits} bits from"
        outside = None if nearest == bits else f"{bits} bits a value is outside the table"
        return MemoryPrice(pj, per_word=False, source=f"{how} {self.source}", outside=outside)

    def _tile(self, depth: int, width: int) -> MemoryPrice:
        """The tiling of least area. An access wakes every macro across a word, and no other."""

        def grid(macro: Macro) -> tuple[int, int]:
            return math.ceil(depth / macro.words), math.ceil(width / macro.bits)

        macro = min(self.macros, key=lambda macro: math.prod(grid(macro)) * macro.area_um2)
        down, across = grid(macro)
        filled = depth * width / (down * across * macro.words * macro.bits)
        outside = None
        if down > 1:
            outside = f"it needs {down} banks, and the wires between them are not priced"
        elif filled < 0.5:
            outside = f"it fills only {filled:.0%} of its macros"
        return MemoryPrice(
            {"read": across * macro.read_pj, "write": across * macro.write_pj},
            per_word=True,
            source=f"estimated: {across} × {macro.name} of {self.source}",
            tiling=f"{down} × {across} {macro.name}",
            leakage_nw=down * across * macro.leakage_nw,
            area_um2=down * across * macro.area_um2,
            outside=outside,
        )

    def _interpolate(self, depth: int, width: int) -> MemoryPrice:
        """A line in the width, and a power law in the whole capacity, however it is banked."""
        kib = depth * width / 8192
        by_size = []
        for size in sorted({row.kib for row in self.srams}):
            points = sorted(
                (row.bits, [getattr(row, name) for name in _FIGURES])
                for row in self.srams
                if row.kib == size
            )
            figures = _on_line(points, max(width, points[0][0]))
            if width > points[-1][0]:  # a falling figure must not be extrapolated through zero
                figures = list(map(max, figures, points[-1][1]))
            by_size.append((math.log(size), list(map(math.log, figures))))
        read, write, leakage, area = map(math.exp, _on_line(by_size, math.log(kib)))
        outside = [
            f"{value:.3g} {unit} is outside the table's {min(listed):g} to {max(listed):g}"
            for value, unit, listed in (
                (kib, "KiB", [row.kib for row in self.srams]),
                (width, "bits", [row.bits for row in self.srams]),
            )
            if not min(listed) <= value <= max(listed)
        ]
        how = "extrapolated" if outside else "interpolated"
        source = f"estimated: {how} to {kib:.3g} KiB in {width}-bit words from {self.source}"
        pj = {"read": read, "write": write}
        return MemoryPrice(pj, True, source, None, leakage, area, "; ".join(outside) or None)


def _on_line(points: Sequence[tuple[float, list[float]]], x: float) -> list[float]:
    """On the line through the two points around `x`, or through the two nearest."""
    if len(points) == 1:
        return points[0][1]
    upper = next((n for n in range(1, len(points)) if points[n][0] >= x), len(points) - 1)
    x0, before = points[upper - 1]
    x1, after = points[upper]
    share = (x - x0) / (x1 - x0)
    return [(1 - share) * a + share * b for a, b in zip(before, after, strict=True)]
