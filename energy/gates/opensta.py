"""A second opinion on a mapped core's leakage and timing, from OpenSTA."""

import logging
import re
import shutil
import subprocess

from spikewright.energy.gates.mapping import TOP, Mapped
from spikewright.energy.liberty.files import LibraryFile
from spikewright.hw.export.yosys import workspace

_PERIOD = 1000  # in the library's unit of time; the path is this less the worst slack
# Leakage needs no real activity, and OpenSTA 2.0 can crash while it propagates one.
_SCRIPT = f"""
read_liberty cells.lib
read_verilog core.v
link_design {TOP}
create_clock -name clk -period {_PERIOD} [get_ports clk]
set_input_delay 0 -clock clk [delete_from_list [all_inputs] [get_ports clk]]
set_output_delay 0 -clock clk [delete_from_list [all_outputs] [get_ports *__clk]]
report_worst_slack -digits 5
set_power_activity -global -activity 0.1 -duty 0.5
report_power -digits 6
exit
"""


def ask_opensta(mapped: Mapped, file: LibraryFile) -> dict[str, float] | None:
    """The `critical_path_ns` and `leakage_nw` that OpenSTA finds for a core on the library `file`.

    It is None if OpenSTA is not installed, or refuses the library.
    """
    if not shutil.which("sta"):
        return None
    # Our timing leaves out wires, and OpenSTA would add the library's guess at them.
    library = re.sub(r"\bdefault_wire_load(_selection)?\s*:[^;\n]*;?", "", file.text)
    with workspace({"cells.lib": library, "core.v": mapped.verilog, "run.tcl": _SCRIPT}) as folder:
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
        reason = (answer.stdout + answer.stderr).strip().rpartition("\n")[2]
        logging.getLogger(__name__).warning("OpenSTA failed. %s", reason)
        return None
    path_ns = (_PERIOD - float(slack[1])) * file.library.ns
    return {"critical_path_ns": path_ns, "leakage_nw": float(power[1]) * 1e9}
