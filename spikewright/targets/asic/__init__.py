"""A core as a block of silicon: its package for any flow, and its layout by OpenROAD."""
