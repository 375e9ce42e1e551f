"""Run folders as format version 1 left them: with no manifest, and no hashes of inputs."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from spikewright.model.design.design import Design
from spikewright.model.design.format_1 import stored_fingerprint
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.frozen.two_layer import upgrade_events
from spikewright.runs.owned_files import digest_file
from spikewright.runs.schema import CodebookRecord, TrainResult

SAMPLES = "samples.safetensors"  # an excerpt of the data, which later versions do not write
_STEPS = ("train", "sim", "energy", "formal", "fpga", "sweep", "mutate")
_FAINTEST_SHARE = 1 / 8  # of full scale. Version 1 did not record its faintest sample.


def list_files(folder: Path) -> dict[str, str | None]:
    """The manifest of such a folder, as far as its results tell. Empty for any other folder."""
    results = {}
    for step in _STEPS:
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            result = json.loads((folder / f"{step}.json").read_bytes())
            if result["format_version"] and result["design"]:
                results[step] = result
    if not (results or any(folder.glob("jobs/*.json"))):
        return {}
    paths = [*folder.iterdir(), *folder.glob("points/*.toml")]
    names = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    files: dict[str, str | None] = dict.fromkeys(names)
    certain = [f"{step}.json" for step in results]
    certain += ["predictions.npy", SAMPLES] if "train" in results else []
    files |= {name: digest_file(folder / name) for name in certain if name in files}
    checked = results.get("sim", {})
    for block, check in ({} if checked.get("rtl") else checked.get("blocks", {})).items():
        files |= {name: check["verilog_sha256"] for name in names if name.endswith(f"_{block}.v")}
    return files


def upgrade(step: str, result: dict[str, Any], filed: Design | None) -> dict[str, Any]:
    """A result with today's keys. `filed` is the design in its folder."""
    later: dict[str, Any] = {"made_from": {}}
    if step == "train":
        names = result["feature_names"]
        shares_outputs = filed is not None and filed.data.scenario == "domain"
        meanings = np.transpose(result["tasks"]) if shares_outputs else np.c_[result["labels"]]
        later |= {
            "label_meanings": meanings.tolist(),
            "columns": {"names": names} if names else None,
            "faintest_sample": _FAINTEST_SHARE * min(result["input_coding"]["full_scale"]),
            "rate": 0,
            "hop": 0,
            "sensor": None,
            "choices": [],
            "baselines": {},
        }
        if filed and filed.rule.kind == "two-layer":
            activity = result["activity"]
            events = upgrade_events(filed, result["shape"]["frames"], activity["inference"])
            result = result | {"activity": activity | {"inference": events}}
    if filed and "hardware" in result:  # the keys that came later have their defaults there
        result = result | {"hardware": filed.hardware.model_dump() | result["hardware"]}
    if filed and result["design"] == stored_fingerprint(filed):
        result = result | {"design": filed.fingerprint}
    return later | result


def may_be_trained_state(state: dict[str, Array], trained: TrainResult) -> bool:
    """With no hash to go by, only the count of samples shows that a checkpoint has learned more."""
    return "samples_learned" not in state or state["samples_learned"][0] == trained["train_samples"]


def is_same_data(trained: TrainResult, checksum: str, codebook: CodebookRecord) -> bool:
    """Whether a run had these levels, from features in these units, under these labels."""
    same = trained["labels"] == codebook["labels"]
    same = same and trained["input_coding"] == codebook["input_coding"]
    return same and trained["data_checksum"] == checksum
