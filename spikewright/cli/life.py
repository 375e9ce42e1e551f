"""The commands for a trained network."""

from pathlib import Path
from typing import Annotated

import typer

import spikewright
from spikewright.cli.options import OverwriteFile, Plugins
from spikewright.model.errors import InputError


def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A trained run, or a checkpoint.")],
    samples: Annotated[Path, typer.Argument(help=".npy, .npz, a table, or images.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="A .npy or .csv file. [default: print]")
    ] = None,
    on: Annotated[str, typer.Option(help="model, simulator, or a board's serial port.")] = "model",
    overwrite: OverwriteFile = False,
    plugin: Plugins = None,
) -> None:
    """Classify new samples with a trained run."""
    from spikewright.steps.predict import save_labels

    if output and (
        output.suffix.lower() not in (".npy", ".csv") or output.resolve() == samples.resolve()
    ):
        raise InputError(
            f"{output} cannot take the labels. Name a .npy or .csv file other than the samples'."
        )
    labels = spikewright.predict(folder, samples, on)
    if output:
        save_labels(labels, output, overwrite=overwrite)
    else:
        print(*labels, sep="\n")


COMMANDS = (predict,)
