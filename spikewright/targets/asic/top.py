"""The top module of a layout: the core, behind a gate that stops its clock when it is idle."""

from amaranth import Shape
from amaranth.lib.wiring import In

from spikewright.hw.shell.core import REST_CYCLES, ports_of
from spikewright.targets.asic.process import Gate

_LATCH = """\
  reg open;
  always @({clock} or {enable}) if (!{clock}) open = {enable};
  assign {output} = {clock} & open;"""
_GATE = """\
// Lets a clock pulse through if `enable` was high before it.
module {module} (
    input clk,
    input enable,
    output gated
);
`ifdef SYNTHESIS
  {cell} gate ({pins});
`else
{latch}
`endif
endmodule
"""
_TOP = """\
// The core, with the same ports and timing. Its clock stops {rest} cycles after its last work, even
// within a packet. A transfer on any port starts it again in the same cycle.
module {module} (
    input clk,
    input rst,
{ports}
);
  wire core_clk;
  wire streams = s_axis_tvalid | m_axis_tvalid & m_axis_tready;
  wire bus = s_axil_arvalid | s_axil_awvalid | s_axil_rvalid | s_axil_bvalid;
  wire busy = rst | active | streams | bus;
  reg [{bits}-1:0] rest;
  always @(posedge core_clk) rest <= busy ? {bits}'d{rest} : rest - {bits}'d1;

  {gate} root (.clk(clk), .enable(busy | rest != {bits}'d0), .gated(core_clk));
  {core} core (
      .clk(core_clk),
      .rst(rst),
{wires}
  );
endmodule
"""


def clock_gate_verilog(module: str, gate: Gate) -> str:
    """The module `module`: the process's clock gate in synthesis, and its behaviour otherwise."""
    pins = {gate.clock: "clk", gate.enable: "enable", gate.output: "gated"}
    pins |= dict.fromkeys(gate.low, "1'b0")
    listed = ", ".join(f".{pin}({signal})" for pin, signal in pins.items())
    latch = _LATCH.format(clock="clk", enable="enable", output="gated")
    return _GATE.format(module=module, cell=gate.cell, pins=listed, latch=latch)


def clock_gate_model(gate: Gate) -> str:
    """The behaviour of the process's own cell, under its name."""
    inputs = ", ".join([gate.clock, gate.enable, *gate.low])
    latch = _LATCH.format(clock=gate.clock, enable=gate.enable, output=gate.output)
    return f"module {gate.cell} (input {inputs}, output {gate.output});\n{latch}\nendmodule\n"


def top_verilog(module: str, core: str, clock_gate: str, input_bytes: int = 1) -> str:
    """The module `module`, which holds the modules `core` and `clock_gate`."""
    members = ports_of(input_bytes)
    ports = []
    for name, port in members.items():
        width = Shape.cast(port.shape).width
        span = f"[{width - 1}:0] " if width > 1 else ""
        ports.append(f"    {'input' if port.flow == In else 'output'} {span}{name}")
    wires = ",\n".join(f"      .{name}({name})" for name in members)
    return _TOP.format(
        module=module,
        core=core,
        gate=clock_gate,
        ports=",\n".join(ports),
        wires=wires,
        rest=REST_CYCLES,
        bits=REST_CYCLES.bit_length(),
    )
