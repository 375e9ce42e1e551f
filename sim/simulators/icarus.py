"""Running the cocotb testbench on Icarus Verilog, in a fresh folder and with a time limit."""

import json
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.sim.simulators.cocotb_runner import BenchRunner, IcarusRunner

INSTALL_HINT = "sudo apt-get install iverilog (or: brew install icarus-verilog)"
BASE_SECONDS = 60.0
SECONDS_PER_WORD = 0.002
_BENCH = "spikewright.sim.blocks.testbench"
_WAVES = "spikewright_waves"


@dataclass(frozen=True)
class Verdict:
    """How far a bench got, and why it failed. `failure` is None if it passed."""

    comparisons: int
    cycles: int
    failure: str | None
    cycles_per_sample: dict[str, float] = field(default_factory=dict)  # of a core, by phase


def require_icarus() -> None:
    """Raises `InputError` if Icarus Verilog is not installed."""
    if not (shutil.which("iverilog") and shutil.which("vvp")):
        raise InputError(f"Icarus Verilog was not found. Install it with: {INSTALL_HINT}")


def run_bench(runner: BenchRunner, folder: Path, top: str, bench: str, *options: str) -> Verdict:
    """Build the Verilog files in `folder`, with any more `options`, and test the module `top`.

    `bench` names a module of cocotb tests. It runs in `folder`, and writes verdict.json there.
    """
    log = folder / "log.txt"
    try:
        runner.build(
            sources=sorted(folder.glob("*.v")),
            hdl_toplevel=top,
            build_args=[*runner.build_options, *options],
            build_dir=folder,
            always=True,
            timescale=("1ns", "1ps"),
            log_file=log,
        )
        with suppress(SystemExit):  # how the runner reports a failed run; the verdict says more
            runner.test(
                test_module=bench,
                hdl_toplevel=top,
                test_args=runner.run_options,
                results_xml=str(folder.resolve() / "results.xml"),
                log_file=log,
            )
    except subprocess.CalledProcessError as error:
        errors = _read_log(log)[:400]
        return Verdict(0, 0, f"{Path(error.cmd[0]).name} cannot compile it: {errors}")
    except subprocess.TimeoutExpired:
        return Verdict(0, 0, f"the simulation hung, and was stopped after {runner.seconds:.0f} s")
    if not (folder / "verdict.json").exists():
        ending = _read_log(log)[-1200:]
        return Verdict(0, 0, f"the simulation ended before the testbench did: {ending}")
    return Verdict(**json.loads((folder / "verdict.json").read_text()))


def _read_log(log: Path) -> str:
    """Without the temporary folder's path, which would differ from run to run."""
    return log.read_text(errors="replace").replace(f"{log.parent.resolve()}/", "").strip()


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
        verdict = run_bench(IcarusRunner(seconds), folder, top, _BENCH)
        if waveform and verdict.failure and verdict.cycles:
            (folder / "waves.v").write_text(
                f"module {_WAVES};\n"
                f'initial begin $dumpfile("waves.vcd"); $dumpvars(0, {top}); end\nendmodule\n'
            )
            run_bench(IcarusRunner(seconds), folder, top, _BENCH, "-s", _WAVES)
            write_atomically(waveform, (folder / "waves.vcd").read_bytes())
    if not verdict.failure and (verdict.comparisons != expected or not expected):
        shortfall = f"only {verdict.comparisons} of {expected} comparisons were made"
        return Verdict(verdict.comparisons, verdict.cycles, shortfall)
    return verdict
