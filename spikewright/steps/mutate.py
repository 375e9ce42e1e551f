"""Measuring the testbenches: how many injected faults do they catch?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from spikewright.hw.hardware import CORE, Hardware
from spikewright.model.data.dataset import Dataset
from spikewright.model.data.sources import load_dataset
from spikewright.model.design.file import load_design, revise_design
from spikewright.model.errors import CoreError
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.training.scenario import build_scenario
from spikewright.progress import for_each
from spikewright.runs.results import RunFolder, stamp
from spikewright.runs.schema import FaultRecord, MutateResult
from spikewright.sim.blocks.check import plan_block
from spikewright.sim.core.check import plan_core, run_compiled
from spikewright.sim.core.plan import CorePlan
from spikewright.sim.mutation import Mutants, is_equivalent, make_mutants, with_fault
from spikewright.sim.simulators.icarus import require_icarus, simulate
from spikewright.sim.simulators.verilator import Simulator, compile_core, require_verilator

# Small enough that every counter wraps and every corner comes up within a short run.
SMALL_CORE = {
    "network.hidden": 15,
    "network.top_k": 3,
    "network.steps": 7,
    "formats.weight": "posit6e0",
    "formats.compute": "fixed10f7",
    "hardware.lanes": 4,
    "hardware.counter_bits": 4,
    "data.class_order": [3, 0, 6, 1, 5, 2, 4],
}
_POOLED = (7, 4, 14, 2)  # digits as 7 × 14 inputs, less the emptiest
_INPUTS = 79  # enough active ones for the longest glance
_RANDOM_STATES = 100
_CORE_SHARE = 0.4
_STALL_PERCENT = 20


@dataclass(frozen=True)
class _Target:
    mutants: Mutants
    failure: Callable[[int], str | None]  # what the testbench says of a fault
    explain: Callable[[int], str]


def plan_small_core(*overrides: str) -> CorePlan:
    """The test of the core that takes the faults: `SMALL_CORE` on shrunken digits."""
    design = load_design(load_design("selective", SMALL_CORE), overrides)
    digits = load_dataset(design.data).train
    pooled = digits.features.reshape(-1, *_POOLED).max(axis=(2, 4)).reshape(len(digits), -1)
    busiest = np.sort(np.argsort(-pooled.sum(axis=0, dtype=int), kind="stable")[:_INPUTS])
    scenario = build_scenario(design, Dataset(replace(digits, features=pooled[:, busiest]), None))
    plan = plan_core(scenario.new_network(design), scenario, samples=200)
    return replace(plan, random_states=_RANDOM_STATES)


def _small_core(count: int, seed: int) -> _Target:
    plan = plan_small_core()
    hardware = Hardware(plan.model)
    top = hardware.module(CORE)
    mutants = make_mutants(hardware.verilog(CORE), top, count, seed)
    program = compile_core(mutants.verilog, top, mutable=True)

    def start(number: int) -> Simulator:
        link = Simulator(program, MUTATION=str(number))
        link.stall(_STALL_PERCENT)
        return link

    def failure(number: int) -> str | None:
        return run_compiled(plan, lambda: start(number)).failure

    def explain(number: int) -> str:
        return f"it does not show from {plan.random_states} random states"

    return _Target(mutants, failure, explain)


def _block(hardware: Hardware, name: str, recorded: Array | None, count: int, seed: int) -> _Target:
    block = hardware.build(name)
    top = hardware.module(name)
    plan = plan_block(hardware.network.design, block, recorded)
    mutants = make_mutants(hardware.verilog(name), top, count, seed)

    def failure(number: int) -> str | None:
        return simulate(with_fault(mutants, number), top, plan, None).failure

    def explain(number: int) -> str:
        cycles = block.latency + 3
        if is_equivalent(mutants, top, number, cycles):
            return f"no inputs can show it within {cycles} cycles (by SAT)"
        return "some inputs would show it, and the stimulus lacks them"

    return _Target(mutants, failure, explain)


def _targets(count: int, seed: int) -> dict[str, _Target]:
    blocks: dict[str, tuple[Hardware, str, Array | None]] = {}
    for preset in ("selective", "positcl"):
        design = revise_design(
            load_design(preset),
            {"network.hidden": 20, "network.top_k": 5, "formats.rounding": "stochastic"},
        )
        scenario = build_scenario(design)
        hardware = Hardware(Network(design, scenario.shape))
        recorded = hardware.network.copy().record(*scenario.train_excerpt(60))
        blocks |= {
            f"{preset} {n}": (hardware, n, recorded.get(n)) for n in hardware.schedule.copies
        }
    each = max(round(count * (1 - _CORE_SHARE) / len(blocks)), 1)

    builders = {CORE: partial(_small_core, max(count - each * len(blocks), 1), seed)}
    builders |= {name: partial(_block, *block, each, seed) for name, block in blocks.items()}
    return for_each("Injecting faults", list(builders), lambda name, _: builders[name]())


def mutate(folder: str | Path, count: int = 300, seed: int = 1) -> MutateResult:
    """Inject about `count` faults into both rules' blocks and a small core, and run the benches.

    `seed` chooses the faults. The result is also written to `mutate.json` in `folder`.
    """
    require_icarus()
    require_verilator()
    targets = _targets(count, seed)
    for name, failure in for_each(
        "Checking without faults", list(targets), lambda n, _: targets[n].failure(0)
    ).items():
        if failure:
            raise CoreError(f"{name} fails with no fault: {failure}. Run `make test`.")
    faults = {
        f"{name} {n}": (name, n)
        for name, t in targets.items()
        for n in range(1, len(t.mutants.faults) + 1)
    }

    def try_fault(key: str, _: object) -> FaultRecord:
        name, number = faults[key]
        target = targets[name]
        failure = target.failure(number)
        return {
            "target": name,
            "fault": target.mutants.faults[number - 1],
            "caught": failure is not None,
            "reason": failure or target.explain(number),
        }

    tried = list(for_each("Running the testbenches", list(faults), try_fault).values())
    caught = sum(each["caught"] for each in tried)
    result: MutateResult = {
        **stamp("mutate", load_design("selective", SMALL_CORE)),
        "seed": seed,
        "mutants": len(tried),
        "caught": caught,
        "passed": caught >= 0.95 * len(tried),
        "faults": tried,
    }
    return RunFolder(folder).write("mutate", result)
