"""The energy of the standard cells and wires that a memory gains in layout.

The constants were fitted to layouts, as docs/asic.md says.
"""

import math
from dataclasses import dataclass

from spikewright.energy.technology import LayoutPrices
from spikewright.hw.sequencer.words import depth_of, width_of
from spikewright.model.stages.activity import Memory, bits_for

# In pulses of a flip-flop's clock.
_PORT_BIT = {"read": 2.2, "write": 3.8}  # for each bit of a word of flip-flops
_STORED_BIT = {"read": 0.15, "write": 0.3}
_SRAM_PIN = {"read": 0.5, "write": 1.0}  # for each bit of a word
_CLOCK_BRANCH = 2.0
# The wire that toggles for each such bit, over the side of all memories together. A bit that is
# written goes to every bank, and then back to zero.
_WIRE = {"read": 0.17, "write": 0.9}
_FARTHEST_BITS = 40  # a memory with fewer data pins lies nearer to the logic, in proportion


@dataclass(frozen=True)
class MemoryCells:
    """The cells and wires of `memory`, at `lanes` values a word.

    Attributes:
        banks: Its rows of SRAMs, or 0 if it is of flip-flops.
        across: The SRAMs in each row.
        all_um2: The area of all the core's memories, which sets how far away they lie.
        layout: The process's figures.
    """

    memory: Memory
    lanes: int
    banks: int
    across: int
    all_um2: float
    layout: LayoutPrices

    def pj(self, access: str) -> float:
        """The energy of one `read` or `write`, outside any SRAM."""
        depth = depth_of(self.memory, self.lanes)
        width = width_of(self.memory, self.lanes)
        layout = self.layout
        if not self.banks:
            return layout.pulse_pj * width * (_PORT_BIT[access] + _STORED_BIT[access] * depth)
        reach = min(width * self.banks / _FARTHEST_BITS, 1)
        side_pj = reach * math.sqrt(self.all_um2) / 1000 * layout.wire_pj_per_mm
        bit_pj = {each: _SRAM_PIN[each] * layout.pulse_pj + _WIRE[each] * side_pj for each in _WIRE}
        data_bits = width * self.banks if access == "write" else width
        return data_bits * bit_pj[access] + bits_for(depth - 1) * bit_pj["read"]

    def cycle_pj(self) -> float:
        """The energy of its clock in any cycle. Flip-flops have a gate to read and one to write."""
        branches = self.banks * self.across or 2
        if not (self.banks or self.layout.gate_pj):
            branches = (depth_of(self.memory, self.lanes) + 1) * width_of(self.memory, self.lanes)
        return branches * _CLOCK_BRANCH * self.layout.pulse_pj
