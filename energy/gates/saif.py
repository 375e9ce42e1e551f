"""A simulation's activity as SAIF (IEEE 1801), which other power tools read."""

import re

from spikewright.energy.gates.netlist import Netlist
from spikewright.energy.gates.simulator import Toggles


def _escaped(name: str) -> str:
    return re.sub(r"[^\w.]", lambda found: "\\" + found[0], name)


def saif_text(netlist: Netlist, toggles: Toggles, top: str, clock_mhz: float) -> str:
    """The time high and the edges of every pin of every cell, below the instance `top`."""
    period_ps = 1e6 / clock_mhz
    duration = round(toggles.cycles * period_ps)
    highs = (toggles.highs * period_ps).round().astype(int).tolist()
    edges = toggles.edges.tolist()

    def pins(nets: dict[str, int]) -> str:
        return " ".join(
            f"({_escaped(pin)} (T0 {duration - highs[net]}) (T1 {highs[net]}) (TC {edges[net]}))"
            for pin, net in nets.items()
        )

    ports = {
        f"{name}[{n}]" if len(nets) > 1 else name: net
        for name, nets in netlist.ports.items()
        for n, net in enumerate(nets)
    }
    lines = [
        '(SAIFILE (SAIFVERSION "2.0") (DIRECTION "backward") (DIVIDER / ) (TIMESCALE 1 ps)',
        f"(DURATION {duration})",
        f"(INSTANCE {top} (NET {pins(ports)})",
        *(
            f"(INSTANCE {_escaped(each.name)} (NET {pins(each.nets)}))"
            for each in netlist.instances
            if each.nets
        ),
        "))\n",
    ]
    return "\n".join(lines)
