"""Turning the enables of flip-flops into gated clocks, with Yosys."""

import re

from spikewright.energy.liberty.cells import ClockGate
from spikewright.model.errors import InputError

LEAST_GATED = 2  # a clock gate costs about as much as clocking one flip-flop


def gating_script(gate: ClockGate | None) -> str:
    """The Yosys commands that turn flip-flops' enables into gated clocks, if there is a `gate`."""
    if gate is None:
        return ""
    names = (gate.cell, gate.enable, gate.clock, gate.output, *gate.tied_low)
    if not all(re.fullmatch(r"\w+", name) for name in names):  # they go into a script
        raise InputError(f"the clock gate {gate.cell!r} or a pin of it has an odd name. Rename it.")
    plain = "-cell $_DFF_P_ x -cell $_DFFE_PP_ x"
    ties = "".join(f" -tie_lo {pin}" for pin in gate.tied_low)
    return (
        # The first pass lets a reset open the gate, and the second makes it part of the data.
        f"dfflegalize {plain} -cell $_SDFFCE_PP?P_ x; dfflegalize {plain}; "
        "opt_merge; opt_clean; clockgate -pos "
        f"{gate.cell} {gate.enable}:{gate.clock}:{gate.output}{ties} -min_net_size {LEAST_GATED};"
    )
