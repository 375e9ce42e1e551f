"""Derive `energy/technologies/ihp-130nm.toml` from the Liberty files of IHP's open PDK.

    python scripts/derive_ihp_technology.py CELLS.lib SRAM.lib... > ihp-130nm.toml

It reads only as much of Liberty as those files use, and in their units (pF, V, pJ, µm²).
"""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

CELL_OF_GATE = {
    "and": "and2",
    "nand": "nand2",
    "or": "or2",
    "nor": "nor2",
    "xor": "xor2",
    "xnor": "xnor2",
    "andnot": "nor2b",
    "ornot": "nand2b",
    "mux": "mux2",
    "not": "inv",
    "dff": "dfrbpq",
}
SLEW_NS = 0.1
VOLTS = 1.2
HEADER = """\
# IHP SG13G2, 130 nm, typical corner, 1.2 V, 25 °C. Derived by scripts/derive_ihp_technology.py from
# the Liberty files of IHP-GmbH/IHP-Open-PDK at 5cccb161 (Apache-2.0). Copy it to make your own.
name = "ihp-130nm"
source = "IHP SG13G2 Liberty tables"

[logic]
# Assumed, not simulated: the share of a block's cells that switch in one operation.
toggle_rate = 0.25
clock_pj_per_flip_flop = {clock:.4g}

# toggle_pj: the mean internal energy of an output edge at a 0.1 ns slew with two NAND inputs as its
# load, plus half CV² of that load. No wires. Every flip-flop is priced as the plain `dff`.
[logic.cells]"""


@dataclass
class Group:
    kind: str
    name: str
    values: dict[str, str] = field(default_factory=dict)
    groups: list["Group"] = field(default_factory=list)

    def find(self, kind: str, name: str | None = None) -> list["Group"]:
        found = [self] if self.kind == kind and name in (None, self.name) else []
        return found + [match for group in self.groups for match in group.find(kind, name)]

    def numbers(self, key: str) -> np.ndarray:
        return np.array(re.findall(r"[-+.\deE]+", self.values[key]), dtype=float)


def parse(path: Path) -> Group:
    text = re.sub(r"/\*.*?\*/|\\\n", "", path.read_text(), flags=re.DOTALL)
    stack = [Group("file", "")]
    statement = r'(\w+)\s*(?::\s*([^;\n]*)|\(((?:"[^"]*"|[^)"])*)\)\s*(\{)?)|\}'
    for key, value, arguments, opens in re.findall(statement, text):
        if not key:
            stack.pop()
        elif opens:
            stack.append(Group(key, arguments.strip('" ')))
            stack[-2].groups.append(stack[-1])
        else:
            stack[-1].values[key] = (value or arguments).strip('" ')
    return stack[0]


def look_up(table: Group, load_pf: float) -> float:
    values = table.numbers("values")
    if "index_2" in table.values:
        loads = table.numbers("index_2")
        values = np.array(
            [np.interp(load_pf, loads, row) for row in values.reshape(-1, len(loads))]
        )
    return float(
        np.interp(SLEW_NS, table.numbers("index_1"), values) if len(values) > 1 else values[0]
    )


def edge_energy(pin: Group, load_pf: float) -> float:
    """The mean over both edges and all conditions, leaving out the reset and empty tables."""
    arcs = [arc for arc in pin.find("internal_power") if arc.values.get("related_pin") != "RESET_B"]
    tables = [table for arc in arcs for table in arc.groups if "index_1" in table.values]
    return float(np.mean([look_up(table, load_pf) for table in tables]))


def describe_cells(library: Group) -> list[str]:
    cells = {
        gate: library.find("cell", f"sg13g2_{name}_1")[0] for gate, name in CELL_OF_GATE.items()
    }
    load = 2 * cells["nand"].find("pin", "A")[0].numbers("capacitance")[0]
    clock_pin = cells["dff"].find("pin", "CLK")[0]
    clock = 2 * edge_energy(clock_pin, load) + clock_pin.numbers("capacitance")[0] * VOLTS**2
    lines = [HEADER.format(clock=clock)]
    for gate, cell in cells.items():
        (output,) = (pin for pin in cell.find("pin") if pin.values["direction"] == "output")
        energy = edge_energy(output, load) + load * VOLTS**2 / 2
        leakage, area = cell.numbers("cell_leakage_power")[0] / 1000, cell.numbers("area")[0]
        figures = f"toggle_pj = {energy:.4g}, leakage_nw = {leakage:.4g}, area_um2 = {area:.4g}"
        lines.append(f"{gate} = {{ {figures} }}")
    return lines


def describe_macro(library: Group) -> list[str]:
    (cell,) = library.find("cell")
    words, bits = re.findall(r"_(\d+)x(\d+)_", cell.name)[0]
    energies = {
        " ".join(arc.values["when"].split()): sum(look_up(table, 0) for table in arc.groups)
        for arc in cell.find("pin", "A_CLK")[0].find("internal_power")
    }
    return [
        "\n[[macros]]",
        f'name = "{cell.name}"\nwords = {words}\nbits = {bits}',
        f"read_pj = {energies['A_MEN & !A_WEN & A_REN']:.5g}",
        f"write_pj = {energies['A_MEN & A_WEN & !A_REN']:.5g}",
        f"leakage_nw = {cell.numbers('cell_leakage_power')[0]:.5g}",
        f"area_um2 = {cell.numbers('area')[0]:.0f}",
    ]


if __name__ == "__main__":
    cell_file, *macro_files = map(Path, sys.argv[1:])
    print("\n".join(describe_cells(parse(cell_file))))
    print(
        "\n# Single-port SRAM macros, with the energy of their clock pin in a read and a write.",
        end="",
    )
    for macro_file in sorted(macro_files):
        print("\n".join(describe_macro(parse(macro_file))))
