"""The command line. Heavy modules are imported inside the commands, so that --help is instant."""

import logging
import sys

import typer

from spikewright.cli import files, steps, studies
from spikewright.cli.options import BAD_INPUT
from spikewright.model.errors import InputError

app = typer.Typer(
    help="Co-design of spiking networks that keep learning on a chip.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(files.init, steps.run, steps.train, steps.verilog, steps.sim, steps.formal, steps.energy),
    *(steps.report, steps.fpga, files.predict, studies.sweep, files.import_, files.export),
    *(studies.technology, studies.mutate, studies.reproduce, studies.embed, studies.doctor),
):
    app.command(command.__name__.strip("_"))(command)


def main() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("spikewright").setLevel(logging.INFO)
    try:
        app()
    except InputError as error:
        message = str(error)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        message = f"{where}{error.strerror or error}. Check the path, its permissions and the disk."
    except MemoryError:
        message = "Out of memory. Use fewer neurons, or less data."
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)
