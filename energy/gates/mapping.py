"""Mapping a core to a library's cells with Yosys."""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from spikewright.energy.liberty.cells import ClockGate, find_clock_gate, is_usable
from spikewright.energy.liberty.functions import as_sum_of_products
from spikewright.energy.liberty.library import Library
from spikewright.energy.liberty.syntax import Group, parse, read_text
from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.yosys import ToolCrash, run_yosys, workspace
from spikewright.model.errors import InputError
from spikewright.model.files import cached_text, digest_sources

TOP = "core"
_SOURCES = digest_sources(Path(__file__).parents[1])
_LEAST_GATED = 2  # a clock gate costs about as much as clocking one flip-flop
_ABC = "strash; dc2; &get -n; &dch; &nf -R 100; &put; topo; buffer -p -N 12; topo; upsize; dnsize\n"
_NOT_FOR_MAPPING = frozenset({"internal_power", "leakage_power", "pg_pin", "test_cell"})


class LibraryFile:
    """It is parsed only when something is not in the cache."""

    def __init__(self, path: Path) -> None:
        self.path, self.text = path, read_text(path)
        self.digest = hashlib.sha256((self.text + _SOURCES).encode()).hexdigest()
        self.has_flip_flops = bool(re.search(r"\bff\s*\(", self.text))
        self.has_macros = bool(re.search(r"\bmemory\s*\(", self.text))

    @cached_property
    def library(self) -> Library:
        return Library(parse(self.text))


@dataclass(frozen=True)
class Mapped:
    """The core flattened, with its memories' pins as ports."""

    module: dict[str, Any]  # in Yosys's JSON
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


def _mapping_library(library: Library, gate: ClockGate | None) -> str:
    """Only the cells that mapping may use, spelled so that Yosys and ABC both read them."""
    cells = [c for c in library.cells.values() if is_usable(c) or (gate and c.name == gate.cell)]
    if not any(cell.first("ff") for cell in cells):
        raise InputError("it has no flip-flop that may be used. Give a library of standard cells.")
    cells = [_respelled(c, is_logic=is_usable(c) and not c.first("ff"))[0] for c in cells]
    templates = list(library.group.each("lu_table_template"))
    units = {k: v for k, v in library.group.complex.items() if k == "capacitive_load_unit"}
    return replace(library.group, complex=units, groups=templates + cells).text(_NOT_FOR_MAPPING)


def _gating(gate: ClockGate | None) -> str:
    if gate is None:
        return ""
    names = (gate.cell, gate.enable, gate.clock, gate.output, *gate.tied_low)
    if not all(re.fullmatch(r"\w+", name) for name in names):  # they go into a script
        raise InputError(f"the clock gate {gate.cell!r} or a pin of it has an odd name. Rename it.")
    plain = "-cell $_DFF_P_ x -cell $_DFFE_PP_ x"
    ties = "".join(f" -tie_lo {pin}" for pin in gate.tied_low)
    return (
        # The first pass lets a reset open the gate, and the second makes it part of the data.
        f"dfflegalize {plain} -cell $_SDFFCE_PP?P_ x; dfflegalize {plain}; "
        "opt_merge; opt_clean; clockgate -pos "
        f"{gate.cell} {gate.enable}:{gate.clock}:{gate.output}{ties} -min_net_size {_LEAST_GATED};"
    )


def _map(hardware: Hardware, library: Library) -> str:
    gate = find_clock_gate(library)
    parts = {
        f"{kind}.il": hardware.rtlil(kind, f"{TOP}_{kind}") for kind in hardware.schedule.copies
    }
    parts["core.il"] = hardware.rtlil(CORE, TOP)
    files = {"cells.lib": _mapping_library(library, gate), "rams.v": hardware.memory_modules(TOP)}
    script = (
        f"read_liberty -lib cells.lib; read_verilog -lib rams.v; read_rtlil {' '.join(parts)}; "
        f"proc -norom; setattr -unset init; synth -top {TOP} -nofsm -noabc; {_gating(gate)} "
        "dfflibmap -liberty cells.lib; abc -liberty cells.lib -script map.abc; "
        "flatten -noscopeinfo; "
        f"expose -evert -sep __ t:{TOP}_*_ram; hierarchy -top {TOP} -purge_lib; opt_clean -purge; "
        "tee -o area.json stat -json -liberty cells.lib; write_json core.json; "
        "rename -hide c:*; splitnets; write_verilog -noattr -noexpr -simple-lhs core.v"
    )
    with workspace(parts | files | {"map.abc": _ABC}) as folder:
        try:
            run_yosys(script, folder)
        except ToolCrash:
            raise InputError(
                "ABC crashed on it. Check that each delay table stays positive down to no load."
            ) from None
        module = json.loads((folder / "core.json").read_text())["modules"][TOP]
        area = json.loads((folder / "area.json").read_text())["design"]["area"]
        cells = {
            name: {k: c[k] for k in ("type", "connections")} for name, c in module["cells"].items()
        }
        return json.dumps(
            [{"ports": module["ports"], "cells": cells}, (folder / "core.v").read_text(), area]
        )


def map_core(hardware: Hardware, file: LibraryFile) -> Mapped:
    name = f"gates/{file.digest}/{hardware.key}.json"
    return Mapped(*json.loads(cached_text(name, lambda: _map(hardware, file.library))))
