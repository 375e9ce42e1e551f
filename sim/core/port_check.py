"""Running the cocotb bench of a core's ports, on Icarus or on a recent Verilator."""

import os

import numpy as np
import safetensors.numpy
from cocotb_tools import config

from spikewright.hw.export.yosys import workspace
from spikewright.model.checkpoint import save_checkpoint
from spikewright.sim.core.lockstep import CorePlan
from spikewright.sim.simulators.icarus import Verdict, icarus_commands, run_bench

_SECONDS = 24 * 3600  # the bench finds a hang by its cycles; this stops only a frozen simulator


def _verilator_commands(top: str) -> tuple[list[str], list[str]]:
    libraries = config.libs_dir
    main = config.share_dir / "lib" / "verilator" / "verilator.cpp"
    build = ["verilator", "--cc", "--exe", "--build", "-j", str(os.cpu_count()), "--vpi"]
    build += [
        "--public-flat-rw",
        "-Wno-fatal",
        "-Wno-lint",
        "--prefix",
        "Vtop",
        "--top-module",
        top,
    ]
    build += ["-LDFLAGS", f"-Wl,-rpath,{libraries} -L{libraries} -lcocotbvpi_verilator"]
    build += ["-MAKEFLAGS", "PYTHON3=python3", str(main), "setup.v", "block.v"]
    return build, ["obj_dir/Vtop"]


def run_cocotb(plan: CorePlan, verilog: str, top: str, simulator: str) -> Verdict:
    commands = icarus_commands(top) if simulator == "icarus" else _verilator_commands(top)
    with workspace({"block.v": verilog, "setup.v": "`timescale 1ns/1ps\n"}) as folder:
        save_checkpoint(plan.model, folder / "model.safetensors")
        arrays = {
            name: array for name, array in vars(plan).items() if isinstance(array, np.ndarray)
        }
        safetensors.numpy.save_file(arrays, folder / "plan.safetensors")
        return run_bench(folder, top, "spikewright.sim.core.port_bench", commands, _SECONDS)
