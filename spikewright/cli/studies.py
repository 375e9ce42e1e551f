"""The commands that go beyond one design."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import spikewright
from spikewright.cli import messages
from spikewright.cli.options import (
    DesignName,
    MemoryPrices,
    Output,
    Overrides,
    Overwrite,
    OverwriteFile,
    Plugins,
)
from spikewright.model.errors import InputError

if TYPE_CHECKING:
    from spikewright.studies.papers.jobs import Effort


def sweep(
    design: DesignName = None,
    output: Output = None,
    overrides: Overrides = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUES", help="Values to try: a,b,c or low:high:step. May be given again."
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(help="Runs of each point.")] = 1,
    trials: Annotated[
        int | None, typer.Option(help="Let Optuna pick this many points. [default: the whole grid]")
    ] = None,
    min_accuracy: Annotated[float | None, typer.Option(help="From 0 to 1.")] = None,
    max_bytes: Annotated[int | None, typer.Option(min=1, help="Of all memories.")] = None,
    board: Annotated[str | None, typer.Option(help="A board that the core must fit.")] = None,
    test: Annotated[
        str, typer.Option(help="More points to score on the test set: such as 3,7 or all.")
    ] = "",
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    overwrite: Overwrite = False,
    plugin: Plugins = None,
) -> None:
    """Vary design keys, and find the Pareto front of accuracy, energy, area and memory."""
    from spikewright.model.design.file import parse_value
    from spikewright.studies.sweeps.space import parse_choices

    words = test.lower().replace(",", " ").split()
    tested = [parse_value(word.lstrip("0") or "0") for word in words]  # files are named as 007
    base = spikewright.load_design(design, overrides or [])
    folder = output or Path("runs") / f"sweep-{base.name}"
    result = spikewright.sweep(
        base,
        parse_choices(vary or []),
        folder,
        seeds=seeds,
        trials=trials,
        min_accuracy=min_accuracy,
        max_bytes=max_bytes,
        board=board,
        test="all" if tested == ["all"] else tested,
        scheduler=scheduler,
        overwrite=overwrite,
    )
    messages.sweep(result, folder)


def mutate(
    output: Annotated[Path, typer.Option("-o", "--output", help="Folder of results.")] = Path(
        "runs/mutate"
    ),
    count: Annotated[int, typer.Option(min=1, max=10_000, help="Faults to inject.")] = 300,
    seed: Annotated[int, typer.Option(min=1, max=2**31 - 1, help="Chooses the faults.")] = 1,
) -> None:
    """Inject faults into the blocks and a small core, and count those that the benches catch."""
    messages.mutants(spikewright.mutate(output, count, seed))


def technology(
    liberty: Annotated[
        Path, typer.Argument(help="A Liberty file, or a folder with SRAM macros too.")
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The .toml file to write.")],
    memory: MemoryPrices = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Make a technology file from a Liberty library, by gate-level simulation."""
    print(spikewright.make_technology(liberty, output, memory=memory, overwrite=overwrite))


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
    from spikewright.studies.papers import reproduce_paper

    if quick and full:
        raise InputError("--quick and --full exclude each other. Choose one.")
    folder = output or Path("runs") / f"reproduce-{paper}"
    effort: Effort = "quick" if quick else "full" if full else "short"
    for table in reproduce_paper(paper, folder, effort, seeds):
        print(table.as_text(), end="\n\n")
    print(f"Page: {folder / 'report.html'}")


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
    from spikewright.steps.embed import embed_images

    arrays = embed_images(source, output, model, size, scale)
    print(f"{output}: " + ", ".join(f"{name} {array.shape}" for name, array in arrays.items()))


def doctor() -> None:
    """Say which tools were found."""
    from spikewright.steps.doctor import examine

    findings = examine()
    for finding in findings:
        absence = "MISSING" if finding.required else "not found"
        print(f"{finding.name:21}{finding.found or f'{absence}: {finding.advice}'}")
    if any(finding.required and not finding.found for finding in findings):
        raise typer.Exit(InputError.exit_status)


COMMANDS = (sweep, technology, mutate, reproduce, embed, doctor)
