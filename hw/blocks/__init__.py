"""Arithmetic blocks. Each carries its own model, and is verified alone."""
