# amaranth: UnusedElaboratable=no
import re
from dataclasses import replace

import pytest

from spikewright.hw.blocks import top_k
from spikewright.sim.blocks.check import plan_block
from spikewright.sim.formal import proofs as formal
from spikewright.sim.mutation import is_equivalent, make_mutants, with_fault
from spikewright.sim.simulators.icarus import simulate

KEYS = "network.hidden=7 network.top_k=3 hardware.lanes=3"


def test_every_claim_of_a_core_is_proved(tiny_flow):
    result = tiny_flow("selective", f"{KEYS} rule.glance=3").formal()
    assert result["passed"]
    assert {
        "core handshakes",
        "posit_encoder specification",
        "top_k invariant, with 3 entries",
    } < set(result["proofs"])


@pytest.mark.parametrize("rounding", ["nearest", "stochastic"])
@pytest.mark.parametrize("weight", ["posit8e2", "posit5e1", "posit12e3", "fixed6f4", "fixed16f14"])
def test_the_codec_meets_its_specification(tiny_flow, weight, rounding):
    hardware = tiny_flow("positcl", f"formats.weight={weight} formats.rounding={rounding}").hardware
    for name in (f"{weight[:5]}_decoder", f"{weight[:5]}_encoder"):
        assert (
            formal.prove(formal.block_claim(hardware, name, hardware.verilog(name, "dut"))) is None
        )


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        (
            "posit_decoder",
            r"assign fixed = (.*);",
            r"assign fixed = (\1) + (posit == 8'h41);",
            "0x41",
        ),
        (
            "posit_encoder",
            r"assign posit = (.*);",
            r"assign posit = (\1) + (fixed == 99 && random == 7);",
            "0x63",
        ),
        ("match", r"assign i__ready = .*;", "assign i__ready = 1;", "fails from reset"),
        (
            "core",
            r"else (if \(\w+\) )?s_axil_bvalid <= .*;",
            "else s_axil_bvalid <= s_axil_awready;",
            "fails from reset",
        ),
    ],
)
def test_a_wrong_block_is_not_proved(tiny_flow, name, pattern, replacement, message):
    claims = formal.claims_of(tiny_flow("selective", KEYS).hardware)
    claim = next(claim for title, claim in claims.items() if title.startswith(name))
    wrong = re.sub(pattern, replacement, claim.verilog, count=1)
    assert wrong != claim.verilog
    assert message in formal.prove(replace(claim, verilog=wrong))


def test_a_queue_that_breaks_ties_wrongly_is_not_proved(monkeypatch):
    monkeypatch.setattr(top_k, "exceeds", lambda a, b: a >= b)
    block = top_k.TopK(upkeep=top_k.Score(bits=3), size=5, k=2)
    (invariant,) = block.invariants().values()
    assert formal.prove(formal.Claim(invariant)) == "it fails from reset"


def test_injected_faults_are_real_and_caught(tiny_flow):
    flow = tiny_flow("selective", KEYS)
    block = flow.hardware.build("posit_decoder")
    verilog = flow.hardware.verilog("posit_decoder", "m")
    mutants = make_mutants(verilog, "m", 3, seed=1)
    plan = plan_block(flow.design, block, None)
    caught = [bool(simulate(with_fault(mutants, n), "m", plan, None).failure) for n in range(4)]
    assert caught == [not is_equivalent(mutants, "m", n, 1) for n in range(4)]
    assert not caught[0] and sum(caught) >= 2
