"""Checking a whole core's Verilog against the golden model."""
