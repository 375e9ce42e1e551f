"""The energy of a routed core, beside what was estimated before layout and OpenROAD's figure."""

from collections import defaultdict
from functools import reduce

from spikewright.energy.estimate import Estimate
from spikewright.energy.gates.laid_out import LaidOutGates
from spikewright.energy.gates.measure import GateLevel, Measured, Stimulus
from spikewright.energy.gates.saif import saif_text
from spikewright.energy.gates.simulator import Toggles
from spikewright.energy.memory_prices import MemoryTable
from spikewright.hw.hardware import Hardware
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Phase
from spikewright.progress import show_progress
from spikewright.runs.schema import LayoutFigures, LayoutPartRecord, LayoutPhaseRecord, PowerRecord
from spikewright.steps.price import estimate_by_gates, price_by_cells
from spikewright.targets.asic.openroad import Layout
from spikewright.targets.asic.process import Process


def estimate_by_table(hardware: Hardware, process: Process) -> tuple[Estimate, MemoryTable]:
    """An estimate under the process's own table, and that table's prices of memory."""
    technology = process.load_technology()
    table = MemoryTable(technology.source, macros=technology.macros, layout=technology.logic.layout)
    return Estimate(hardware, price_by_cells(hardware, technology), table), table


def _cells_pj(run: Measured) -> float:
    return sum(sum(by_part.values()) for by_part in run.pj.values())


def _estimated_pj(estimate: Estimate, phase: Phase, run: Measured) -> float:
    """What `estimate` gives for the cells and wires, on a mean sample of `run`."""
    work = estimate.hardware.workload(phase, run.events)
    assert work
    return sum(item.count * item.pj_each for item in estimate.cell_items(phase, work))


def _parts(gates: LaidOutGates, runs: dict[Phase, Measured]) -> dict[str, LayoutPartRecord]:
    pj: dict[str, dict[Phase, float]] = defaultdict(lambda: dict.fromkeys(runs, 0.0))
    for phase, run in runs.items():
        spent = [*run.pj["logic"].items(), ("clock", sum(run.pj["clock"].values()))]
        macros = zip(gates.netlist.macros, gates.macro_pj(run).sum(axis=1).tolist(), strict=True)
        for part, own in spent + [(each.part, inside) for each, inside in macros]:
            pj[part][phase] += own / run.samples
    return {
        part: {"area_um2": gates.leakage_and_area(part)[1], "pj_per_sample": own}
        for part, own in pj.items()
    }


def _power(
    layout: Layout, step: str, gates: LaidOutGates, wires: Array, runs: list[Measured]
) -> PowerRecord:
    clock_mhz = gates.hardware.network.design.energy.clock_mhz
    toggles = reduce(Toggles.plus, (run.toggles for run in runs))
    activity = saif_text(gates.netlist, toggles, layout.package.top, clock_mhz)
    once, as_is = layout.power_mw(step, activity)
    # OpenROAD has one figure for all that is inside a macro, so neither side counts any of it.
    prices = gates.netlist.toggle_prices(wires, is_laid_out=True, inside_macros=False)
    pj = sum(float(each @ toggles.edges) for each in prices.values())
    ours = pj / toggles.cycles * clock_mhz / 1000
    return {"ours": ours, "openroad": once, "openroad_library_as_is": as_is}


def measure_layout(
    layout: Layout,
    step: str,
    gates: LaidOutGates,
    spef_wires: Array,
    learner: Network,
    stimulus: Stimulus,
) -> LayoutFigures:
    """Simulate `gates`, which are the result of `step`, from the state of `learner`.

    Raises `CoreError` if they differ from the model. The estimate from Liberty takes its prices
    from other samples. Power is compared with OpenROAD's on `spef_wires`, the wires that it has.
    """
    with show_progress("Simulating the routed netlist") as advance:
        runs = gates.simulate(learner, stimulus.half(1), advance)
    hardware = gates.hardware
    by_table, table = estimate_by_table(hardware, layout.package.process)
    by_liberty, _ = estimate_by_gates(GateLevel(hardware, layout.cells), table, learner, stimulus)
    phases: dict[Phase, LayoutPhaseRecord] = {
        phase: {
            "samples": run.samples,
            "macros_pj": float(gates.macro_pj(run).sum()) / run.samples,
            "logic_pj_post_layout": _cells_pj(run) / run.samples,
            "logic_pj_estimated": _estimated_pj(by_liberty, phase, run),
            "logic_pj_table": _estimated_pj(by_table, phase, run),
        }
        for phase, run in runs.items()
    }
    return {
        "phases": phases,
        "parts": _parts(gates, runs),
        "dynamic_mw": _power(layout, step, gates, spef_wires, list(runs.values())),
        "idle_pj_per_cycle": gates.idle_pj(),
    }
