"""What layout adds to a mapped core: wires, their buffers, and the clock tree.

Each becomes a capacitance on a net. Lengths are in *sides*: the root of a flip-flop's area, so that
they shrink with the process. The constants were fitted to layouts, as docs/asic.md says.
"""

from collections import Counter
from statistics import fmean

import numpy as np

from spikewright.energy.clock_tree import branch_pj, root_pj
from spikewright.energy.gates.netlist import Instance, Netlist
from spikewright.energy.technology import LayoutPrices
from spikewright.hw.hardware import CONTROL
from spikewright.model.numeric.arithmetic import Array

_PF_PER_UM = 1.7e-4  # it changes little from one process to the next
# A net with n sinks is this many sides long, times a power of n. Control's nets join the blocks.
_BLOCK_SIDES = 1.3
_CONTROL_SIDES = 5.2
_FANOUT_POWER = 1.2
# A global route joins the centres of coarse cells, so it is longer than the wire that follows it.
_COARSE_UM = 8
_LONG_SHARE = 0.9
_SHORT_SHARE = 0.45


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


def as_if_extracted(global_route_pf: Array, pf_per_um: float) -> Array:
    """The pF that each net is expected to have after detailed routing, from its global route's."""
    shortened = _LONG_SHARE * (global_route_pf - _COARSE_UM * pf_per_um)
    return np.asarray(np.maximum(shortened, _SHORT_SHARE * global_route_pf))


def estimate_wires(netlist: Netlist) -> Array:
    """The pF that layout adds to each net."""
    layout = layout_prices(netlist)
    sinks = np.bincount(
        [net for each in netlist.instances for net in each.inputs()], minlength=netlist.size
    )
    in_control = [n for e in netlist.instances if e.part == CONTROL for n in e.nets.values()]
    sides = np.full(netlist.size, _BLOCK_SIDES)
    sides[in_control] = _CONTROL_SIDES
    pf = _PF_PER_UM * layout.side_um * sides * sinks**_FANOUT_POWER
    area_um2 = sum(each.cell.area_um2 for each in netlist.instances)
    for net, clock in netlist.clocks.items():
        own = int(sinks[net])
        pj = branch_pj(own, layout) if clock else root_pj(own, area_um2, layout)
        pf[net] = pj / netlist.volts**2
    return np.asarray(pf)
