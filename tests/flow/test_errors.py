"""Bad input, a core that differs and a tool that fails are three errors, with three statuses."""

import pytest

import spikewright
from spikewright import CoreError, InputError, SpikewrightError, ToolError, cli, load_design, sweep
from spikewright.hw.export.yosys import run_yosys
from spikewright.sim.simulators.verilator import compile_simulator, require_verilator
from spikewright.studies.jobs import Job


@pytest.mark.parametrize(("error", "status"), [(CoreError, 1), (InputError, 2), (ToolError, 3)])
def test_each_error_is_a_message_and_a_status(error, status, monkeypatch, capsys):
    def fail(*arguments, **options):
        raise error("The cause.")

    monkeypatch.setattr(spikewright, "estimate_energy", fail)
    monkeypatch.setattr("sys.argv", ["spikewright", "energy", "run"])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert ended.value.code == status
    assert capsys.readouterr().err == "Error: The cause.\n"
    assert issubclass(error, SpikewrightError)
    assert issubclass(error, ValueError) == (error is InputError)


def test_yosys_failing_is_a_tool_error(tmp_path):
    with pytest.raises(ToolError, match="no_such_pass"):
        run_yosys("no_such_pass", tmp_path)


def test_a_verilator_that_does_not_start_is_a_tool_error(tmp_path, monkeypatch):
    (tmp_path / "verilator").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "verilator").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(ToolError, match="does not start"):
        require_verilator()


@pytest.mark.parametrize(
    ("verilog", "error"),
    [
        ("not verilog", CoreError),
        ("module top(input a); missing part(a); endmodule", CoreError),
        ("module top(input a); endmodule", ToolError),
    ],
)
def test_verilog_that_is_refused_is_told_from_a_compiler_that_fails(tmp_path, verilog, error):
    harness = tmp_path / "harness.cpp"
    harness.write_text("#error")
    with pytest.raises(error):
        compile_simulator(verilog, "top", harness)


@pytest.mark.slow
def test_a_sweep_records_any_error_and_keeps_its_kind(tmp_path, blobs, monkeypatch):
    class Failing(Job):
        def run(self, scenario):
            if self.design.network.hidden < 6:
                raise ToolError("The cause.")
            return Job.run(self, scenario)

    monkeypatch.setattr("spikewright.studies.sweeps.points.Job", Failing)
    design = load_design(None, {"rule.kind": "replay-buffer"})
    result = sweep(design, {"network.hidden": [4, 9]}, tmp_path / "some", data=blobs)
    assert [point["failure"] for point in result["points"]] == ["The cause.", None]
    with pytest.raises(ToolError, match="Every point failed"):
        sweep(design, {"network.hidden": [4, 5]}, tmp_path / "all", data=blobs)
