"""Sweeps: the cheapest hardware that reaches an accuracy."""
