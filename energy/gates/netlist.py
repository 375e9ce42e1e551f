"""A core's cells and nets: their loads, their timing, and what one toggle of each costs."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from statistics import fmean
from typing import Any

import numpy as np

from spikewright.energy.liberty.cells import StandardCell
from spikewright.energy.liberty.functions import columns, evaluate
from spikewright.energy.liberty.library import Library
from spikewright.energy.macro_pins import MacroPins
from spikewright.energy.technology import Macro
from spikewright.hw.hardware import CONTROL
from spikewright.hw.sequencer.ram import ram_name
from spikewright.hw.sequencer.schedule import Schedule
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

# The nets of constants. Yosys numbers the others from 2.
LOW = 0
HIGH = 1
ByEdge = list[list[float]]  # for each net, a figure of its rise and of its fall


@dataclass(frozen=True)
class MacroKind:
    """An SRAM macro that a netlist may hold: its prices, its pins by role, and their data."""

    macro: Macro
    pins: MacroPins
    cell: StandardCell


@dataclass(frozen=True)
class Instance:
    """One cell of the netlist.

    Attributes:
        name: Its name there.
        cell: Its type in the library.
        part: The kind of block that it is in, or the memory, or else `CONTROL`.
        nets: The net on each connected pin. A bit of a bus is a pin, such as `A_DIN[3]`.
    """

    name: str
    cell: StandardCell
    part: str
    nets: dict[str, int]

    def outputs(self) -> list[tuple[str, int]]:
        """The name and the net of each connected output pin."""
        return [(pin, self.nets[pin]) for pin in self.cell.outputs if pin in self.nets]

    def inputs(self) -> list[int]:
        """The nets on its connected input pins."""
        return [self.nets[pin] for pin in self.cell.inputs if pin in self.nets]


def _net(bit: int | str) -> int:
    return bit if isinstance(bit, int) else int(bit == "1")


def _pin_nets(cell: StandardCell, connections: dict[str, list[int | str]]) -> dict[str, int]:
    """The nets on a cell's signal pins. Those of its supplies are left out."""
    nets = {pin: bits[0] for pin, bits in connections.items() if bits}
    nets |= {f"{pin}[{n}]": bit for pin, bits in connections.items() for n, bit in enumerate(bits)}
    return {
        pin: _net(bit) for pin, bit in nets.items() if pin in cell.inputs or pin in cell.outputs
    }


def _part_pattern(schedule: Schedule) -> tuple[re.Pattern[str], dict[str, str]]:
    """What finds a block's or a memory's instance in a cell's name, and the part of each."""
    parts = {ram_name(memory): memory.name for memory in schedule.memories}
    parts |= {
        f"{name}_{n}": name for name, copies in schedule.copies.items() for n in range(copies)
    }
    names = "|".join(sorted(parts, key=len, reverse=True))
    return re.compile(rf"(?<![a-z\d])({names})(?![a-z\d])"), parts


