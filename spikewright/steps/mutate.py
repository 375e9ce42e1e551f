"""Measuring the testbenches: how many injected faults do they catch?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spikewright.hw.hardware import CORE, Hardware
from spikewright.model.data.dataset import Dataset
from spikewright.model.data.sources import load_dataset
from spikewright.model.design.file import load_design, revise_design
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.training.loop import copy_learner, create_learner
from spikewright.model.training.scenario import build_scenario
from spikewright.progress import for_each
from spikewright.runs.results import Result, RunFolder, stamp
from spikewright.sim.blocks.check import plan_block
from spikewright.sim.core.check import plan_core, run_compiled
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
_CORE_SHARE = 0.4
_STALL_PERCENT = 20
_MORE_STATES = 300  # tried on a survivor, only to explain it


@dataclass(frozen=True)
class _Target:
    mutants: Mutants
    failure: Callable[[int], str | None]  # what the testbench says of a fault
    explain: Callable[[int], str]


def _small_core(count: int, seed: int) -> _Target:
    design = load_design("selective", SMALL_CORE)
    digits = load_dataset(design.data).train
    pooled = digits.features.reshape(-1, *_POOLED).max(axis=(2, 4)).reshape(len(digits), -1)
    busiest = np.sort(np.argsort(-pooled.sum(axis=0, dtype=int), kind="stable")[:63])
    scenario = build_scenario(design, Dataset(replace(digits, features=pooled[:, busiest]), None))
    hardware = Hardware(create_learner(design, scenario.shape))
    plan = plan_core(hardware.learner, scenario, samples=200)
    top = hardware.module(CORE)
    mutants = make_mutants(hardware.verilog(CORE), top, count, seed)
    program = compile_core(mutants.verilog, top, mutable=True)

    def failure(number: int, random_states: int = plan.random_states) -> str | None:
        link = Simulator(program, MUTATION=str(number))
        link.stall(_STALL_PERCENT)
        fresh = replace(plan, model=copy_learner(plan.model), random_states=random_states)
        return run_compiled(fresh, link).failure

    def explain(number: int) -> str:
        if rare := failure(number, _MORE_STATES):
            return f"it is rare, and a longer run shows it: {rare}"
        return f"it does not show from {_MORE_STATES} random states either"

    return _Target(mutants, failure, explain)


def _block(hardware: Hardware, name: str, recorded: Array | None, count: int, seed: int) -> _Target:
    block = hardware.build(name)
    top = hardware.module(name)
    plan = plan_block(hardware.learner.design, block, recorded)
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
        hardware = Hardware(create_learner(design, scenario.shape))
        recorded = copy_learner(hardware.learner).record(*scenario.train_excerpt(60))
        blocks |= {
            f"{preset} {n}": (hardware, n, recorded.get(n)) for n in hardware.schedule.copies
        }
    each = max(round(count * (1 - _CORE_SHARE) / len(blocks)), 1)

    def build(name: str, _: object) -> _Target:
        if name == CORE:
            return _small_core(max(count - each * len(blocks), 1), seed)
        return _block(*blocks[name], each, seed)

    return for_each("Injecting faults", [CORE, *blocks], build)


def mutate(folder: str | Path, count: int = 300, seed: int = 1) -> Result:
    """Inject about `count` faults into both rules' blocks and a small core, and run the benches."""
    require_icarus()
    require_verilator()
    targets = _targets(count, seed)
    for name, failure in for_each(
        "Checking without faults", list(targets), lambda n, _: targets[n].failure(0)
    ).items():
        if failure:
            raise InputError(f"{name} fails with no fault: {failure}. Run `make test`.")
    faults = {
        f"{name} {n}": (name, n)
        for name, t in targets.items()
        for n in range(1, len(t.mutants.faults) + 1)
    }

    def try_fault(key: str, _: object) -> Result:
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
    result = {
        "seed": seed,
        "mutants": len(tried),
        "caught": caught,
        "passed": caught >= 0.95 * len(tried),
    }
    stamped = stamp("mutate", load_design("selective", SMALL_CORE), result | {"faults": tried})
    return RunFolder(folder).write("mutate", stamped)
