"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from spikewright.flow import Flow


def _load_plugins(paths: list[Path] | None) -> None:
    from spikewright.model.design.registry import run_plugin

    for path in paths or []:
        run_plugin(path)


DesignName = Annotated[
    str | None, typer.Argument(metavar="[DESIGN]", help="A preset's name, or a TOML file.")
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", help="Folder of results. [default: runs/NAME]")
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a design key.")
]
Blocks = Annotated[
    list[str] | None, typer.Option("--block", help="Only this block. May be given again.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what another design left.")]
OverwriteFile = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file that Spikewright did not write.")
]
RunPath = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a trained run.")]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", callback=_load_plugins, help="A Python file that registers a rule or stage."
    ),
]
MemoryPrices = Annotated[
    str | None,
    typer.Option("--memory", help="Another technology, or SRAM macros, for the memories."),
]


def open_flow(design: str | None, output: Path | None, overrides: list[str] | None) -> Flow:
    """The flow of a command's `DESIGN`, `-o` and `--set`. The folder defaults to `runs/NAME`."""
    from spikewright.flow import Flow
    from spikewright.model.design.file import load_design

    loaded = load_design(design, overrides or [])
    return Flow(loaded, output or Path("runs") / loaded.name)
