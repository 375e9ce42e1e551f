"""Running the cocotb testbench on Icarus Verilog, in a fresh folder and with a time limit."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import find_libpython
from cocotb_tools import config

from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically

INSTALL_HINT = "sudo apt-get install iverilog (or: brew install icarus-verilog)"
BASE_SECONDS = 60.0
SECONDS_PER_WORD = 0.002
_BENCH = "spikewright.sim.blocks.testbench"


@dataclass(frozen=True)
class Verdict:
    comparisons: int
    cycles: int
    failure: str | None


def require_icarus() -> None:
    if not (shutil.which("iverilog") and shutil.which("vvp")):
        raise InputError(f"Icarus Verilog was not found. Install it with: {INSTALL_HINT}")


def _cocotb_environment(top: str, bench: str) -> dict[str, str]:
    libpython = find_libpython.find_libpython()
    if libpython is None:
        raise InputError("cocotb needs Python's shared library. Install libpython3 or python3-dev.")
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("COCOTB_")}
    return inherited | {
        "GPI_USERS": f"{libpython};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path),
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": bench,
        "COCOTB_REWRITE_ASSERTION_FILES": "",
    }


def icarus_commands(top: str, *more: str) -> tuple[list[str], list[str]]:
    """To build setup.v and block.v, and to run the result."""
    # Under -g2012, Icarus 11 leaves the outputs of `always @*` at X until an input changes.
    build = ["iverilog", "-g2005", "-o", "sim.vvp", "-s", top, *more, "setup.v", "block.v"]
    return build, ["vvp", "-n", "-m", config.lib_entry("vpi", "icarus"), "sim.vvp"]


def run_bench(
    folder: Path, top: str, bench: str, commands: tuple[list[str], list[str]], seconds: float
) -> Verdict:
    """`bench` is a module of cocotb tests that writes verdict.json."""
    options: dict[str, Any] = {"cwd": folder, "capture_output": True, "text": True}
    options |= {"errors": "replace", "timeout": seconds, "stdin": subprocess.DEVNULL}
    try:
        built = subprocess.run(commands[0], **options)
        if built.returncode:
            return Verdict(
                0, 0, f"{commands[0][0]} cannot compile it: {built.stderr.strip()[:400]}"
            )
        result = subprocess.run(commands[1], env=_cocotb_environment(top, bench), **options)
    except subprocess.TimeoutExpired:
        return Verdict(0, 0, f"the simulation hung, and was stopped after {seconds:.0f} s")
    if not (folder / "verdict.json").exists():
        log = (result.stdout + result.stderr).strip()[-1200:]
        return Verdict(0, 0, f"the simulation ended before the testbench did: {log}")
    return Verdict(**json.loads((folder / "verdict.json").read_text()))


def simulate(verilog: str, top: str, plan: dict[str, Any], waveform: Path | None) -> Verdict:
    """Check `verilog` against the plan. After a mismatch, `waveform` shows the run up to it."""
    require_icarus()
    expected = sum(len(output["words"]) for output in plan["outputs"].values())
    words = expected + sum(map(len, plan["inputs"].values()))
    seconds = BASE_SECONDS + SECONDS_PER_WORD * words
    if waveform:
        waveform.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "plan.json").write_text(json.dumps(plan))
        (folder / "block.v").write_text(verilog, encoding="utf-8")
        (folder / "setup.v").write_text(
            "`timescale 1ns/1ps\nmodule spikewright_waves;\n"
            f'initial begin $dumpfile("waves.vcd"); $dumpvars(0, {top}); end\nendmodule\n'
        )
        verdict = run_bench(folder, top, _BENCH, icarus_commands(top), seconds)
        if waveform and verdict.failure and verdict.cycles:
            run_bench(folder, top, _BENCH, icarus_commands(top, "-s", "spikewright_waves"), seconds)
            write_atomically(waveform, (folder / "waves.vcd").read_bytes())
    if not verdict.failure and (verdict.comparisons != expected or not expected):
        shortfall = f"only {verdict.comparisons} of {expected} comparisons were made"
        return Verdict(verdict.comparisons, verdict.cycles, shortfall)
    return verdict
