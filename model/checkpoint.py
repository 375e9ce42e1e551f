"""A learner's state as a safetensors file, which holds no code and names its formats."""

import tomllib
from pathlib import Path

import safetensors
import safetensors.numpy

from spikewright.model.arithmetic import Array
from spikewright.model.design import Design
from spikewright.model.design_file import design_to_toml
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.learner import Learner, Shape
from spikewright.model.settings import validate
from spikewright.model.training import create_learner

FORMAT_VERSION = "1"


def save_checkpoint(learner: Learner, path: Path, **notes: str) -> None:
    shape = learner.shape
    metadata = notes | {
        "format_version": FORMAT_VERSION,
        "design": design_to_toml(learner.design),
        "shape": f"{shape.inputs} {shape.outputs} {shape.frames}",
    }
    write_atomically(path, safetensors.numpy.save(learner.state(), metadata))


def read_arrays(path: str | Path) -> tuple[dict[str, Array], dict[str, str]]:
    """A safetensors file's arrays and notes."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return safetensors.numpy.load_file(path), file.metadata() or {}
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is damaged, or no checkpoint ({error}). Train again.") from None


def load_checkpoint(path: str | Path) -> Learner:
    """The learner as it was saved, ready to predict or to go on learning."""
    state, metadata = read_arrays(path)
    if metadata.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{path} is not a checkpoint that this Spikewright reads. Upgrade it.")
    try:
        design = validate(Design, tomllib.loads(metadata["design"]), "its design")
        learner = create_learner(design, Shape(*map(int, metadata["shape"].split())))
        learner.load_state(state)
    except (LookupError, ValueError) as error:
        raise InputError(f"{path} cannot be loaded: {error}") from None
    return learner


def load_into(learner: Learner, path: str | Path) -> None:
    saved = load_checkpoint(path)
    wanted, found = (
        {"shape": each.shape, "seed": each.design.seed, **each.design.circuit}
        for each in (learner, saved)
    )
    for section in wanted:
        if wanted[section] != found[section]:
            raise InputError(
                f"{path} is of a design with another {section}. Open it with load_checkpoint, or "
                "use the design that it was trained with."
            )
    learner.load_state(saved.state())
