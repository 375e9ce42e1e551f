"""From Amaranth to Verilog, through Yosys."""
