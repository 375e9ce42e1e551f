"""The prices of the SRAM macros in a library."""

import re
from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import Any

from spikewright.energy.liberty.cells import StandardCell
from spikewright.energy.liberty.library import Library, number
from spikewright.energy.liberty.syntax import Group
from spikewright.energy.technology import Macro
from spikewright.model.design.settings import validate
from spikewright.model.errors import InputError

_IDLE_SHARE = 0.2  # a clock edge that costs less than this share of the dearest is no access
_WRITE_ENABLE = re.compile(r"(!?)\s*\b(\w*?(?:we|wr)\w*)('?)", re.IGNORECASE)
_MASK = re.compile(r"mask|(^|_)(bm|bwe?[bn]?|we[bnm]?)\d*$", re.IGNORECASE)
# Each range is about ten times wider, or more, than IHP's, GF180's, OpenRAM's and fakeram's
# published macros need.
_SWITCHED_PF = (1e-3, 150.0)  # an access's energy over V², for each bit of a word
_LEAKAGE_NW = (1e-7, 1e4)  # for each stored bit
_AREA_UM2 = (1e-3, 1e4)  # likewise
_NARROWEST = 8  # a narrower word saves little energy, since the decoders are the same
# The digits of `sky130` or `45nm` do not stand alone.
_ALONE = r"(?<![a-z\d])(\d{1,12})(?![a-z\d])"
_BY = re.compile(r"(?<!\d)(\d{1,12})[wb]?x(?=(\d{1,12}))")  # 384x32, or OpenRAM's 32x384
_SIDE_BY_SIDE = re.compile(rf"{_ALONE}_(?={_ALONE})")  # OpenRAM's sram_32_384
_LABELLED = re.compile(r"(?<![a-z\d])(?:(?:d|depth)(\d{1,12})|(\d{1,12})(?:w|words)(?![a-z]))")
_NODES_NM = frozenset({7, 12, 14, 22, 28, 40, 45, 55, 65, 90, 110, 130, 150, 180, 250, 350})


def _writes(condition: str, cell: Group) -> bool | None:
    """Whether a condition is a write, if it names a write enable."""
    if not (found := _WRITE_ENABLE.search(condition)):
        return None
    name = found[2].lower()
    has_read_enable = any(
        re.search(r"(^|_)re[nb]?\d*$", pin.name.lower()) for pin in cell.each("pin")
    )
    # WEB and WEN are active low, except where WEN and REN are a pair of enables.
    active_low = bool(re.search(r"(b|n|_l)\d*$", name)) and not (has_read_enable and "wen" in name)
    return bool(found[1] or found[3]) == active_low


def _access_energies(library: Library, cell: Group) -> dict[bool | None, float]:
    """A macro's pJ for a write (True), a read (False), or an access of unknown kind (None)."""
    clock = next((pin for pin in cell.each("pin") if pin.is_set("clock")), Group("pin", []))
    by_state: dict[str, float] = defaultdict(float)
    for power in clock.each("internal_power"):
        for table in (each for each in power.groups if each.kind.endswith("power")):
            both_edges = 2 if table.kind == "power" else 1
            by_state[power.simple.get("when", "")] += both_edges * library.table(
                table, cell.name
            ).at(0, 0)
    accesses: dict[bool | None, list[float]] = defaultdict(list)
    for condition, pj in by_state.items():
        if pj > _IDLE_SHARE * max(by_state.values()):
            accesses[_writes(condition, cell)].append(pj)
    if not accesses:
        raise InputError(f"the macro {cell.name} has no internal_power on its clock pin. Add it.")
    return {
        kind: min(energies) if kind is not None else fmean(energies)
        for kind, energies in accesses.items()
    }


def _named_depths(name: str, bits: int) -> list[int]:
    """The numbers that a name pairs with the word's width, or else labels as a depth."""
    widths = (bits, bits - 1)  # OpenRAM's names leave out a spare column

    def beside_width(pattern: re.Pattern[str]) -> list[int]:
        pairs = [(int(first), int(second)) for first, second in pattern.findall(name)]
        return [depth for pair in pairs for depth, width in (pair, pair[::-1]) if width in widths]

    return (
        beside_width(_BY)
        or [depth for depth in beside_width(_SIDE_BY_SIDE) if depth not in _NODES_NM]
        or [int(after or before) for after, before in _LABELLED.findall(name)]
    )


