# amaranth: UnusedElaboratable=no
"""Proofs by Yosys's SAT solver: for every input of a codec, and by induction for the rest."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from amaranth import ClockSignal, Instance, Module, ResetSignal, Signal, Value
from amaranth.back import rtlil
from amaranth.lib import wiring

from spikewright.hw.blocks.top_k import TopK
from spikewright.hw.export.verilog import port_name
from spikewright.hw.export.yosys import run_yosys, workspace
from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.shell.core import PORTS
from spikewright.sim.formal import properties

_DUT = "dut"
_INNER = ("bus_reading", "bus_fetching")
_QUEUE_LIMIT = (
    4  # entries after the second are alike, and the solver's time grows steeply with them
)


@dataclass(frozen=True)
class Claim:
    """`build` returns what must hold, and the signals that the solver may set at will."""

    build: Callable[[Module], tuple[Value, list[Value]]]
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
    """`verilog` has the block as the module `dut`."""
    block = hardware.build(name)
    formats = hardware.learner.design.formats

    def build(m: Module) -> tuple[Value, list[Value]]:
        ports, free = _instantiate(m, block.signature, clocked=bool(block.latency))
        if block.latency:
            streams = [getattr(ports, each) for each in ("o", "winners") if hasattr(ports, each)]
            held = [
                properties.holds_offers(m, s.valid, s.ready, s.payload.as_value()) for s in streams
            ]
            return held[0] & held[-1], free
        code = ports.posit if hasattr(ports, "posit") else ports.weight
        if name.endswith("decoder"):
            return properties.decodes_correctly(m, formats, code, ports.fixed), free
        random = getattr(ports, "random", None)
        return properties.encodes_correctly(m, formats, ports.fixed, code, random), free

    return Claim(build, verilog, has_state=bool(block.latency))


def top_k_claim(block: TopK) -> Claim:
    def build(m: Module) -> tuple[Value, list[Value]]:
        m.submodules.dut = block
        watch = Signal()
        free = [
            block.i.payload.as_value(),
            block.i.valid,
            block.o.ready,
            block.winners.ready,
            watch,
        ]
        return properties.keeps_the_best(m, block, watch), free

    return Claim(build)


def core_claim(verilog: str) -> Claim:
    """Its blocks and memories are left out, so the claim holds whatever they do."""

    def build(m: Module) -> tuple[Value, list[Value]]:
        signature = wiring.Signature(PORTS | dict.fromkeys(_INNER, wiring.Out(1)))
        ports, free = _instantiate(m, signature, clocked=True)
        return properties.core_holds_offers(m, ports), free

    inner = " ".join(f"{_DUT}/w:{name}" for name in _INNER)
    return Claim(build, verilog, f"blackbox {_DUT}_*; proc; expose {inner};")


def claims_of(hardware: Hardware) -> dict[str, Claim]:
    claims = {}
    for name in hardware.choose_blocks():
        verilog = hardware.verilog(name, _DUT)
        claim = core_claim(verilog) if name == CORE else block_claim(hardware, name, verilog)
        claims[f"{name} {'handshakes' if claim.has_state else 'specification'}"] = claim
        if name == "top_k":
            block = hardware.build(name)
            short = TopK(upkeep=block.upkeep, size=block.size, k=min(block.k, _QUEUE_LIMIT))
            claims[f"top_k invariant, with {short.k} entries"] = top_k_claim(short)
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
