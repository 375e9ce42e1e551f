"""The energy of the standard cells and wires that a memory gains in layout.

The constants were fitted to layouts, as docs/asic.md says.
"""

import math
from dataclasses import dataclass

from spikewright.energy.technology import LayoutPrices
from spikewright.hw.sequencer.words import depth_of, width_of
from spikewright.model.stages.activity import Memory, bits_for

# In pulses of a flip-flop's clock.
_PORT_BIT = {"read": 1.5, "write": 2.5}  # for each bit of a word of flip-flops
_STORED_BIT = {"read": 0.1, "write": 0.2}
_SRAM_PIN = 0.5  # for each bit of a word and of an address
_CLOCK_BRANCH = 2.0
_WIRE = 0.2  # the mm that toggle for each such bit, over the side of all memories together


@dataclass(frozen=True)
class MemoryCells:
    """The cells and wires of `memory`, at `lanes` values a word.

    Attributes:
        srams: The macros that it has, or 0 if it is of flip-flops.
        all_um2: The area of all the core's memories, which sets how far away they lie.
        layout: The process's figures.
    """

    memory: Memory
    lanes: int
    srams: int
    all_um2: float
    layout: LayoutPrices

    def pj(self, access: str) -> float:
        """The energy of one `read` or `write`, outside any SRAM."""
        depth = depth_of(self.memory, self.lanes)
        width = width_of(self.memory, self.lanes)
        layout = self.layout
        if not self.srams:
            return layout.pulse_pj * width * (_PORT_BIT[access] + _STORED_BIT[access] * depth)
        wire_pj = _WIRE * math.sqrt(self.all_um2) / 1000 * layout.wire_pj_per_mm
        return (width + bits_for(depth - 1)) * (_SRAM_PIN * layout.pulse_pj + wire_pj)

    def cycle_pj(self) -> float:
        """The energy of its clock in any cycle. Flip-flops have a gate to read and one to write."""
        branches = self.srams or 2
        if not (self.srams or self.layout.gate_pj):
            branches = (depth_of(self.memory, self.lanes) + 1) * width_of(self.memory, self.lanes)
        return branches * _CLOCK_BRANCH * self.layout.pulse_pj
