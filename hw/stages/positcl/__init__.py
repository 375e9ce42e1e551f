"""PositCL in a core."""
