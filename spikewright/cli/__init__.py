"""The command line. Heavy modules are imported inside the commands, so that --help is instant."""

import logging
import sys
from typing import Annotated

import typer

from spikewright.cli import files, life, steps, studies
from spikewright.model.errors import InputError, SpikewrightError

app = typer.Typer(
    help="Co-design of spiking networks that keep learning on a chip.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (*steps.COMMANDS, *life.COMMANDS, *files.COMMANDS, *studies.COMMANDS):
    app.command(command.__name__.strip("_"))(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"spikewright {version('spikewright')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """The options that come before any command."""


def main() -> None:
    """Run the command in `sys.argv`. An error becomes one message and its exit status."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("spikewright").setLevel(logging.INFO)
    status = InputError.exit_status
    try:
        app()
    except SpikewrightError as error:
        message = str(error)
        status = error.exit_status
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        message = f"{where}{error.strerror or error}. Check the path, its permissions and the disk."
    except MemoryError:
        message = "Out of memory. Use fewer neurons, or less data."
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)
