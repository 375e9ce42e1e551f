"""The capacitance of each net's wires, from a SPEF file (IEEE 1481)."""

import re
from dataclasses import dataclass

from spikewright.energy.liberty.library import number
from spikewright.model.errors import InputError

_COMMENT = re.compile(r"(?<!\S)//[^\n]*|(?<!\S)/\*.*?\*/", re.DOTALL)
_UNIT = re.compile(r"\*C_UNIT\s+(\S+)\s+([PF])F", re.IGNORECASE)
_ALIAS = re.compile(r"(\*\d+)\s+(\S+)")
_NET = re.compile(r"\*[DR]_NET\s+(\S+)\s+(\S+)")


@dataclass(frozen=True)
class Parasitics:
    """What a SPEF file says of capacitance. That between two nets counts in full for both.

    Attributes:
        pf: The total of each net, by its `plain_name`.
        has_pins: The totals include the cells' pins.
    """

    pf: dict[str, float]
    has_pins: bool


def plain_name(name: str) -> str:
    """A name without the escapes, the divider and the brackets in which tools differ."""
    return name.replace("\\", "").translate(str.maketrans("/|<>{}", "..[][]"))


def parse_spef(text: str) -> Parasitics:
    """The nets of a SPEF text. Of a best, a typical and a worst figure, it takes the second."""
    text = _COMMENT.sub("", text)
    first_net = _NET.search(text)
    head = text[: first_net.start()] if first_net else ""
    if "*SPEF" not in head or not (unit := _UNIT.search(head)):
        raise InputError("it is not SPEF with a *C_UNIT and nets. Give what extraction wrote.")
    if text.rfind("*END") < text.rfind("_NET "):
        raise InputError("it ends inside a net. Copy it again.")
    scale = number(unit[1], "*C_UNIT") * (1 if unit[2] in "Pp" else 1e-3)
    name_map = re.split(r"\s\*[A-Z]", head.partition("*NAME_MAP")[2], maxsplit=1)[0]
    aliases = dict(_ALIAS.findall(name_map))
    pf = {}
    for name, total in _NET.findall(text):
        corners = total.split(":")
        name = plain_name(aliases.get(name, name))
        pf[name] = scale * number(corners[len(corners) // 2], f"the capacitance of {name}")
        if pf[name] < 0:
            raise InputError(f"the capacitance of {name} is below 0. Extract it again.")
    return Parasitics(pf, has_pins=bool(re.search(r"PIN_CAP\s+INPUT", head)))
