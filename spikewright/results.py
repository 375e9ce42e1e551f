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
_RESOLVED = "# Resolved by Spikewright: every key of this run.\n"
Result = dict[str, Any]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def write(self, step: str, design: Design, result: Result) -> Result:
        stamped = {"format_version": FORMAT_VERSION, "design": design.fingerprint} | result
        write_atomically(self.path / f"{step}.json", json.dumps(stamped, indent=1) + "\n")
        return stamped

    def _read(self, step: str) -> Result | None:
        path = self.path / f"{step}.json"
        if not path.exists():
            return None
        try:
            result: Result = json.loads(path.read_bytes())
            version = result["format_version"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged. Delete it, and run `{step}` again.") from None
        if version != FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}. Upgrade Spikewright to read it."
            )
        return result

    def read(self, step: str, design: Design) -> Result | None:
        """The step's result, if it is there and belongs to this design."""
        result = self._read(step)
        return result if result and result["design"] == design.fingerprint else None

    def read_training(self) -> tuple[Design, Result]:
        if self._read("train") is None:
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

    def check_free_for(self, design: Design) -> None:
        trained = self._read("train")
        if trained and trained["design"] != design.fingerprint:
            raise InputError(
                f"{self.path} holds a finished run of another design. Choose another folder, or "
                "replace that run with --overwrite (with make: OUT=folder or OVERWRITE=1)."
            )

    def write_design(self, design: Design) -> None:
        path = self.path / "design.toml"
        if path.exists() and not path.read_bytes().startswith(_RESOLVED.encode()):
            path.replace(path.with_name("design.original.toml"))  # the user's own file
        write_atomically(path, _RESOLVED + design_to_toml(design))

    def remove(self, *names: str) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
