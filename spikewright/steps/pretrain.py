"""Training a backbone on a design's data, so that a run that is killed goes on where it was."""

import json
import logging
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError, safe_open

from spikewright.model.design.design import Design
from spikewright.model.design.file import revise_design
from spikewright.model.errors import InputError, require_extra
from spikewright.model.files import write_atomically
from spikewright.model.numeric.jit import SOURCE_DIGEST
from spikewright.model.stages.frozen.source import Source
from spikewright.model.training.scenario import Scenario, build_scenario, cut_into_tasks
from spikewright.progress import show_progress
from spikewright.runs.owned_files import check_output, digest_content, write_output

if TYPE_CHECKING:
    from spikewright.model.gradient.backbone.trainer import BackboneTrainer

SAVE_SECONDS = 5.0
_SCORED_SAMPLES = 2000
_SIZES = range(1, 4097)  # of `width` and of `features`
log = logging.getLogger(__name__)


def _check_request(epochs: float | None, width: int, features: int) -> None:
    if epochs is not None and not 0 < epochs < math.inf:
        raise InputError(f"--epochs is {epochs}. Give a number above 0, or leave it out.")
    for name, size in (("width", width), ("features", features)):
        if size not in _SIZES:
            raise InputError(f"--{name} is {size}. Give 1 to {_SIZES[-1]:,}.")
    require_extra("`pretrain`", "torch,nir", "torch", "nir")


def _resume(trainer: BackboneTrainer, partial: Path, run: str) -> None:
    """A file of another run, or a damaged one, only costs the time that it would have saved."""
    try:
        with safe_open(partial, "pt") as saved:
            if saved.metadata() == {"run": run}:
                trainer.load_state({name: saved.get_tensor(name) for name in saved.keys()})  # noqa: SIM118
                log.info("Resuming after batch %s.", f"{trainer.done:,}")
    except FileNotFoundError, SafetensorError:
        return


def _train(trainer: BackboneTrainer, partial: Path, run: str) -> None:
    from safetensors.torch import save

    _resume(trainer, partial, run)
    due = 0.0
    with show_progress("Pretraining") as advance:
        advance(trainer.done / trainer.batches)
        while trainer.done < trainer.batches:
            trainer.step()
            advance(1 / trainer.batches)
            if time.monotonic() > due:
                write_atomically(partial, save(trainer.state(), {"run": run}))
                due = time.monotonic() + SAVE_SECONDS


def _score(scenario: Scenario, file: Path) -> float:
    """The accuracy of the whole file, with its classifier, on the integer model."""
    design = scenario.design
    keys = {"rule.kind": "frozen", "rule.file": file, "backbone.file": ""}
    steps = Source(design.backbone).notes["network.steps"]
    keys |= {"formats.weight": design.backbone.usual_weight, "network.steps": steps}
    whole = build_scenario(revise_design(design, keys), scenario.dataset)
    rows = slice(None, None, math.ceil(len(whole.test_targets) / _SCORED_SAMPLES))
    outputs = whole.new_network().predict(np.ascontiguousarray(whole.test_samples[rows]))
    return float(np.mean(outputs == whole.test_targets[rows]))


def pretrain(
    design: Design,
    file: str | Path,
    *,
    epochs: float | None = None,
    width: int = 64,
    features: int = 128,
    turns: bool = True,
    overwrite: bool = False,
) -> float:
    """Train a backbone on a design's training data, and write it as NIR for `backbone.file`.

    Args:
        design: Gives the data, any front end, the seed and `backbone.weight`.
        file: Where the backbone goes.
        epochs: Passes over the data. With None, up to 64, and fewer for a large network.
        width: The channels of the widest convolution.
        features: The neurons of the backbone's last layer.
        turns: Square images are also trained turned and mirrored, as further classes.
        overwrite: Replace a file that Spikewright did not write.

    Returns:
        The accuracy of its own classifier on the design's test data, on the integer model.
    """
    _check_request(epochs, width, features)
    file = Path(file)
    check_output(file, overwrite=overwrite)
    from spikewright.model.training.pretraining import Pretraining

    scenario = cut_into_tasks(
        revise_design(design, {"data.scenario": "joint", "backbone.file": file})
    )
    training = Pretraining(scenario, epochs=epochs, width=width, features=features, turns=turns)
    trainer = training.trainer
    for note in scenario.notes:
        log.info("%s", note)
    grids = [training.blocks[0].input, *(block.output for block in training.blocks)]
    log.info(
        "Layers (rows × columns × channels): %s. It trains for %s batches, on the %s.",
        " → ".join("×".join(map(str, grid)) for grid in grids),
        f"{trainer.batches:,}",
        "GPU" if trainer.device.type == "cuda" else "CPU",
    )
    request = [scenario.design.fingerprint, scenario.digest, epochs, width, features, turns]
    partial = file.with_name(f"{file.name}.resume")
    _train(trainer, partial, digest_content(json.dumps([*request, SOURCE_DIGEST])))
    write_output(file, training.as_nir(), overwrite=overwrite)
    partial.unlink(missing_ok=True)
    return _score(scenario, file)
