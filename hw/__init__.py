"""Amaranth components, parameterised by a design, and their export as Verilog."""
