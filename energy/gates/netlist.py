"""A mapped core's nets: their loads, their timing, and what one toggle of each costs."""

import re
from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import fmean

import numpy as np

from spikewright.energy.gates.mapping import Mapped
from spikewright.energy.liberty.cells import ClockGate, StandardCell, find_clock_gate
from spikewright.energy.liberty.library import Library
from spikewright.hw.hardware import CONTROL
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

# The nets of constants. Yosys numbers the others from 2.
LOW = 0
HIGH = 1
ByEdge = list[list[float]]  # for each net, a figure of its rise and of its fall


@dataclass(frozen=True)
class Instance:
    """One cell of the netlist.

    Attributes:
        cell: Its type in the library.
        part: The kind of block that it is in, or `CONTROL`.
        nets: The net on each connected pin.
    """

    cell: StandardCell
    part: str
    nets: dict[str, int]

    def outputs(self) -> list[tuple[str, int]]:
        """The name and the net of each connected output pin."""
        return [(pin, self.nets[pin]) for pin in self.cell.outputs if pin in self.nets]


def _net(bit: int | str) -> int:
    return bit if isinstance(bit, int) else int(bit == "1")


class Netlist:
    """The core `mapped`, with each cell's data from `library`. Nets are numbered from 0.

    As before layout, wires have no capacitance, and clocks arrive at once with no slew.

    Attributes:
        ports: The nets of each port, lowest bit first.
        size: The number of nets.
        instances: All cells.
        gate: The library's clock-gating cell, if it has one.
        clock_gates, flip_flops: The instances of those kinds.
        logic: The other instances, in topological order.
        clocks: The net of the main clock, and then that of each clock gate's output.
    """

    def __init__(self, mapped: Mapped, library: Library) -> None:
        self.ports = {n: [*map(_net, port["bits"])] for n, port in mapped.module["ports"].items()}
        self._volts = library.volts
        cells = dict[str, StandardCell]()
        self.instances = list[Instance]()
        for name, found in mapped.module["cells"].items():
            if (kind := found["type"]) not in library.cells:
                raise InputError(f"it has no cell for {kind}, which so has no price. Add one.")
            cells[kind] = cells.get(kind) or StandardCell(library, library.cells[kind])
            block = re.match(r"(?:\$flatten\\)?(?:\w+?__)?(\w+?)_\d+\.", name)
            nets = {pin: _net(bits[0]) for pin, bits in found["connections"].items() if bits}
            self.instances.append(Instance(cells[kind], block[1] if block else CONTROL, nets))
        used = [*self.ports.values(), *(each.nets.values() for each in self.instances)]
        self.size = 1 + max(max(nets, default=HIGH) for nets in used)
        self.gate: ClockGate | None = find_clock_gate(library)
        self.clock_gates = [
            e for e in self.instances if self.gate and e.cell.name == self.gate.cell
        ]
        self.flip_flops = [each for each in self.instances if each.cell.flip_flop]
        self.clocks = [self.ports["clk"][0], *(each.outputs()[0][1] for each in self.clock_gates)]
        self.logic = self._sort_logic()

    def _blank(self) -> ByEdge:
        return [[0.0, 0.0] for _ in range(self.size)]

    def _loads(self, *, worst: bool) -> ByEdge:
        loads = self._blank()
        for each in self.instances:
            pins = each.cell.worst_capacitance if worst else each.cell.capacitance
            for pin, edges in pins.items():
                for edge, pf in enumerate(edges):
                    loads[each.nets.get(pin, LOW)][edge] += pf
        return loads

    def _sort_logic(self) -> list[Instance]:
        clocked = {id(each) for each in self.flip_flops + self.clock_gates}
        logic = [each for each in self.instances if id(each) not in clocked]
        drivers = {net: n for n, each in enumerate(logic) for _, net in each.outputs()}
        before = {
            n: [drivers[net] for pin in each.cell.inputs if (net := each.nets[pin]) in drivers]
            for n, each in enumerate(logic)
        }
        return [logic[n] for n in TopologicalSorter(before).static_order()]

    def _propagate(self, loads: ByEdge) -> tuple[ByEdge, ByEdge]:
        """Each net's latest arrivals, and its slowest slews."""
        arrivals = self._blank()
        slews = self._blank()
        for each in self.flip_flops + self.logic:
            for pin, net in each.outputs():
                for arc in each.cell.arcs[pin]:
                    source = each.nets.get(arc.pin, LOW)
                    edge = arc.edge
                    load = loads[net][edge]
                    for cause in arc.causes if source > HIGH else ():
                        slew = slews[source][cause]
                        start = arrivals[source][cause]
                        end = start + arc.delay.at(slew, load, extrapolate=True)
                        arrivals[net][edge] = max(arrivals[net][edge], end)
                        if arc.slew:
                            own = arc.slew.at(slew, load, extrapolate=True)
                            slews[net][edge] = max(slews[net][edge], own)
        return arrivals, slews

    def critical_path_ns(self) -> float:
        """The longest delay between flip-flops or ports, with setup time.

        A memory's pins count as ports, so its access time is left out.
        """
        arrivals, slews = self._propagate(self._loads(worst=True))
        ends = [max(arrivals[net]) for nets in self.ports.values() for net in nets]
        for each in self.flip_flops + self.clock_gates:
            for pin, net in each.nets.items():
                for edge, setup in each.cell.setups.get(pin, []):
                    ends.append(
                        arrivals[net][edge] + setup.at(slews[net][edge], 0, extrapolate=True)
                    )
        return max(ends)

    def toggle_prices(self) -> dict[str, Array]:
        """For each part, an array of the pJ that one edge of each net costs in that part.

        The cell that drives a net pays its internal energy. Each cell that the net drives pays ½CV²
        of its pin, and that pin's internal energy.
        """
        prices: dict[str, Array] = defaultdict(lambda: np.zeros(self.size))
        _, net_slews = self._propagate(loads := self._loads(worst=False))
        for each in self.instances:
            cell = each.cell
            row = prices[each.part]
            moving = {
                pin: net for pin, net in each.nets.items() if pin in cell.inputs and net > HIGH
            }
            slews = {pin: sum(net_slews[net]) / 2 for pin, net in moving.items()}
            for pin, net in moving.items():
                charge = fmean(cell.capacitance[pin]) * self._volts**2 / 2
                row[net] += charge + cell.edge_pj(pin, {pin: slews[pin]}, 0)
            for pin, net in each.outputs():
                row[net] += cell.edge_pj(pin, slews | {pin: 0}, sum(loads[net]) / 2)
        return dict(prices)
