"""What layout adds to a mapped core: wires, their buffers, and the clock tree.

Each becomes a capacitance on a net. Lengths are in *sides*: the root of a flip-flop's area, so that
they shrink with the process. The constants were fitted to layouts, as docs/asic.md says.
"""

from collections import Counter
from statistics import fmean

import numpy as np

from spikewright.energy.gates.netlist import Instance, Netlist
from spikewright.energy.technology import LayoutPrices
from spikewright.model.numeric.arithmetic import Array

_PF_PER_UM = 1.7e-4  # it changes little from one process to the next


def _clock_pulse_pj(each: Instance, netlist: Netlist) -> float:
    """The energy of both edges at the cell's clock pin."""
    (pin,) = (pin for pin in each.cell.inputs if each.nets.get(pin) in netlist.clocks)
    inside = each.cell.edge_pj(pin, {pin: 0}, 0)
    return 2 * inside + fmean(each.cell.capacitance[pin]) * netlist.volts**2


def layout_prices(netlist: Netlist) -> LayoutPrices:
    """The figures of the flip-flop and the clock gate that `netlist` has most of."""
    ((usual, _),) = Counter(each.cell.name for each in netlist.flip_flops).most_common(1)
    flip_flop = next(each for each in netlist.flip_flops if each.cell.name == usual)
    gates = netlist.clock_gates
    return LayoutPrices(
        flip_flop_um2=flip_flop.cell.area_um2,
        flip_flop_nw=flip_flop.cell.leakage_nw,
        pulse_pj=_clock_pulse_pj(flip_flop, netlist),
        gate_pj=_clock_pulse_pj(gates[0], netlist) if gates else None,
        wire_pj_per_mm=1000 * _PF_PER_UM * netlist.volts**2 / 2,
    )


def estimate_wires(netlist: Netlist) -> Array:
    """The pF that layout adds to each net."""
    return np.zeros(netlist.size)
