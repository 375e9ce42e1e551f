"""A core compiled by Verilator, as a program that takes commands on its standard input."""

import hashlib
import math
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from amaranth import Shape
from amaranth.lib.wiring import In

from spikewright.hw.export.yosys import workspace
from spikewright.hw.host.links import ByteLink
from spikewright.hw.shell.core import ports_in
from spikewright.model.cache import cache_folder, is_intact, locked, write_entry
from spikewright.model.chunks import chunks
from spikewright.model.errors import CoreError, InputError, ToolError

INSTALL_HINT = "sudo apt-get install verilator g++ make (or: brew install verilator)"
HARNESS = Path(__file__).with_name("harness.cpp")
RULES = Path(__file__).with_name("joined.mk")
_OPTION = ord("O")
_QUEUE = ord("Q")
_DUMP = ord("D")
_INTERRUPT = ord("I")
_QUEUED = 100  # packets, whose results must fit a pipe while we are still writing
_TIMEOUT = 0
_STALLS = 1
MUTATION_BITS = 16
OLDEST_VERSION = 4.038
COCOTB_VERSION = 5.036
_TIMING_VERSION = 5.002  # the first with --no-timing; older ones always ignore delays
_EXITS = {
    3: "the core hung",
    4: "the core broke a handshake",
    5: "the simulation ended early, at $finish or at an assertion whose message is above",
}
_OPTIONS = ["--cc", "--exe", "-O3", "--prefix", "Vtop", "--output-split", "0"]
_OPTIONS += ["--x-initial", "unique", "--x-assign", "unique", "-Wno-fatal", "-Wno-lint"]
_MAKE = ["-f", "Vtop.mk", "-f", RULES.name, "VM_FAST=fast", "VM_SLOW=slow", "PYTHON3=python3"]
_MAKE += ["OPT_FAST=-O1", "OPT_GLOBAL=-O1"]


def _number(version: str) -> float:
    """The 5.006 of "Verilator 5.006 2023-01-22". A build that gives none counts as new."""
    found = re.match(r"Verilator (\d+\.\d+)", version)
    return float(found[1]) if found else math.inf


def require_verilator(*, for_cocotb: bool = False) -> str:
    """The line that `verilator --version` prints.

    Raises `InputError` if Verilator, make or g++ is missing, or if Verilator is too old. With
    `for_cocotb`, it must be new enough for cocotb too.
    """
    if not (shutil.which("verilator") and shutil.which("make") and shutil.which("g++")):
        raise InputError(f"Verilator, make or g++ was not found. Install it with: {INSTALL_HINT}")
    try:
        version = subprocess.check_output(["verilator", "--version"], text=True).strip()
    except subprocess.CalledProcessError:
        raise ToolError(f"Verilator does not start. Install it again: {INSTALL_HINT}") from None
    if _number(version) < OLDEST_VERSION:
        raise InputError(
            f"Spikewright needs Verilator {OLDEST_VERSION} or later, and this is {version}. "
            "Install a newer one with: conda install -c conda-forge verilator"
        )
    if for_cocotb and _number(version) < COCOTB_VERSION:
        raise InputError(
            f"cocotb needs Verilator {COCOTB_VERSION} or later, and this is {version}. Install "
            "conda-forge's, or use --simulator icarus."
        )
    return version


def _build_step(command: list[str], folder: Path) -> None:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode and re.search(r"^%Error\S* top\.v:", done.stderr, re.MULTILINE):
        raise CoreError(f"Verilator cannot compile it: {done.stderr.strip()[:400]}")
    if done.returncode:
        raise ToolError(f"{command[0]} failed: {done.stderr.strip()[-400:]}")


def _cache_path(*inputs: str) -> Path:
    key = hashlib.sha256("\0".join([*inputs, *_OPTIONS, *_MAKE]).encode())
    return cache_folder() / "verilator" / key.hexdigest()


def _build(verilog: str, top: str, source: str, defines: tuple[str, ...], version: str) -> bytes:
    flags = [word for name in defines for word in ("-CFLAGS", f"-D{name}")]
    if _number(version) >= _TIMING_VERSION:
        flags.append("--no-timing")
    with workspace({"top.v": verilog, "harness.cpp": source}) as folder:
        command = ["verilator", *_OPTIONS, *flags, "--top-module", top, "top.v", "harness.cpp"]
        _build_step(command, folder)
        objects = folder / "obj_dir"
        shutil.copy(RULES, objects)
        # Verilator's own library is the same for every design, and takes half of a small build.
        library = _cache_path("library", version)
        for path in filter(is_intact, library.glob("verilated*.o")):
            shutil.copy(path, objects)
        _build_step(["make", "-j", str(os.process_cpu_count()), *_MAKE], objects)
        for path in objects.glob("verilated*.o"):
            write_entry(library / path.name, path.read_bytes())
        return (objects / "Vtop").read_bytes()


