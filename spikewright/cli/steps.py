"""The commands from a design to its results."""

from pathlib import Path
from typing import Annotated

import typer

import spikewright
from spikewright.cli import messages
from spikewright.cli.options import (
    Blocks,
    DesignName,
    MemoryPrices,
    Output,
    Overrides,
    Overwrite,
    OverwriteFile,
    Plugins,
    RunPath,
    open_flow,
)


def run(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Train, write Verilog, check it, estimate energy, and report."""
    flow = open_flow(design, output, overrides)
    results = flow.run(overwrite=overwrite)
    messages.training(results["train"])
    if "energy" in results:
        messages.energy(results["energy"])
    print(f"Report: {flow.folder.path / 'report.html'}")
    if "sim" in results:
        messages.simulation(results["sim"], flow.folder.path)


def train(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    reuse: Annotated[
        bool, typer.Option("--reuse", help="Keep the folder's run if it is of this design.")
    ] = False,
    plugin: Plugins = None,
) -> None:
    """Train the golden model, and score it after each task. It resumes if interrupted."""
    messages.training(open_flow(design, output, overrides).train(overwrite=overwrite, reuse=reuse))


def verilog(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    block: Blocks = None,
    plugin: Plugins = None,
) -> None:
    """Write the core with its C header, and one Verilog file for each of its blocks."""
    print(*open_flow(design, output, overrides).verilog(block), sep="\n")


def sim(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    block: Blocks = None,
    rtl: Annotated[
        Path | None, typer.Option(help="Check this Verilog file in place of the generated one.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(min=1, help="Samples to learn, and as many to predict.")
    ] = None,
    simulator: Annotated[
        str, typer.Option(help="For the core: compiled, or cocotb on icarus or verilator.")
    ] = "compiled",
    plugin: Plugins = None,
) -> None:
    """Check the Verilog against the golden model."""
    flow = open_flow(design, output, overrides)
    messages.simulation(flow.sim(block, rtl, samples, simulator.lower()), flow.folder.path)


def formal(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    plugin: Plugins = None,
) -> None:
    """Prove the codec, the top-K invariant and the handshakes."""
    messages.proofs(open_flow(design, output, overrides).formal())


def energy(
    folder: RunPath,
    technology: Annotated[
        str | None,
        typer.Option(help="A shipped name, a technology file, or Liberty. [default: the design's]"),
    ] = None,
    memory: MemoryPrices = None,
    check: Annotated[
        bool, typer.Option("--check", help="Compare with a gate-level simulation. Needs Liberty.")
    ] = False,
    netlist: Annotated[
        Path | None, typer.Option(help="Price this routed netlist. Needs Liberty and --spef.")
    ] = None,
    spef: Annotated[Path | None, typer.Option(help="The extracted wires of --netlist.")] = None,
    process: Annotated[
        str | None, typer.Option(help="A process file that names the pins of its macros.")
    ] = None,
    plugin: Plugins = None,
) -> None:
    """Estimate a trained run's energy, before layout or after it."""
    result = spikewright.estimate_energy(
        folder, technology, memory=memory, check=check, netlist=netlist, spef=spef, process=process
    )
    messages.energy(result)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Trained runs.")],
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="[default: DIR/report.html, or comparison.html]"),
    ] = None,
    overwrite: OverwriteFile = False,
    plugin: Plugins = None,
) -> None:
    """Write a run's results as one HTML page, or several runs side by side."""
    if output and output.suffix.lower() not in (".html", ".htm"):
        output = output / "report.html"
    if len(folders) == 1:
        page = spikewright.write_report(folders[0], output, overwrite=overwrite)
    else:
        page = spikewright.compare_runs(folders, output or "comparison.html", overwrite=overwrite)
    print(f"Report: {page}")


def fpga(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    board: Annotated[str, typer.Option(help="ulx3s-85f or icebreaker.")] = "ulx3s-85f",
    clock_mhz: Annotated[
        int | None, typer.Option(help="[default: the board's fastest that the core meets]")
    ] = None,
    plugin: Plugins = None,
) -> None:
    """Synthesise, place and route the core with a UART bridge, and write a bitstream."""
    flow = open_flow(design, output, overrides)
    messages.bitstream(flow.fpga(board, clock_mhz), flow.folder.path)


def asic(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    pdk: Annotated[
        Path | None, typer.Option(help="The design kit's folder. [default: in PDK_ROOT]")
    ] = None,
    process: Annotated[str, typer.Option(help="A shipped name, or a process file.")] = "ihp-sg13g2",
    until: Annotated[
        str | None,
        typer.Option(help="package, global-route or route. [default: as far as the tools allow]"),
    ] = None,
    block: Annotated[str, typer.Option(help="One block, in place of the core.")] = "core",
    plugin: Plugins = None,
) -> None:
    """Build the memories of SRAM macros, write a package for any flow, and place and route it."""
    flow = open_flow(design, output, overrides)
    messages.layout(flow.asic(pdk, process=process, until=until, block=block), flow.folder.path)


COMMANDS = (run, train, verilog, sim, formal, energy, report, fpga, asic)
