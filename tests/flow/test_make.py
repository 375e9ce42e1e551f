"""The Makefile's options, with a stub that prints its arguments in place of the command."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from spikewright import load_design

ROOT = Path(__file__).parents[2]
CODE = "a $(shell touch ran) $(touch ran) `touch ran`; touch ran ' \" \\ # {OUT} $HOME *"


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Gives the arguments of each call of the command."""
    for name in ("MAKEFLAGS", "MAKELEVEL", "DESIGN", "DATA", "OUT", "SET", "OVERWRITE"):
        monkeypatch.delenv(name, raising=False)  # as `make test` leaves them
    for name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "scripts/needed_extra.py").write_text("print('nir')")  # so that make calls itself
    programs = tmp_path / ".venv/bin"
    programs.mkdir(parents=True)
    (programs / "python").symlink_to(sys.executable)
    stub = programs / "spikewright"
    stub.write_text("#!.venv/bin/python\nimport json, sys\nprint(json.dumps(sys.argv[1:]))")
    stub.chmod(0o755)
    for stamp in (".base", ".nir", ".fpga", ".torch"):
        (tmp_path / ".venv" / stamp).touch()

    def run(*arguments):
        command = ["make", "--assume-old=simulators", "--assume-old=opensta", *arguments]
        output = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert not (tmp_path / "ran").exists()
        return [json.loads(line) for line in output.splitlines()]

    return run


def test_plain_make(make):
    assert make() == [["run", "selective", "-o", "runs/selective"]]


@pytest.mark.parametrize(
    "changes",
    [
        ["data.source=Anna's data.csv", "network.hidden=50"],
        ["data.source=Anna's data.csv", "name=Ben's"],
        ['data.source="my file.csv"'],
        ['data.source="run id=3.csv"', "seed=2"],
        ["data.class_order=[3, 0, 1, 2]", "seed = 1"],
        ["data.ignore_columns=['a b=c', \"it's\"]", "network={hidden=5, top_k=2}"],
        [f"data.source={CODE}", "seed=1"],
    ],
)
def test_each_change_arrives_as_it_was_typed(make, changes):
    (call,) = make("sweep", f"SET={'  '.join(changes)}", f"VARY={' '.join(changes)}")
    assert call[4:] == [f"--{flag}={change}" for flag in ("set", "vary") for change in changes]


@pytest.mark.parametrize(
    ("target", "option"),
    [
        ("train", "DESIGN"),
        ("report", "OUT"),
        ("sim", "SAMPLES"),
        ("energy", "TECHNOLOGY"),
        ("energy", "MEMORY"),
        ("fpga", "BOARD"),
    ],
)
def test_an_option_is_one_argument_and_never_runs(make, target, option):
    assert any(word.endswith(CODE) for word in make(target, f"{option}={CODE}")[-1])


def test_lists_of_names_are_split_at_spaces_and_never_run(make):
    assert make("verilog", f"BLOCK={CODE}")[0][4:] == [f"--block={word}" for word in CODE.split()]
    papers = ["$(touch", "ran)", "it's", "*"]
    assert make("reproduce", f"PAPER={' '.join(papers)}") == [["reproduce", p] for p in papers]


@pytest.mark.parametrize(
    ("data", "folder"),
    [
        ("sensor.csv", "sensor"),
        ("logs/Anna's $(shell touch ran) id=1.csv.gz", "Anna_s_shell_touch_ran_id_1"),
        ("2024", "2024"),
        ("..", "data"),
        ("selective.csv", "selective-data"),
    ],
)
def test_data_is_the_source_and_names_the_folder(make, data, folder):
    (call,) = make(f"DATA={data}")
    assert call[:4] == ["run", "selective", "-o", f"runs/{folder}"]
    changes = [word.removeprefix("--set=") for word in call[4:]]
    assert load_design(None, changes) == load_design(None, {"data.source": data})


def test_a_clusters_own_data_variable_changes_nothing(make, monkeypatch):
    plain = make()
    monkeypatch.setenv("DATA", "scratch")
    assert make() == plain


def test_a_design_with_spaces_names_the_folder(make):
    assert make("DESIGN=my designs/new chip.toml") == [
        ["run", "my designs/new chip.toml", "-o", "runs/new chip"]
    ]
