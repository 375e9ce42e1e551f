"""One design, the folder of its results, and every step between them."""

import hashlib
import io
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from spikewright.energy.cells import count_part
from spikewright.energy.sources import load_sources
from spikewright.hw.core.manual import c_header, register_page
from spikewright.hw.hardware import CORE, Hardware
from spikewright.model.arithmetic import Array
from spikewright.model.design import Design
from spikewright.model.design_file import load_design
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.learners import REGISTERED
from spikewright.model.scenario import Scenario, build_scenario
from spikewright.model.training import create_learner
from spikewright.progress import for_each, show_progress
from spikewright.results import Result, RunFolder
from spikewright.steps import train
from spikewright.steps.price import estimate_energy

Arrays = Mapping[str, ArrayLike]
log = logging.getLogger(__name__)


def with_data(design: Design, data: Arrays, folder: Path) -> Design:
    """The design on arrays. They go into the folder, so that its design file repeats the run."""
    arrays, content = {name: np.asarray(array) for name, array in data.items()}, io.BytesIO()
    texts = {
        name: array.astype(str)
        for name, array in arrays.items()
        if name[0] in "yY" and array.dtype == object
    }
    if any(array.dtype == object for array in (arrays | texts).values()):
        raise InputError("The samples are not plain numbers of one shape. Give a numeric array.")
    np.savez(content, allow_pickle=False, **arrays | texts)
    path = folder / f"data-{hashlib.sha256(content.getbuffer()).hexdigest()[:12]}.npz"
    if not path.exists():
        write_atomically(path, content.getvalue())
    return load_design(design, {"data.source": path})


class Flow:
    """`data` replaces the design's source. It has the arrays of an .npz file, by name."""

    def __init__(self, design: Design, folder: str | Path, data: Arrays | None = None) -> None:
        self.folder = RunFolder(Path(folder))
        self.design = design if data is None else with_data(design, data, self.folder.path)
        self._trained_rule: type | None = None  # a user's rule is reused only if it is that class

    @cached_property
    def scenario(self) -> Scenario:
        return build_scenario(self.design)

    @cached_property
    def hardware(self) -> Hardware:
        return Hardware(create_learner(self.design, self.scenario.shape))

    def train(self, *, overwrite: bool = False, reuse: bool = False) -> Result:
        """Train the golden model. With `reuse`, a finished run of this design and data is kept."""
        design, folder = self.design, self.folder
        if not overwrite:
            folder.check_free_for(design)  # before the data is read
            folder.check_free_for(design, data=train.data_checksum(design, self.scenario))
        rule = REGISTERED.get(design.rule.kind)
        finished = folder.read("train", design) if reuse and rule is self._trained_rule else None
        if not finished or finished["data_checksum"] != train.data_checksum(design, self.scenario):
            result = train.train(design, self.scenario, folder)
            self._trained_rule = rule
            return result
        if folder.read_training()[0] != design:  # other lanes or prices
            folder.remove("energy.json", "report.html")
            folder.write_design(design)
        return finished

    def verilog(self, blocks: list[str] | None = None) -> list[Path]:
        """Write each block. With the core come its C header and its page of registers."""
        hardware = self.hardware
        names = hardware.choose_blocks(blocks)
        texts = for_each("Writing Verilog", names, lambda name, _: hardware.verilog(name))
        files = {f"{hardware.module(name)}.v": text for name, text in texts.items()}
        if CORE in names:
            files[f"{hardware.module(CORE)}.h"] = c_header(hardware.learner, hardware.schedule)
            files[f"{hardware.module(CORE)}.md"] = register_page(
                hardware.learner, hardware.schedule
            )
        self.folder.check_free_for(self.design, *files)
        for name, text in files.items():
            write_atomically(self.folder.path / name, text)
        return [self.folder.path / name for name in files]

    def sim(
        self,
        blocks: list[str] | None = None,
        rtl: str | Path | None = None,
        samples: int | None = None,
        simulator: str = "compiled",
    ) -> Result:
        """Check the Verilog against the model. `simulator` is the core's; blocks run on Icarus."""
        from spikewright.steps.verify import verify

        given = Path(rtl) if rtl else None
        return verify(self.hardware, self.scenario, self.folder, blocks, given, samples, simulator)

    def formal(self) -> Result:
        """Prove the codec, the top-K queue and every handshake."""
        from spikewright.steps.prove import prove

        return prove(self.hardware, self.folder)

    def fpga(self, board: str = "ulx3s-85f", clock_mhz: int | None = None) -> Result:
        """Synthesise, place and route the core with a UART bridge, and write the bitstream."""
        from spikewright.steps.fpga import build

        return build(self.design, self.scenario, self.folder, board, clock_mhz)

    def energy(
        self,
        technology: str | Path | None = None,
        *,
        memory: str | Path | None = None,
        check: bool = False,
    ) -> Result:
        """`estimate_energy` of this design, after training it if needed."""
        self.train(reuse=True)
        return estimate_energy(self.folder.path, technology, memory=memory, check=check)

    def report(self) -> Path:
        from spikewright.report.page import write_report

        return write_report(self.folder.path)

    def predict(self, samples: ArrayLike | str | Path, on: str = "model") -> Array:
        """`predict` with this design, after training it if needed."""
        from spikewright.steps.predict import predict

        self.train(reuse=True)
        return predict(self.folder.path, samples, on)

    def _run_hardware(self, overwrite: bool) -> dict[str, Result]:
        from spikewright.sim.icarus import require_icarus
        from spikewright.sim.verilator import require_verilator

        hardware, energy = self.hardware, self.design.energy
        # What would fail later is found before the long steps.
        require_icarus()
        require_verilator()
        load_sources(energy.technology, energy.memory)
        if not overwrite:
            self.folder.check_free_for(self.design)
        pool = ThreadPoolExecutor(1)
        try:
            # Yosys compiles itself on its first call, which takes about as long as training.
            warming = pool.submit(hardware.verilog, CORE)
            for part in hardware.copies():
                pool.submit(count_part, hardware, part)
            results = {"train": self.train(overwrite=overwrite)}
            with show_progress("Waiting for Yosys (slow the first time)"):
                warming.result()
            self.verilog()
            results["sim"] = self.sim()
            pool.shutdown()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return results

    def run(self, *, overwrite: bool = False) -> dict[str, Result]:
        """Train, write and check Verilog, estimate energy, and report, as far as the rule can."""
        if self.hardware.has_rtl:
            results = self._run_hardware(overwrite)
        else:
            log.info("This design has no RTL, so no Verilog is written or checked.")
            results = {"train": self.train(overwrite=overwrite)}
        if self.hardware.can_be_priced:
            results["energy"] = estimate_energy(self.folder.path)
        self.report()
        return results
