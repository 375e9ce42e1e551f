"""cocotb checks of the Verilog against the golden model."""
