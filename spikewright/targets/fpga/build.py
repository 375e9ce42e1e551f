"""Synthesis, placing and routing with the YoWASP tools."""

import importlib.util
import json
import re
from dataclasses import dataclass
from pathlib import Path

from spikewright.hw.export.verilog import to_verilog
from spikewright.hw.export.yosys import run_tool, run_yosys, workspace
from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.sequencer.ram import ram_name
from spikewright.hw.sequencer.words import depth_of
from spikewright.hw.shell.core import input_bytes
from spikewright.model.errors import InputError, ToolError
from spikewright.progress import show_progress
from spikewright.runs.schema import ResourceRecord
from spikewright.targets.fpga.boards import Board, large_memory, ram_blocks, receive_buffer_bytes
from spikewright.targets.fpga.top import Top

# Synthesis options, nextpnr's option for its output, and the tool that packs that.
_FAMILIES = {
    "ecp5": ("", "--textcfg", "ecppack"),
    "ice40": ("-dsp -dff -dffe_min_ce_use 4", "--asc", "icepack"),
}
# An iCE40 runs out of cells long before it misses its clock. There a comparison is smaller in LUTs
# than on the carry chain, and this script of ABC's finds fewer LUTs.
_BEFORE_SYNTHESIS = {
    "ecp5": "",
    "ice40": "proc; opt_expr; wreduce; techmap t:$lt t:$gt t:$le t:$ge; "
    "scratchpad -copy abc9.script.flow2 abc9.script; ",
}
# nextpnr's default router takes hours over a crowded ECP5, and this one minutes.
_ROUTERS = {"ecp5": "router2", "ice40": "router1"}
_ATTEMPTS = 3
_NEAR_MISS = 0.85  # another placement often closes a small gap in timing
_SMALL_RAM = {"ecp5": "distributed", "ice40": "auto"}


@dataclass(frozen=True)
class Routed:
    """A routed design: its source, its bitstream, and nextpnr's figures and log."""

    verilog: str
    bitstream: bytes
    fmax_mhz: float
    resources: dict[str, ResourceRecord]
    log: str


def check_buildable(board: Board, clock_mhz: int | None) -> None:
    """Refuse a clock that the board cannot make, or a missing nextpnr, before any long work."""
    if clock_mhz not in (None, *board.clocks_mhz):
        clocks = " or ".join(map(str, board.clocks_mhz))
        raise InputError(f"{board.name} runs at {clocks} MHz. Choose one.")
    if importlib.util.find_spec(f"yowasp_nextpnr_{board.family}") is None:
        raise InputError("fpga needs nextpnr. Run `make fpga`, or `pip install '.[fpga]'`.")


def board_verilog(board: Board, hardware: Hardware, clock_mhz: int) -> str:
    """The board's top level, running at `clock_mhz`, with the bridge and the core."""
    top = Top(
        board=board,
        core=hardware.module(CORE),
        clock_mhz=clock_mhz,
        buffer_bytes=receive_buffer_bytes(board, hardware.schedule),
        input_bytes=input_bytes(hardware.network),
    )
    return to_verilog(top, hardware.module("board")) + hardware.verilog(CORE)


def _route(board: Board, clock_mhz: int, seed: int, folder: Path) -> str:
    package = f"nextpnr_{board.family}"
    output = _FAMILIES[board.family][1]
    options = [*board.device, "pins.txt", "--json", "netlist.json", output, "routed.txt"]
    options += ["--freq", str(clock_mhz), "--seed", str(seed), "--report", "report.json"]
    options += ["--router", _ROUTERS[board.family], "--timing-allow-fail"]
    result = run_tool(package, package, options, folder)
    if result.returncode:
        usage = re.findall(r"(\w+):\s+(\d+)/\s*(\d+)", result.stderr)
        if excess := [
            f"{used} {kind} of {most}" for kind, used, most in usage if int(used) > int(most)
        ]:
            raise InputError(
                f"The core does not fit {board.name}: it needs {', '.join(excess)}. Start from the "
                "preset 'small', or use fewer hardware.lanes, hardware.counter_bits = 0, or a "
                "narrower formats.compute."
            )
        raise ToolError(f"nextpnr failed: {result.stderr.strip()[-400:]} Try a smaller design.")
    return result.stderr


def synthesis_script(board: Board, hardware: Hardware) -> str:
    """The Yosys commands that map `board_verilog`, as board.v, to the FPGA's own cells."""
    script = "read_verilog board.v; "
    schedule = hardware.schedule
    for memory in schedule.memories:
        style = "block" if ram_blocks(board, memory, schedule.lanes) else _SMALL_RAM[board.family]
        style = "logic" if depth_of(memory, schedule.lanes) == 1 else style
        style = "huge" if memory == large_memory(board, schedule) else style
        script += (
            f'setattr -set ram_style "{style}" {hardware.module(CORE)}_{ram_name(memory)}/words*; '
        )
    script += _BEFORE_SYNTHESIS[board.family]
    options = _FAMILIES[board.family][0]
    return script + f"synth_{board.family} {options} -top {hardware.module('board')}"


def build_bitstream(board: Board, hardware: Hardware, clock_mhz: int) -> Routed:
    """Synthesise, place, route and pack the board's top level.

    A placement that just misses `clock_mhz` is tried again with another seed. The last one is
    returned even if it misses, so compare its `fmax_mhz` with the clock.
    """
    packer = _FAMILIES[board.family][2]
    verilog = board_verilog(board, hardware, clock_mhz)
    with workspace({"board.v": verilog, "pins.txt": board.constraints}) as folder:
        with show_progress("Synthesising"):
            run_yosys(f"{synthesis_script(board, hardware)} -json netlist.json", folder)
        for seed in range(1, _ATTEMPTS + 1):
            with show_progress(f"Placing and routing, attempt {seed} (some minutes)"):
                log = _route(board, clock_mhz, seed, folder)
            report = json.loads((folder / "report.json").read_text())
            fmax_mhz = min(clock["achieved"] for clock in report["fmax"].values())
            if not _NEAR_MISS * clock_mhz < fmax_mhz < clock_mhz:
                break
        packed = run_tool(f"nextpnr_{board.family}", packer, ["routed.txt", "board.bit"], folder)
        if packed.returncode:
            raise ToolError(f"{packer} failed: {packed.stderr.strip()[-400:]}")
        return Routed(
            verilog,
            (folder / "board.bit").read_bytes(),
            fmax_mhz=fmax_mhz,
            resources={kind: use for kind, use in report["utilization"].items() if use["used"]},
            log=log,
        )
