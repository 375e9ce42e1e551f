"""The report of one run, and that of several side by side."""

import logging
from collections.abc import Sequence
from pathlib import Path

from spikewright.energy.estimate import KINDS
from spikewright.model.design.file import design_to_toml, flatten_keys
from spikewright.model.errors import InputError
from spikewright.report import plots, score_plots
from spikewright.report.html import render
from spikewright.report.run import Run, read_later_life
from spikewright.runs.owned_files import write_output
from spikewright.runs.results import LIFE, REPORT, RunFolder

RUNS_LIMIT = 24


def _render_run(folder: str | Path, *, warn: bool = True) -> str:
    owned = RunFolder(folder)
    design, trained = owned.read_origin()
    life, evaluation, notes = read_later_life(owned)
    later = {"life": life, "evaluation": evaluation, "score_plots": score_plots}
    if not trained:
        return render("checkpoint.html", design=design, outdated=notes, **later)
    run = Run.read(folder)
    run.outdated[:0] = notes
    for note in run.outdated if warn else ():
        logging.getLogger(__name__).warning("%s", note)
    return render(
        "run.html",
        **vars(run),
        by_kind=run.by_kind,
        saturations=run.saturations,
        hashes=run.hashes,
        kinds=KINDS,
        design_text=design_to_toml(run.design),
        plots=plots,
        **later,
    )


def draw_figures(folder: str | Path) -> None:
    """Draw a run's figures ahead of time, which is most of the work of `write_report`."""
    _render_run(folder, warn=False)


def write_report(
    folder: str | Path, output: str | Path | None = None, *, overwrite: bool = False
) -> Path:
    """Write a run's results as one HTML page, by default `report.html` in its folder.

    A result that does not hold for what is in the folder now is left out, and the page says so.
    `overwrite` allows a file that is not ours to be in the way.
    """
    page = _render_run(folder)
    usual = Path(folder) / REPORT
    if output and Path(output).resolve() != usual.resolve():
        write_output(Path(output), page, overwrite=overwrite)
    else:
        owned = RunFolder(folder)
        owned.check_replaceable(REPORT, overwrite=overwrite)
        owned.put({REPORT: page})
    return Path(output or usual)


def compare_runs(
    folders: Sequence[str | Path],
    output: str | Path = "comparison.html",
    *,
    overwrite: bool = False,
) -> Path:
    """Write several runs side by side as one HTML page. `overwrite` is as for `write_report`."""
    if not 1 <= len(folders) <= RUNS_LIMIT:
        raise InputError(f"A comparison takes 1 to {RUNS_LIMIT} runs. For more, use `sweep`.")
    runs = [Run.read(folder) for folder in folders]
    for folder, run in zip(folders, runs, strict=True):
        if (Path(folder) / LIFE).exists() and not run.is_trained_state:
            raise InputError(
                f"{folder} has learned or forgotten since training, so it has no accuracy or "
                "energy to compare. Leave it out, and score it with `evaluate`."
            )
        if not run.is_trained_state:
            raise InputError(f"{folder}: {run.outdated[-1]} Train it again, or leave it out.")
    titles = [run.title for run in runs]
    titles = [
        f"{title} ({n})" if titles.count(title) > 1 else title for n, title in enumerate(titles, 1)
    ]
    keys = [flatten_keys(run.design.model_dump(mode="json")) for run in runs]
    shared = [name for name in keys[0] if all(name in own for own in keys)]
    differing = {
        name: [own[name] for own in keys]
        for name in shared
        if len({str(own[name]) for own in keys}) > 1
    }
    page = render(
        "comparison.html", runs=runs, titles=titles, differing=differing, kinds=KINDS, plots=plots
    )
    write_output(Path(output), page, overwrite=overwrite)
    return Path(output)
