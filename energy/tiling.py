"""How a memory is built: of SRAM macros, or of flip-flops where those are smaller."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from spikewright.energy.technology import Macro
from spikewright.hw.sequencer.words import depth_of, values_per_word, width_of
from spikewright.model.stages.activity import Memory

# The area of a stored bit with its tie cell and its share of the read multiplexer, and that of a
# word's clock gate and decoder, in flip-flops.
_BIT_FLIP_FLOPS = 1.35
_WORD_FLIP_FLOPS = 1.5


@dataclass(frozen=True)
class Tiling:
    """A memory as a grid of one kind of macro. An access wakes one bank.

    Attributes:
        macro: The kind.
        banks: The rows of the grid. Each holds `macro.words` words.
        across: The macros side by side in a bank.
        slot_bits: The bits that a value takes up. They are padded to what one mask pin covers.
    """

    macro: Macro
    banks: int
    across: int
    slot_bits: int

    @property
    def area_um2(self) -> float:
        """The area of all its macros."""
        return self.banks * self.across * self.macro.area_um2

    def __str__(self) -> str:
        return f"{self.banks} × {self.across} {self.macro.name}"


def size_in_flip_flops(memory: Memory, lanes: int) -> float:
    """The area of `memory` if it is built of standard cells, over that of one flip-flop."""
    depth = depth_of(memory, lanes)
    width = width_of(memory, lanes)
    return (depth + 1) * (width * _BIT_FLIP_FLOPS + _WORD_FLIP_FLOPS)  # one word is the output


def tile(
    memory: Memory, lanes: int, macros: Sequence[Macro], flip_flop_um2: float | None
) -> Tiling | None:
    """The tiling of least area, or None if flip-flops of this area each make a smaller memory."""
    values = values_per_word(memory, lanes)

    def grid(macro: Macro) -> Tiling:
        step = macro.mask_bits if values > 1 else 1
        slot_bits = step * math.ceil(memory.bits / step)
        banks = math.ceil(depth_of(memory, lanes) / macro.words)
        return Tiling(macro, banks, math.ceil(values * slot_bits / macro.bits), slot_bits)

    best = min(map(grid, macros), key=lambda tiling: tiling.area_um2)
    if flip_flop_um2 and flip_flop_um2 * size_in_flip_flops(memory, lanes) < best.area_um2:
        return None
    return best
