"""Checking a whole core's Verilog against the golden model."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from spikewright.hw.hardware import Hardware
from spikewright.hw.sequencer.schedule import CYCLES
from spikewright.model.chunks import ignore_progress
from spikewright.model.errors import CoreError
from spikewright.model.network import Network
from spikewright.model.training.scenario import Scenario
from spikewright.sim.blocks.check import BlockCheck
from spikewright.sim.core.lockstep import CYCLES_A_VALUE, Lockstep, affordable_samples
from spikewright.sim.core.plan import CorePlan
from spikewright.sim.core.port_check import run_cocotb
from spikewright.sim.simulators.icarus import Verdict, require_icarus
from spikewright.sim.simulators.verilator import Simulator, compile_core, require_verilator

# The cycles of each phase in a short run. The last two drive the ports with cocotb.
SIMULATORS = {"compiled": 1_500_000, "icarus": 10_000, "verilator": 30_000}
_PERIOD_LIMIT = 64
_RANDOM_STATES = 24  # a large core gets fewer, or none


@dataclass(frozen=True)
class CoreCheck(BlockCheck):
    """The outcome for a core, with its measured rate in each phase if the simulator gives one."""

    cycles_per_sample: dict[str, float]


def require_simulator(simulator: str) -> None:
    """Raises `InputError` if the programs behind one of `SIMULATORS` are not installed."""
    if simulator == "icarus":
        require_icarus()
    else:
        require_verilator(for_cocotb=simulator == "verilator")


def plan_core(
    model: Network, scenario: Scenario, samples: int | None, simulator: str = "compiled"
) -> CorePlan:
    """As many test samples as training samples. By default, those of a few seconds."""
    learns = Hardware(model).schedule.learns
    cycles = SIMULATORS[simulator]
    if samples is None:
        some, targets = scenario.train_excerpt(1000)
        affordable = affordable_samples(model, some, targets if learns else None, cycles)
        samples = max(
            affordable, min(model.period, _PERIOD_LIMIT) if simulator == "compiled" else 2, 2
        )
    values = sum(memory.rows * memory.columns for memory in model.memories())
    random_states = min(
        cycles // (CYCLES_A_VALUE * values * model.design.network.steps), _RANDOM_STATES
    )
    excerpt = scenario.train_excerpt(samples * learns)
    return CorePlan(model, *excerpt, scenario.test_excerpt(samples), random_states)


def run_compiled(
    plan: CorePlan, link: Simulator, advance: Callable[[float], None] = ignore_progress
) -> Verdict:
    """Run `plan` on a compiled core, and then close `link`."""
    lockstep = None
    failure = None
    try:
        plan.run(lockstep := Lockstep(plan.model, link), advance)
    except CoreError as error:
        failure = str(error)
    finally:
        link.close()
    if lockstep is None:
        return Verdict(0, 0, failure)
    cycles = sum(counts[CYCLES] for counts in lockstep.counts.values())
    return Verdict(lockstep.comparisons, cycles, failure, lockstep.cycles_per_sample)


def check_core(
    plan: CorePlan,
    verilog: str,
    top: str,
    simulator: str = "compiled",
    advance: Callable[[float], None] = ignore_progress,
) -> CoreCheck:
    """Run `plan` on the module `top` of `verilog`, with one of `SIMULATORS`."""
    try:
        if simulator == "compiled":
            verdict = run_compiled(plan, Simulator(compile_core(verilog, top)), advance)
        else:
            verdict = run_cocotb(plan, verilog, top, simulator)
    except CoreError as error:
        verdict = Verdict(0, 0, str(error))
    return CoreCheck(
        passed=verdict.failure is None,
        comparisons=verdict.comparisons,
        cycles=verdict.cycles,
        stimulus={"learned": len(plan.samples), "predicted": len(plan.test_samples)},
        verilog_sha256=hashlib.sha256(verilog.encode()).hexdigest(),
        failure=verdict.failure,
        waveform=None,
        cycles_per_sample=verdict.cycles_per_sample,
    )
