"""The Verilog in a run's folder, which the user may edit."""

import logging
from pathlib import Path

from amaranth.lib.wiring import In

from spikewright.hw.export.constraints import timing_constraints
from spikewright.hw.export.fusesoc import core_file
from spikewright.hw.hardware import CORE, Hardware
from spikewright.hw.shell.core import input_bytes, ports_of
from spikewright.hw.shell.manual import c_header, register_page
from spikewright.model.errors import InputError
from spikewright.model.training.scenario import Scenario
from spikewright.progress import for_each
from spikewright.runs.owned_files import digest_content, digest_file
from spikewright.runs.provenance import check_free_for, read_run_of
from spikewright.runs.results import REPORT, RunFolder

RTL_BYTES_LIMIT = 1 << 28
log = logging.getLogger(__name__)


def read_verilog(path: Path) -> str:
    """The text of a user's Verilog file."""
    if path.stat().st_size > RTL_BYTES_LIMIT:
        raise InputError(f"{path} is over 256 MiB, the limit for Verilog. Is it the right file?")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _companions(hardware: Hardware) -> dict[str, str]:
    """The files that go with the core's Verilog."""
    module = hardware.module(CORE)
    ports = ports_of(input_bytes(hardware.network))
    inputs = ["rst", *(f"{name}*" for name, port in ports.items() if port.flow == In)]
    return {
        f"{module}.h": c_header(hardware.network, hardware.schedule),
        f"{module}.md": register_page(hardware.network, hardware.schedule),
        f"{module}.sdc": timing_constraints(hardware.network.design.energy.clock_mhz, inputs),
        f"{module}.core": core_file(module),
    }


def write_verilog(
    hardware: Hardware,
    scenario: Scenario,
    folder: RunFolder,
    blocks: list[str] | None = None,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Write each block, and with the core its C header, registers, constraints and package.

    An edited file stays as it is, if the design still gives the text that was edited. If the design
    now gives another, that is refused; or, with `overwrite`, the edited file is renamed.
    """
    names = hardware.choose_blocks(blocks)
    texts = for_each("Writing Verilog", names, lambda name, _: hardware.verilog(name))
    files = {f"{hardware.module(name)}.v": text for name, text in texts.items()}
    if CORE in names:
        files |= _companions(hardware)
    check_free_for(folder, scenario, *files)
    written = folder.written()
    paths = [folder.path / name for name in files]
    replaced = []
    for path in paths:
        digest = digest_content(files[path.name])
        if digest_file(path) in (None, digest):
            continue
        if written.get(path.name) == digest:
            log.info("%s has been edited, and stays. Delete it to get a fresh one.", path)
            del files[path.name]
        else:
            replaced.append(path.name)
    folder.check_replaceable(*replaced, overwrite=overwrite)
    folder.put(files, [REPORT] if replaced else [])
    return paths


def holds_users_verilog(hardware: Hardware, folder: RunFolder) -> bool:
    """Whether the file of any block in the folder may be other than Spikewright wrote it."""
    written = folder.written()
    files = [f"{hardware.module(name)}.v" for name in hardware.choose_blocks()]
    return any(folder.status(file, written) not in ("absent", "ours") for file in files)


def choose_verilog(
    hardware: Hardware, scenario: Scenario, folder: RunFolder, blocks: list[str]
) -> dict[str, str]:
    """The text of each of these blocks that the folder holds for this design.

    A file that an earlier design left, and nobody has edited, is first brought up to date.
    """
    paths = {name: folder.path / f"{hardware.module(name)}.v" for name in blocks}
    paths = {name: path for name, path in paths.items() if path.exists()}
    if folder.read_any("train") and not read_run_of(folder, scenario):
        return {}  # they are the files of the run that is in the folder
    for name, path in paths.items():
        if read_verilog(path) == hardware.verilog(name):
            continue
        if folder.status(path.name) == "ours":
            write_verilog(hardware, scenario, folder, [name])
        else:
            log.info("Checking %s as it is, with its edits.", path)
    return {name: read_verilog(path) for name, path in paths.items()}
