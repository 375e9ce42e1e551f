import json
import re
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(run_python, name):
    code = f"import runpy; runpy.run_path({str(EXAMPLES / name)!r}, run_name='__main__')"
    return dict(re.findall(r"^(.*?): (.*)$", run_python(code), re.MULTILINE))


def test_your_own_data_to_verilog(run_python, tmp_path):
    printed = run_example(run_python, "own_data.py")
    assert float(printed["accuracy"]) > 0.95 and printed["bit-exact"] == "True"
    assert set(printed["on the simulated core"].split()) <= {"idle", "running", "worn", "failing"}
    assert "module monitor_core(" in (tmp_path / printed["Verilog"]).read_text()


def test_your_own_rule_is_trained_and_priced(run_python, command, tmp_path):
    printed = run_example(run_python, "own_rule.py")
    assert float(printed["accuracy"]) > 0.7 and printed["has RTL"] == "False"
    assert "This rule has no RTL" in (tmp_path / "runs/means/report.html").read_text()
    assert "--plugin" in command("energy", "runs/means", status=2)
    plugin = ["--plugin", EXAMPLES / "own_rule.py"]
    assert "Training" in command(
        "train", "runs/means/design.toml", "-o", "runs/means", "--reuse", *plugin
    )
    assert "with no RTL" in command("energy", "runs/means", *plugin)
    command(
        "sweep", "runs/means/design.toml", "--vary", "rule.slowest=2,64", "-o", "sweep", *plugin
    )
    hasty, patient = json.loads((tmp_path / "sweep/sweep.json").read_text())["points"]
    assert hasty["accuracy"] < patient["accuracy"] and hasty["train_pj"] > patient["train_pj"]


def test_your_own_stage_is_verified_and_priced(run_python, command, tmp_path):
    printed = run_example(run_python, "own_stage.py")
    assert float(printed["accuracy"]) > 0.95
    assert printed["bit-exact"] == "True"
    assert float(printed["nJ of that in the stage's block and memories"]) > 0
    assert "front_end_split" in json.loads((tmp_path / "runs/meter/sim.json").read_text())["blocks"]
    assert "--plugin" in command("report", "runs/meter", status=2)
    plugin = ["--plugin", EXAMPLES / "own_stage.py"]
    assert "Proved: front_end_split" in command("formal", "runs/meter/design.toml", *plugin)


def test_our_blocks_in_your_own_hardware(run_python, tmp_path):
    printed = run_example(run_python, "own_hardware.py")
    assert printed["hardware"] == printed["NumPy"] != ""
    assert "module strongest(" in (tmp_path / "strongest.v").read_text()
