"""Results hold what `runs/schema.py` declares, also where mypy cannot see how they are made."""

import json
import shutil
import types
from pathlib import Path
from typing import Any, Literal, TypeAliasType, get_args, get_origin, get_type_hints, is_typeddict

import pytest

from spikewright import InputError, estimate_energy
from spikewright.model.stages import activity
from spikewright.runs import schema
from spikewright.runs.results import RunFolder

TESTS = Path(__file__).parents[1]
STORED = TESTS / "flow/stored/1-selective"


@pytest.fixture(autouse=True)
def names_that_only_mypy_imports(monkeypatch):
    for name in ("Events", "Phase"):
        monkeypatch.setattr(schema, name, getattr(activity, name), raising=False)


def check(value, declared, place="result"):
    if isinstance(declared, TypeAliasType):
        declared = declared.__value__
    origin = get_origin(declared)
    arguments = get_args(declared)
    if is_typeddict(declared):
        fields = get_type_hints(declared)
        assert declared.__required_keys__ <= value.keys() <= fields.keys(), place
        for key, each in value.items():
            check(each, fields[key], f"{place}.{key}")
    elif types.NoneType in arguments:
        if value is not None:
            check(value, arguments[0], place)
    elif origin is Literal:
        assert value in arguments, place
    elif origin is dict:
        for key, each in value.items():
            check(key, arguments[0], place)
            check(each, arguments[1], f"{place}.{key}")
    elif origin is list:
        for each in value:
            check(each, arguments[0], place)
    elif declared is not Any:
        assert isinstance(value, int | float if declared is float else declared), place


def test_the_results_of_a_small_core_that_equals_its_model(tiny_flow):
    flow = tiny_flow("selective", "network.hidden=7")
    check(flow.train(), schema.TrainResult)
    simulated = flow.sim(["core", "posit_decoder"], samples=20)
    assert simulated["passed"] and simulated["samples"] == 20
    check(simulated, schema.SimResult)
    check(flow.energy(), schema.EnergyResult)


@pytest.mark.slow
def test_the_result_of_a_gate_level_check(tiny_flow):
    flow = tiny_flow("plain", "network.hidden=7 hardware.lanes=2 hardware.host_ports=false")
    flow.train()
    result = estimate_energy(flow.folder.path, TESTS / "energy/toy.lib", check=True)
    assert result.keys() >= schema.GateFigures.__optional_keys__
    check(result, schema.EnergyResult)


@pytest.mark.parametrize(
    ("step", "declared"),
    [("train", schema.TrainResult), ("sim", schema.SimResult), ("energy", schema.EnergyResult)],
)
def test_results_of_format_version_1(step, declared):
    check(RunFolder(STORED).read_any(step), declared)


@pytest.mark.parametrize("key", ["warnings", "feature_names", "design"])
def test_a_file_that_lacks_a_key_is_damaged(tmp_path, key):
    path = shutil.copytree(STORED, tmp_path / "run") / "train.json"
    result = json.loads(path.read_text())
    del result[key]
    path.write_text(json.dumps(result))
    with pytest.raises(InputError, match="is damaged"):
        RunFolder(path.parent).read_any("train")
