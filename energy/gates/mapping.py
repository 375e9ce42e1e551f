"""Mapping a core to a library's cells with Yosys."""

import hashlib
import json
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spikewright.energy.clock_gating import gating_script
from spikewright.energy.liberty.cells import find_clock_gate, is_usable, mapping_cells
from spikewright.energy.liberty.files import LibraryFile
from spikewright.energy.liberty.functions import as_sum_of_products, columns, evaluate, variables
from spikewright.energy.liberty.library import Library
from spikewright.energy.liberty.syntax import Group
from spikewright.hw.export.yosys import ToolCrash, run_yosys, workspace
from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.shell.core import merge_stages
from spikewright.model.cache import cached_text, digest_sources
from spikewright.model.errors import InputError, ToolError

TOP = "core"
_OWN_FILES = (Path(__file__), Path(__file__).parents[1] / "clock_gating.py")
_OWN_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _OWN_FILES))).hexdigest()[:16]
_SOURCES = digest_sources(Path(__file__).parents[1] / "liberty") + _OWN_DIGEST
_ABC = "strash; dc2; &get -n; &dch; &nf -R 100; &put; topo; buffer -p -N 12; topo; upsize; dnsize\n"
_NOT_FOR_MAPPING = frozenset({"internal_power", "leakage_power", "pg_pin", "test_cell"})
_NEEDED = {  # by ABC; each is a choice of (inputs, truth table)
    "inverter": {(1, 0b01)},
    "buffer": {(1, 0b10)},
    "two-input AND, OR, NAND or NOR": {(2, t) for t in range(16) if t.bit_count() in (1, 3)},
}


@dataclass(frozen=True)
class Mapped:
    """A core in a library's cells, flattened, with its memories' pins as ports.

    Attributes:
        module: Its `ports` and `cells`, as in Yosys's JSON.
        verilog: The same netlist as structural Verilog.
        yosys_area_um2: Its area as Yosys sums it, to check ours against.
    """

    module: dict[str, Any]
    verilog: str
    yosys_area_um2: float


def _respelled(group: Group, *, is_logic: bool) -> list[Group]:
    """One group for each pin and each related pin, since ABC reads only the first of a list."""
    inner = [each for child in group.groups for each in _respelled(child, is_logic=is_logic)]
    group = replace(group, groups=inner)
    if is_logic and (function := group.simple.get("function")):
        group.simple = group.simple | {"function": as_sum_of_products(function)}
    if group.kind == "pin":
        return [replace(group, names=[name]) for name in group.names]
    related = group.simple.get("related_pin", "").split()
    return [replace(group, simple=group.simple | {"related_pin": pin}) for pin in related] or [
        group
    ]


def _check_cells(cells: list[Group], library: Library) -> None:
    """Refuse what would make Yosys or ABC fail, or choose cells that seem to cost nothing."""
    if not any(cell.first("ff") for cell in cells):
        raise InputError("it has no flip-flop that may be used. Give a library of standard cells.")
    functions = set()
    for cell in cells:
        outputs = [pin.simple["function"] for pin in cell.each("pin") if "function" in pin.simple]
        if library.area_um2(cell) <= 0 and any(map(variables, outputs)):
            raise InputError(f"the area of {cell.name} is not above 0. Give each cell its area.")
        if is_usable(cell) and not cell.first("ff") and (names := variables(outputs[0])):
            table = evaluate(outputs[0], columns(names)) % (1 << (1 << len(names)))
            functions.add((len(names), table))
    missing = [name for name, choices in _NEEDED.items() if not choices & functions]
    if missing:
        raise InputError(
            f"it has no {' and no '.join(missing)} that may be used. If the library is split over "
            "several files, give a folder that holds them all."
        )


def _mapping_library(library: Library) -> str:
    """Only the cells that mapping may use, spelled so that Yosys and ABC both read them."""
    cells = mapping_cells(library)
    _check_cells(cells, library)
    cells = [_respelled(c, is_logic=is_usable(c) and not c.first("ff"))[0] for c in cells]
    templates = list(library.group.each("lu_table_template"))
    units = {k: v for k, v in library.group.complex.items() if k == "capacitive_load_unit"}
    return replace(library.group, complex=units, groups=templates + cells).text(_NOT_FOR_MAPPING)


def mapping_files(library: Library) -> dict[str, str]:
    """The files that `mapping_script` reads, by name."""
    return {"cells.lib": _mapping_library(library), "map.abc": _ABC}


def mapping_script(top: str, library: Library, core: str, separator: str = "__") -> str:
    """Yosys commands that map each module below `top` to the library's cells, and gate clocks.

    The stages of the module `core` are merged first, with `separator` after each stage's name.
    """
    return (
        f"{merge_stages(core, separator)}; setattr -unset init; "
        f"synth -top {top} -nofsm -noabc; {gating_script(find_clock_gate(library))} "
        "dfflibmap -liberty cells.lib; abc -liberty cells.lib -script map.abc"
    )


def run_mapping(script: str, folder: Path) -> None:
    """Run a script that holds `mapping_script`. A failure is put down to the library."""
    try:
        run_yosys(script, folder)
    except ToolCrash:
        raise InputError(
            "ABC crashed on it. Check that each delay table stays positive down to no load."
        ) from None
    except ToolError as error:
        logging.getLogger(__name__).debug("%s", error)
        raise InputError(
            "Yosys could not map the core to it. Check that it has a plain rising-edge D "
            "flip-flop, and delay and transition tables from each input of each gate. If so, "
            "try `spikewright doctor`."
        ) from None


def _map(hardware: Hardware, library: Library) -> str:
    parts = {
        f"{kind}.il": hardware.rtlil(kind, f"{TOP}_{kind}") for kind in hardware.schedule.copies
    }
    parts["core.il"] = hardware.rtlil(CORE, TOP)
    files = mapping_files(library) | {"rams.v": hardware.memory_modules(TOP)}
    script = (
        f"read_liberty -lib cells.lib; read_verilog -lib rams.v; read_rtlil {' '.join(parts)}; "
        f"proc -norom; {mapping_script(TOP, library, TOP)}; flatten -noscopeinfo; "
        f"expose -evert -sep __ t:{TOP}_*_ram; hierarchy -top {TOP} -purge_lib; opt_clean -purge; "
        "tee -o area.json stat -json -liberty cells.lib; write_json core.json; "
        "rename -hide c:*; splitnets; write_verilog -noattr -noexpr -simple-lhs core.v"
    )
    with workspace(parts | files) as folder:
        run_mapping(script, folder)
        module = json.loads((folder / "core.json").read_text())["modules"][TOP]
        area = json.loads((folder / "area.json").read_text())["design"]["area"]
        cells = {
            name: {k: c[k] for k in ("type", "connections")} for name, c in module["cells"].items()
        }
        return json.dumps(
            [{"ports": module["ports"], "cells": cells}, (folder / "core.v").read_text(), area]
        )


def cache_name(hardware: Hardware, file: LibraryFile) -> str:
    """The start of the name of whatever is cached about a core on a library."""
    return f"gates/{file.digest}-{_SOURCES}/{hardware.key}"


def map_core(hardware: Hardware, file: LibraryFile) -> Mapped:
    """The core in the library's cells, from the cache if it was mapped before."""
    name = f"{cache_name(hardware, file)}.json"
    return Mapped(*json.loads(cached_text(name, lambda: _map(hardware, file.library))))
