"""A second opinion on a mapped core's leakage and timing, from OpenSTA."""

import re
import shutil
import subprocess

from spikewright.energy.gates.mapping import TOP, LibraryFile, Mapped
from spikewright.hw.yosys import workspace
from spikewright.model.errors import InputError

_PERIOD = 1000  # in the library's unit of time; the path is this less the worst slack
_SCRIPT = f"""
read_liberty cells.lib
read_verilog core.v
link_design {TOP}
create_clock -name clk -period {_PERIOD} [get_ports clk]
set_input_delay 0 -clock clk [delete_from_list [all_inputs] [get_ports clk]]
set_output_delay 0 -clock clk [delete_from_list [all_outputs] [get_ports *__clk]]
report_worst_slack -digits 5
report_power -digits 6
exit
"""


def ask_opensta(mapped: Mapped, file: LibraryFile) -> dict[str, float] | None:
    """None if OpenSTA is not installed."""
    if not shutil.which("sta"):
        return None
    with workspace(
        {"cells.lib": file.text, "core.v": mapped.verilog, "run.tcl": _SCRIPT}
    ) as folder:
        command = ["sta", "-no_splash", "-no_init", "run.tcl"]
        answer = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
    slack = re.search(r"worst slack (?:max )?(\S+)", answer.stdout)
    power = re.search(r"^Total +\S+ +\S+ +(\S+)", answer.stdout, re.MULTILINE)
    if not (slack and power):
        raise InputError(f"OpenSTA failed: {(answer.stdout + answer.stderr).strip()[-400:]}")
    path_ns = (_PERIOD - float(slack[1])) * file.library.ns
    return {"critical_path_ns": path_ns, "leakage_nw": float(power[1]) * 1e9}
