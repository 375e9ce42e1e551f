"""Pricing a trained run."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

from spikewright.energy.cells import CellCounts, count_part
from spikewright.energy.estimate import Estimate
from spikewright.energy.gates.laid_out import LaidOutGates
from spikewright.energy.gates.measure import GateLevel, Stimulus, compare
from spikewright.energy.gates.opensta import ask_opensta
from spikewright.energy.gates.routed import read_routed
from spikewright.energy.liberty.files import LibraryFile
from spikewright.energy.memory_prices import MemoryTable
from spikewright.energy.prices import PartPrice, price_parts
from spikewright.energy.sources import Sources, digest_prices, load_sources
from spikewright.energy.technology import Technology
from spikewright.hw.hardware import Hardware
from spikewright.model.design.design import Design
from spikewright.model.design.file import without_folders
from spikewright.model.errors import InputError, WrongDesignError, errors_naming, suggest
from spikewright.model.network import Network, load_checkpoint
from spikewright.model.stages.activity import Events, Phase
from spikewright.model.stages.shapes import Shape
from spikewright.model.training.frozen_layers import describe_layers
from spikewright.progress import for_each, show_progress
from spikewright.runs.results import CHECKPOINT, RunFolder, stamp
from spikewright.runs.schema import (
    Activity,
    EnergyResult,
    EnergySummary,
    GateFigures,
    Inventory,
    MadeFrom,
    NetlistRecord,
    OpenStaRecord,
    PhaseComparison,
)
from spikewright.steps.stimulus import find_stimulus
from spikewright.targets.asic.process import USUAL_PROCESS, Process, find_kit, load_process


def count_parts(hardware: Hardware) -> dict[str, CellCounts]:
    """The cells of one copy of each block, and of the control logic. Yosys's counts are cached."""
    parts = list(hardware.copies())
    known = hardware.builders()
    for name in () if hardware.has_rtl else parts:
        if name not in known:
            raise InputError(f"The learner's blocks name '{name}'. {suggest(name, known)}")

    def count() -> str:
        cells = for_each("Counting cells", parts, lambda part, _: count_part(hardware, part))
        return json.dumps({part: asdict(own) for part, own in cells.items()})

    text = hardware.cached("cells-and-sinks.json", count) if hardware.has_rtl else count()
    return {part: CellCounts(**own) for part, own in json.loads(text).items()}


def price_by_cells(hardware: Hardware, technology: Technology) -> dict[str, PartPrice]:
    """Each part's energy, leakage and area, from its cells and a technology's table."""
    formats = hardware.network.design.formats
    return price_parts(
        technology, formats, hardware.family, count_parts(hardware), hardware.copies()
    )


def estimate_by_cells(hardware: Hardware) -> Estimate:
    """An estimate under the design's own technology, which must be a table and not Liberty."""
    energy = hardware.network.design.energy
    sources = load_sources(energy.technology, energy.memory)
    if isinstance(sources.logic, LibraryFile):
        raise InputError(
            f"{sources.name} is too slow for many designs. Make a table of it with "
            "`spikewright technology`."
        )
    return Estimate(hardware, price_by_cells(hardware, sources.logic), sources.memory)


def summarise_activity(estimate: Estimate, activity: Activity) -> EnergySummary:
    """The energy, latency and power of a sample with this mean `activity`."""
    return cast(EnergySummary, estimate.summarise(activity))


def _price_layers(estimate: Estimate, events: Events) -> dict[str, float]:
    """The pJ that an inference would save without each frozen layer's events."""

    def price(counts: Events) -> float:
        return sum(estimate.by_kind("inference", counts).values())

    return {
        name: price(events) - price(events | {e: 0 for e in events if e.startswith(f"{name}.")})
        for name in (layer["name"] for layer in describe_layers(estimate.hardware.network))
    }


def _check(
    gates: GateLevel, prices: dict[str, PartPrice], learner: Network, stimulus: Stimulus
) -> GateFigures:
    with show_progress("Checking against the gates") as advance:
        compared = compare(prices, gates.simulate(learner, stimulus, advance))
    phases = cast(dict[Phase, PhaseComparison], compared)
    return {
        "logic_pj_estimated": sum(
            pj
            for each in phases.values()
            for pj in (each["logic_pj_estimated"], each["clock_pj_estimated"])
        ),
        "logic_pj_gate_level": sum(
            pj
            for each in phases.values()
            for pj in (each["logic_pj_gate_level"], each["clock_pj_gate_level"])
        ),
        "check": {
            "phases": phases,
            "yosys_area_um2": gates.mapped.yosys_area_um2,
            "opensta": cast(OpenStaRecord | None, ask_opensta(gates.mapped, gates.file)),
        },
    }


def trained_network(hardware: Hardware, run: RunFolder) -> Network:
    """The network of `hardware`, in the state of the run's checkpoint."""
    learner = Network(hardware.network.design, hardware.network.shape)
    learner.load_state(load_checkpoint(run.path / CHECKPOINT).state())
    return learner


def estimate_by_gates(
    gates: GateLevel, table: MemoryTable, learner: Network, stimulus: Stimulus
) -> tuple[Estimate, NetlistRecord]:
    """An estimate from the mapped core, on the first half of `stimulus`."""
    title = f"Mapping to {gates.file.path.name} and simulating (slow once)"
    with errors_naming(gates.file.path), show_progress(title) as advance:
        prices, netlist, layout = gates.characterise(learner, stimulus.half(0), advance)
    estimate = Estimate(gates.hardware, prices, replace(table, layout=layout))
    return estimate, cast(NetlistRecord, netlist)


