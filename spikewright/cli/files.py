"""The commands that bring a user's files in and out."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import spikewright
from spikewright.cli.options import (
    DesignName,
    Overrides,
    Overwrite,
    OverwriteFile,
    Plugins,
    RunPath,
)

DesignFile = Annotated[Path, typer.Option("-o", "--output", help="The design file to write.")]
_USUAL_FILE = Path("design.toml")


def init(
    design: DesignName = None,
    output: DesignFile = _USUAL_FILE,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Write a design file to start from, with every key explained."""
    if design and design.lower().endswith(".toml") and not Path(design).exists():
        output = Path(design)  # it names the file to write
        design = None
    loaded = spikewright.load_design(design, overrides or [])
    spikewright.save_design(loaded, output, overwrite=overwrite)
    print(f"Wrote {output}. Edit it, and give it to `spikewright run`.")


def import_(
    file: Annotated[Path, typer.Argument(help="A NIR file of a network with one hidden layer.")],
    output: DesignFile = _USUAL_FILE,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the design file that runs a network trained elsewhere."""
    design = spikewright.import_nir(file, overrides or [])
    spikewright.save_design(design, output, overwrite=overwrite)
    print(f"Wrote {output}. Give it to `spikewright run`.")
    neuron = design.neuron
    print(
        f"NIR does not record these, so check them: data.source = {design.data.source}, "
        f"network.steps = {design.network.steps}, reset = {neuron.reset} ({neuron.reset_timing}), "
        "and rule.input_low and input_high.",
        file=sys.stderr,
    )


def export(
    folder: RunPath,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="[default: DIR/network.nir]")
    ] = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Write a trained run's network as NIR."""
    output = output or folder / "network.nir"
    if left_out := spikewright.export_nir(folder, output, overwrite=overwrite):
        print(f"Warning: NIR cannot express {', '.join(left_out)}.", file=sys.stderr)
    print(output)


COMMANDS = (init, import_, export)
