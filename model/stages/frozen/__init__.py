"""Frozen layers: a trained spiking network from NIR, as a rule or as a backbone before one."""
