"""What a result was made from, and whether a folder's run is of a given design and data."""

from pathlib import Path
from typing import cast

from spikewright.model.design.design import Design
from spikewright.model.errors import InputError
from spikewright.model.training.scenario import Scenario
from spikewright.runs import format_1
from spikewright.runs.owned_files import digest_content, digest_file
from spikewright.runs.results import RunFolder
from spikewright.runs.schema import CodebookRecord, TrainResult


def digest_network(design: Design) -> str:
    """The SHA-256 of the network that a design imports. Empty if it imports none."""
    return "".join(digest_file(Path(file)) or "" for file in design.input_files)


def digest_data(scenario: Scenario) -> str:
    """The SHA-256 of all that a run reads: its data as given, and any imported network."""
    network = digest_network(scenario.design)
    return digest_content(scenario.digest + network) if network else scenario.digest


def data_checksum(scenario: Scenario) -> str:
    """A short checksum of the levels in use, and of any imported network."""
    return scenario.checksum + digest_network(scenario.design)[:16]


def is_of_data(trained: TrainResult, scenario: Scenario) -> bool:
    """Whether a `train.json` was made from this scenario's data."""
    if "data" in trained["made_from"]:
        return trained["made_from"]["data"] == digest_data(scenario)
    codebook = cast(CodebookRecord, scenario.codebook.as_keys())
    return format_1.is_same_data(trained, data_checksum(scenario), codebook)


def read_run_of(folder: RunFolder, scenario: Scenario) -> TrainResult | None:
    """The folder's `train.json`, if it is of this design and data."""
    trained = folder.read("train", scenario.design)
    return trained if trained and is_of_data(trained, scenario) else None


def check_free_for(folder: RunFolder, scenario: Scenario, *files: str) -> None:
    """Refuse to replace the finished run of another design or data; or, given `files`, those."""
    trained = folder.read_any("train")
    if trained is None or (files and not any((folder.path / name).exists() for name in files)):
        return
    if trained["design"] != scenario.design.fingerprint:
        other = "another design"
    elif not is_of_data(trained, scenario):
        other = "this design on other data"
    else:
        return
    advice = "train this design there first" if files else "replace that run"
    raise InputError(
        f"{folder.path} holds a finished run of {other}. Choose another folder, or {advice} "
        "with --overwrite (with make: OUT=folder or OVERWRITE=1)."
    )


def check_step_free(folder: RunFolder, scenario: Scenario, step: str) -> None:
    """Refuse if a step would replace a user's file, or a result that belongs to another run."""
    if not folder.read(step, scenario.design, any_hardware=True):
        check_free_for(folder, scenario, f"{step}.json")
    folder.check_replaceable(f"{step}.json")
