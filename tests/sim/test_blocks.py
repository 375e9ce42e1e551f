import re

import pytest

from spikewright import Flow, InputError, load_design
from spikewright.hw.export.verilog import to_verilog
from spikewright.model.design.file import revise_design
from spikewright.sim.blocks.check import plan_block
from spikewright.sim.simulators import icarus

SMALL = ["network.hidden=12", "formats.rounding=nearest"]


def flow_of(folder, *overrides, preset="positcl"):
    return Flow(load_design(preset, [*SMALL, *overrides]), folder)


def check_blocks(flow, samples):
    return flow.sim(list(flow.hardware.schedule.copies), samples=samples)


def assert_passes(result):
    assert {
        name: check["failure"] for name, check in result["blocks"].items() if check["failure"]
    } == {}
    assert result["passed"]


@pytest.mark.parametrize(
    "overrides",
    [
        "formats.weight=fixed8f5 formats.compute=fixed12f7 rule.gradient_scale=1 rule.error_tau=15",
        "formats.weight=posit10e2 formats.compute=fixed14f9 formats.weight_scale=2"
        " neuron.bias=-0.1 rule.meta_max=256",
    ],
)
def test_every_positcl_block_in_other_formats(tmp_path, overrides):
    result = check_blocks(flow_of(tmp_path, *overrides.split()), samples=20)
    assert_passes(result)
    assert len(result["blocks"]) == 14
    unrecorded = [n for n, c in result["blocks"].items() if not c["stimulus"].get("recorded", 1)]
    assert unrecorded == ["gradient_adder"]


@pytest.mark.parametrize(
    "overrides",
    [
        "formats.weight=fixed5f3 formats.compute=fixed10f6 network.top_k=1 rule.homeostasis=false",
        "formats.weight=posit12e1 formats.compute=fixed14f11 rule.metaplasticity=false",
    ],
)
def test_every_selective_block_in_other_formats(tmp_path, overrides):
    assert_passes(check_blocks(flow_of(tmp_path, *overrides.split(), preset="selective"), 100))


@pytest.mark.parametrize("kind", ["if", "lif", "cuba"])
@pytest.mark.parametrize(
    "overrides",
    [
        "reset=subtract refractory=3 floor=none leak=multiplier tau_membrane=10"
        " tau_synapse=3 resistance=5",
        "reset=subtract refractory=0 reset_timing=delayed floor=none tau_membrane=1",
        "reset=zero refractory=0 reset_timing=delayed floor=0",
        "reset=none refractory=1 threshold=0.3",
    ],
)
def test_every_kind_of_neuron(tmp_path, kind, overrides):
    keys = [f"neuron.{key}" for key in (f"kind={kind}", *overrides.split())]
    design = revise_design(load_design("positcl", SMALL), keys)  # each kind takes the keys it has
    assert_passes(Flow(design, tmp_path).sim(["lif"], samples=5))


@pytest.mark.parametrize(("size", "k"), [(1, 1), (7, 1), (8, 8), (9, 2), (1000, 10)])
def test_top_k_at_awkward_sizes(tmp_path, size, k):
    keys = [f"network.hidden={size}", f"network.top_k={k}", f"network.threshold_spikes={size}"]
    assert_passes(Flow(load_design("sa-snn", keys), tmp_path).sim(["top_k"], samples=2))


def test_the_stimulus_reaches_the_corners(tmp_path):
    def outputs(name):
        block = flow_of(tmp_path).hardware.build(name)
        to_verilog(block, name)
        items = [item for group in block.stimulus(None, 0).values() for item in group]
        return list(zip(items, block.expected(items)["o"], strict=False))

    lif = outputs("lif")
    assert any(out["spike"] for _, out in lif)
    assert any(out["voltage"] == -512 for _, out in lif)
    assert any(given["hold"] and given["voltage"] > 4096 for given, _ in lif)
    assert {out["total"] for _, out in outputs("accumulator")} >= {784 * 32767, 784 * -32768}


