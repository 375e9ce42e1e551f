"""Checking a whole core's Verilog against the golden model."""

import hashlib
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from spikewright.hw.hardware import Hardware
from spikewright.hw.sequencer.schedule import CYCLES
from spikewright.model.chunks import ignore_progress
from spikewright.model.errors import CoreError
from spikewright.model.network import Network
from spikewright.model.stages.activity import Phase
from spikewright.model.training.scenario import Scenario
from spikewright.sim.blocks.check import BlockCheck
from spikewright.sim.core.lockstep import CYCLES_A_VALUE, Lockstep, affordable_samples
from spikewright.sim.core.plan import CorePlan
from spikewright.sim.simulators.icarus import Verdict, require_icarus
from spikewright.sim.simulators.verilator import Simulator, compile_core, require_verilator

# The cycles of each phase in a short run. The last two drive the ports with cocotb.
SIMULATORS = {"compiled": 1_500_000, "icarus": 10_000, "verilator": 30_000}
_PERIOD_LIMIT = 64
_RANDOM_STATES = 24  # a large core gets fewer, or none
_PARTS = 3  # so that the middle one learns and then predicts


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
    """As many test samples as training samples. By default, those of a few seconds.

    That short run is cut into parts, unless loading and dumping their states would outweigh the
    gain. A given number of `samples` goes through one core, unbroken.
    """
    learns = Hardware(model).schedule.learns
    cycles = SIMULATORS[simulator]
    values = sum(memory.rows * memory.columns for memory in model.memories())
    parts = 1
    if samples is None:
        if simulator == "compiled" and CYCLES_A_VALUE * values * _PARTS < cycles:
            parts = _PARTS
        some, targets = scenario.train_excerpt(1000)
        affordable = affordable_samples(model, some, targets if learns else None, cycles)
        samples = max(
            affordable, min(model.period, _PERIOD_LIMIT) if simulator == "compiled" else 2, 2
        )
    random_states = min(
        cycles // (CYCLES_A_VALUE * values * model.design.network.steps), _RANDOM_STATES
    )
    excerpt = scenario.train_excerpt(samples * learns)
    return CorePlan(model, *excerpt, scenario.test_excerpt(samples), random_states, parts)


def run_compiled(
    plan: CorePlan,
    start: Callable[[], Simulator],
    advance: Callable[[float], None] = ignore_progress,
) -> Verdict:
    """Run the parts of `plan` side by side, each on a core from `start`.

    The verdict counts the parts up to the first that fails, whichever of them ended first.
    """

    def run_part(part: int) -> tuple[Lockstep | None, str | None]:
        lockstep = None
        try:
            plan.run(lockstep := Lockstep(plan.model_before(part), links[part]), advance, part)
        except CoreError as error:
            return lockstep, str(error)
        return lockstep, None

    locksteps = []
    failure = None
    # The simulators close first, which ends any part that is still running.
    with ThreadPoolExecutor(plan.parts) as pool, ExitStack() as stack:
        links = [stack.enter_context(closing(start())) for _ in range(plan.parts)]
        for lockstep, failure in pool.map(run_part, range(plan.parts)):
            locksteps += [lockstep] if lockstep else []
            if failure:
                break
    elapsed = sum((each.elapsed for each in locksteps), Counter[Phase]())
    samples = sum((each.samples for each in locksteps), Counter[Phase]())
    return Verdict(
        sum(each.comparisons for each in locksteps),
        sum(counts[CYCLES] for each in locksteps for counts in each.counts.values()),
        failure,
        {} if failure else {phase: elapsed[phase] / count for phase, count in samples.items()},
    )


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
            verdict = run_compiled(plan, partial(Simulator, compile_core(verilog, top)), advance)
        else:
            from spikewright.sim.core.port_check import run_cocotb  # it imports pytest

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
