"""Frozen layers in a core. They mirror `model.stages.frozen`."""
