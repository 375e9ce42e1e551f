"""The prices of the SRAM macros in a library."""

import re
from collections import defaultdict
from statistics import fmean

from spikewright.energy.liberty.library import Library, number
from spikewright.energy.liberty.syntax import Group
from spikewright.energy.technology import Macro
from spikewright.model.errors import InputError
from spikewright.model.settings import validate

_IDLE_SHARE = 0.2  # a clock edge that costs less than this share of the dearest is no access
_WRITE_ENABLE = re.compile(r"(!?)\s*\b(\w*?(?:we|wr)\w*)('?)", re.IGNORECASE)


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


def _words(cell: Group, memory: Group, bits: int) -> int:
    """Its name tells the depth where that is no power of two."""
    most = 1 << min(
        int(number(memory.simple.get("address_width"), f"address_width of {cell.name}")), 40
    )
    named = [int(each) for each in re.findall(r"\d{1,12}", cell.name)]
    return next((each for each in named if most // 2 < each <= most and each != bits), most)


def read_macros(library: Library) -> list[Macro]:
    macros = []
    for cell in library.cells.values():
        if (memory := cell.first("memory")) and memory.simple.get("type") == "ram":
            energies = _access_energies(library, cell)
            bits = int(number(memory.simple.get("word_width"), f"word_width of {cell.name}"))
            keys = {
                "name": cell.name,
                "words": _words(cell, memory, bits),
                "bits": bits,
                "read_pj": energies.get(False, max(energies.values())),
                "write_pj": energies.get(True, max(energies.values())),
                "leakage_nw": library.leakage_nw(cell),
                "area_um2": library.area_um2(cell),
            }
            macros.append(validate(Macro, keys, f"the macro {cell.name}"))
    return macros
