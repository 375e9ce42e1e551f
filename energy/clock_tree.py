"""The energy of the wires and buffers that take a clock to its *sinks*: flip-flops and clock gates.

The constants were fitted to layouts, as docs/asic.md says.
"""

import math

from spikewright.energy.technology import LayoutPrices

_UNBUFFERED = 24  # the most sinks that a clock gate drives itself
_BUFFERS = 0.35  # for each sink of a larger tree, in pulses of a flip-flop's clock
_UNBUFFERED_SIDES = 1.3  # the wire for each sink, in sides of a flip-flop
_BUFFERED_SIDES = 5.5
_ROOT_WIRE = 2.9  # a tree that joins n points in an area A is this times √(nA) long


def _pulse_pj(wire_um: float, buffered_sinks: int, layout: LayoutPrices) -> float:
    return 2 * layout.wire_pj_per_mm * wire_um / 1000 + _BUFFERS * buffered_sinks * layout.pulse_pj


def branch_pj(sinks: int, layout: LayoutPrices) -> float:
    """One pulse from a clock gate to its flip-flops, which lie close together."""
    if sinks <= _UNBUFFERED:
        return _pulse_pj(_UNBUFFERED_SIDES * layout.side_um * sinks, 0, layout)
    return _pulse_pj(_BUFFERED_SIDES * layout.side_um * sinks, sinks, layout)


def root_pj(sinks: int, area_um2: float, layout: LayoutPrices) -> float:
    """One pulse of the main clock, whose sinks are spread among cells of this area."""
    return _pulse_pj(_ROOT_WIRE * math.sqrt(sinks * area_um2), sinks, layout)


def running_pj(sinks: int, area_um2: float, layout: LayoutPrices) -> float:
    """The same with the sinks' own pins, which are taken to be half gates and half flip-flops."""
    pin_pj = (layout.pulse_pj + (layout.gate_pj or layout.pulse_pj)) / 2
    return root_pj(sinks, area_um2, layout) + sinks * pin_pj
