"""A library's units and tables, in ns, pF, pJ, nW and volts."""

import math
import re
from bisect import bisect_left
from dataclasses import dataclass

from spikewright.energy.liberty.functions import share_true
from spikewright.energy.liberty.syntax import Group
from spikewright.model.errors import InputError

_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
# What each variable of a table is to a caller: the slew that comes in, or what the pin drives.
_AXES = {
    "input_net_transition": "slew",
    "input_transition_time": "slew",
    "constrained_pin_transition": "slew",
    "total_output_net_capacitance": "load",
    "equal_or_opposite_output_net_capacitance": "other",
    "related_out_total_output_net_capacitance": "other",
    "related_pin_transition": "other",
}


def number(text: str | None, what: str) -> float:
    """An attribute's text as a finite number. If it is none, an `InputError` calls it `what`."""
    try:
        if math.isfinite(value := float(text or "")):
            return value
    except ValueError:
        pass
    raise InputError(
        f"{what} is {text!r}, and not a number. Correct it."
        if text
        else f"{what} is missing. Add it."
    )


def numbers(rows: list[str], what: str) -> list[float]:
    """The numbers in the rows of a table. An error calls them `what`."""
    return [number(each, what) for each in " ".join(rows).replace(",", " ").split()]


def _unit(text: str | None, base: str, what: str) -> float:
    found = re.fullmatch(rf"\s*([\d.]+)\s*([munpf]?){base}\s*", text or "", re.IGNORECASE)
    if not found or not number(found[1], what):
        raise InputError(
            f"{what} is {'missing' if text is None else repr(text)}. Give one, such as 1n{base}."
        )
    return number(found[1], what) * _PREFIXES[found[2].lower()]


@dataclass(frozen=True)
class LookupTable:
    """A Liberty table of times in ns, or of energies in pJ.

    Attributes:
        axes: Each axis's role (`slew`, `load` or `other`), and its rising points in ns or pF.
        values: The entries, with the last axis changing fastest.
    """

    axes: list[tuple[str, list[float]]]
    values: list[float]

    def at(self, slew: float, load: float, *, extrapolate: bool = False) -> float:
        """The value for an input `slew` in ns and an output `load` in pF, interpolated linearly.

        Other axes, such as a clock's slew or another output's load, are taken at zero. Beyond an
        axis's ends the value stays that of the end, unless `extrapolate` is set.
        """
        corners = [(0, 1.0)]
        for role, points in self.axes:
            value = {"slew": slew, "load": load, "other": 0.0}[role]
            size = len(points)
            steps = [(0, 1.0)]
            if size > 1:
                upper = min(max(bisect_left(points, value), 1), size - 1)
                share = (value - points[upper - 1]) / (points[upper] - points[upper - 1])
                share = share if extrapolate else min(max(share, 0), 1)
                steps = [(upper - 1, 1 - share), (upper, share)]
            corners = [
                (at * size + n, weight * part) for at, weight in corners for n, part in steps
            ]
        return sum(self.values[at] * weight for at, weight in corners)


