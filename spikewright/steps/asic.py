"""A design as a chip: the package for any flow, and its layout by OpenROAD."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

from spikewright.energy.gates.laid_out import LaidOutGates
from spikewright.energy.gates.routed import read_routed
from spikewright.energy.gates.wires import as_if_extracted
from spikewright.energy.memory_prices import FLIP_FLOPS
from spikewright.hw.export.yosys import workspace
from spikewright.hw.hardware import CORE, Hardware
from spikewright.model.errors import CoreError, InputError
from spikewright.model.training.scenario import Scenario
from spikewright.progress import show_progress
from spikewright.report.layout import Outline, draw_layout
from spikewright.runs.owned_files import Content, digest_content
from spikewright.runs.provenance import check_step_free, digest_data
from spikewright.runs.results import LAYOUT_PICTURE, REPORT, RunFolder, stamp
from spikewright.runs.schema import AsicResult, LayoutFigures
from spikewright.sim.blocks.check import BlockCheck, check_block
from spikewright.sim.core.check import check_core, plan_core
from spikewright.sim.simulators.icarus import require_icarus
from spikewright.steps.layout_energy import estimate_by_table, measure_layout
from spikewright.steps.price import trained_network
from spikewright.steps.stimulus import excerpt
from spikewright.steps.verify import starting_model
from spikewright.targets.asic.floorplan import Floorplan, plan_floor
from spikewright.targets.asic.openroad import Layout
from spikewright.targets.asic.package import Package
from spikewright.targets.asic.process import find_kit, load_process
from spikewright.targets.asic.synthesis import simulation_model

PACKAGE = "package"
LAST_STEPS = {PACKAGE: "", "global-route": "global-route", "route": "extraction"}
_PACKAGE_FOLDER = "asic"
_LAYOUT_FOLDER = "layout"
_BLOCKING = ("routing", "antenna")  # the other violations are of the library's advice


class AsicJob:
    """One call of `asic`, whose arguments are those of `Flow.asic`. Making it checks them."""

    def __init__(
        self,
        hardware: Hardware,
        scenario: Scenario,
        folder: RunFolder,
        process: str | Path,
        pdk: str | Path | None,
        until: str | None,
        block: str,
    ) -> None:
        if until and until.lower() not in LAST_STEPS:
            raise InputError(f"--until cannot be '{until}'. Choose from {', '.join(LAST_STEPS)}.")
        (block,) = hardware.choose_blocks([block])
        if block == CORE:
            hardware.choose_blocks()  # refuses a design with no RTL
        check_step_free(folder, scenario, "asic")
        self._scenario = scenario
        self._folder = folder
        self._package = Package(hardware, load_process(process), block)
        self._kit = find_kit(self._package.process, pdk)
        self._wanted = until and until.lower()
        self._lacking = ""
        if not self._kit:
            self._lacking = f"Give the design kit {self._package.process.name} with --pdk"
        elif not shutil.which("openroad"):
            self._lacking = "Put `openroad` on the PATH"
        self._until = PACKAGE if self._lacking else self._wanted or "route"
        self.needs_training = block == CORE and self._until != PACKAGE

    def _planned_floor(self) -> Floorplan:
        """Before synthesis, the process's table gives the area of the cells."""
        package = self._package
        estimate, _ = estimate_by_table(package.hardware, package.process)
        areas = {name: price.area_um2 or 0.0 for name, price in estimate.parts.items()}
        if package.block == CORE:
            small = [each for each in estimate.memories.values() if each.tiling == FLIP_FLOPS]
            area_um2 = sum(areas.values()) + sum(each.area_um2 or 0.0 for each in small)
        else:
            copies = package.hardware.copies().get(package.block, 1)
            area_um2 = areas.get(package.block, 0.0) / copies
        return plan_floor(package.process, package.macros, area_um2)

    def _write_package(self, plan: Floorplan) -> None:
        files = {f"{_PACKAGE_FOLDER}/{n}": text for n, text in self._package.files(plan).items()}
        earlier = [
            name for name in self._folder.written() if name.startswith(f"{_PACKAGE_FOLDER}/")
        ]
        self._folder.put(files, [*earlier, "asic.json", LAYOUT_PICTURE])

    def _check_verilog(self, verilog: str) -> BlockCheck:
        """Simulate the package, or a block's routed netlist, against the model."""
        package = self._package
        hardware = package.hardware
        with show_progress("Simulating") as advance, workspace({}) as scratch:
            if package.block == CORE:
                model = starting_model(hardware, self._scenario, self._folder, None)
                plan = plan_core(model, self._scenario, None)
                return check_core(plan, verilog, package.top, advance=advance)
            require_icarus()
            block = hardware.build(package.block)
            return check_block(hardware.network.design, block, verilog, package.top, None, scratch)

    def _blank_result(self, plan: Floorplan) -> AsicResult:
        package = self._package
        design = package.hardware.network.design
        verilog = digest_content("".join(package.rtl.values()))
        not_yet: LayoutFigures = {}
        return {
            **stamp("asic", design, data=digest_data(self._scenario), verilog=verilog),
            **not_yet,
            "passed": False,
            "failures": [],
            "process": package.process.name,
            "block": package.block,
            "until": self._until,
            "clock_mhz": design.energy.clock_mhz,
            "memories": {m.name: str(own or FLIP_FLOPS) for m, own in package.tilings.items()},
            "die_um": list(plan.die_um),
            "area_um2": math.prod(plan.die_um),
            "comparisons": 0,
            "slack_ns": None,
            "violations": None,
            "logic_pj_estimated": None,
            "logic_pj_post_layout": None,
            "warnings": [],
        }

    def _add_checks(self, layout: Layout, result: AsicResult) -> None:
        step = LAST_STEPS[self._until]
        is_whole = self._until == "route"
        figures: dict[str, float] = {}
        for each in ("route", "repair", step) if is_whole else (step,):
            figures |= layout.figures(each)
        result["slack_ns"] = figures["setup_slack_ns"]
        result["hold_slack_ns"] = figures["hold_slack_ns"]
        result["wire_um"] = figures["wire_um"]
        for kind, advice in (
            ("setup", "Lower energy.clock_mhz"),
            ("hold", "Lower routing.density in the process file, to make room for buffers"),
        ):
            if (slack_ns := figures[f"{kind}_slack_ns"]) < 0:
                result["failures"].append(f"it misses {kind} by {-slack_ns:.2f} ns. {advice}.")
        if not is_whole:
            result["warnings"].append("The wires are estimated from a global route.")
            return
        kinds = (*_BLOCKING, "slew", "capacitance")
        result["checks"] = {kind: round(figures[f"{kind}_violations"]) for kind in kinds}
        result["violations"] = sum(result["checks"][kind] for kind in _BLOCKING)
        if result["violations"]:
            result["failures"].append(
                f"it has {result['violations']} violations of routing or antenna rules. Lower "
                "routing.density in the process file."
            )

    def _add_energy(self, layout: Layout, result: AsicResult) -> dict[str, Outline]:
        """Simulate and price a routed core. Returns the outline of each of its cells."""
        hardware = self._package.hardware
        process = self._package.process
        step = LAST_STEPS[self._until]
        with show_progress("Reading the layout"):
            routed = read_routed(
                layout.path / f"{step}.v",
                layout.path / f"{step}.spef",
                hardware.schedule,
                layout.cells,
                layout.libraries,
                process.macro_pins(),
            )
        spef_wires = routed.wires
        if self._until != "route":
            routed = replace(routed, wires=as_if_extracted(spef_wires, process.routing.capacitance))
        gates = LaidOutGates(hardware, layout.cells, routed)
        learner = trained_network(hardware, self._folder)
        result["made_from"]["layout"] = routed.digest
        try:
            stimulus = excerpt(self._scenario)
            figures = measure_layout(layout, step, gates, spef_wires, learner, stimulus)
        except CoreError as error:
            result["failures"].append(f"the routed netlist differs from the model: {error}")
        else:
            result.update(figures)  # type: ignore[typeddict-item]
            phases = figures["phases"].values()
            result["comparisons"] = gates.comparisons
            result["logic_pj_estimated"] = sum(each["logic_pj_estimated"] for each in phases)
            result["logic_pj_post_layout"] = sum(each["logic_pj_post_layout"] for each in phases)
        row_um = process.cells.site_um[1]
        sizes = process.macro_sizes()
        small = {memory.name for memory in hardware.memories()}
        return {
            each.name: Outline(each.part, sizes[each.cell.name], is_macro=True)
            if each.cell.name in sizes
            else Outline(
                "cells of memories" if each.part in small else each.part,
                (each.cell.area_um2 / row_um, row_um),
            )
            for each in routed.netlist.instances
        }

    def _record(self, check: BlockCheck, subject: str, result: AsicResult) -> None:
        if check.passed:
            result["comparisons"] = check.comparisons
        else:
            result["failures"].append(f"{subject} differs from the model: {check.failure}")

    def _finish(self, result: AsicResult, files: dict[str, Content]) -> AsicResult:
        result["passed"] = not result["failures"]
        return self._folder.write("asic", result, files, [REPORT])

    def _lay_out(self, kit: Path) -> AsicResult:
        package = self._package
        layout = Layout(package, kit, self._folder, _LAYOUT_FOLDER)
        step = LAST_STEPS[self._until]
        plan = layout.synthesise()
        self._write_package(plan)
        layout.place_and_route(plan, step)
        result = self._blank_result(plan)
        self._add_checks(layout, result)
        if package.block != CORE:
            netlist = (layout.path / f"{step}.v").read_text()
            check = self._check_verilog(simulation_model(netlist, package, layout.cells.library))
            self._record(check, "the routed netlist", result)
            return self._finish(result, {})
        outlines = self._add_energy(layout, result)
        picture = draw_layout((layout.path / f"{step}.def").read_text(), plan.die_um, outlines)
        return self._finish(result, {LAYOUT_PICTURE: picture})

    def run(self) -> AsicResult:
        """Write the package, go as far as was asked, check the result, and write `asic.json`."""
        if self._kit and self._until != PACKAGE:
            return self._lay_out(self._kit)
        package = self._package
        plan = self._planned_floor()
        self._write_package(plan)
        if self._wanted not in (None, PACKAGE):
            raise InputError(
                f"The package is in {self._folder.path / _PACKAGE_FOLDER}, but it cannot be laid "
                f"out. {self._lacking}."
            )
        result = self._blank_result(plan)
        if not self._wanted:
            result["warnings"].append(f"{self._lacking} to place and route it.")
        verilog = "\n".join([*package.rtl.values(), package.macro_models()])
        self._record(self._check_verilog(verilog), "the package", result)
        return self._finish(result, {})
