"""A user's block needs only `__init__`, `compute` and `model`."""

from types import SimpleNamespace

import pytest
from amaranth import signed

from spikewright import InputError, load_design
from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.filter_bank import Compressor
from spikewright.hw.export.verilog import to_verilog
from spikewright.sim.blocks.check import check_block, check_blocks, plan_block
from spikewright.sim.formal import proofs
from spikewright.sim.simulators.icarus import Trial


class Difference(Block):
    """Its fields have names that our own blocks give a meaning, and one is very wide."""

    latency = 2

    def __init__(self):
        super().__init__({"threshold": 70, "weight": signed(5), "last": 1}, {"total": signed(72)})

    def compute(self, m, item):
        held = self.cut(m, gap=item.threshold - item.weight, last=item.last)
        return {"total": held.gap + held.last}

    def model(self, threshold, weight, last):
        return {"total": threshold - weight + last}


def check(block, folder):
    return check_block(load_design("selective"), block, to_verilog(block, "m"), "m", None, folder)


def test_it_is_verified_and_proved(tmp_path):
    result = check(Difference(), tmp_path)
    assert result.passed and result.comparisons > 1500
    hardware = SimpleNamespace(build=lambda _: Difference())
    claim = proofs.block_claim(hardware, "my_decoder", to_verilog(Difference(), "dut"))
    assert proofs.prove(claim) is None


def test_its_own_corner_finds_what_chance_does_not(tmp_path):
    class Wrong(Difference):
        def model(self, threshold, weight, last):
            return {"total": threshold - weight + last + (threshold == 3**40)}

    class Cornered(Wrong):
        def boundaries(self):
            return [3**40]

    assert check(Wrong(), tmp_path).passed
    assert "o__payload.total at cycle" in check(Cornered(), tmp_path).failure


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"model": Block.model}, r"Mine has no model.*model\(self, \*\*fields\)"),
        ({"latency": 1}, "Mine.latency is 1.*Set latency = 2"),
        ({"latency": 3}, "Mine.latency is 3.*Set latency = 2"),
        ({"model": lambda self, **fields: 0}, "Mine.model returned 0.*fields: total"),
        ({"model": lambda self, **fields: {"sum": 0}}, "Mine.model returned.*fields: total"),
        ({"latency": 1, "compute": lambda self, m, item: {"sum": 0}}, "Mine.compute returned"),
    ],
)
def test_a_mistake_is_refused(tmp_path, members, message):
    with pytest.raises(InputError, match=message):
        check(type("Mine", (Difference,), members)(), tmp_path)


def test_the_runner_is_silent_and_ignores_cocotb_settings(tmp_path, monkeypatch, capfd, caplog):
    for name, value in {"COCOTB_TEST_FILTER": "nothing", "WAVES": "1", "GUI": "1"}.items():
        monkeypatch.setenv(name, value)
    block = Difference()
    design = load_design("selective")
    verilog = to_verilog(block, "m")
    ending = verilog.replace("endmodule", "initial #100 $stop; endmodule")
    assert check_block(design, block, verilog, "m", None, tmp_path).passed
    assert "ended before" in check_block(design, block, ending, "m", None, tmp_path).failure
    assert capfd.readouterr() == ("", "") and not caplog.records


@pytest.mark.parametrize("preset", ["selective", "positcl", "sa-snn"])
def test_each_block_explains_itself_in_ascii(tiny_flow, preset):
    hardware = tiny_flow(preset, "network.hidden=24").hardware
    for name in hardware.schedule.copies:
        text = type(hardware.build(name)).__doc__
        assert text.isascii() and "Ports:" in text and "Latency:" in text, name


def test_a_kept_pass_stands_only_for_the_same_text(tmp_path):
    block = Compressor(total_bits=9)
    plan = plan_block(load_design(), block, None)
    good = to_verilog(block, "top")
    checks = [
        check_blocks([Trial(text, "top", plan)], tmp_path, reuse=True)[0]
        for text in (good, good, good.replace("4'h8", "4'h9"))
    ]
    assert checks[0] == checks[1]
    assert [check.passed for check in checks] == [True, True, False]


@pytest.mark.parametrize(
    "edit", [("4'h8", "4'h9"), ("endmodule", "initial #99 $finish; endmodule")]
)
def test_a_block_that_fails_takes_no_neighbour_with_it(tmp_path, edit):
    block = Compressor(total_bits=9)
    plan = plan_block(load_design(), block, None)
    texts = {"bad": to_verilog(block, "bad").replace(*edit), "good": to_verilog(block, "good")}
    bad, good = check_blocks([Trial(text, top, plan) for top, text in texts.items()], tmp_path)
    assert not bad.passed
    assert good.passed and good.comparisons == len(plan["outputs"]["o"]["words"])