class Library:
    """A parsed `library` group, with its units and operating conditions.

    Attributes:
        group: The group itself.
        pf, ns, nw, pj: The library's own units of capacitance, time, leakage and energy, in these.
        volts: The supply voltage.
        celsius: The temperature, if the library gives one.
        cells: The group of each cell, by name.
    """

    def __init__(self, group: Group) -> None:
        self.group = group
        keys = group.simple
        capacitance = "".join(group.complex.get("capacitive_load_unit", [])) or None
        self.pf = 1e12 * _unit(capacitance, "f", "capacitive_load_unit")
        self.ns = 1e9 * _unit(keys.get("time_unit", "1ns"), "s", "time_unit")
        self.nw = 1e9 * _unit(keys.get("leakage_power_unit"), "W", "leakage_power_unit")
        volt = _unit(keys.get("voltage_unit", "1V"), "V", "voltage_unit")
        self.pj = self.pf * volt**2  # the standard gives internal energy this unit
        usual = keys.get("default_operating_conditions")
        corner = next((g.simple for g in group.each("operating_conditions") if g.name == usual), {})
        self.volts = volt * number(corner.get("voltage", keys.get("nom_voltage")), "nom_voltage")
        temperature = corner.get("temperature", keys.get("nom_temperature"))
        self.celsius = None if temperature is None else number(temperature, "nom_temperature")
        self.cells = {cell.name: cell for cell in group.each("cell")}
        self._templates = {
            (each.kind, each.name): each for each in group.groups if each.kind.endswith("_template")
        }

    def template(self, table: Group) -> Group | None:
        """The template that a table names, if the library has it."""
        if "values" not in table.complex:
            return None
        kind = "power_lut_template" if table.kind.endswith("power") else "lu_table_template"
        return self._templates.get((kind, table.name))

    def table(self, group: Group, where: str) -> LookupTable:
        """Read a group such as `cell_rise`, with its template. `where` names its cell in errors."""
        is_power = group.kind.endswith("power")
        what = f"a value in {group.kind} of {where}"
        template = self.template(group) or Group("template", [])
        axes = []
        for n in (1, 2, 3):
            if (variable := template.simple.get(f"variable_{n}")) is not None:
                if variable not in _AXES:
                    raise InputError(
                        f"{group.kind} of {where} depends on {variable}, which is not supported."
                    )
                index = (template.complex | group.complex).get(f"index_{n}", [])
                scale = self.pf if variable.endswith("capacitance") else self.ns
                axes.append((_AXES[variable], [scale * each for each in numbers(index, what)]))
        values = numbers(group.complex.get("values", []), what)
        rising = all(points == sorted(set(points)) for _, points in axes)
        if not (values and rising and len(values) == math.prod(len(points) for _, points in axes)):
            raise InputError(f"{group.kind} of {where} does not match its template. Correct it.")
        return LookupTable(axes, [each * (self.pj if is_power else self.ns) for each in values])

    def area_um2(self, cell: Group) -> float:
        """A cell's `area`. Liberty gives that no unit, and µm² is the custom."""
        return number(cell.simple.get("area"), f"the area of {cell.name}")

    def leakage_nw(self, cell: Group) -> float:
        """The mean over the cell's states, summed over its supplies.

        As in OpenSTA, a figure with no `when` counts only if there are no states, since some
        libraries put their worst state there. Then come `cell_leakage_power` and the default.
        """
        what = f"the leakage of {cell.name}"
        own = cell.simple.get("cell_leakage_power")
        whole_cell = None if own is None else number(own, what)
        pin_types = {pin.name: pin.simple.get("pg_type") for pin in cell.each("pg_pin")}
        by_supply: dict[str, dict[str, float]] = {}
        for group in cell.each("leakage_power"):
            supply = group.simple.get("related_pg_pin", "")
            if pin_types.get(supply) in (None, "primary_power"):
                states = by_supply.setdefault(supply, {})
                when = group.simple.get("when", "")
                states[when] = states.get(when, 0) + number(group.simple.get("value"), what)
        # A supply that draws nothing must not be charged the whole cell's figure.
        drawn = [states for states in by_supply.values() if any(states.values())]
        if drawn:
            return self.nw * sum(_mean_leakage(states, whole_cell) for states in drawn)
        if whole_cell is not None or by_supply:
            return self.nw * (whole_cell or 0)
        if default := number(self.group.simple.get("default_cell_leakage_power", "0"), what):
            return self.nw * default
        raise InputError(f"{what} is missing. Add cell_leakage_power, or mark the cell dont_use.")


def _mean_leakage(states: dict[str, float], elsewhere: float | None) -> float:
    """Each condition counts by how often it holds. Where none does, the figure is `elsewhere`."""
    shares = {when: share_true(when) for when in states if when}
    covered = sum(shares.values())
    if not covered:
        return states.get("", elsewhere or 0)
    total = sum(share * states[when] for when, share in shares.items())
    if elsewhere is not None and covered < 1:
        return total + (1 - covered) * elsewhere
    return total / covered
