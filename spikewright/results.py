"""A run's folder, and the versioned result files in it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spikewright.model.design import Design
from spikewright.model.design_file import design_to_toml, load_design
from spikewright.model.errors import InputError
from spikewright.model.files import write_atomically

FORMAT_VERSION = 1
CHECKPOINT, SAMPLES, PARTIAL = (
    f"{name}.safetensors" for name in ("checkpoint", "samples", "partial")
)
_RESOLVED = "# Resolved by Spikewright: every key of this run.\n"
_REQUIRED = {  # what a file must hold for any later step to use it
    "train": (
        "accuracy",
        "accuracy_matrix",
        "forgetting",
        "shape",
        "activity",
        "state_bytes",
        "data_checksum",
    ),
    "sim": ("passed", "comparisons", "blocks"),
    "energy": ("items", "train_pj_per_sample", "inference_pj_per_sample", "memories"),
}
Result = dict[str, Any]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def write(self, step: str, design: Design, result: Result) -> Result:
        stamped = {"format_version": FORMAT_VERSION, "design": design.fingerprint}
        if step != "train":
            stamped["hardware"] = design.hardware.model_dump()
        write_atomically(self.path / f"{step}.json", json.dumps(stamped | result, indent=1) + "\n")
        return stamped | result

    def read_any(self, step: str) -> Result | None:
        path = self.path / f"{step}.json"
        if not path.exists():
            return None
        damaged = InputError(f"{path} is damaged. Delete it, and run `{step}` again.")
        try:
            result: Result = json.loads(path.read_bytes())
            version = result["format_version"]
        except (ValueError, KeyError, TypeError):
            raise damaged from None
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}. Upgrade Spikewright to read it."
            )
        if not result.keys() >= {"design", *_REQUIRED.get(step, ())}:
            raise damaged
        return result

    def read(self, step: str, design: Design, *, any_hardware: bool = False) -> Result | None:
        """The step's result, if it is there and belongs to this design."""
        result, hardware = self.read_any(step), design.hardware.model_dump()
        if not result or result["design"] != design.fingerprint:
            return None
        return result if any_hardware or result.get("hardware", hardware) == hardware else None

    def read_training(self) -> tuple[Design, Result]:
        if self.read_any("train") is None:
            raise InputError(
                f"{self.path} holds no trained run. First run: spikewright train -o {self.path}"
            )
        design = load_design(self.path / "design.toml")
        result = self.read("train", design)
        if result is None:
            raise InputError(
                f"{self.path / 'design.toml'} was changed after training. Train it again; only "
                "[hardware] and [energy] can change without that."
            )
        return design, result

    def check_free_for(self, design: Design, *files: str, data: str | None = None) -> None:
        """Refuse to replace another design's finished run; or, given `files`, those files of it."""
        trained = self.read_any("train")
        if trained is None or (files and not any((self.path / name).exists() for name in files)):
            return
        if trained["design"] != design.fingerprint:
            other = "another design"
        elif data and trained["data_checksum"] != data:
            other = "this design on other data"
        else:
            return
        advice = "train this design there first" if files else "replace that run"
        raise InputError(
            f"{self.path} holds a finished run of {other}. Choose another folder, or {advice} "
            "with --overwrite (with make: OUT=folder or OVERWRITE=1)."
        )

    def write_design(self, design: Design) -> None:
        path = self.path / "design.toml"
        if path.exists() and not path.read_bytes().startswith(_RESOLVED.encode()):
            path.replace(path.with_name("design.original.toml"))  # the user's own file
        write_atomically(path, _RESOLVED + design_to_toml(design))

    def remove(self, *names: str) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
