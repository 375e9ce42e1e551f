"""Joining the files of a split library of standard cells into one library."""

from collections.abc import Iterable
from dataclasses import replace

from spikewright.energy.liberty.cells import is_usable, mapping_cells
from spikewright.energy.liberty.library import Library, number, numbers
from spikewright.energy.liberty.syntax import Group
from spikewright.model.errors import InputError

_POWER_TABLES = ("power", "rise_power", "fall_power")
_TIME_TABLES = (
    "cell_rise",
    "cell_fall",
    "rise_transition",
    "fall_transition",
    "rise_constraint",
    "fall_constraint",
)
# Other groups, such as CCS's waveforms, have units of their own, and nothing here reads them.
_KEPT = (
    *("pin", "pg_pin", "ff", "latch", "statetable", "test_cell"),
    *("timing", "internal_power", "leakage_power"),
    *_POWER_TABLES,
    *_TIME_TABLES,
)


class _Converter:
    """Rewrites one library's groups in another's units, with a prefix on each template's name."""

    def __init__(self, source: Library, target: Library, prefix: str) -> None:
        self._source = source
        self._prefix = prefix
        self._time = source.ns / target.ns
        self._capacitance = source.pf / target.pf
        self._energy = source.pj / target.pj
        self._leakage = source.nw / target.nw

    def _factor(self, attribute: str, group: Group) -> float | None:
        """What converts an attribute of a group, if it has a unit."""
        if attribute.startswith("index_"):
            template = self._source.template(group) or group
            variable = template.simple.get(attribute.replace("index", "variable"), "")
            return self._capacitance if variable.endswith("capacitance") else self._time
        if attribute == "values":
            return self._energy if group.kind in _POWER_TABLES else self._time
        if attribute in ("value", "cell_leakage_power"):
            return self._leakage
        if attribute.endswith(("capacitance", "capacitance_range")):
            return self._capacitance
        return self._time if attribute.endswith(("_transition", "min_period")) else None

    def _with_defaults(self, group: Group) -> dict[str, str]:
        """A group's attributes, with those of its own library's defaults that it relies on."""
        defaults = self._source.group.simple
        if group.kind == "cell" and not group.first("leakage_power"):
            leakage = defaults.get("default_cell_leakage_power", "0")
            if number(leakage, "default_cell_leakage_power"):
                return {"cell_leakage_power": leakage} | group.simple
        if group.simple.get("direction") == "input" and "default_input_pin_cap" in defaults:
            return {"capacitance": defaults["default_input_pin_cap"]} | group.simple
        return group.simple

    def convert(self, group: Group) -> Group:
        """A cell or a template, with all that it holds."""

        def scaled(attribute: str, text: str) -> str:
            if (factor := self._factor(attribute, group)) is None:
                return text
            values = numbers([text], f"{attribute} in {group.kind} ({group.name})")
            return ", ".join(f"{value * factor:.9g}" for value in values)

        is_renamed = group.kind.endswith("_template") or self._source.template(group)
        return Group(
            group.kind,
            [self._prefix + group.name] if is_renamed else group.names,
            {key: scaled(key, text) for key, text in self._with_defaults(group).items()},
            {key: [scaled(key, row) for row in rows] for key, rows in group.complex.items()},
            [self.convert(child) for child in group.groups if child.kind in _KEPT],
        )


def _corner(library: Library) -> str:
    temperature = "" if library.celsius is None else f" and {library.celsius:g} °C"
    return f"{library.volts:g} V{temperature}"


def _stands_alone(library: Library) -> bool:
    """Whether it has both flip-flops and gates."""
    return len({cell.first("ff") is None for cell in library.cells.values() if is_usable(cell)}) > 1


def _conflict(first: Library, second: Library) -> str | None:
    """Why two files cannot be parts of one library."""
    if shared := sorted(first.cells.keys() & second.cells.keys()):
        return f"both define the cell {shared[0]}, as two corners or versions of a library do"
    temperatures = {first.celsius, second.celsius} - {None}
    if abs(first.volts - second.volts) > 1e-6 or len(temperatures) > 1:
        return f"are different corners, at {_corner(first)} and at {_corner(second)}"
    if _stands_alone(first) and _stands_alone(second):
        return "are two whole libraries, each with gates and flip-flops"
    return None


def choose_parts(libraries: Iterable[tuple[str, Library]]) -> dict[str, Library]:
    """Of libraries and their files' names, those with cells to map to: so no pads or macros.

    It raises `InputError` at the first two that cannot be parts of one library.
    """
    parts: dict[str, Library] = {}
    for name, library in libraries:
        if not mapping_cells(library):
            continue
        for other_name, other in parts.items():
            if conflict := _conflict(other, library):
                raise InputError(
                    f"{other_name} and {name} {conflict}. Give one file, or a folder that holds "
                    "one corner of one library."
                )
        parts[name] = library
    return parts


def merge(parts: list[Library]) -> Group:
    """One `library` group with the cells that mapping may use, in the units of the first part."""
    first = parts[0]
    templates: list[Group] = []
    cells: list[Group] = []
    for index, part in enumerate(parts):
        converter = _Converter(part, first, f"part{index}_")
        for kind in ("lu_table_template", "power_lut_template"):
            templates += map(converter.convert, part.group.each(kind))
        cells += map(converter.convert, mapping_cells(part))
    # These two are now in the cells, and the first part's must not reach the others'.
    moved = ("default_cell_leakage_power", "default_input_pin_cap")
    return replace(
        first.group,
        simple={key: value for key, value in first.group.simple.items() if key not in moved},
        groups=[*first.group.each("operating_conditions"), *templates, *cells],
    )
