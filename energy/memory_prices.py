"""What an access to a memory costs, by its capacity and the width of its words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from spikewright.energy.memory_cells import MemoryCells
from spikewright.energy.technology import LayoutPrices, Macro, Sram, ValuePrice
from spikewright.energy.tiling import Tiling, size_in_flip_flops, tile
from spikewright.hw.sequencer.words import depth_of, width_of
from spikewright.model.stages.activity import PHASES, Memory, Phase

ACCESSES = ("read", "write")
FLIP_FLOPS = "flip-flops"  # the tiling of a memory with no macro
# A table that is interpolated has no smallest SRAM. With IHP's macros, flip-flops are smaller up to
# about this area in flip-flops, or this many words.
_SMALLEST_SRAM = 500
_SHALLOWEST_SRAM = 8
_FIGURES = ("read_pj", "write_pj", "leakage_nw", "area_um2")


@dataclass(frozen=True)
class MemoryPrice:
    """What one memory costs. A figure that the technology lacks is None.

    Attributes:
        pj: The energy of a `read` and of a `write`, inside its SRAM.
        per_word: An access is of a whole word. Otherwise each value in the word is charged.
        source: Where the price is from, starting with `quoted` or `estimated`.
        tiling: The macros that it is built of, as "banks × macros across a word", and their name;
            or else `FLIP_FLOPS`.
        leakage_nw, area_um2: Those of the whole memory.
        outside: A warning, if the memory lies outside the range that the table prices well.
        cells_pj: By phase and access, the energy of its standard cells and wires, beyond `pj`.
        cycle_pj: That of bringing it the clock, in every cycle.
    """

    pj: dict[str, float]
    per_word: bool
    source: str
    tiling: str | None = None
    leakage_nw: float | None = None
    area_um2: float | None = None
    outside: str | None = None
    cells_pj: dict[tuple[Phase, str], float] = field(default_factory=dict)
    cycle_pj: float = 0


@dataclass(frozen=True)
class MemoryTable:
    """A technology's prices of memory, in one of three forms. Only that form's list has rows.

    Attributes:
        source: Where the prices are from.
        values: A price for each value accessed, by its width, whatever the memory's size.
        macros: SRAM macros, of which a memory is tiled.
        srams: SRAMs of several capacities and widths, between which a memory is interpolated.
        layout: The logic's figures. With them, a small memory is of flip-flops, and the wires and
            the clock to each memory are priced. `values` take no notice of them.
    """

    source: str
    values: Sequence[ValuePrice] = field(default_factory=list)
    macros: Sequence[Macro] = field(default_factory=list)
    srams: Sequence[Sram] = field(default_factory=list)
    layout: LayoutPrices | None = None

    def price(self, memory: Memory, lanes: int) -> MemoryPrice:
        """The price of `memory` alone, when a word holds a value for each of `lanes` lanes."""
        return self.price_all([memory], lanes)[memory]

    def price_all(self, memories: list[Memory], lanes: int) -> dict[Memory, MemoryPrice]:
        """The price of each of a core's memories. The more room they take, the longer its wires."""
        if self.values:
            return {memory: self._price_values(memory.bits) for memory in memories}
        built = {memory: self._build(memory, lanes) for memory in memories}
        if not self.layout:
            return {memory: price for memory, (price, _) in built.items()}
        area_um2 = sum(price.area_um2 or 0 for price, _ in built.values())
        prices = {}
        for memory, (price, grid) in built.items():
            cells = MemoryCells(memory, lanes, *grid, area_um2, self.layout)
            prices[memory] = replace(
                price,
                cells_pj={(phase, each): cells.pj(each) for phase in PHASES for each in ACCESSES},
                cycle_pj=cells.cycle_pj(),
            )
        return prices

    def _build(self, memory: Memory, lanes: int) -> tuple[MemoryPrice, tuple[int, int]]:
        """The price of its storage, and the rows and columns of its SRAMs."""
        layout = self.layout
        size = size_in_flip_flops(memory, lanes)
        depth = depth_of(memory, lanes)
        if self.macros:
            if tiling := tile(memory, lanes, self.macros, layout.flip_flop_um2 if layout else None):
                return self._price_tiling(tiling), (tiling.banks, tiling.across)
        elif not layout or (size > _SMALLEST_SRAM and depth > _SHALLOWEST_SRAM):
            return self._interpolate(depth, width_of(memory, lanes)), (1, 1)
        assert layout
        pj = dict.fromkeys(ACCESSES, 0.0)
        source = f"estimated: {FLIP_FLOPS}, which are smaller than an SRAM"
        leakage_nw = size * layout.flip_flop_nw
        area_um2 = size * layout.flip_flop_um2
        return MemoryPrice(pj, True, source, FLIP_FLOPS, leakage_nw, area_um2), (0, 0)

    def _price_values(self, bits: int) -> MemoryPrice:
        """Between two listed widths, on the line through them; outside, in proportion to width."""
        points = sorted((row.bits, [row.read_pj, row.write_pj]) for row in self.values)
        nearest = min(max(bits, points[0][0]), points[-1][0])
        read, write = _on_line(points, nearest)
        pj = {"read": read * bits / nearest, "write": write * bits / nearest}
        how = "quoted:" if bits in dict(points) else f"estimated: scaled to {bits} bits from"
        outside = None if nearest == bits else f"{bits} bits a value is outside the table"
        return MemoryPrice(pj, per_word=False, source=f"{how} {self.source}", outside=outside)

    def _price_tiling(self, tiling: Tiling) -> MemoryPrice:
        """An access wakes every macro across a word, and no other."""
        macro = tiling.macro
        across = tiling.across
        unpriced = f"it needs {tiling.banks} banks, and the wires between them are not priced"
        return MemoryPrice(
            {"read": across * macro.read_pj, "write": across * macro.write_pj},
            per_word=True,
            source=f"estimated: {across} × {macro.name} of {self.source}",
            tiling=str(tiling),
            leakage_nw=tiling.banks * across * macro.leakage_nw,
            area_um2=tiling.area_um2,
            outside=unpriced if tiling.banks > 1 and not self.layout else None,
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
                figures = list(map(max, figures, points[-1][1], strict=True))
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