def _layout_sources(technology: str, memory: str, process: Process) -> Sources:
    """The Liberty files that were given, or else those of the process in `PDK_ROOT`."""
    sources = load_sources(technology, memory)
    if isinstance(sources.logic, LibraryFile):
        return replace(sources, notes=())  # its memories are in the netlist
    if kit := find_kit(process, None):
        return load_sources(str(kit / process.files.cells_liberty), str(kit / process.macro_folder))
    raise InputError(
        f"A netlist is priced by the Liberty files that it was built of, and {sources.name} is "
        "only a table. Give their folder with --technology, or set PDK_ROOT."
    )


def _estimate_after_layout(
    gates: LaidOutGates, netlist: Path, learner: Network, stimulus: Stimulus
) -> tuple[Estimate, NetlistRecord]:
    try:
        with errors_naming(netlist), show_progress("Simulating the routed netlist") as advance:
            runs = gates.simulate(learner, stimulus, advance)
    except WrongDesignError:
        raise InputError(
            f"{netlist} is the core of another design. Give the layout of this run's design."
        ) from None
    estimate = gates.estimate(runs)
    return estimate, cast(NetlistRecord, gates.figures(estimate.parts))


def is_priced_as_designed(energy: EnergyResult, design: Design) -> bool:
    """Whether the design's `[energy]` keys, and the files that they name, are as in `energy`."""
    made_from = energy["made_from"]
    if "energy" not in made_from:  # format version 1 recorded only the clock
        return energy["clock_mhz"] == design.energy.clock_mhz
    if made_from["energy"] != without_folders(design).energy.model_dump():
        return False
    if made_from["overridden"]:
        return True
    try:
        prices = digest_prices(design.energy.technology, design.energy.memory)
    except InputError, OSError:  # the run has moved, and the result still names its prices
        return True
    return made_from["technology"] == prices


def estimate_energy(
    folder: str | Path,
    technology: str | Path | None = None,
    *,
    memory: str | Path | None = None,
    check: bool = False,
    netlist: str | Path | None = None,
    spef: str | Path | None = None,
    process: str | Path | None = None,
) -> EnergyResult:
    """Price a trained run. It needs no training again.

    A Liberty library's gates are simulated on the run's data, if that is still where it was.
    `check` needs a Liberty library, and simulates the mapped core on samples that set no price.

    With a routed `netlist` and its `spef`, those are simulated and priced in place of our own
    mapping. `process` is a process file that names the pins of its macros.
    """
    if bool(netlist) != bool(spef):
        raise InputError("A layout is a netlist and its wires. Give both --netlist and --spef.")
    if netlist and check:
        raise InputError("--check is for an estimate before layout. Leave it out with --netlist.")
    run = RunFolder(folder)
    design, trained = run.read_training()
    if not run.holds_trained_state(trained):
        advice = "Keep later checkpoints under another name, and train again."
        if run.read_any("life"):
            advice = "Price the run that it learned or forgot from, which has the same core."
        raise InputError(
            f"{run.path / CHECKPOINT} has changed since training, so the counted activity is not "
            f"its own. {advice}"
        )
    run.check_replaceable("energy.json")
    usual_memory = "" if technology else design.energy.memory
    names = str(technology or design.energy.technology), str(memory or usual_memory)
    described = load_process(process or USUAL_PROCESS)
    sources = _layout_sources(*names, described) if netlist else load_sources(*names)
    hardware = Hardware(Network(design, Shape(**trained["shape"])))
    if not hardware.can_be_priced:
        hardware.choose_blocks()  # says why
    made_from: MadeFrom = {
        **trained["made_from"],
        "technology": sources.digest,
        "energy": without_folders(design).energy.model_dump(),
        "overridden": bool(technology or memory or netlist),
    }
    notes: list[str] = []
    figures: GateFigures = {}
    if isinstance(sources.logic, LibraryFile):
        if not hardware.has_rtl:
            raise InputError(
                "A Liberty library prices a core, and this rule has no RTL. Use a shipped name."
            )
        stimulus, notes = find_stimulus(run, design, trained)
        learner = trained_network(hardware, run)
        if netlist and spef:
            with show_progress("Reading the layout"):
                routed = read_routed(
                    Path(netlist),
                    Path(spef),
                    hardware.schedule,
                    sources.logic,
                    list(sources.files),
                    described.macro_pins(),
                )
            laid_out = LaidOutGates(hardware, sources.logic, routed)
            estimate, mapped = _estimate_after_layout(laid_out, Path(netlist), learner, stimulus)
            made_from["layout"] = routed.digest
            notes += routed.notes
        else:
            gates = GateLevel(hardware, sources.logic)
            estimate, mapped = estimate_by_gates(gates, sources.memory, learner, stimulus)
            with errors_naming(gates.file.path):
                figures = _check(gates, estimate.parts, learner, stimulus.half(1)) if check else {}
        figures["netlist"] = mapped
    elif check:
        raise InputError(
            f"--check simulates gates, and {sources.name} is only a table. Give a Liberty file "
            "with --technology."
        )
    else:
        estimate = Estimate(hardware, price_by_cells(hardware, sources.logic), sources.memory)
    by_task = [estimate.by_kind("train", events) for events in trained["activity_by_task"]]
    result: EnergyResult = {
        **stamp("energy", design, **made_from),
        "technology": sources.name,
        **summarise_activity(estimate, trained["activity"]),
        "train_pj_by_task": by_task,
        "inference_pj_by_layer": _price_layers(estimate, trained["activity"]["inference"]),
        **cast(Inventory, estimate.inventory(count_parts(hardware))),
        **figures,
    }
    result["warnings"][:0] = [*notes, *sources.notes]
    return run.write("energy", result)
