"""Cell counts from Yosys, by fixed scripts, so that figures compare across designs."""

import hashlib
import json
import re
from dataclasses import dataclass

from spikewright.energy.clock_gating import gating_script
from spikewright.energy.liberty.cells import ClockGate
from spikewright.hw.export.yosys import YOSYS_VERSION, run_yosys, workspace
from spikewright.hw.hardware import CONTROL, CORE, Hardware
from spikewright.model.cache import cached_text

_BLOCK = (
    "read_verilog source; synth -flatten -top {top}; "
    "abc -g AND,NAND,OR,NOR,XOR,XNOR,ANDNOT,ORNOT,MUX; opt_clean; tee -o depth.txt ltp -noff"
)
# Control differs in every design of a sweep. Without ABC it has more cells, in a sixth of the time.
# Dropping the names of wires, and shortening those of gates, only saves Yosys time.
_CONTROL = (
    "read_rtlil source; proc -norom; flatten; opt; wreduce; opt_clean -purge; techmap; "
    "rename -enumerate -pattern gate.% t:*; opt_expr; opt_clean -purge"
)
_COUNT_SINKS = (
    "async2sync; techmap; setattr -unset init; "
    + gating_script(ClockGate("gate", "E", "C", "Q", []))
    + " tee -o sinks.txt select -count w:clk %x1 t:gate t:$_*DFF* %u %i"
)
FLIP_FLOP = "dff"


@dataclass(frozen=True)
class CellCounts:
    """The generic gates and flip-flops that Yosys makes of a module.

    Attributes:
        by_type: The count of each gate type, in lower case. All flip-flops count as `FLIP_FLOP`.
        depth: The gates on the longest path. It is 0 for control, whose path is not traced.
        clock_sinks: With clock gating, the gates and flip-flops that are left on the main clock.
    """

    by_type: dict[str, int]
    depth: int
    clock_sinks: int = 0

    @property
    def total(self) -> int:
        """The number of gates and flip-flops together."""
        return sum(self.by_type.values())

    @property
    def flip_flops(self) -> int:
        """The number of flip-flops of every kind."""
        return self.by_type.get(FLIP_FLOP, 0)


def _synthesise(source: str, script: str) -> str:
    with workspace({"source": source, "depth.txt": "length=0"}) as folder:
        run_yosys(f"{script}; tee -o stat.json stat -json; {_COUNT_SINKS}", folder)
        (stat,) = json.loads((folder / "stat.json").read_text())["modules"].values()
        depth = re.findall(r"length=(-?\d+)", (folder / "depth.txt").read_text())[0]
        sinks = re.findall(r"(\d+) objects", (folder / "sinks.txt").read_text())[0]
    by_type: dict[str, int] = {}
    for cell, count in stat.get("num_cells_by_type", {}).items():
        if cell.startswith("$_"):
            kind = FLIP_FLOP if "DFF" in cell else cell.strip("$_").lower()
            by_type[kind] = by_type.get(kind, 0) + count
    return json.dumps({"by_type": by_type, "depth": max(int(depth), 0), "clock_sinks": int(sinks)})


def _count(source: str, script: str) -> CellCounts:
    key = hashlib.sha256((source + script + _COUNT_SINKS + YOSYS_VERSION).encode()).hexdigest()
    return CellCounts(
        **json.loads(cached_text(f"cells/{key}.json", lambda: _synthesise(source, script)))
    )


def count_cells(verilog: str, top: str) -> CellCounts:
    """Synthesise the module `top` of some Verilog, flattened, and count its cells. It is cached."""
    return _count(verilog, _BLOCK.format(top=top))


def count_part(hardware: Hardware, part: str) -> CellCounts:
    """The cells of one copy of the block `part`, or of `CONTROL`.

    Control is all of a core's logic that is in no block and no memory.
    """
    if part == CONTROL:
        return _count(hardware.rtlil(CORE), _CONTROL)
    return count_cells(hardware.verilog(part, "block"), "block")