class Netlist:
    """A flat `module` as in Yosys's JSON, with each cell's data from `library`.

    Nets are numbered from 0. `schedule` names the core's blocks and memories, and `macros` has the
    kinds of macro that the module may hold.

    Attributes:
        ports: The nets of each port, lowest bit first.
        size: The number of nets.
        instances: All cells, and the macros.
        clock_gates, flip_flops, macros: The instances of those kinds.
        tree: The clock's gates and buffers, each after the one that drives it.
        logic: The other instances, in topological order.
        clocks: For each net of the tree, its clock: 0 for the main one, and n + 1 after gate n.
        inverted: The nets of the tree that fall when their clock rises.
    """

    def __init__(
        self,
        module: dict[str, Any],
        library: Library,
        schedule: Schedule,
        macros: Mapping[str, MacroKind] | None = None,
    ) -> None:
        self.ports = {n: [*map(_net, port["bits"])] for n, port in module["ports"].items()}
        self.volts = library.volts
        self.macro_kinds = dict(macros or {})
        cells = {name: kind.cell for name, kind in self.macro_kinds.items()}
        pattern, parts = _part_pattern(schedule)
        self.instances = list[Instance]()
        for name, found in module["cells"].items():
            if (kind := found["type"]) not in cells:
                if kind not in library.cells:
                    raise InputError(f"it has no cell for {kind}, which so has no price. Add one.")
                cells[kind] = StandardCell(library, library.cells[kind])
            part = parts[home[1]] if (home := pattern.search(name)) else CONTROL
            nets = _pin_nets(cells[kind], found["connections"])
            self.instances.append(Instance(name, cells[kind], part, nets))
        used = [*self.ports.values(), *(each.nets.values() for each in self.instances)]
        self.size = 1 + max(max(nets, default=HIGH) for nets in used)
        self._adopt_buffers()
        self.flip_flops = [each for each in self.instances if each.cell.flip_flop]
        self.macros = [each for each in self.instances if each.cell.name in self.macro_kinds]
        self.clocks = {self.ports["clk"][0]: 0}
        self.inverted = set[int]()
        self.clock_gates = list[Instance]()
        self.tree = list[Instance]()
        self._trace_clocks()
        self.logic = self._sort_logic()

    def _adopt_buffers(self) -> None:
        """A buffer that layout added has no path in its name. It joins the part that drives it."""
        drivers = {net: each for each in self.instances for _, net in each.outputs()}
        for number, each in enumerate(self.instances):
            source = each
            for _ in range(len(self.instances)):  # a ring of buffers has no source
                is_added = len(source.cell.inputs) == 1 and not re.search(r"[./$]", source.name)
                if not (is_added and source.inputs() and source.inputs()[0] in drivers):
                    break
                source = drivers[source.inputs()[0]]
            self.instances[number] = replace(each, part=source.part)

    def _trace_clocks(self) -> None:
        sinks = defaultdict(list)
        for each in self.instances:
            for net in each.inputs():
                sinks[net].append(each)
        nets = list(self.clocks)
        for net in nets:
            for each in sinks[net]:
                if each.cell.flip_flop or each.cell.name in self.macro_kinds:
                    continue
                clock = self.clocks[net]
                inverts = net in self.inverted
                if each.cell.clock_gate and not inverts:
                    self.clock_gates.append(each)
                    clock = len(self.clock_gates)
                elif len(each.cell.inputs) > 1:
                    raise InputError(
                        f"the clock goes through {each.name}, a {each.cell.name}. Only buffers, "
                        "inverters and integrated clock gates can be simulated there."
                    )
                self.tree.append(each)
                for pin, output in each.outputs():
                    function = each.cell.outputs[pin].simple.get("function", "")
                    if not each.cell.clock_gate:
                        inverts ^= bool(evaluate(function, columns([*each.cell.inputs])) & 1)
                    self.clocks[output] = clock
                    self.inverted |= {output} if inverts else set()
                    nets.append(output)

    def _sort_logic(self) -> list[Instance]:
        clocked = {id(each) for each in self.flip_flops + self.tree + self.macros}
        logic = [each for each in self.instances if id(each) not in clocked]
        drivers = {net: n for n, each in enumerate(logic) for _, net in each.outputs()}
        before = {
            n: [drivers[net] for net in each.inputs() if net in drivers]
            for n, each in enumerate(logic)
        }
        try:
            return [logic[n] for n in TopologicalSorter(before).static_order()]
        except CycleError as error:
            name = logic[error.args[1][0]].name
            raise InputError(f"its logic has a loop through {name}. Break that.") from None

    def _blank(self) -> ByEdge:
        return [[0.0, 0.0] for _ in range(self.size)]

    def loads(self, wires: Array | None = None, *, worst: bool = False) -> ByEdge:
        """The pF of the pins on each net, plus its `wires`. Timing takes the `worst` of a range."""
        loads = self._blank() if wires is None else [[pf, pf] for pf in wires.tolist()]
        for each in self.instances:
            pins = each.cell.worst_capacitance if worst else each.cell.capacitance
            for pin, edges in pins.items():
                for edge, pf in enumerate(edges):
                    loads[each.nets.get(pin, LOW)][edge] += pf
        return loads

    def _propagate(self, loads: ByEdge, *, has_tree: bool) -> tuple[ByEdge, ByEdge]:
        """Each net's latest arrivals, and its slowest slews. With no tree, clocks have neither."""
        arrivals = self._blank()
        slews = self._blank()
        for each in self.tree * has_tree + self.flip_flops + self.macros + self.logic:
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

    def critical_path_ns(self, wires: Array | None = None) -> float:
        """The longest delay between flip-flops, macros or ports, with setup time and no skew.

        Before layout, a memory's pins count as ports, so its access time is left out.
        """
        arrivals, slews = self._propagate(self.loads(wires, worst=True), has_tree=False)
        ends = [max(arrivals[net]) for nets in self.ports.values() for net in nets]
        for each in self.flip_flops + self.clock_gates + self.macros:
            for pin, net in each.nets.items():
                for edge, setup in each.cell.setups.get(pin, []):
                    ends.append(
                        arrivals[net][edge] + setup.at(slews[net][edge], 0, extrapolate=True)
                    )
        return max(ends)

    def toggle_prices(
        self, wires: Array, *, is_laid_out: bool, inside_macros: bool = True
    ) -> dict[str, Array]:
        """For each part, an array of the pJ that one edge of each net costs in that part.

        The cell that drives a net pays its internal energy, and ½CV² of the net's pF in `wires`.
        Each cell that the net drives pays ½CV² of its pin, and that pin's internal energy. Before
        layout, `wires` also stand for buffers to come, so they slow no edge. Without
        `inside_macros`, a macro's pins have no internal energy.
        """
        prices: dict[str, Array] = defaultdict(lambda: np.zeros(self.size))
        loads = self.loads(wires if is_laid_out else None)
        _, net_slews = self._propagate(loads, has_tree=is_laid_out)
        wire_pj = wires * self.volts**2 / 2
        for each in self.instances:
            cell = each.cell
            row = prices[each.part]
            counts_inside = inside_macros or cell.name not in self.macro_kinds
            moving = {
                pin: net for pin, net in each.nets.items() if pin in cell.inputs and net > HIGH
            }
            slews = {pin: sum(net_slews[net]) / 2 for pin, net in moving.items()}
            for pin, net in moving.items():
                charge = fmean(cell.capacitance[pin]) * self.volts**2 / 2
                row[net] += charge + counts_inside * cell.edge_pj(pin, {pin: slews[pin]}, 0)
            for pin, net in each.outputs():
                inside = cell.edge_pj(pin, slews | {pin: 0}, sum(loads[net]) / 2)
                row[net] += counts_inside * inside + wire_pj[net]
                wire_pj[net] = 0
        prices[CONTROL] += wire_pj  # of the nets that ports drive
        return dict(prices)
