"""Networks in and out as NIR."""

import logging
from pathlib import Path
from typing import Any

from spikewright.model.data.dataset import Dataset
from spikewright.model.data.sources import load_dataset
from spikewright.model.design.design import Design
from spikewright.model.design.file import Overrides, given_keys, load_design, revise_design
from spikewright.model.design.layer_keys import Firing
from spikewright.model.errors import InputError
from spikewright.model.network import load_checkpoint
from spikewright.model.stages.frozen.lowering import input_grid
from spikewright.model.stages.frozen.plan import firing_of
from spikewright.model.stages.frozen.source import OtherDataError, Source
from spikewright.model.training.exporting import export_network
from spikewright.model.training.frozen_check import check_import, widen_recurrent
from spikewright.model.training.frozen_layers import describe, is_unrolled
from spikewright.model.training.scenario import build_scenario
from spikewright.progress import show_progress
from spikewright.runs.owned_files import write_output
from spikewright.runs.results import CHECKPOINT, RunFolder

log = logging.getLogger(__name__)


def _with_conventions(design: Design, source: Source) -> Design:
    """The design with all that its framework implies written out, for the user to check."""
    rule: Any = design.rule
    keys = source.settle(rule)
    source.layers(keys)  # finds what is wrong with the file, whatever the data
    values = keys.model_dump(mode="json") | firing_of(keys, Firing()).model_dump()
    return revise_design(design, {"rule": values})


def _steps_for(design: Design, source: Source, dataset: Dataset) -> int:
    """Those in the file's notes; else one for each frame of a raster; else the preset's."""
    first = dataset.train.features[0]
    is_raster = dataset.is_raster or design.data.layout == "raster"
    is_stepped = is_raster and not is_unrolled(input_grid(source.chain), len(first), first[0].size)
    return int(
        source.notes.get("network.steps", len(first) if is_stepped else design.network.steps)
    )


def import_nir(file: str | Path, overrides: Overrides = (), framework: str = "auto") -> Design:
    """The design that runs a NIR file's network, checked against the same network in floats.

    Args:
        file: The network.
        overrides: The data that it was trained on, and anything else that NIR does not record.
        framework: What wrote the file, such as `norse`. With `auto`, the file must show that.
    """
    given = given_keys(overrides)
    base = load_design("frozen", {"rule.file": Path(file), "rule.framework": framework})
    design = load_design(base, given)
    if design.rule.kind != "frozen":
        raise InputError("`import` writes a design of rule.kind = 'frozen'. Leave that key out.")
    rule: Any = design.rule
    source = Source(rule)
    design = _with_conventions(design, source)
    dataset = load_dataset(design.data)
    if "network.steps" not in given:
        design = revise_design(design, {"network.steps": _steps_for(design, source, dataset)})
    may_widen = "formats.weight" not in given
    try:
        with show_progress("Running it in floats and in integers"):
            scenario = build_scenario(design, dataset)
            log.info("%s", scenario.notes[-1])
            return check_import(design, scenario, may_widen=may_widen)
    except OtherDataError:
        if "data.source" in given:
            raise
    rule = design.rule
    log.info("%s", describe(rule, design.network.steps))
    log.warning(
        "It does not fit the data %s, so it was not checked. Import it again with "
        "--set data.source=YOUR_DATA.",
        design.data.source,
    )
    return widen_recurrent(design, source.layers(rule)) if may_widen else design


def export_nir(
    folder: str | Path, file: str | Path, framework: str = "snntorch", *, overwrite: bool = False
) -> list[str]:
    """Write a run's network with its quantised weights, for `framework` to load.

    Returns the keys of the design that the network will not follow there.
    """
    run = RunFolder(Path(folder))
    run.read_training()
    content, left_out = export_network(load_checkpoint(run.path / CHECKPOINT), framework)
    write_output(Path(file), content, overwrite=overwrite)
    return left_out
