"""The commands that bring a user's files in and out."""

import sys
from pathlib import Path
from typing import Annotated, Any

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
_FRAMEWORKS = "snntorch, norse, sinabs, rockpool, spikingjelly or nir"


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
    file: Annotated[Path, typer.Argument(help="A trained spiking network, as NIR.")],
    output: DesignFile = _USUAL_FILE,
    framework: Annotated[
        str, typer.Option("--from", metavar="FRAMEWORK", help=f"What wrote it: {_FRAMEWORKS}.")
    ] = "auto",
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the design file that runs a network trained elsewhere."""
    design = spikewright.import_nir(file, overrides or [], framework)
    spikewright.save_design(design, output, overwrite=overwrite)
    print(f"Wrote {output}. Give it to `spikewright run`.")
    print(
        f"NIR does not record these, so check them: data.source = {design.data.source}, "
        "network.steps, rule.reset and reset_timing, and rule.input_low and input_high.",
        file=sys.stderr,
    )


def export(
    folder: RunPath,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="[default: DIR/network.nir]")
    ] = None,
    framework: Annotated[
        str,
        typer.Option("--to", "--for", metavar="FRAMEWORK", help=f"What loads it: {_FRAMEWORKS}."),
    ] = "snntorch",
    overwrite: OverwriteFile = False,
) -> None:
    """Write a trained run's network as NIR."""
    output = output or folder / "network.nir"
    if left_out := spikewright.export_nir(folder, output, framework, overwrite=overwrite):
        print(
            f"Warning: NIR cannot express {', '.join(left_out)}. Set those of the "
            f"neurons by hand in {framework}.",
            file=sys.stderr,
        )
    print(output)


def pretrain(
    design: DesignName = None,
    output: Annotated[Path, typer.Option("-o", "--output", help="The NIR file to write.")] = Path(
        "backbone.nir"
    ),
    overrides: Overrides = None,
    epochs: Annotated[
        float | None, typer.Option(help="Passes over the data. [default: up to 64]")
    ] = None,
    width: Annotated[int, typer.Option(help="Channels of the widest convolution.")] = 64,
    features: Annotated[int, typer.Option(help="Neurons of the backbone's last layer.")] = 128,
    turns: Annotated[
        bool, typer.Option(help="Take turned and mirrored images for further classes.")
    ] = True,
    plugin: Plugins = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Train a backbone on a design's data, and write it as NIR."""
    from spikewright.model.design.file import given_keys

    keys = given_keys(overrides or []) | {"backbone.file": output}
    options: dict[str, Any] = {"width": width, "features": features, "turns": turns}
    accuracy = spikewright.pretrain(
        spikewright.load_design(design, keys), output, epochs=epochs, overwrite=overwrite, **options
    )
    print(f"With its own classifier, it scores {accuracy:.1%} on the test data, in integers.")
    print(f"Wrote {output}. Give it to a design as backbone.file.")


COMMANDS = (init, import_, export, pretrain)
