"""cocotb's runners, made to end in time, to print nothing, and to ignore a user's own settings.

The runners have no option for these, so the classes here override a few of their methods.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, TextIO

from cocotb_tools import runner

from spikewright.model.errors import InputError


class BenchRunner(runner.Runner):
    """A runner that raises `subprocess.TimeoutExpired` if a command takes over `seconds`."""

    build_options: ClassVar[tuple[str, ...]] = ()
    run_options: ClassVar[tuple[str, ...]] = ()
    # Otherwise WAVES or GUI in the environment would add SystemVerilog, or open a viewer.
    waves = property(lambda self: False, lambda self, _: None)
    gui = waves

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds
        self.log = logging.Logger(__name__)
        self.log.disabled = True

    def _set_env_common(self) -> None:
        try:
            super()._set_env_common()
        except ValueError:
            raise InputError(
                "cocotb needs Python's shared library. Install libpython3 or python3-dev."
            ) from None
        self.env = {key: value for key, value in self.env.items() if not key.startswith("COCOTB_")}
        self.env |= {
            # The bench runs in another folder, where a relative path would mean something else.
            "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path),
            "COCOTB_REWRITE_ASSERTION_FILES": "",
            "MAKEFLAGS": "PYTHON3=python3",  # conda-forge's Verilator names a Python that is gone
        }

    def _execute_cmds(
        self, cmds: Sequence[list[str]], cwd: runner.PathLike, stdout: TextIO | None = None
    ) -> None:
        for command in cmds:
            subprocess.run(
                command,
                cwd=cwd,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.STDOUT,
                timeout=self.seconds,
                check=True,
            )


class IcarusRunner(BenchRunner, runner.Icarus):
    """For Verilog-2005 on Icarus Verilog. A `$dumpvars` in the sources writes a VCD file."""

    # Under -g2012, Icarus 11 leaves the outputs of `always @*` at X until an input changes.
    build_options = ("-g2005",)
    run_options = ("-n",)  # $stop ends the run, and does not open a prompt

    def _test_command(self) -> list[list[str]]:
        # cocotb offers only FST or no waveform at all.
        return [[word for word in each if word != "-none"] for each in super()._test_command()]


class VerilatorRunner(BenchRunner, runner.Verilator):
    """For Verilator 5.036 or later."""

    build_options = ("-Wno-fatal", "-Wno-lint")


RUNNERS: dict[str, type[IcarusRunner | VerilatorRunner]] = {
    "icarus": IcarusRunner,
    "verilator": VerilatorRunner,
}
