import logging
import shutil

import pytest


def test_a_block_is_routed_and_a_second_call_resumes(tiny_flow, kit, caplog):
    if not shutil.which("openroad"):
        pytest.skip("needs OpenROAD")
    flow = tiny_flow("selective", "network.hidden=7 formats.compute=fixed12f8")
    coarse = flow.asic(kit, until="global-route", block="input_coder")
    assert coarse["passed"] and coarse["violations"] is None
    with caplog.at_level(logging.INFO, "spikewright"):
        result = flow.asic(kit.parent, block="input_coder")
    assert caplog.text.count("is done already") == 5
    assert result["passed"] and result["violations"] == 0 and result["comparisons"] > 100
    assert 0 < result["slack_ns"] < 20 and result["hold_slack_ns"] > 0
    assert 0.5 < result["wire_um"] / coarse["wire_um"] < 1
    assert "*D_NET" in (flow.folder.path / "layout/extraction.spef").read_text()
