"""Older Verilators, as scripts that give a version and refuse what that version lacks."""

import os
import shutil

import pytest

from spikewright import InputError
from spikewright.sim.simulators.verilator import compile_simulator, require_verilator
from spikewright.steps.doctor import examine


@pytest.fixture
def install_verilator(tmp_path, monkeypatch):
    def install(version):
        script = tmp_path / "verilator"
        script.write_text(
            '#!/bin/sh\ncase " $* " in\n'
            f'*" --version "*) echo "Verilator {version} 2020-01-01 rev";;\n'
            '*" --no-timing "*) echo "%Error: Invalid option: --no-timing" >&2; exit 1;;\n'
            f'*) exec "{shutil.which("verilator")}" "$@";;\nesac\n'
        )
        script.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return install


def test_verilator_4_gets_no_option_of_version_5(install_verilator, tmp_path, monkeypatch):
    monkeypatch.setenv("SPIKEWRIGHT_CACHE", str(tmp_path / "cache"))
    install_verilator("4.038")
    harness = tmp_path / "harness.cpp"
    harness.write_text("int main() {}")
    assert compile_simulator("module top; endmodule", "top", harness).exists()


def test_a_verilator_that_is_too_old_is_told_which_works(install_verilator):
    install_verilator("3.916")
    with pytest.raises(InputError, match=r"4\.038 or later, and this is Verilator 3\.916"):
        require_verilator()
    (finding,) = [finding for finding in examine() if finding.name == "verilator"]
    assert not finding.found and "4.038 or later" in finding.advice
