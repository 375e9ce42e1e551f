"""A run's firmware on a RISC-V CPU, against its core, in Verilator.

    python examples/riscv/system.py runs/NAME < requests.txt

Each start is a power-up: only the flash, in the run's `firmware/flash.hex`, keeps its content. The
requests are those of the firmware's example. It needs `pip install pythondata-cpu-picorv32`, and
`riscv64-unknown-elf-gcc`.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pythondata_cpu_picorv32

import spikewright
from spikewright.hw.hardware import CORE, Hardware
from spikewright.sim.simulators.verilator import compile_simulator
from spikewright.steps.trained import Trained

HERE = Path(__file__).resolve().parent
TOOLS = "riscv64-unknown-elf-"
WAIT_FOR_INTERRUPT = '__asm__ volatile(".word 0x0800000b")'  # PicoRV32's own `waitirq`
FLAGS = ["-march=rv32i", "-mabi=ilp32", "-std=c99", "-O2", "-ffreestanding", "-nostdlib"]
FLAGS += ["-Wall", "-Wextra", "-Werror", f"-DBOARD_SLEEP()={WAIT_FOR_INTERRUPT}"]


def compile_firmware(sources: list[Path]) -> None:
    """Write `program.hex` beside the firmware's files."""
    folder = sources[0].parent
    files = [HERE / "start.S", *(path.resolve() for path in sources if path.suffix == ".c")]
    link = ["-T", HERE / "memory.ld", "-Wl,--no-warn-rwx-segments", "-lgcc", "-o", "program.elf"]
    subprocess.run([f"{TOOLS}gcc", *FLAGS, *files, *link], cwd=folder, check=True)
    copy = [f"{TOOLS}objcopy", "-O", "binary", "program.elf", "program.bin"]
    subprocess.run(copy, cwd=folder, check=True)
    np.savetxt(folder / "program.hex", np.fromfile(folder / "program.bin", "<u4"), "%08x")


def build(run: Path) -> tuple[list[str | Path], Path]:
    """The command that powers the system up, and the folder to run it in."""
    sources = spikewright.write_firmware(run)
    compile_firmware(sources)
    folder = sources[0].parent
    (folder / "flash.hex").touch()
    hardware = Hardware(Trained.open(run).network)
    verilog = [
        Path(pythondata_cpu_picorv32.data_file("picorv32.v")).read_text(),
        hardware.verilog(CORE),
        f"`define CORE {hardware.module(CORE)}",
        (HERE / "system.v").read_text(),
    ]
    simulator = compile_simulator("\n".join(verilog), "system", HERE / "clock.cpp")
    return [simulator, "+program=program.hex", "+flash=flash.hex"], folder


if __name__ == "__main__":
    command, folder = build(Path(sys.argv[1]))
    sys.exit(subprocess.run(command, cwd=folder, check=False).returncode)
