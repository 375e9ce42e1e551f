"""Running the cocotb testbench on Icarus Verilog, in a fresh folder and with a time limit."""

import json
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from spikewright.hw.export.yosys import workspace
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically

if TYPE_CHECKING:
    from spikewright.sim.simulators.cocotb_runner import BenchRunner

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


class Trial(NamedTuple):
    """The module `top` of `verilog`, and the testbench's plan for it."""

    verilog: str
    top: str
    plan: dict[str, Any]


def require_icarus() -> None:
    """Raises `InputError` if Icarus Verilog is not installed."""
    if not (shutil.which("iverilog") and shutil.which("vvp")):
        raise InputError(f"Icarus Verilog was not found. Install it with: {INSTALL_HINT}")


def run_bench(
    runner: BenchRunner, folder: Path, top: str, bench: str, *options: str
) -> list[Verdict]:
    """Build the Verilog files in `folder`, with any more `options`, and test the module `top`.

    `bench` names a module of cocotb tests. It runs in `folder`, and writes verdicts.json there,
    with one for each module that it tests. If it does not get that far, one verdict says why.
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
        return [Verdict(0, 0, f"{Path(error.cmd[0]).name} cannot compile it: {errors}")]
    except subprocess.TimeoutExpired:
        return [Verdict(0, 0, f"the simulation hung, and was stopped after {runner.seconds:.0f} s")]
    if not (folder / "verdicts.json").exists():
        ending = _read_log(log)[-1200:]
        return [Verdict(0, 0, f"the simulation ended before the testbench did: {ending}")]
    return [Verdict(**each) for each in json.loads((folder / "verdicts.json").read_text())]


def _read_log(log: Path) -> str:
    """Without the temporary folder's path, which would differ from run to run."""
    return log.read_text(errors="replace").replace(f"{log.parent.resolve()}/", "").strip()


def _comparisons(plan: dict[str, Any]) -> int:
    return sum(len(output["words"]) for output in plan["outputs"].values())


def _run_trials(trials: list[Trial], waveform: Path | None = None) -> list[Verdict]:
    from spikewright.sim.simulators.cocotb_runner import IcarusRunner  # it imports pytest

    require_icarus()
    plans = {trial.top: trial.plan for trial in trials}
    words = sum(len(words) for plan in plans.values() for words in plan["inputs"].values())
    words += sum(map(_comparisons, plans.values()))
    runner = IcarusRunner(BASE_SECONDS + SECONDS_PER_WORD * words)
    top, *others = plans
    files = {f"block{number or ''}.v": trial.verilog for number, trial in enumerate(trials)}
    if waveform:
        others.append(_WAVES)
        files["waves.v"] = (
            f"module {_WAVES};\n"
            f'initial begin $dumpfile("waves.vcd"); $dumpvars(0, {top}); end\nendmodule\n'
        )
    with workspace(files | {"plans.json": json.dumps(plans)}) as folder:
        verdicts = run_bench(runner, folder, top, _BENCH, *(f"-s{name}" for name in others))
        if waveform:
            write_atomically(waveform, (folder / "waves.vcd").read_bytes())
    return verdicts


def _require_all_compared(verdict: Verdict, plan: dict[str, Any]) -> Verdict:
    expected = _comparisons(plan)
    if not verdict.failure and (verdict.comparisons != expected or not expected):
        shortfall = f"only {verdict.comparisons} of {expected} comparisons were made"
        return Verdict(verdict.comparisons, verdict.cycles, shortfall)
    return verdict


def simulate(verilog: str, top: str, plan: dict[str, Any], waveform: Path | None) -> Verdict:
    """Check `verilog` against the plan. After a mismatch, `waveform` shows the run up to it."""
    if waveform:
        waveform.unlink(missing_ok=True)
    trials = [Trial(verilog, top, plan)]
    (verdict,) = _run_trials(trials)
    if waveform and verdict.failure and verdict.cycles:
        _run_trials(trials, waveform)
    return _require_all_compared(verdict, plan)


def find_passes(trials: list[Trial]) -> dict[str, Verdict]:
    """Run all in one simulator, since cocotb is slow to start. Returns the passes, by module.

    One module can end the run for all, so `simulate` each of the others to learn how it fares.
    """
    verdicts = {
        trial.top: _require_all_compared(verdict, trial.plan)
        for trial, verdict in zip(trials, _run_trials(trials), strict=False)
    }
    return {top: verdict for top, verdict in verdicts.items() if not verdict.failure}
