"""The attributes from which Vivado infers a core's interfaces, and the polarity of its reset."""

import re

_BUSES = {"s_axis": "axis", "m_axis": "axis", "s_axil": "aximm"}
_SIGNALS = {"clk": "clock:1.0 clk CLK", "rst": "reset:1.0 rst RST"}
_SIGNALS |= {"irq": "interrupt:1.0 irq INTERRUPT"}
_PARAMETERS = {
    "clk": f"ASSOCIATED_BUSIF {':'.join(_BUSES)}, ASSOCIATED_RESET rst",
    "rst": "POLARITY ACTIVE_HIGH",
    "irq": "SENSITIVITY LEVEL_HIGH",
    "s_axil_awaddr": "PROTOCOL AXI4LITE",
}
_PORT = re.compile(r"^  (?:input|output) (?:\[\d+:0\] )?(\w+);\n", re.M)


def _with_attributes(declaration: re.Match[str]) -> str:
    port = declaration[1]
    bus, _, member = port.rpartition("_")
    if port in _SIGNALS:
        role = f"signal:{_SIGNALS[port]}"
    elif bus in _BUSES:
        role = f"interface:{_BUSES[bus]}:1.0 {bus} {member.upper()}"
    else:
        return declaration[0]
    lines = f'  (* X_INTERFACE_INFO = "xilinx.com:{role}" *)\n'
    if port in _PARAMETERS:
        lines += f'  (* X_INTERFACE_PARAMETER = "{_PARAMETERS[port]}" *)\n'
    return lines + declaration[0]


def mark_interfaces(verilog: str, core: str) -> str:
    """Verilog as Yosys writes it, with attributes on each port of the module `core`."""
    module = re.compile(rf"^module {core} ?\(.*?^endmodule", re.M | re.S)
    return module.sub(lambda found: _PORT.sub(_with_attributes, found[0]), verilog, count=1)
