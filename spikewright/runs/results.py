"""A run's folder, and the versioned result files in it."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Literal, Unpack, cast, overload

from spikewright.model.design.design import Design
from spikewright.model.design.file import design_to_toml, load_design
from spikewright.model.errors import InputError
from spikewright.model.stages.checkpoint import digest_state, read_arrays
from spikewright.runs import format_1
from spikewright.runs.owned_files import Content, OwnedFolder
from spikewright.runs.schema import (
    REQUIRED_KEYS,
    EnergyResult,
    EvaluateResult,
    FormalResult,
    FpgaResult,
    LifeResult,
    MadeFrom,
    SimResult,
    Stamp,
    SweepResult,
    TrainResult,
)

FORMAT_VERSION = 2
CHECKPOINT = "checkpoint.safetensors"
PARTIAL = "partial.safetensors"
DESIGN = "design.toml"
REPORT = "report.html"
LAYOUT_PICTURE = "layout.png"
PREDICTIONS = "predictions.npy"
LIFE = "life.json"
EVALUATION = "evaluate.json"
FIRMWARE = "firmware"
_RESOLVED = "# Resolved by Spikewright: every key that this run uses.\n"


def stamp(step: str, design: Design, **made_from: Unpack[MadeFrom]) -> Stamp:
    """The keys that a step's result starts with. `made_from` names its other inputs."""
    if step in ("train", "life", "evaluate"):  # no hardware key changes these
        return Stamp(format_version=FORMAT_VERSION, design=design.fingerprint, made_from=made_from)
    return Stamp(
        format_version=FORMAT_VERSION,
        design=design.fingerprint,
        hardware=design.hardware.model_dump(),
        made_from=made_from,
    )


def as_json(result: Stamp) -> str:
    """The text of a result file."""
    return json.dumps(result, indent=1) + "\n"


class RunFolder(OwnedFolder):
    """The folder of one design's results: `train.json`, `sim.json` and so on, and their files."""

    def inherit(self) -> dict[str, str | None]:
        """Format version 1 kept no manifest."""
        return format_1.list_files(self.path)

    def check_replaceable(self, *names: str, overwrite: bool = False) -> None:
        """Refuse, too, to replace a checkpoint that training could not make again."""
        if CHECKPOINT in names and (self.path / LIFE).exists() and not overwrite:
            raise InputError(
                f"{self.path} holds a network that has learned or forgotten since training, which "
                "would be lost. Choose another folder, or replace it with --overwrite."
            )
        super().check_replaceable(*names, overwrite=overwrite)

    def results_of_state(self) -> list[str]:
        """The files that are out of date once the checkpoint is replaced."""
        firmware = [name for name in self.written() if name.startswith(f"{FIRMWARE}/")]
        return [PREDICTIONS, "energy.json", LIFE, EVALUATION, REPORT, format_1.SAMPLES, *firmware]

    def write[Stamped: Stamp](
        self,
        step: str,
        stamped: Stamped,
        files: Mapping[str, Content] | None = None,
        remove: Iterable[str] = (),
    ) -> Stamped:
        """Write a step's result together with its `files`, and return it."""
        self.put({**(files or {}), f"{step}.json": as_json(stamped)}, remove)
        return stamped

    @overload
    def read_any(self, step: Literal["train"]) -> TrainResult | None: ...
    @overload
    def read_any(self, step: Literal["energy"]) -> EnergyResult | None: ...
    @overload
    def read_any(self, step: Literal["sweep"]) -> SweepResult | None: ...
    @overload
    def read_any(self, step: Literal["life"]) -> LifeResult | None: ...
    @overload
    def read_any(self, step: Literal["evaluate"]) -> EvaluateResult | None: ...
    @overload
    def read_any(self, step: str) -> Stamp | None: ...
    def read_any(self, step: str) -> Stamp | None:
        """The step's result, whatever design it is of."""
        path = self.path / f"{step}.json"
        if not path.exists():
            return None
        damaged = InputError(f"{path} is damaged. Delete it, and run `{step}` again.")
        try:
            result = json.loads(path.read_bytes())
            version = result["format_version"]
            if version == 1:
                result = format_1.upgrade(step, result, self._filed_design())
        except ValueError, KeyError, TypeError, RecursionError:
            raise damaged from None
        if version not in (1, FORMAT_VERSION):
            raise InputError(
                f"{path} has format version {version}. Upgrade Spikewright to read it."
            )
        if not result.keys() >= REQUIRED_KEYS[step]:
            raise damaged
        return cast(Stamp, result)

    def _filed_design(self) -> Design | None:
        with suppress(InputError):
            return load_design(self.path / DESIGN)
        return None

    @overload
    def read(
        self, step: Literal["train"], design: Design, *, any_hardware: bool = False
    ) -> TrainResult | None: ...
    @overload
    def read(
        self, step: Literal["sim"], design: Design, *, any_hardware: bool = False
    ) -> SimResult | None: ...
    @overload
    def read(
        self, step: Literal["energy"], design: Design, *, any_hardware: bool = False
    ) -> EnergyResult | None: ...
    @overload
    def read(
        self, step: Literal["formal"], design: Design, *, any_hardware: bool = False
    ) -> FormalResult | None: ...
    @overload
    def read(
        self, step: Literal["fpga"], design: Design, *, any_hardware: bool = False
    ) -> FpgaResult | None: ...
    @overload
    def read(self, step: str, design: Design, *, any_hardware: bool = False) -> Stamp | None: ...
    def read(self, step: str, design: Design, *, any_hardware: bool = False) -> Stamp | None:
        """The step's result, if it is there and belongs to this design."""
        result = self.read_any(step)
        hardware = design.hardware.model_dump()
        if not result or result["design"] != design.fingerprint:
            return None
        return result if any_hardware or result.get("hardware", hardware) == hardware else None

    def read_training(self) -> tuple[Design, TrainResult]:
        """The design and `train.json` of the finished run in the folder."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Give the folder of a trained run.")
        if self.read_any("train") is None:
            raise InputError(
                f"{self.path} holds no trained run. First run: spikewright train -o {self.path}"
            )
        design = load_design(self.path / DESIGN)
        result = self.read("train", design)
        if result is None:
            raise InputError(
                f"{self.path / DESIGN} was changed after training. Train it again; only "
                "[hardware] and [energy] can change without that."
            )
        return design, result

    def read_origin(self) -> tuple[Design, TrainResult | None]:
        """`read_training`, or only the design of a run that was made from a bare checkpoint."""
        if (self.path / LIFE).exists() and self.read_any("train") is None:
            return load_design(self.path / DESIGN), None
        return self.read_training()

    def holds_trained_state(self, trained: TrainResult) -> bool:
        """Whether the checkpoint is still the one that `trained` describes."""
        state, _ = read_arrays(self.path / CHECKPOINT)
        if "checkpoint" in trained["made_from"]:
            return digest_state(state) == trained["made_from"]["checkpoint"]
        return not (self.path / LIFE).exists() and format_1.may_be_trained_state(state, trained)

    def design_file(self, design: Design) -> dict[str, Content]:
        """The folder's `design.toml`, to write. An edited one that says the same stays."""
        keys = design_to_toml(design, self.path)
        edited = self._filed_design() if self.status(DESIGN) == "changed" else None
        if edited and design_to_toml(edited, self.path) == keys:
            return {}
        return {DESIGN: _RESOLVED + keys}
