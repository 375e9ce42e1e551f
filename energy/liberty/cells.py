"""A standard cell's logic, timing and energy."""

from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

from spikewright.energy.liberty.library import Library, LookupTable, number
from spikewright.energy.liberty.syntax import Group
from spikewright.model.errors import InputError

EDGES = ("rise", "fall")
_SENSES = {"positive_unate": ((0,), (1,)), "negative_unate": ((1,), (0,))}
_NOT_LOGIC = ("dont_use", "is_isolation_cell", "is_level_shifter", "always_on", "pad_cell")
_INPUTS_LIMIT = 6  # a truth table fits 64 bits


@dataclass(frozen=True)
class Arc:
    """A timing arc, from an input pin to one edge of an output. Edge 0 rises, and edge 1 falls.

    Attributes:
        pin: The input.
        edge: The edge of the output.
        causes: The edges of `pin` that can start it.
        delay: Its delay in ns, by the input's slew and the output's load.
        slew: The output's transition time likewise, if the library gives it.
    """

    pin: str
    edge: int
    causes: tuple[int, ...]
    delay: LookupTable
    slew: LookupTable | None


def _pins(cell: Group, direction: str) -> dict[str, Group]:
    pins = (pin for pin in cell.each("pin") if pin.simple.get("direction") == direction)
    return {name: pin for pin in pins for name in pin.names}


def is_usable(cell: Group) -> bool:
    """Whether mapping may choose it: a plain gate, or a flip-flop."""
    outputs = _pins(cell, "output").values()
    odd = ("latch", "statetable", "bus", "bundle", "memory", "ff_bank")
    return (
        not any(map(cell.is_set, _NOT_LOGIC))
        and not any(cell.first(kind) for kind in odd)
        and len(_pins(cell, "input")) <= _INPUTS_LIMIT
        and (len(outputs) == 1 or cell.first("ff") is not None)
        and all("function" in pin.simple and "three_state" not in pin.simple for pin in outputs)
    )


@dataclass(frozen=True)
class ClockGate:
    """An integrated clock-gating cell, by the names of the cell and its pins.

    Attributes:
        cell: The cell.
        enable, clock, output: Its enable, its clock input, and its gated clock.
        tied_low: Its test enables, which are held at 0.
    """

    cell: str
    enable: str
    clock: str
    output: str
    tied_low: list[str]


def _clock_gate_pins(cell: Group, role: str) -> list[str]:
    pins = _pins(cell, "input") | _pins(cell, "output")
    return [name for name, pin in pins.items() if pin.is_set(f"clock_gate_{role}_pin")]


def as_clock_gate(cell: Group) -> ClockGate | None:
    """The cell's pins by their roles, if it is a clock gate for rising edges."""
    kind = cell.simple.get("clock_gating_integrated_cell", "")
    enable = _clock_gate_pins(cell, "enable")
    clock = _clock_gate_pins(cell, "clock")
    output = _clock_gate_pins(cell, "out")
    if kind.startswith("latch_posedge") and enable and clock and output:
        return ClockGate(cell.name, enable[0], clock[0], output[0], _clock_gate_pins(cell, "test"))
    return None


def find_clock_gate(library: Library) -> ClockGate | None:
    """The library's smallest clock gate for rising edges, if it has one.

    One marked `dont_use` counts too: libraries mark them so that only clock gating places them.
    """
    found = filter(None, map(as_clock_gate, library.cells.values()))
    return min(found, key=lambda gate: library.area_um2(library.cells[gate.cell]), default=None)


def mapping_cells(library: Library) -> list[Group]:
    """The cells that mapping may place: the usable ones, and one clock gate."""
    gate = find_clock_gate(library)
    return [c for c in library.cells.values() if is_usable(c) or (gate and c.name == gate.cell)]


def with_one_table_a_pin(group: Group) -> Group:
    """A library without an input's energies for each state, where it also has one for any state."""
    inner = [with_one_table_a_pin(each) for each in group.groups]
    is_input = group.kind == "pin" and group.simple.get("direction") == "input"
    if is_input and any("when" not in each.simple for each in group.each("internal_power")):
        inner = [e for e in inner if e.kind != "internal_power" or "when" not in e.simple]
    return replace(group, groups=inner)


