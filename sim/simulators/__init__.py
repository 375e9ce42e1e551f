"""Running Icarus Verilog and Verilator."""
