"""Making a technology file from Liberty files, by simulating the gates of reference cores."""

import logging
from collections import Counter
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import tomli_w

from spikewright.energy.cells import FLIP_FLOP
from spikewright.energy.gates.measure import GateLevel, Measured
from spikewright.energy.gates.wires import layout_prices
from spikewright.energy.liberty.files import LibraryFile
from spikewright.energy.prices import main_clock_pj
from spikewright.energy.sources import load_sources
from spikewright.hw.export.yosys import workspace
from spikewright.hw.hardware import CONTROL, Hardware
from spikewright.model.design.file import load_design
from spikewright.model.errors import InputError, errors_naming, require_extra
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario
from spikewright.progress import show_progress
from spikewright.runs.owned_files import check_output, write_output
from spikewright.steps.price import count_parts
from spikewright.steps.stimulus import excerpt

_SOUND_RATE = 8000
# Each one's preset and keys. A later core of a family adds only the blocks that the first lacks.
REFERENCES = {
    "selective": ("selective", ""),
    "sound": (
        "selective",
        f"data.source=tones.npz data.rate={_SOUND_RATE} network.hidden=40 hardware.lanes=2 "
        "formats.weight=fixed5f3 rule.glance=3 rule.vote=true rule.adapt=false",
    ),
    "positcl": ("positcl", "network.hidden=48 hardware.lanes=8 data.train_per_task=100"),
    "sa-snn": ("sa-snn", "network.hidden=100 hardware.lanes=8 rule.batches_per_task=20"),
}
_HEADER = """\
# Made by `spikewright technology` from {source}.
# Each rate is from a gate-level simulation of a reference core with wires, and scales with a
# design's Yosys cells. docs/energy.md explains the keys.
"""


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return float(f"{value:.5g}") if isinstance(value, float) else value


