"""Checking one block's Verilog against its model."""
