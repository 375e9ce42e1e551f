# amaranth: UnusedElaboratable=no
"""Proofs by Yosys's SAT solver: for every input of a codec, and by induction for the rest."""

import re
from dataclasses import dataclass
from typing import Any

from amaranth import ClockSignal, Instance, Module, ResetSignal, Signal, Value
from amaranth.back import rtlil
from amaranth.lib import wiring

from spikewright.hw.blocks.base import Assertion
from spikewright.hw.export.verilog import port_name
from spikewright.hw.export.yosys import run_yosys, workspace
from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.shell.core import ports_in
from spikewright.sim.formal import properties

_DUT = "dut"
_INNER = ("bus_reading", "bus_fetching")


@dataclass(frozen=True)
class Claim:
    """Something to prove: what `build` returns, about any instance that it makes of `verilog`.

    `preparation` has Yosys commands for that Verilog. With `has_state`, the proof is by induction.
    """

    build: Assertion
    verilog: str = ""
    preparation: str = ""
    has_state: bool = True


def _instantiate(
    m: Module, signature: wiring.Signature, *, clocked: bool
) -> tuple[Any, list[Value]]:
    ports = signature.create()
    wires = []
    free = []
    for path, member, signal in signature.flatten(ports):
        wires.append(
            ("i" if member.flow == wiring.In else "o", port_name(path), Value.cast(signal))
        )
        free += [Value.cast(signal)] * (member.flow == wiring.In)
    wires += [("i", "clk", ClockSignal()), ("i", "rst", ResetSignal())] * clocked
    m.submodules.dut = Instance(_DUT, *wires)
    return ports, free


def block_claim(hardware: Hardware, name: str, verilog: str) -> Claim:
    """That `verilog`, which has the block `name` as the module `dut`, meets its specification."""
    block = hardware.build(name)

    def build(m: Module) -> tuple[Value, list[Value]]:
        ports, free = _instantiate(m, block.signature, clocked=block.clocked)
        return block.specification(m, ports), free

    return Claim(build, verilog, has_state=block.clocked)


def core_claim(verilog: str) -> Claim:
    """Its blocks and memories are left out, so the claim holds whatever they do."""

    def build(m: Module) -> tuple[Value, list[Value]]:
        signature = wiring.Signature(ports_in(verilog) | dict.fromkeys(_INNER, wiring.Out(1)))
        ports, free = _instantiate(m, signature, clocked=True)
        return properties.core_holds_offers(m, ports), free

    inner = " ".join(f"{_DUT}/w:{name}" for name in _INNER)
    return Claim(build, verilog, f"blackbox {_DUT}_*; proc; expose {inner};")


def claims_of(hardware: Hardware) -> dict[str, Claim]:
    """The claims of the core and of every block in it, by title."""
    claims = {f"{CORE} handshakes": core_claim(hardware.verilog(CORE, _DUT))}
    for name in hardware.schedule.copies:
        block = hardware.build(name)
        claims[f"{name} {block.claim}"] = block_claim(hardware, name, hardware.verilog(name, _DUT))
        claims |= {f"{name} {title}": Claim(build) for title, build in block.invariants().items()}
    return claims


def prove(claim: Claim) -> str | None:
    """None if it is proved, and otherwise why not."""
    m = Module()
    holds = Signal(name="holds")
    value, free = claim.build(m)
    m.d.comb += holds.eq(value)
    files = {"claim.il": rtlil.convert(m, name="claim", ports=[holds, *free], emit_src=False)}
    induction = "-tempinduct -set-init-zero -maxsteps 8" * claim.has_state
    script = (
        f"read_verilog dut.v; {claim.preparation} read_rtlil claim.il; hierarchy -top claim; "
        "proc -norom; flatten; opt_clean; tee -o proof.txt sat -ignore_unknown_cells "
        f"-prove holds 1 -show-inputs {induction} claim"
    )
    with workspace(files | {"dut.v": claim.verilog}) as folder:
        run_yosys(script, folder)
        log = (folder / "proof.txt").read_text()
    if "SUCCESS!" in log:
        return None
    if claim.has_state:
        return "it fails from reset" if "for base case: FAIL" in log else "induction does not close"
    inputs = re.findall(r"^ +\\(\w+) +(\d+) ", log, re.MULTILINE)
    return "it fails for " + ", ".join(f"{name} = {int(value):#x}" for name, value in inputs)
