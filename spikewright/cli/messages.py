"""What each command prints. One that reports a failed check ends the program with that status."""

import sys
from pathlib import Path

import typer

from spikewright.model.errors import CoreError
from spikewright.report.units import energy_text, with_prefix
from spikewright.runs.schema import (
    AsicResult,
    EnergyResult,
    FormalResult,
    FpgaResult,
    GateCheck,
    MutateResult,
    SimResult,
    SweepResult,
    TrainResult,
)

_PHASES = {"train": "learning", "inference": "inference"}


def _conclude(result: SimResult | FormalResult | FpgaResult | AsicResult | MutateResult) -> None:
    if not result["passed"]:
        raise typer.Exit(CoreError.exit_status)


def training(result: TrainResult) -> None:
    """Print a run's accuracy beside the baselines', and its warnings."""
    print(
        f"Accuracy {result['accuracy']:.2%} on {result['test_samples']:,} samples, forgetting "
        f"{100 * result['forgetting']:.1f} points, state {with_prefix(result['state_bytes'], 'B')}"
    )
    if baselines := result["baselines"]:
        neighbour = baselines["nearest_neighbour"]
        sizes = [neighbour["train_samples"], neighbour["test_samples"]]
        is_whole = sizes == [result["train_samples"], result["test_samples"]]
        capped = "" if is_whole else " (of {:,} training and {:,} test samples)".format(*sizes)
        print(
            f"On the same split: class means {baselines['class_means']['accuracy']:.2%}, "
            f"1-NN {neighbour['accuracy']:.2%}{capped}"
        )
    for warning in result["warnings"]:
        print(f"Warning: {warning}", file=sys.stderr)


def simulation(result: SimResult, folder: Path) -> None:
    """Print each block that differs, with its waveform in `folder`; or else what was compared."""
    for name, check in result["blocks"].items():
        if not check["passed"]:
            waveform = f". Waveform: {folder / check['waveform']}" if check["waveform"] else ""
            print(f"FAILED {name}: {check['failure']}{waveform}")
    _conclude(result)
    subjects = [name for name in result["blocks"] if name != "core"]
    subjects = subjects if len(subjects) < 2 else [f"{len(subjects)} blocks"]
    if core := result["blocks"].get("core"):
        learned, predicted = core["stimulus"].values()
        subjects.append(f"the core ({learned:,} samples learned, {predicted:,} predicted)")
    print(
        f"Verilog equals the model in {result['comparisons']:,} comparisons of "
        f"{' and '.join(subjects)}"
    )


def _energy_check(check: GateCheck) -> None:
    for phase, found in check["phases"].items():
        logic = (found["logic_pj_estimated"], found["logic_pj_gate_level"])
        both = (logic[0] + found["clock_pj_estimated"], logic[1] + found["clock_pj_gate_level"])
        for title, (fast, gates) in (("logic", logic), ("logic and clock", both)):
            print(
                f"{_PHASES[phase].capitalize()}, {title}: estimated {energy_text(fast)}, at gate "
                f"level {energy_text(gates)} ({fast / gates - 1:+.1%}) "
                f"on {found['samples']} samples"
            )
    print(f"Yosys: logic area {check['yosys_area_um2'] / 1e6:.4g} mm²")
    if second := check["opensta"]:
        print(
            f"OpenSTA: leakage {with_prefix(second['leakage_nw'] / 1e9, 'W')}, critical path "
            f"{second['critical_path_ns']:.2f} ns"
        )
    else:
        print("Without OpenSTA, leakage and timing have no second opinion.")


def energy(result: EnergyResult) -> None:
    """Print the energy of a sample, any gate-level figures, and the notes on the prices."""
    phases = (
        f"learning {energy_text(result['train_pj_per_sample'])}, "
        f"inference {energy_text(result['inference_pj_per_sample'])}"
    )
    caveat = "" if result["has_rtl"] else ", with no RTL"
    caveat += ", after layout" * ("layout" in result["made_from"])
    print(f"Estimated energy a sample under {result['technology']}{caveat}: {phases}")
    if power_mw := result.get("average_power_mw"):
        causes = result["average_power_mw_by_cause"].items()
        shares = ", ".join(f"{n.replace('_', ' ')} {mw / power_mw:.0%}" for n, mw in causes)
        print(
            f"Average power under {result['technology']}, classifying "
            f"{result['samples_per_second']:g} a second: {with_prefix(power_mw / 1000, 'W')} "
            f"({shares})"
        )
    if netlist := result.get("netlist"):
        print(
            f"Logic: area {result['area_um2']['logic'] / 1e6:.4g} mm², leakage "
            f"{with_prefix(result['leakage_nw']['logic'] / 1e9, 'W')}, critical path "
            f"{netlist['critical_path_ns']:.2f} ns"
        )
    if "check" in result:
        _energy_check(result["check"])
    outside = sum(bool(memory["outside"]) for memory in result["memories"])
    for note in result["warnings"][: len(result["warnings"]) - outside]:
        print(f"Note: {note}", file=sys.stderr)
    if outside:
        print(
            f"Note: {outside} memories are outside the range of the prices. energy.json and the "
            f"report list them.",
            file=sys.stderr,
        )


