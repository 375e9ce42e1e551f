"""A core compiled by Verilator, as a program that takes commands on its standard input."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from amaranth import Shape
from amaranth.lib.wiring import In

from spikewright.hw.core.core import PORTS
from spikewright.hw.yosys import workspace
from spikewright.model.errors import InputError
from spikewright.model.files import cache_folder, write_atomically
from spikewright.sim.links import ByteLink, CoreError

INSTALL_HINT = "sudo apt-get install verilator g++ make (or: brew install verilator)"
HARNESS = Path(__file__).with_name("harness.cpp")
_OPTION, _PATIENCE, _STALLS = ord("O"), 0, 1
MUTATION_BITS = 16
COCOTB_VERSION = 5.036
_EXITS = {3: "the core hung", 4: "the core broke a handshake"}
_OPTIONS = ["--cc", "--exe", "-O3", "--no-timing", "--prefix", "Vtop", "--output-split", "0"]
_OPTIONS += ["--x-initial", "unique", "--x-assign", "unique", "-Wno-fatal", "-Wno-lint"]
_MAKE = ["-f", "Vtop.mk", "OPT_FAST=-O1", "OPT_GLOBAL=-O0", "PYTHON3=python3"]


def require_verilator(*, for_cocotb: bool = False) -> str:
    """Its version."""
    if not (shutil.which("verilator") and shutil.which("make") and shutil.which("g++")):
        raise InputError(f"Verilator, make or g++ was not found. Install it with: {INSTALL_HINT}")
    version = subprocess.check_output(["verilator", "--version"], text=True).strip()
    if for_cocotb and float(version.split()[1]) < COCOTB_VERSION:
        raise InputError(
            f"cocotb needs Verilator {COCOTB_VERSION} or later, and this is {version}. Install "
            "conda-forge's, or use --simulator icarus."
        )
    return version


def _build_step(command: list[str], folder: Path) -> None:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise CoreError(f"Verilator cannot compile it: {done.stderr.strip()[:400]}")


def _cache_path(*inputs: str) -> Path:
    key = hashlib.sha256("\0".join([*inputs, require_verilator(), *_OPTIONS, *_MAKE]).encode())
    return cache_folder() / "verilator" / key.hexdigest()


def compile_simulator(verilog: str, top: str, harness: Path, defines: tuple[str, ...] = ()) -> Path:
    """The program is cached by everything that goes into it."""
    source = harness.read_text()
    if (program := _cache_path(verilog, source, top, *defines)).exists():
        return program
    flags = [word for name in defines for word in ("-CFLAGS", f"-D{name}")]
    with workspace({"top.v": verilog, "harness.cpp": source}) as folder:
        command = ["verilator", *_OPTIONS, *flags, "--top-module", top, "top.v", "harness.cpp"]
        _build_step(command, folder)
        # Verilator's own library is the same for every design, and takes half of a small build.
        library, objects = _cache_path("library"), folder / "obj_dir"
        for path in library.glob("verilated*.o"):
            shutil.copy(path, objects)
        _build_step(["make", "-j", str(os.cpu_count()), *_MAKE], objects)
        for path in objects.glob("verilated*.o"):
            write_atomically(library / path.name, path.read_bytes())
        write_atomically(program, (objects / "Vtop").read_bytes(), executable=True)
    return program


def compile_core(verilog: str, top: str, *, mutable: bool = False) -> Path:
    """A mutable core has one more input, `mutation`.

    Verilator runs all logic behind an input on every change of the clock. Holding the inputs in
    registers spares two thirds of its work.
    """
    ports = {name: (Shape.cast(port.shape).width, port.flow == In) for name, port in PORTS.items()}
    ports |= {"rst": (1, True)} | ({"mutation": (MUTATION_BITS, True)} if mutable else {})
    lines = [f"module harness(clk, apply, {', '.join(ports)});", "input clk, apply;"]
    for name, (width, is_input) in ports.items():
        lines.append(f"{'input' if is_input else 'output'} [{width - 1}:0] {name};")
        if is_input:
            lines.append(f"reg [{width - 1}:0] {name}_; always @(posedge apply) {name}_ <= {name};")
    wires = ", ".join(f".{name}({name}{'_' * is_input})" for name, (_, is_input) in ports.items())
    lines += [f"{top} core(.clk(clk), {wires});", "endmodule"]
    return compile_simulator(
        "\n".join([verilog, *lines]), "harness", HARNESS, ("MUTATION",) * mutable
    )


class _Pipes:
    def __init__(self, program: Path, environment: dict[str, str]) -> None:
        self._process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | environment
        )

    def _ended(self) -> CoreError:
        return CoreError(_EXITS.get(self._process.wait(), "the simulation ended early"))

    def write(self, data: bytes) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(data)
            self._process.stdin.flush()
        except BrokenPipeError:
            raise self._ended() from None

    def read(self, size: int) -> bytes:
        assert self._process.stdout
        if len(reply := self._process.stdout.read(size)) < size:
            raise self._ended()
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()


class Simulator(ByteLink):
    def __init__(self, program: Path, **environment: str) -> None:
        super().__init__(_Pipes(program, environment))

    def _set(self, option: int, value: int) -> int:
        return int.from_bytes(self.exchange(_OPTION, option, value, b"", 8), "little")

    def be_patient_for(self, cycles: int) -> None:
        self._set(_PATIENCE, min(cycles // 256 + 4, (1 << 24) - 1))

    def stall(self, percent: int = 0) -> int:
        """Make both ends of each stream idle this often. Returns the cycles simulated so far."""
        return self._set(_STALLS, percent)
