"""The command line. Heavy modules are imported inside the commands, so that --help is instant."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from spikewright.model.errors import InputError
from spikewright.units import energy_text, with_prefix

if TYPE_CHECKING:
    from spikewright.flow import Flow
    from spikewright.reproduce.jobs import Effort

FAILED_CHECK, BAD_INPUT = 1, 2

app = typer.Typer(
    help="Co-design of spiking networks that keep learning on a chip.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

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
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a finished run of another design.")
]
RunPath = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a trained run.")]


def _open_flow(design: str | None, output: Path | None, overrides: list[str] | None) -> "Flow":
    from spikewright.flow import Flow
    from spikewright.model.design_file import load_design

    loaded = load_design(design, overrides or [])
    return Flow(loaded, output or Path("runs") / loaded.name)


def _print_training(result: dict[str, Any]) -> None:
    print(
        f"Accuracy {result['accuracy']:.2%} on {result['test_samples']:,} samples, forgetting "
        f"{100 * result['forgetting']:.1f} points, state {with_prefix(result['state_bytes'], 'B')}"
    )
    for warning in result["warnings"]:
        print(f"Warning: {warning}", file=sys.stderr)


def _print_simulation(result: dict[str, Any], folder: Path) -> None:
    for name, check in result["blocks"].items():
        if not check["passed"]:
            waveform = f". Waveform: {folder / check['waveform']}" if check["waveform"] else ""
            print(f"FAILED {name}: {check['failure']}{waveform}")
    if not result["passed"]:
        raise typer.Exit(FAILED_CHECK)
    blocks = list(result["blocks"])
    subject = blocks[0] if len(blocks) == 1 else f"{len(blocks)} blocks"
    print(f"Verilog equals the model in {result['comparisons']:,} comparisons of {subject}")


def _print_energy(result: dict[str, Any]) -> None:
    print(
        f"Estimated energy a sample under {result['technology']}: "
        f"learning {energy_text(result['train_pj_per_sample'])}, "
        f"inference {energy_text(result['inference_pj_per_sample'])}"
    )


@app.command()
def run(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
) -> None:
    """Train, write Verilog, check it, estimate energy, and report."""
    flow = _open_flow(design, output, overrides)
    results = flow.run(overwrite=overwrite)
    _print_training(results["train"])
    if "energy" in results:
        _print_energy(results["energy"])
    print(f"Report: {flow.folder.path / 'report.html'}")
    if "sim" in results:
        _print_simulation(results["sim"], flow.folder.path)


@app.command()
def train(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    reuse: Annotated[
        bool, typer.Option("--reuse", help="Keep the folder's run if it is of this design.")
    ] = False,
) -> None:
    """Train the golden model, and score it after each task."""
    flow = _open_flow(design, output, overrides)
    _print_training(flow.train(overwrite=overwrite, reuse=reuse))


@app.command()
def verilog(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    block: Blocks = None,
) -> None:
    """Write one Verilog file for each block."""
    print(*_open_flow(design, output, overrides).verilog(block), sep="\n")


@app.command()
def sim(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    block: Blocks = None,
    rtl: Annotated[
        Path | None, typer.Option(help="Check this Verilog file in place of the generated one.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(min=1, help="Training samples to record stimulus from.")
    ] = None,
) -> None:
    """Check the Verilog against the golden model with cocotb."""
    flow = _open_flow(design, output, overrides)
    _print_simulation(flow.sim(block, rtl, samples), flow.folder.path)


@app.command()
def energy(
    folder: RunPath,
    technology: Annotated[
        str | None, typer.Option(help="A shipped name or a file. [default: the design's]")
    ] = None,
) -> None:
    """Estimate a trained run's energy."""
    from spikewright.flow import estimate_energy

    _print_energy(estimate_energy(folder, technology))


@app.command()
def report(folder: RunPath) -> None:
    """Write a run's results as one HTML page."""
    from spikewright.report.page import write_report

    print(f"Report: {write_report(folder)}")


@app.command()
def reproduce(
    paper: Annotated[
        str, typer.Argument(metavar="PAPER", help="positcl, sa-snn, or our own selective.")
    ],
    output: Output = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A few minutes on little data: a check, not a result.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="SA-SNN's own 20,000 batches a task. It takes days.")
    ] = False,
    seeds: Annotated[int | None, typer.Option(min=1, max=100, help="Runs of each design.")] = None,
) -> None:
    """Regenerate a paper's tables and figures beside ours. It resumes if interrupted."""
    from spikewright.reproduce import reproduce_paper

    if quick and full:
        raise InputError("--quick and --full exclude each other. Choose one.")
    folder = output or Path("runs") / f"reproduce-{paper}"
    effort: Effort = "quick" if quick else "full" if full else "short"
    for table in reproduce_paper(paper, folder, effort, seeds):
        print(table.as_text(), end="\n\n")
    print(f"Page: {folder / 'report.html'}")


@app.command()
def embed(
    source: Annotated[
        Path, typer.Argument(help="CIFAR's .bin files, or one folder of images for each class.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The .npz file to write.")],
    model: Annotated[
        str, typer.Option(help="A Hugging Face vision model, by name or folder.")
    ] = "facebook/dinov2-small",
    size: Annotated[
        int | None,
        typer.Option(min=14, max=2048, help="Image side. [default: 98, or another model's own]"),
    ] = None,
    scale: Annotated[float, typer.Option(help="Features are stored times this, in 8 bits.")] = 8,
) -> None:
    """Turn images into frozen features that a design can learn from."""
    from spikewright.embed import embed_images

    arrays = embed_images(source, output, model, size, scale)
    print(f"{output}: " + ", ".join(f"{name} {array.shape}" for name, array in arrays.items()))


@app.command()
def doctor() -> None:
    """Say which tools were found."""
    from spikewright.doctor import examine

    findings = examine()
    for finding in findings:
        absence = "MISSING" if finding.required else "not found"
        print(f"{finding.name:18}{finding.found or f'{absence}: {finding.advice}'}")
    if any(finding.required and not finding.found for finding in findings):
        raise typer.Exit(BAD_INPUT)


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