def proofs(result: FormalResult) -> None:
    """Print each claim, and for one that is not proved, why."""
    for name, proof in result["proofs"].items():
        print(f"Proved: {name}" if proof["proved"] else f"FAILED {name}: {proof['failure']}")
    _conclude(result)


def mutants(result: MutateResult) -> None:
    """Print each injected fault that survived, and the share that was caught."""
    for fault in (each for each in result["faults"] if not each["caught"]):
        print(f"Survived in {fault['target']}: {fault['fault']}; {fault['reason']}")
    print(
        f"Caught {result['caught']} of {result['mutants']} mutants "
        f"({result['caught'] / result['mutants']:.1%})"
    )
    _conclude(result)


def bitstream(result: FpgaResult, folder: Path) -> None:
    """Print the clock, resources and rates of an FPGA build, and its bitstream in `folder`."""
    lanes = result["hardware"]["lanes"]
    resources = result["resources"].items()
    used = [f"{use['used']:,} of {use['available']:,} {kind}" for kind, use in resources]
    print(f"{result['board']}, {lanes} lanes: {result['fmax_mhz']:.1f} MHz after routing")
    print(f"Used: {', '.join(used)}")
    if not result["passed"]:
        print(
            f"FAILED: it misses the clock of {result['clock_mhz']} MHz, so no bitstream is "
            "written. Use a smaller design, or leave out --clock-mhz."
        )
    _conclude(result)
    for name, rate, over_uart in (
        (
            "Training",
            result["training_samples_per_second"],
            result["training_samples_per_second_over_uart"],
        ),
        (
            "Inference",
            result["inference_samples_per_second"],
            result["inference_samples_per_second_over_uart"],
        ),
    ):
        if rate:
            print(
                f"{name} at {result['clock_mhz']} MHz: {rate:,.0f} samples a second "
                f"at the AXI port, {over_uart:,.0f} over UART"
            )
    if file := result["bitstream"]:
        print(f"Bitstream: {folder / file}")


def layout(result: AsicResult, folder: Path) -> None:
    """Print a chip's size, timing, checks and energy, and where in `folder` its files are."""
    width, height = result["die_um"]
    slack_ns = result["slack_ns"]
    print(
        f"{result['process']}: a die of {width:,.0f} × {height:,.0f} µm, "
        f"{result['area_um2'] / 1e6:.3g} mm²{' (planned)' * (slack_ns is None)}"
    )
    if slack_ns is not None:
        print(
            f"Slack at {result['clock_mhz']:g} MHz: setup {slack_ns:.2f} ns, hold "
            f"{result['hold_slack_ns']:.2f} ns"
        )
    if checks := result.get("checks"):
        print("Violations: " + ", ".join(f"{count} {kind}" for kind, count in checks.items()))
    if result["comparisons"]:
        subject = "package" if slack_ns is None else "routed netlist"
        print(f"The {subject} equals the model in {result['comparisons']:,} comparisons")
    for phase, found in result.get("phases", {}).items():
        after = found["logic_pj_post_layout"]
        print(
            f"{_PHASES[phase].capitalize()}: {energy_text(after + found['macros_pj'])} a sample, "
            f"of which cells and wires {energy_text(after)} (before layout "
            f"{found['logic_pj_estimated'] / after - 1:+.1%} from Liberty, "
            f"{found['logic_pj_table'] / after - 1:+.1%} from the table)"
        )
    if power := result.get("dynamic_mw"):
        print(
            f"Dynamic power of cells and wires: {power['ours']:.3g} mW, and by OpenROAD "
            f"{power['openroad']:.3g} mW"
        )
    for note in result["warnings"]:
        print(f"Note: {note}", file=sys.stderr)
    print(f"Package: {folder / 'asic'}")
    if slack_ns is not None:
        print(f"Layout: {folder / 'layout'}")
    for failure in result["failures"]:
        print(f"FAILED: {failure}")
    _conclude(result)


def sweep(result: SweepResult, folder: Path) -> None:
    """Print the Pareto front, the first failure of any point, and the page in `folder`."""
    from spikewright.report.sweep import sweep_table

    front = sweep_table(result, only_front=True)
    print(front.as_text() if front.rows else "No point meets the constraints.")
    if failed := [point for point in result["points"] if point["failure"]]:
        print(
            f"Warning: {len(failed)} of {len(result['points'])} points failed. The first: "
            f"{failed[0]['failure']}",
            file=sys.stderr,
        )
    print(f"Page: {folder / 'sweep.html'}")
