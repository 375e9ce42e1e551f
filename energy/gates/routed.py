"""Reading the netlist and the wires of a laid-out core, from any tool."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spikewright.energy.gates.netlist import HIGH, MacroKind, Netlist
from spikewright.energy.gates.spef import Parasitics, parse_spef, plain_name
from spikewright.energy.liberty.files import LibraryFile
from spikewright.energy.liberty.library import Library
from spikewright.energy.liberty.macros import macro_as_cell, read_macros
from spikewright.energy.liberty.syntax import read_text
from spikewright.energy.macro_pins import MacroPins
from spikewright.hw.export.yosys import run_yosys, workspace
from spikewright.hw.hardware import CONTROL
from spikewright.hw.sequencer.schedule import Schedule
from spikewright.hw.shell.core import PORTS
from spikewright.model.errors import InputError, ToolError, errors_naming
from spikewright.model.numeric.arithmetic import Array

_SCRIPT = "read_verilog netlist.v; hierarchy -auto-top; flatten -noscopeinfo; write_json flat.json"
_LEAST_COVERED = 0.95  # of the nets that join two cells, by the SPEF file
_NEEDED_PORTS = ("clk", "rst", *(name for name in PORTS if name.startswith(("s_ax", "m_ax"))))


@dataclass(frozen=True)
class Routed:
    """A core after layout.

    Attributes:
        netlist: Its cells and macros.
        wires: The pF of each net's wires.
        digest: A SHA-256 of the two files.
        notes: A sentence for the user about anything that has no price.
    """

    netlist: Netlist
    wires: Array
    digest: str
    notes: list[str]


def _read_module(text: str) -> dict[str, Any]:
    with workspace({"netlist.v": text}) as folder:
        try:
            run_yosys(_SCRIPT, folder)
        except ToolError as error:
            reason = str(error).partition("ERROR:")[2].partition(" Try `")[0].strip().rstrip(".")
            raise InputError(
                f"it is not a netlist of cells ({reason or error}). Give the structural Verilog "
                "that the router wrote."
            ) from None
        modules = json.loads((folder / "flat.json").read_text())["modules"].values()
    top: dict[str, Any] = next((m for m in modules if m["attributes"].get("top")), {"ports": {}})
    if missing := [name for name in _NEEDED_PORTS if name not in top["ports"]]:
        raise InputError(
            f"its top module has no port {missing[0]}. Give the netlist of a core, with the "
            "core's own ports."
        )
    return top


def _macro_kinds(
    used: set[str], files: list[LibraryFile], pins: Mapping[str, MacroPins]
) -> dict[str, MacroKind]:
    kinds = {}
    for file in files:
        if file.has_macros and any(name in file.text for name in used):
            for macro in (each for each in read_macros(file.library) if each.name in used):
                if macro.name not in pins:
                    raise InputError(
                        f"no process file names the pins of its macro {macro.name}. Give one with "
                        "--process."
                    )
                cell = macro_as_cell(file.library, macro.name, pins[macro.name].clock)
                kinds[macro.name] = MacroKind(macro, pins[macro.name], cell)
    return kinds


def _drop_fillers(module: dict[str, Any], library: Library, known: set[str]) -> set[str]:
    """Remove the cells with no Liberty that touch no signal, and return their kinds."""
    signals = {
        bit
        for cell in module["cells"].values()
        if cell["type"] in known and cell["type"] in library.cells
        for pin, bits in cell["connections"].items()
        if any(pin in own.names for own in library.cells[cell["type"]].each("pin"))
        for bit in bits
    }
    dropped = set()
    for name, cell in list(module["cells"].items()):
        if cell["type"] not in known:
            if any(bit in signals for bits in cell["connections"].values() for bit in bits):
                raise InputError(
                    f"its cell {cell['type']} is in none of the Liberty files. Give a folder with "
                    "the cells and the macros that it was built of, as --technology."
                )
            dropped.add(module["cells"].pop(name)["type"])
    return dropped


def _wires(module: dict[str, Any], netlist: Netlist, parasitics: Parasitics) -> Array:
    wires = np.full(netlist.size, np.nan)
    for name, found in module["netnames"].items():
        bits = found["bits"][:: -1 if found.get("upto") else 1]
        for n, net in enumerate(bits, found.get("offset", 0)):
            for spelling in [f"{plain_name(name)}[{n}]", *[plain_name(name)] * (len(bits) == 1)]:
                if spelling in parasitics.pf and isinstance(net, int) and net < netlist.size:
                    wires[net] = parasitics.pf[spelling]
    driven = {net for each in netlist.instances for _, net in each.outputs()}
    joining = [*driven & {net for each in netlist.instances for net in each.inputs() if net > HIGH}]
    if (covered := np.mean(~np.isnan(wires[joining]))) < _LEAST_COVERED:
        raise InputError(
            f"it has only {covered:.0%} of the netlist's nets. Give the netlist and the SPEF file "
            "of one layout."
        )
    pins = np.mean(netlist.loads(), axis=1) * parasitics.has_pins
    return np.asarray(np.maximum(np.nan_to_num(wires) - pins, 0))


def read_routed(
    netlist: Path,
    spef: Path,
    schedule: Schedule,
    cells: LibraryFile,
    macro_files: list[LibraryFile],
    pins: Mapping[str, MacroPins],
) -> Routed:
    """The core in the files `netlist` and `spef`, which may be gzipped.

    Args:
        netlist: Structural Verilog, flat or not.
        spef: Its wires.
        schedule: Names the core's blocks and memories.
        cells: The library of standard cells.
        macro_files: Libraries among which are those of its macros.
        pins: The roles of each macro's pins.
    """
    texts = [read_text(path, "for a layout. Price a smaller core") for path in (netlist, spef)]
    with errors_naming(spef):
        parasitics = parse_spef(texts[1])
    library = cells.library
    with errors_naming(netlist):
        module = _read_module(texts[0])
        used = {cell["type"] for cell in module["cells"].values()}
        plain = {name for name, cell in library.cells.items() if not cell.first("memory")}
        macros = _macro_kinds(used - plain, macro_files, pins)
        dropped = _drop_fillers(module, library, plain | set(macros))
        found = Netlist(module, library, schedule, macros)
        if strays := [each.name for each in found.macros if each.part == CONTROL]:
            raise InputError(
                f"its macro {strays[0]} is named after no memory of this design. Give the layout "
                "of this design, and keep each memory's instance name in those of its macros."
            )
    with errors_naming(spef):
        wires = _wires(module, found, parasitics)
    notes = [
        f"{name} has no Liberty and no signal, so it has no price." for name in sorted(dropped)
    ]
    return Routed(found, wires, hashlib.sha256("\0".join(texts).encode()).hexdigest(), notes)