class StandardCell:
    """The `cell` group `group` of a `library`, read for timing and power.

    If it lacks anything that a price needs, `InputError` is raised.

    Attributes:
        flip_flop: Its `ff` group, if it has one.
        clock_gate: Its pins by their roles, if it is a clock gate.
        inputs, outputs: The group of each pin, by name.
        capacitance: Each input's pF, to a rising and to a falling edge.
        worst_capacitance: The same at the top of the library's range, which timing takes.
        arcs: The timing arcs into each output.
        setups: Each input's setup times, as pairs of an edge and a table.
    """

    def __init__(self, library: Library, group: Group) -> None:
        self.name = group.name
        self.flip_flop = group.first("ff")
        self.clock_gate = as_clock_gate(group)
        self._library = library
        self.inputs = _pins(group, "input")
        self.outputs = _pins(group, "output")
        self.area_um2 = library.area_um2(group)
        self.leakage_nw = library.leakage_nw(group)
        self.capacitance = {name: self._capacitance(name) for name in self.inputs}
        self.worst_capacitance = {name: self._worst_capacitance(name) for name in self.inputs}
        self.arcs = {name: self._arcs(pin) for name, pin in self.outputs.items()}
        self.setups = {name: self._setups(pin) for name, pin in self.inputs.items()}
        self._energies = {name: self._energy(name) for name in self.inputs | self.outputs}
        has_logic = self.inputs and self.outputs and not group.first("memory")
        if has_logic and not any(self._energies.values()):
            raise InputError(
                f"the cell {self.name} has no internal_power, so it has no price. Use a library "
                "with power tables, or mark the cell dont_use."
            )

    def _capacitance(self, name: str) -> tuple[float, ...]:
        """To a rising and to a falling edge."""
        keys = self.inputs[name].simple
        library = self._library
        usual = keys.get("capacitance", library.group.simple.get("default_input_pin_cap"))
        what = f"the capacitance of {self.name}/{name}"
        return tuple(library.pf * number(keys.get(f"{e}_capacitance", usual), what) for e in EDGES)

    def _worst_capacitance(self, name: str) -> tuple[float, ...]:
        """The top of its range, where the library gives one. Timing takes this."""
        ranges = [self.inputs[name].complex.get(f"{edge}_capacitance_range") for edge in EDGES]
        return tuple(
            self._library.pf * number(span[-1], f"a range of {self.name}/{name}") if span else usual
            for span, usual in zip(ranges, self.capacitance[name], strict=True)
        )

    def _table(self, parent: Group, kind: str) -> LookupTable | None:
        group = parent.first(kind)
        return self._library.table(group, self.name) if group else None

    def _arcs(self, pin: Group) -> list[Arc]:
        arcs = []
        for timing in pin.each("timing"):
            kind = timing.simple.get("timing_type", "combinational")
            causes = _SENSES.get(timing.simple.get("timing_sense", ""), ((0, 1), (0, 1)))
            for edge, name in enumerate(EDGES):
                delay = self._table(timing, f"cell_{name}")
                if delay and kind.startswith(("combinational", "rising_edge")):
                    slew = self._table(timing, f"{name}_transition")
                    related = timing.simple.get("related_pin", "").split()
                    arcs += [Arc(each, edge, causes[edge], delay, slew) for each in related]
        return arcs

    def _setups(self, pin: Group) -> list[tuple[int, LookupTable]]:
        return [
            (edge, table)
            for timing in pin.each("timing")
            if timing.simple.get("timing_type") == "setup_rising"
            for edge, name in enumerate(EDGES)
            if (table := self._table(timing, f"{name}_constraint"))
        ]

    def _energy(self, name: str) -> dict[tuple[str, str], list[list[LookupTable]]]:
        """By cause and edge, each condition's tables. Those of several supplies add up."""
        states: dict[tuple[str, str], dict[str, list[LookupTable]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for power in (self.inputs | self.outputs)[name].each("internal_power"):
            for cause in power.simple.get("related_pin", name).split() or [name]:
                for edge in EDGES:
                    if table := self._table(power, f"{edge}_power") or self._table(power, "power"):
                        states[cause, edge][power.simple.get("when", "")].append(table)
        return {key: [by[""]] if "" in by else list(by.values()) for key, by in states.items()}

    def edge_pj(self, pin: str, slews: dict[str, float], load: float) -> float:
        """The internal energy of one edge of `pin`: the mean over rise and fall, and over causes.

        A table with no `when` stands for all conditions. Without one, the conditions count alike.

        Args:
            pin: An input or an output.
            slews: The transition time in ns of each pin that may cause the edge.
            load: The capacitance that the pin drives, in pF.
        """
        energies = [
            fmean(sum(table.at(slews[cause], load) for table in tables) for tables in conditions)
            for (cause, _), conditions in self._energies[pin].items()
            if cause in slews
        ]
        return fmean(energies) if energies else 0.0
