"""A network's state as a safetensors file, which holds no code and names its formats."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

import safetensors
import safetensors.numpy
import tomli_w

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.design import format_1
from spikewright.model.design.design import Design
from spikewright.model.design.file import without_folders
from spikewright.model.design.settings import parse_toml, validate
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.shapes import Shape

_LENGTH_BYTES = 8  # of the header's length, which the arrays are also aligned to
FORMAT_VERSION = "2"


def _with_sorted_header(content: bytes) -> bytes:
    """safetensors writes metadata in random order, and equal networks should be equal files."""
    end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    header = json.dumps(json.loads(content[_LENGTH_BYTES:end]), sort_keys=True).encode()
    header += b" " * (-len(header) % _LENGTH_BYTES)
    return len(header).to_bytes(_LENGTH_BYTES, "little") + header + content[end:]


@dataclass(frozen=True)
class Checkpoint:
    """What a checkpoint file holds.

    Attributes:
        design: The network's design. In the file, its paths are only the names of files.
        shape: The sizes of its data.
        state: Everything that the network keeps between samples.
        codebook: From the user's units and labels, where those are known.
        notes: Any more text, by name.
    """

    design: Design
    shape: Shape
    state: dict[str, Array]
    codebook: Codebook | None
    notes: dict[str, str] = field(default_factory=dict)

    def as_bytes(self) -> bytes:
        """The content of the file."""
        shape = self.shape
        metadata = self.notes | {
            "format_version": FORMAT_VERSION,
            "design": tomli_w.dumps(without_folders(self.design).model_dump(mode="json")),
            "shape": f"{shape.inputs} {shape.outputs} {shape.frames} {shape.height} {shape.width}",
        }
        if self.codebook:
            metadata["codebook"] = json.dumps(self.codebook.as_keys())
        return _with_sorted_header(safetensors.numpy.save(self.state, metadata))

    def differing_section(self, design: Design, shape: Shape) -> str | None:
        """The first part of another network that keeps this state from serving it, if any."""
        own = _what_a_state_needs(self.design, self.shape)
        other = _what_a_state_needs(design, shape)
        return next((name for name in own | other if own.get(name) != other.get(name)), None)


def _what_a_state_needs(design: Design, shape: Shape) -> dict[str, object]:
    circuit = design.circuit
    # These switches change how a state is read, and nothing in how it is learned.
    rule = {
        key: value for key, value in circuit["rule"].items() if key not in format_1.READOUT_KEYS
    }
    return {"shape": shape, "seed": design.seed} | circuit | {"rule": rule}


def digest_state(state: dict[str, Array]) -> str:
    """The SHA-256 of a state's arrays. A checkpoint's bytes also hold its design and labels."""
    return hashlib.sha256(safetensors.numpy.save(state)).hexdigest()


def read_arrays(path: str | Path) -> tuple[dict[str, Array], dict[str, str]]:
    """A safetensors file's arrays and notes."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return safetensors.numpy.load_file(path), file.metadata() or {}
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is damaged, or no checkpoint ({error}). Train again.") from None


def read_checkpoint(path: str | Path) -> Checkpoint:
    """The checkpoint in a file of any released format."""
    state, notes = read_arrays(path)
    version = notes.get("format_version")
    if version not in ("1", FORMAT_VERSION):
        raise InputError(f"{path} is not a checkpoint that this Spikewright reads. Upgrade it.")
    try:
        keys = parse_toml(notes["design"])
        keys = format_1.upgrade_keys(keys) if version == "1" else keys
        design = validate(Design, keys, "its design")
        shape = Shape(*map(int, notes["shape"].split()))
        codebook = (
            Codebook.from_keys(json.loads(notes["codebook"])) if "codebook" in notes else None
        )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be loaded: {error}") from None
    return Checkpoint(design, shape, state, codebook, notes)