def compile_simulator(verilog: str, top: str, harness: Path, defines: tuple[str, ...] = ()) -> Path:
    """A program that simulates the module `top` of `verilog`, cached by all that goes into it.

    `harness` is the C++ file with its `main`, which is compiled with the macros in `defines`.
    """
    version = require_verilator()
    source = harness.read_text()
    program = _cache_path(verilog, source, RULES.read_text(), top, *defines, version)
    with locked(program.name):
        if not (is_intact(program) and os.access(program, os.X_OK)):
            write_entry(program, _build(verilog, top, source, defines, version), executable=True)
    return program


def compile_core(verilog: str, top: str, *, mutable: bool = False) -> Path:
    """A program for `Simulator`, of the core `top`. A `mutable` core has the input `mutation`.

    Verilator runs all logic behind an input on every change of the clock. Holding the inputs in
    registers spares two thirds of its work.
    """
    members = ports_in(verilog).items()
    ports = {name: (Shape.cast(port.shape).width, port.flow == In) for name, port in members}
    ports |= {"rst": (1, True)} | ({"mutation": (MUTATION_BITS, True)} if mutable else {})
    lines = [f"module harness(clk, apply, {', '.join(ports)});", "input clk, apply;"]
    for name, (width, is_input) in ports.items():
        lines.append(f"{'input' if is_input else 'output'} [{width - 1}:0] {name};")
        if is_input:
            lines.append(f"reg [{width - 1}:0] {name}_; always @(posedge apply) {name}_ <= {name};")
    wires = ", ".join(f".{name}({name}{'_' * is_input})" for name, (_, is_input) in ports.items())
    lines += [f"{top} core(.clk(clk), {wires});", "endmodule"]
    defines = ("MUTATION",) * mutable + ("WIDE_INPUT",) * ("s_axis_tkeep" in ports)
    return compile_simulator("\n".join([verilog, *lines]), "harness", HARNESS, defines)


class _Pipes:
    def __init__(self, program: Path, environment: dict[str, str]) -> None:
        self._process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | environment
        )

    def _ended(self) -> CoreError | ToolError:
        status = self._process.wait()
        if status == -signal.SIGKILL:
            return ToolError("The simulator was killed, perhaps for lack of memory. Free some.")
        return CoreError(_EXITS.get(status, "the simulation ended early"))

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
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(BrokenPipeError):
                pipe.close()


class Simulator(ByteLink):
    """A running program from `compile_core`, whose environment gets these variables."""

    takes_dumps = True
    sees_interrupt = True

    def __init__(self, program: Path, **environment: str) -> None:
        super().__init__(_Pipes(program, environment))
        self._stall_percent = 0

    def send_all(self, packets: Sequence[bytes]) -> Iterator[int]:
        """The result of each packet. They follow each other with no gap."""
        for rows in chunks(len(packets), _QUEUED):
            queue = packets[rows]
            body = b"".join(len(packet).to_bytes(4, "little") + packet for packet in queue)
            reply = self.exchange(_QUEUE, 0, len(queue), body, 4 * len(queue))
            yield from np.frombuffer(reply, "<u4").tolist()

    def send(self, packet: bytes) -> int:
        """The result of a packet, of any length."""
        return next(self.send_all([packet]))

    def take_dump(self, size: int) -> bytes:
        """The stream of state that the core is sending, which has this many bytes."""
        return self.exchange(_DUMP, 0, 0, (size // 4).to_bytes(4, "little"), size)

    def wait_for_interrupt(self, cycles: int) -> bool:
        """Whether `irq` is high, now or within this many cycles."""
        return bool(self.exchange(_INTERRUPT, 0, cycles, b"", 1)[0])

    def clock(self) -> int:
        """The cycles simulated so far."""
        return self._set(_STALLS, self._stall_percent)

    def _set(self, option: int, value: int) -> int:
        return int.from_bytes(self.exchange(_OPTION, option, value, b"", 8), "little")

    def set_timeout(self, cycles: int) -> None:
        """A longer wait for one handshake is a hang."""
        self._set(_TIMEOUT, min(cycles // 256 + 4, (1 << 24) - 1))

    def stall(self, percent: int) -> None:
        """Make both ends of each stream idle in this share of the cycles."""
        self._stall_percent = percent
        self._set(_STALLS, percent)