def check_edited(tmp_path, block, edit):
    flow = flow_of(tmp_path)
    (path,) = flow.verilog([block])
    edited = edit(path.read_text())
    assert edited != path.read_text()
    path.write_text(edited)
    result = flow.sim([block], rtl=path, samples=2)
    assert not result["passed"]
    return result["blocks"][block]


def assign(port, value):
    return lambda text: re.sub(
        rf"assign {port} = (.*);", rf"assign {port} = {value};", text, count=1
    )


@pytest.mark.parametrize(
    ("block", "edit", "message"),
    [
        (
            "posit_decoder",
            assign("fixed", r"posit == 8'h40 ? 16'd4097 : (\1)"),
            r"fixed at cycle 64: Verilog gives 4097, the model 4096 \(for posit = 0x40\)",
        ),
        (
            "posit_encoder",
            assign("posit", r"fixed == -16'sd3 ? 8'd0 : (\1)"),
            "posit at cycle 65533",
        ),
        (
            "lif",
            lambda text: text.replace(">=", ">"),
            r"o__payload\.\w+ at cycle \d+: Verilog gives",
        ),
        ("lif", assign("i__ready", "1'b1"), r"o__\w+.* at cycle \d+"),
        ("lif", assign("i__ready", "1'b0"), "i__ready at cycle"),
        (
            "lif",
            lambda text: text.replace("endmodule", "initial force o__payload = 36'bx; endmodule"),
            "Verilog gives X+, the model",
        ),
        ("accumulator", lambda text: text.replace("if (rst)", "if (1'b0)"), r"at cycle \d+"),
        (
            "top_k",
            lambda text: text.replace(
                "output winners__valid;", "output winners__valid; initial force winners__valid = 0;"
            ),
            "at cycle",
        ),
    ],
)
def test_broken_verilog_fails_with_the_place_and_a_waveform(tmp_path, block, edit, message):
    check = check_edited(tmp_path, block, edit)
    assert re.search(message, check["failure"]), check["failure"]
    assert "$enddefinitions" in (tmp_path / check["waveform"]).read_text()


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("initial #100 $finish;", "ended before"),
        ("not verilog", "cannot compile"),
        ("reg spin; initial forever spin = ~spin;", "hung"),
    ],
)
def test_a_run_that_does_not_finish_fails(tmp_path, monkeypatch, addition, message):
    monkeypatch.setattr(icarus, "BASE_SECONDS", 3 if message == "hung" else 60)
    check = check_edited(
        tmp_path, "posit_decoder", lambda text: text.replace("endmodule", f"{addition}\nendmodule")
    )
    assert message in check["failure"]


def test_a_run_with_no_comparison_fails(tmp_path):
    plan = {
        "seed": 0,
        "timing": None,
        "inputs": {"a": []},
        "outputs": {"b": {"fields": [], "words": []}},
    }
    verdict = icarus.simulate(
        "module m(input a, output b); assign b = a; endmodule", "m", plan, tmp_path / "w"
    )
    assert "only 0" in verdict.failure


def test_a_wrong_latency_fails(tmp_path):
    flow = flow_of(tmp_path)
    block = flow.hardware.build("trace")
    verilog = to_verilog(block, "m")
    block.latency = 2
    verdict = icarus.simulate(verilog, "m", plan_block(flow.design, block, None), tmp_path / "w")
    assert "o__valid" in verdict.failure


def test_no_stale_build_between_designs(tmp_path):
    first, second = (flow_of(tmp_path, f"formats.weight=posit8e{es}") for es in (0, 2))
    results = [flow.sim(["posit_decoder"]) for flow in (first, second, first)]
    assert [result["passed"] for result in results] == [True] * 3
    assert results[0] == results[2] != results[1]
    assert not second.sim(rtl=first.verilog(["posit_decoder"])[0])["passed"]


def test_a_file_without_the_module_is_refused(tmp_path):
    (tmp_path / "x.v").write_text("module other; endmodule")
    with pytest.raises(InputError, match="no module positcl_lif"):
        flow_of(tmp_path).sim(["lif"], tmp_path / "x.v")
