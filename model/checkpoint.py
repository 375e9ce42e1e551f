"""A learner's state as a safetensors file, which holds no code and names its formats."""

import hashlib
import json
from pathlib import Path

import safetensors
import safetensors.numpy
import tomli_w

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.design import format_1
from spikewright.model.design.file import without_folders
from spikewright.model.design.keys import Design
from spikewright.model.design.settings import parse_toml, validate
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.learner import Learner, Shape
from spikewright.model.training.loop import create_learner

FORMAT_VERSION = "2"


def checkpoint_bytes(learner: Learner, **notes: str) -> bytes:
    """A checkpoint: the state, the design without any folder's name, and the codebook."""
    shape = learner.shape
    metadata = notes | {
        "format_version": FORMAT_VERSION,
        "design": tomli_w.dumps(without_folders(learner.design).model_dump(mode="json")),
        "shape": f"{shape.inputs} {shape.outputs} {shape.frames}",
    }
    if learner.codebook:
        metadata["codebook"] = json.dumps(learner.codebook.as_keys())
    return safetensors.numpy.save(learner.state(), metadata)


def save_checkpoint(learner: Learner, path: Path, **notes: str) -> None:
    """Write a checkpoint, with any more `notes` in its metadata."""
    write_atomically(path, checkpoint_bytes(learner, **notes))


def digest_state(state: dict[str, Array]) -> str:
    """The SHA-256 of a state's arrays. That of a checkpoint's bytes varies with its metadata."""
    return hashlib.sha256(safetensors.numpy.save(state)).hexdigest()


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
    version = metadata.get("format_version")
    if version not in ("1", FORMAT_VERSION):
        raise InputError(f"{path} is not a checkpoint that this Spikewright reads. Upgrade it.")
    try:
        keys = parse_toml(metadata["design"])
        keys = format_1.upgrade_keys(keys) if version == "1" else keys
        design = validate(Design, keys, "its design")
        learner = create_learner(design, Shape(*map(int, metadata["shape"].split())))
        learner.load_state(state)
        if "codebook" in metadata:
            learner.codebook = Codebook.from_keys(json.loads(metadata["codebook"]))
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be loaded: {error}") from None
    return learner


def _network_of(learner: Learner) -> dict[str, object]:
    """What must agree for one learner's state to serve another."""
    circuit = learner.design.circuit
    # These switches change how a state is read, and nothing in how it is learned.
    rule = {key: value for key, value in circuit["rule"].items() if key not in format_1.RULE_KEYS}
    return {"shape": learner.shape, "seed": learner.design.seed} | circuit | {"rule": rule}


def load_into(learner: Learner, path: str | Path) -> None:
    """Give a learner the state and codebook of a checkpoint of the same network."""
    saved = load_checkpoint(path)
    found = _network_of(saved)
    for section, wanted in _network_of(learner).items():
        if wanted != found[section]:
            raise InputError(
                f"{path} is of a design with another {section}. Open it with load_checkpoint, or "
                "use the design that it was trained with."
            )
    learner.load_state(saved.state())
    learner.codebook = saved.codebook or learner.codebook
