"""From a package's Verilog to a netlist of the process's cells."""

import json
from dataclasses import replace

from spikewright.energy.gates.mapping import mapping_files, mapping_script, run_mapping
from spikewright.energy.liberty.library import Library
from spikewright.hw.export.yosys import run_yosys, workspace
from spikewright.targets.asic.package import MODELS, Package
from spikewright.targets.asic.top import clock_gate_model

NETLIST = "synthesis.v"
STATISTICS = "synthesis.json"
_NOT_LOGIC = frozenset({"timing", "internal_power", "leakage_power", "pg_pin", "test_cell"})


def synthesis_script(package: Package, library: Library) -> str:
    """The Yosys commands that write `NETLIST` and `STATISTICS`.

    The netlist is flat. Each cell's name starts with the path of its block or memory.
    """
    cells = package.process.cells
    (buffer,) = [library.cells[cells.buffer]]
    pins = {pin.simple.get("direction"): pin.name for pin in buffer.each("pin")}
    high = cells.tie_high.replace("/", " ")
    low = cells.tie_low.replace("/", " ")
    return (
        f"read_liberty -lib cells.lib; read_verilog -lib {MODELS}; "
        f"read_verilog {' '.join(package.rtl)}; hierarchy -top {package.top}; proc -norom; "
        f"{mapping_script(package.top, library, package.hardware.module('core'), '.')}; "
        "rename -enumerate -pattern g% c:*; flatten -noscopeinfo; "
        "setundef -zero; splitnets; opt_clean -purge; "
        f"hilomap -hicell {high} -locell {low}; "
        f"insbuf -buf {cells.buffer} {pins['input']} {pins['output']}; "
        "rename -hide w:*; "
        f"tee -o {STATISTICS} stat -json -liberty cells.lib; "
        f"write_verilog -noattr -noexpr -nohex -nodec {NETLIST}"
    )


def synthesise(package: Package, library: Library) -> dict[str, str]:
    """`NETLIST` and `STATISTICS`, by name."""
    files = package.rtl | {MODELS: package.macro_models()} | mapping_files(library)
    with workspace(files) as folder:
        run_mapping(synthesis_script(package, library), folder)
        return {name: (folder / name).read_text() for name in (NETLIST, STATISTICS)}


def cells_area_um2(statistics: str) -> float:
    """The area of the standard cells, from the text of `STATISTICS`."""
    return float(json.loads(statistics)["design"]["area"])


def simulation_model(netlist: str, package: Package, library: Library) -> str:
    """A block's `netlist` with the function of each cell filled in, for a Verilog simulator."""
    gate = package.process.cells.clock_gate
    files = {
        "netlist.v": netlist,
        "cells.lib": replace(library.group, groups=list(library.cells.values())).text(_NOT_LOGIC),
        "gate.v": clock_gate_model(gate),
    }
    script = (
        "read_liberty -ignore_miss_func -ignore_miss_data_latch cells.lib; "
        f"read_verilog -overwrite gate.v; read_verilog netlist.v; hierarchy -top {package.top}; "
        "proc; flatten -noscopeinfo; opt_expr; opt_dff; opt_clean -purge; "
        "setundef -zero -init; rename -hide w:* c:*; write_verilog -noattr model.v"
    )
    with workspace(files) as folder:
        run_yosys(script, folder)
        return (folder / "model.v").read_text()