def _save_tones(path: Path) -> None:
    """Short sounds that fade in and out over faint noise, with a pitch for each of four classes."""
    generator = np.random.default_rng(0)
    labels = np.arange(120) % 4
    seconds = np.arange(_SOUND_RATE // 10) / _SOUND_RATE
    hertz = 120 * 1.5**labels * generator.uniform(0.95, 1.05, len(labels))
    tones = sum(np.sin(2 * np.pi * n * np.outer(hertz, seconds)) / n for n in range(1, 9))
    noise = generator.normal(0, 0.002, (len(labels), len(seconds)))
    np.savez(path, x_train=0.1 * tones * np.hanning(len(seconds)) ** 4 + noise, y_train=labels)


def _simulate(name: str, file: LibraryFile) -> tuple[GateLevel, list[Measured]]:
    preset, keys = REFERENCES[name]
    with workspace({}) as folder:
        _save_tones(tones := folder / "tones.npz")
        design = load_design(preset, [key.replace(tones.name, str(tones)) for key in keys.split()])
        scenario = build_scenario(design)
    with errors_naming(file.path), show_progress(f"Characterising the {name} core") as advance:
        learner = train(scenario.design, scenario, score_each_task=False).network
        gates = GateLevel(Hardware(learner), file)
        return gates, list(gates.simulate(learner, excerpt(scenario).half(0), advance).values())


def _mean_cells(gates: GateLevel) -> tuple[dict[str, dict[str, float]], float]:
    """The mapped cells' figures, spread over Yosys's; and the pJ of one flip-flop's clock pulse."""
    netlist = gates.netlist
    counted = Counter[str]()
    cells = {}
    for part, own in count_parts(gates.hardware).items():
        copies = gates.hardware.copies()[part]
        counted.update(
            {FLIP_FLOP: copies * own.flip_flops, "any": copies * (own.total - own.flip_flops)}
        )
    prices = np.sum(list(gates.toggle_prices.values()), axis=0)
    for kind, mapped in (
        ("any", netlist.logic),
        (FLIP_FLOP, netlist.flip_flops + netlist.clock_gates),
    ):
        cells[kind] = {
            "toggle_pj": fmean(
                prices[net]
                for each in mapped
                for _, net in each.outputs()
                if net not in netlist.clocks
            ),
            "leakage_nw": sum(each.cell.leakage_nw for each in mapped) / counted[kind],
            "area_um2": sum(each.cell.area_um2 for each in mapped) / counted[kind],
        }
    return cells, 2 * float(prices[list(netlist.clocks)].sum()) / counted[FLIP_FLOP]


def _rates(
    gates: GateLevel, runs: list[Measured], cells: dict[str, dict[str, float]], pulse_pj: float
) -> dict[str, dict[str, float]]:
    """Over one sample of each phase."""
    rates = {}
    counted = count_parts(gates.hardware)
    area_um2 = sum(each.cell.area_um2 for each in gates.netlist.instances)
    layout = layout_prices(gates.netlist)
    main_pj = main_clock_pj(layout, counted, gates.hardware.copies(), area_um2)
    for part, own in counted.items():
        count = sum(run.counts[part] / run.samples for run in runs)
        logic, clock = (
            sum(run.pj[kind].get(part, 0) / run.samples for run in runs)
            for kind in ("logic", "clock")
        )
        every_cell, area = (
            (own.total - own.flip_flops) * cells["any"][figure]
            + own.flip_flops * cells[FLIP_FLOP][figure]
            for figure in ("toggle_pj", "area_um2")
        )
        if part == CONTROL:  # a table prices the main clock by its sinks
            clock = max(clock - count * main_pj, 0)
        if count and own.total:
            rates[part] = {
                "toggle_rate": logic / count / every_cell,
                "clock_rate": clock / count / (max(own.flip_flops, 1) * pulse_pj),
                "size": gates.leakage_and_area(part)[1] / gates.hardware.copies()[part] / area,
            }
    rates[CONTROL]["critical_path_ns"] = gates.netlist.critical_path_ns()
    return rates


def make_technology(
    liberty: str | Path,
    output: str | Path,
    *,
    memory: str | Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a technology file, which prices any design at once. It is named after `output`."""
    sources = load_sources(str(liberty), str(memory or ""))
    path = Path(output)
    if not isinstance(sources.logic, LibraryFile):
        raise InputError(f"{liberty} is a table already. Give a Liberty file, or a folder of them.")
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path} would hold TOML. Give it a name that ends in .toml.")
    check_output(path, overwrite=overwrite)
    require_extra("Training the reference cores", "torch", "torch")
    for note in sources.notes:
        logging.getLogger(__name__).info("Note: %s", note)
    simulated = [_simulate(name, sources.logic) for name in REFERENCES]
    cells, pulse_pj = _mean_cells(simulated[0][0])
    measured: dict[str, dict[str, dict[str, float]]] = {}
    for gates, runs in simulated:
        family = gates.hardware.family
        measured[family] = _rates(gates, runs, cells, pulse_pj) | measured.get(family, {})
    blocks = [
        rate["toggle_rate"]
        for own in measured.values()
        for part, rate in own.items()
        if part != CONTROL
    ]
    table = sources.memory
    keys = {
        "name": path.stem,
        "source": table.source,
        "logic_source": sources.name,
        "logic": {
            "toggle_rate": min(median(blocks), 1.0),
            "control_toggle_rate": fmean(own[CONTROL]["toggle_rate"] for own in measured.values()),
            "clock_pj_per_flip_flop": pulse_pj,
            "cells": cells,
            "layout": layout_prices(simulated[0][0].netlist).model_dump(),
            "measured": measured,
        },
    } | {
        name: [row.model_dump() for row in rows]
        for name in ("values", "macros", "srams")
        if (rows := getattr(table, name))
    }
    text = _HEADER.format(source=ascii(sources.name)) + tomli_w.dumps(_rounded(keys))
    write_output(path, text, overwrite=overwrite)
    return path
