"""The files beside a core's Verilog, as other tools read them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spikewright.hw.export.yosys import run_yosys, workspace

TOP = "selective_core"
LIBRARY = Path(__file__).parents[1] / "energy/toy.lib"


@pytest.fixture
def folder(tiny_flow):
    keys = "network.hidden=7 network.top_k=2 hardware.lanes=3 energy.clock_mhz=80"
    return tiny_flow("selective", keys).verilog(["core"])[0].parent


def read_ports(folder):
    """Each port's direction, width and attributes, as Yosys finds them."""
    with workspace({"core.v": (folder / f"{TOP}.v").read_text()}) as work:
        run_yosys("read_verilog -lib core.v; write_json core.json", work)
        module = json.loads((work / "core.json").read_text())["modules"][TOP]
    return {name: port | module["netnames"][name] for name, port in module["ports"].items()}


def test_each_port_names_its_interface(folder):
    ports = {name: port["attributes"] for name, port in read_ports(folder).items()}
    del ports["active"]  # a plain wire
    roles = {name: own["X_INTERFACE_INFO"] for name, own in ports.items()}
    assert len(set(roles.values())) == len(roles)
    assert roles["m_axis_tready"] == "xilinx.com:interface:axis:1.0 m_axis TREADY"
    assert roles["s_axil_wstrb"] == "xilinx.com:interface:aximm:1.0 s_axil WSTRB"
    assert ports["rst"]["X_INTERFACE_PARAMETER"] == "POLARITY ACTIVE_HIGH"
    assert "s_axis:m_axis:s_axil" in ports["clk"]["X_INTERFACE_PARAMETER"]


def test_fusesoc_lints_the_core(folder, tmp_path):
    fusesoc = [sys.executable, "-m", "fusesoc.main", "--cores-root", folder]
    command = [*fusesoc, "run", "--target", "lint", f"spikewright:cores:{TOP}"]
    subprocess.run(command, cwd=tmp_path, check=True)
    verilog = folder / f"{TOP}.v"
    verilog.write_text(verilog.read_text().replace("endmodule", "endmodul", 1))
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode


@pytest.mark.skipif(not shutil.which("sta"), reason="needs OpenSTA")
def test_opensta_finds_every_port_constrained(folder):
    ports = read_ports(folder)
    widths = {name: len(port["bits"]) for name, port in ports.items()}
    ranges = {name: f"[{width - 1}:0]" * (width > 1) for name, width in widths.items()}
    lines = [f"{port['direction']} {ranges[name]} {name};" for name, port in ports.items()]
    (folder / "ports.v").write_text(
        f"module {TOP}({', '.join(ports)}); {' '.join(lines)} endmodule"
    )
    shutil.copy(LIBRARY, folder)
    script = f"read_liberty toy.lib; read_verilog ports.v; link_design {TOP}; read_sdc {TOP}.sdc; "
    (folder / "check.tcl").write_text(script + "write_sdc read.sdc\n")
    printed = subprocess.check_output(["sta", "-exit", "check.tcl"], cwd=folder, text=True)
    assert f"{TOP}.sdc" not in printed  # as any warning would name it
    read = (folder / "read.sdc").read_text()
    assert "-period 12.5000" in read
    delayed = re.findall(r"set_(?:in|out)put_delay 3.1250 .*get_ports \{(\w+)", read)
    assert {name: delayed.count(name) for name in ports} == widths | {"clk": 0}
