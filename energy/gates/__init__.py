"""A core mapped to the cells of a Liberty library: its timing, and its toggles."""