def _words(cell: Group, memory: Group, bits: int) -> int:
    """All that its address reaches, unless its name gives a depth that needs the same address.

    Half of that reach passes too, since a spare row adds a bit to the address.
    """
    address_bits = int(number(memory.simple.get("address_width"), f"address_width of {cell.name}"))
    reach = 1 << min(max(address_bits, 0), 40)
    depths = _named_depths(cell.name.lower(), bits)
    return max((depth for depth in depths if reach / 2 <= depth <= reach), default=reach)


def _mask_bits(library: Library, cell: Group, bits: int) -> int:
    """The bits that one pin of its write mask covers. A macro that lists no buses gets 1."""
    widths = {each.name: each.simple.get("bit_width") for each in library.group.each("type")}
    inputs = [bus for bus in cell.each("bus") if bus.simple.get("direction") == "input"]
    for bus in (each for each in inputs if _MASK.search(each.name)):
        width = widths.get(bus.simple.get("bus_type", ""))
        pins = number(width, f"the width of {bus.name} of {cell.name}") if width else bits
        return max(bits // max(int(pins), 1), 1)
    return bits if inputs else 1


def _check_plausible(macro: Macro, volts: float) -> None:
    word_scale = max(macro.bits, _NARROWEST) * volts**2
    stored = macro.words * macro.bits
    for what, value, unit, limits, scale in (
        ("read energy", macro.read_pj, "pJ", _SWITCHED_PF, word_scale),
        ("write energy", macro.write_pj, "pJ", _SWITCHED_PF, word_scale),
        ("leakage", macro.leakage_nw, "nW", _LEAKAGE_NW, stored),
        ("area", macro.area_um2, "µm²", _AREA_UM2, stored),
    ):
        low = limits[0] * scale
        high = limits[1] * scale
        if not low <= value <= high:
            raise InputError(
                f"the macro {macro.name} has an implausible {what}: {value:.3g} {unit}, where "
                f"{macro.words} words of {macro.bits} bits may have {low:.3g} to {high:.3g}. "
                "Check its figures and units, or leave it out. OpenRAM's analytical model is "
                "known to write energies that are far too high."
            )


def read_macros(library: Library) -> list[Macro]:
    """Each RAM of a library. One whose figures no real SRAM could have is refused."""
    macros = []
    for cell in library.cells.values():
        if (memory := cell.first("memory")) and memory.simple.get("type") == "ram":
            energies = _access_energies(library, cell)
            bits = int(number(memory.simple.get("word_width"), f"word_width of {cell.name}"))
            keys: dict[str, Any] = {
                "name": cell.name,
                "words": _words(cell, memory, bits),
                "bits": bits,
                "mask_bits": _mask_bits(library, cell, bits),
                "read_pj": energies.get(False, max(energies.values())),
                "write_pj": energies.get(True, max(energies.values())),
                "leakage_nw": library.leakage_nw(cell),
                "area_um2": library.area_um2(cell),
            }
            _check_plausible(Macro.model_construct(**keys), library.volts)
            macros.append(validate(Macro, keys, f"the macro {cell.name}"))
    return macros


def _bits_of(bus: Group, library: Library) -> list[Group]:
    """A pin for each bit of a bus, with what the bus and the pins inside it say of that bit."""
    kinds = {each.name: each.simple for each in library.group.each("type")}
    kind = kinds.get(bus.simple.get("bus_type", ""), {})
    width = int(number(kind.get("bit_width"), f"the width of the bus {bus.name}"))
    shared = [group for group in bus.groups if group.kind != "pin"]
    pins = [
        Group("pin", [f"{bus.name}[{n}]"], bus.simple, bus.complex, shared) for n in range(width)
    ]
    for inner in bus.each("pin"):
        ends = [int(end) for end in re.findall(r"\d+", inner.name.rpartition("[")[2])] or [0, width]
        for pin in pins[min(ends) : max(ends) + 1]:
            pin.simple = pin.simple | inner.simple
            pin.groups = pin.groups + inner.groups
    return pins


def macro_as_cell(library: Library, name: str, clock: str) -> StandardCell:
    """A macro's pins, bit by bit. Its `clock` has no energy here, since that is an access's."""
    cell = library.cells[name]
    groups = [pin for bus in cell.each("bus") for pin in _bits_of(bus, library)]
    for group in cell.groups:
        if group.kind == "pin" and group.name == clock:
            group = replace(group, groups=[g for g in group.groups if g.kind != "internal_power"])
        groups += [group] * (group.kind != "bus")
    return StandardCell(library, replace(cell, groups=groups))
