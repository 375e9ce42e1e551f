"""One design, the folder of its results, and every step between them."""

import logging
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from numpy.typing import ArrayLike

from spikewright.energy.sources import load_sources
from spikewright.hw.hardware import CORE, Hardware
from spikewright.model.design.design import Design
from spikewright.model.network import Network
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.training.scenario import Scenario, build_scenario
from spikewright.progress import Background
from spikewright.runs.given_arrays import Arrays, with_data
from spikewright.runs.provenance import check_free_for, check_step_free, read_run_of
from spikewright.runs.results import CHECKPOINT, REPORT, RunFolder, as_json
from spikewright.runs.schema import (
    AsicResult,
    EnergyResult,
    FlowResults,
    FormalResult,
    FpgaResult,
    SimResult,
    TrainResult,
)
from spikewright.steps import train
from spikewright.steps.price import estimate_energy, is_priced_as_designed
from spikewright.steps.verilog import choose_verilog, holds_users_verilog, write_verilog

log = logging.getLogger(__name__)


class Flow:
    """The steps from a design to its results.

    Args:
        design: What to build.
        folder: Where the results go.
        data: Replaces the design's source. It has the arrays of an .npz file, by name.
    """

    def __init__(self, design: Design, folder: str | Path, data: Arrays | None = None) -> None:
        self.folder = RunFolder(folder)
        self.design = design if data is None else with_data(design, data, self.folder)
        # A run of a user's stages is reused only for those very classes.
        self._trained_kinds: object = ()

    @cached_property
    def scenario(self) -> Scenario:
        """The design's data. Reading it logs each choice that was made on the way."""
        scenario = build_scenario(self.design)
        for note in scenario.notes:
            log.info("%s", note)
        return scenario

    @cached_property
    def hardware(self) -> Hardware:
        """The design's core and blocks, sized for its data."""
        return Hardware(Network(self.scenario.design, self.scenario.shape))

    def _reuse(self, trained: TrainResult) -> TrainResult:
        """Keep a finished run, under this design's lanes and prices."""
        design = self.scenario.design
        folder = self.folder
        if folder.read_training()[0].model_dump() != design.model_dump():
            # Results of format version 1 are matched through the design file that is replaced.
            results = {step: folder.read_any(step) for step in ("train", "sim", "formal", "fpga")}
            files = {f"{step}.json": as_json(own) for step, own in results.items() if own}
            folder.put(folder.design_file(design) | files, ["energy.json", REPORT])
        elif (priced := folder.read_any("energy")) and not is_priced_as_designed(priced, design):
            folder.put({}, ["energy.json", REPORT])
        if folder.holds_trained_state(trained):
            return trained
        changed = f"{CHECKPOINT} has changed since training, and these figures are not of it."
        return {**trained, "warnings": [*trained["warnings"], changed]}

    def train(self, *, overwrite: bool = False, reuse: bool = False) -> TrainResult:
        """Train the golden model.

        Args:
            overwrite: Replace the folder's run of another design or other data.
            reuse: Keep a finished run of this design and data.
        """
        if not overwrite:
            check_free_for(self.folder, self.scenario)
        kinds = self.design.users_kinds
        can_reuse = (
            reuse and kinds == self._trained_kinds and (self.folder.path / CHECKPOINT).exists()
        )
        if can_reuse and (trained := read_run_of(self.folder, self.scenario)):
            return self._reuse(trained)
        self.folder.check_replaceable(*train.OUTPUTS, overwrite=overwrite)
        result = train.train(self.scenario, self.folder)
        self._trained_kinds = kinds
        return result

    def verilog(self, blocks: list[str] | None = None) -> list[Path]:
        """Write each block, and with the core its C header and page of registers. Edits stay."""
        return write_verilog(self.hardware, self.scenario, self.folder, blocks)

    def sim(
        self,
        blocks: list[str] | None = None,
        rtl: str | Path | None = None,
        samples: int | None = None,
        simulator: str = "compiled",
    ) -> SimResult:
        """Check the Verilog against the model. `simulator` is the core's; blocks run on Icarus."""
        from spikewright.steps.verify import verify

        given = Path(rtl) if rtl else None
        return verify(self.hardware, self.scenario, self.folder, blocks, given, samples, simulator)

    def formal(self) -> FormalResult:
        """Prove the codec, the top-K queue and every handshake."""
        from spikewright.steps.prove import prove

        return prove(self.hardware, self.scenario, self.folder)

    def fpga(self, board: str = "ulx3s-85f", clock_mhz: int | None = None) -> FpgaResult:
        """Synthesise, place and route the core with a UART bridge, and write the bitstream."""
        from spikewright.steps.fpga import build

        return build(self.scenario, self.folder, board, clock_mhz)

    def asic(
        self,
        pdk: str | Path | None = None,
        *,
        process: str | Path = "ihp-sg13g2",
        until: str | None = None,
        block: str = CORE,
    ) -> AsicResult:
        """Write a package for a chip's flow. With OpenROAD and the design kit `pdk`, lay it out.

        Args:
            pdk: The design kit's folder. By default, that in `PDK_ROOT`.
            process: A shipped name, or a process file.
            until: `package`, `global-route` or `route`. By default, as far as the tools allow.
            block: One block, in place of the core.
        """
        from spikewright.steps.asic import AsicJob

        job = AsicJob(self.hardware, self.scenario, self.folder, process, pdk, until, block)
        if job.needs_training:
            self.train(reuse=True)
        return job.run()

    def energy(
        self,
        technology: str | Path | None = None,
        *,
        memory: str | Path | None = None,
        check: bool = False,
        netlist: str | Path | None = None,
        spef: str | Path | None = None,
        process: str | Path | None = None,
    ) -> EnergyResult:
        """`estimate_energy` of this design, after training it if needed."""
        self.train(reuse=True)
        return estimate_energy(
            self.folder.path,
            technology,
            memory=memory,
            check=check,
            netlist=netlist,
            spef=spef,
            process=process,
        )

    def report(self) -> Path:
        """`write_report` of the folder."""
        from spikewright.report.page import write_report

        return write_report(self.folder.path)

    def predict(self, samples: ArrayLike | str | Path, on: str = "model") -> Array:
        """`predict` with this design, after training it if needed."""
        from spikewright.steps.predict import predict

        self.train(reuse=True)
        return predict(self.folder.path, samples, on)

    def _run_hardware(self, overwrite: bool) -> FlowResults:
        """Train, check and price. The checks take longest, so the rest is done while they run."""
        from spikewright.sim.simulators.icarus import require_icarus
        from spikewright.sim.simulators.verilator import require_verilator
        from spikewright.steps.verify import Checks

        hardware = self.hardware
        scenario = self.scenario
        folder = self.folder
        energy = self.design.energy
        # What would fail later is found before the long steps.
        require_icarus()
        require_verilator()
        load_sources(energy.technology, energy.memory)
        if not overwrite:
            check_free_for(folder, scenario)
        names = hardware.choose_blocks()
        with ExitStack() as stack:

            def start_checks(texts: Mapping[str, str]) -> Checks:
                checks = Checks(hardware, scenario, folder, names, texts, reuse=True)
                return stack.enter_context(checks)

            # A core that learns starts from nothing, so its check need not wait for training.
            is_independent = hardware.schedule.learns and not holds_users_verilog(hardware, folder)
            checks = start_checks({}) if is_independent else None
            # Yosys compiles itself on its first call, which takes about as long as training.
            synthesis = Background([lambda _: hardware.verilog(CORE)])
            stack.enter_context(synthesis)
            trained = self.train(overwrite=overwrite)
            synthesis.results("Waiting for Yosys (slow the first time)")
            write_verilog(hardware, scenario, folder, overwrite=overwrite)
            check_step_free(folder, scenario, "sim")
            checks = checks or start_checks(choose_verilog(hardware, scenario, folder, names))
            priced = estimate_energy(folder.path)
            from spikewright.report.page import draw_figures

            draw_figures(folder.path)
            return {"train": trained, "sim": checks.finish(), "energy": priced}

    def run(self, *, overwrite: bool = False) -> FlowResults:
        """Train, write and check Verilog, estimate energy, and report, as far as the rule can."""
        self.folder.check_replaceable(REPORT, *train.OUTPUTS, overwrite=overwrite)
        if self.hardware.has_rtl:
            results = self._run_hardware(overwrite)
        else:
            log.info("This design has no RTL, so no Verilog is written or checked.")
            results = {"train": self.train(overwrite=overwrite)}
            if self.hardware.can_be_priced:
                results["energy"] = estimate_energy(self.folder.path)
        from spikewright.report.page import write_report

        write_report(self.folder.path, overwrite=overwrite)
        return results
