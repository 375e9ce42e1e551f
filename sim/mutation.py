"""Faults injected by Yosys's `mutate`, all in one netlist with an input that chooses one."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from spikewright.hw.export.yosys import run_yosys, workspace
from spikewright.hw.shell.core import merge_stages
from spikewright.sim.simulators.verilator import MUTATION_BITS


@dataclass(frozen=True)
class Mutants:
    """One Verilog text that holds many faults, of which an input turns on one at a time."""

    verilog: str  # its top module has the input `mutation`: 0 for none, or a fault's number
    faults: list[str]  # what each one does, from number 1


def _signals_after(module: dict[str, Any], cell: str) -> list[str]:
    """The nearest named signals that a gate drives."""
    names = defaultdict(list)
    readers = defaultdict(list)
    for name, net in module["netnames"].items():
        for place, bit in enumerate(net["bits"] if name[0].isalpha() else []):
            names[bit].append(f"{name}[{place}]" if len(net["bits"]) > 1 else name)
    outputs = {}
    for name, each in module["cells"].items():
        pins = each["connections"]
        outputs[name] = pins.get("Y", pins.get("Q", []))
        for bit in (bit for pin, bits in pins.items() if pin not in ("Y", "Q") for bit in bits):
            readers[bit].append(name)
    bits = set(outputs[cell])
    while bits and not any(bit in names for bit in bits):
        bits = {later for bit in bits for reader in readers[bit] for later in outputs[reader]}
    return sorted({min(names[bit], key=len) for bit in bits if bit in names})


def _describe(command: str, module: dict[str, Any]) -> str:
    options = dict(re.findall(r" -(\w+) (\S+)", command))
    effect = {"inv": "inverted", "const0": "stuck at 0", "const1": "stuck at 1"}[options["mode"]]
    return f"a pin {effect} before {', '.join(_signals_after(module, options['cell'])[:3])}"


def make_mutants(verilog: str, top: str, count: int, seed: int) -> Mutants:
    """The faults are in the gates of `top` itself, and not in the modules below it.

    Those are optimised first, since a fault in logic that synthesis removes means nothing.
    """
    script = (
        f"read_verilog top.v; hierarchy -top {top}; proc -norom; {merge_stages(top)}; "
        f"hierarchy -top {top}; cd {top}; opt -full; wreduce; "
        "alumacc; techmap; opt -fast; abc -g AND,NAND,OR,NOR,XOR,XNOR,ANDNOT,ORNOT,MUX; opt_clean; "
        f"mutate -list {count} -seed {seed} -ctrl mutation {MUTATION_BITS} 1 -o faults.ys "
        "t:$_* t:*DFF* %d; cd; write_json gates.json; "
        "script faults.ys; write_verilog -noattr mutants.v"
    )
    with workspace({"top.v": verilog}) as folder:
        run_yosys(script, folder)
        module = json.loads((folder / "gates.json").read_text())["modules"][top]
        faults = [
            _describe(each, module) for each in (folder / "faults.ys").read_text().splitlines()
        ]
        return Mutants((folder / "mutants.v").read_text(), faults)


def with_fault(mutants: Mutants, number: int) -> str:
    """The netlist with its usual ports, and one fault."""
    tied = f"wire [{MUTATION_BITS - 1}:0] mutation = {number};"
    text = re.sub(r"input (\[\d+:0\]) mutation;\s*wire \1 mutation;", tied, mutants.verilog)
    return re.sub(r", mutation\);", ");", text)


def is_equivalent(mutants: Mutants, top: str, number: int, cycles: int) -> bool:
    """Whether no inputs at all make the fault show within `cycles` cycles of a reset."""
    script = "".join(
        f"read_verilog {name}.v; hierarchy -top {top}; proc -norom; flatten; rename {top} {name}; "
        f"design -stash {name}; "
        for name in ("good", "faulty")
    )
    script += (
        "design -copy-from good good; design -copy-from faulty faulty; miter -equiv -flatten good "
        "faulty both; hierarchy -top both; opt -full; tee -o proof.txt sat -prove trigger 0 "
        f"-set-init-zero -seq {cycles} both"
    )
    with workspace(
        {"good.v": with_fault(mutants, 0), "faulty.v": with_fault(mutants, number)}
    ) as folder:
        run_yosys(script, folder)
        return "SUCCESS!" in (folder / "proof.txt").read_text()
