"""Co-design of spiking networks that keep learning on a chip."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spikewright.flow import Flow, estimate_energy
    from spikewright.model.checkpoint import load_checkpoint
    from spikewright.model.design_file import load_design
    from spikewright.model.errors import InputError
    from spikewright.report.page import write_report

__all__ = [
    "Flow",
    "InputError",
    "estimate_energy",
    "load_checkpoint",
    "load_design",
    "write_report",
]
_MODULES = {
    "Flow": "flow",
    "estimate_energy": "flow",
    "load_checkpoint": "model.checkpoint",
    "load_design": "model.design_file",
    "InputError": "model.errors",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line and the simulator start quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
