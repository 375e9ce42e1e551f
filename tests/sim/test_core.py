import random
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from spikewright import InputError
from spikewright.hw.host.driver import Chip
from spikewright.hw.sequencer.schedule import CYCLES
from spikewright.sim.core.check import check_core, plan_core
from spikewright.sim.core.lockstep import Lockstep
from spikewright.sim.simulators.verilator import Simulator, compile_core, require_verilator

SELECTIVE = "network.hidden=7 network.top_k=2 hardware.lanes=3"
POSITCL = "network.hidden=5 network.steps=12 hardware.lanes=2 rule.consolidate_every=3"
LIVELY = " rule.input_rate=0.9 rule.label_rate=0.6 neuron.threshold=0.3 neuron.refractory=1"
LIVELY += " rule.output_neuron.threshold=0.3 rule.input_trace_threshold=2"
LIVELY += " rule.hidden.trace_threshold=0.5 rule.output.trace_threshold=0.5"
SA_SNN = "network.hidden=9 network.steps=5 hardware.lanes=4 rule.batch_size=8"


def check(flow, **options):
    result = flow.sim(["core"], **options)
    assert result["blocks"]["core"]["failure"] is None
    assert result["passed"] and result["cycles"] > 1000
    return result


@pytest.mark.parametrize(
    ("preset", "keys", "shape"),
    [
        (
            "selective",
            "network.hidden=11 network.top_k=1 hardware.lanes=1 hardware.top_k=search"
            " formats.weight=fixed5f3 formats.compute=fixed10f6 formats.rounding=nearest"
            " rule.merge=false rule.split_ratio=2 hardware.counter_bits=0",
            {"inputs": 100, "classes": 5},
        ),
        ("selective", "rule.kind=nearest-prototype network.hidden=4", {"inputs": 3, "frames": 2}),
        ("positcl", POSITCL + LIVELY + " rule.accumulate_samples=3", {"frames": 5, "classes": 3}),
        (
            "positcl",
            POSITCL + LIVELY + " hardware.lanes=1 rule.accumulate_samples=0 formats.weight_scale=2"
            " formats.weight=fixed10f7 rule.hidden.meta_step=0 rule.output.meta_step=0",
            {},
        ),
        ("sa-snn", SA_SNN + " network.top_k=1 rule.mask=rate neuron.kind=lif", {"classes": 5}),
        ("sa-snn", SA_SNN + " rule.kind=none hardware.lanes=16 formats.weight=posit6e2", {}),
    ],
)
def test_awkward_designs(tiny_flow, preset, keys, shape):
    check(tiny_flow(preset, keys, **shape), samples=120)


def test_sa_snn_gives_a_verified_core_and_inference_energy(tiny_flow):
    flow = tiny_flow("sa-snn", SA_SNN + " network.top_k=2")
    energy = flow.energy()
    assert energy["train_pj_per_sample"] is None and energy["inference_pj_per_sample"] > 0
    assert flow.sim(["core", "top_k", "scaler"], samples=120)["passed"]


def random_keys(choose):
    hidden = choose([6, 8, 13, 17, 33])
    keys = [
        f"network.hidden={hidden} hardware.lanes={choose([1, 2, 5, 8, 32])}",
        f"network.top_k={choose([1, 3, hidden])}",
        f"network.steps={choose([3, 8, 9])}",
        f"formats.weight={choose(['posit5e0', 'posit8e2', 'posit12e1', 'fixed8f5', 'fixed16f12'])}",
        f"formats.compute={choose(['fixed14f9', 'fixed16f12', 'fixed20f15'])}",
        f"formats.rounding={choose(['nearest', 'stochastic'])} seed={choose([1, 2**32 - 1])}",
        f"neuron.kind={choose(['if', 'lif', 'cuba'])}",
    ]
    if choose([True, False]):
        keys += [f"rule.glance={choose([1, 2, 5])} hardware.top_k={choose(['queue', 'search'])}"]
        return "selective", " ".join(keys), choose([31, 64, 200])
    keys = [key for key in keys if not key.startswith("network.top_k")]
    keys += [LIVELY, f"rule.accumulate_samples={choose([0, 1, 2])}"]
    keys += [f"rule.consolidation_rate={choose([0, 0.01])} rule.consolidate_every={choose([1, 5])}"]
    return "positcl", " ".join(keys), choose([7, 16])


@pytest.mark.parametrize("seed", [0, 2])  # one of each rule
def test_random_designs(tiny_flow, seed):
    preset, keys, inputs = random_keys(random.Random(seed).choice)
    check(tiny_flow(preset, keys, inputs, classes=2 + seed % 5), samples=100)


@pytest.mark.parametrize(
    ("preset", "keys"), [("selective", SELECTIVE), ("positcl", POSITCL + LIVELY)]
)
def test_the_ports_under_cocotb_on_icarus(tiny_flow, preset, keys):
    check(tiny_flow(preset, keys + " network.steps=3", inputs=5), samples=4, simulator="icarus")


def test_the_ports_under_cocotb_on_verilator(tiny_flow):
    try:
        require_verilator(for_cocotb=True)
    except InputError as error:
        pytest.skip(str(error))
    check(tiny_flow("selective", SELECTIVE), samples=12, simulator="verilator")


def test_the_counted_cycles_are_those_at_the_port(tiny_flow):
    flow = tiny_flow("selective", SELECTIVE)
    link = Simulator(compile_core(flow.hardware.verilog("core"), "selective_core"))
    lockstep = Lockstep(flow.hardware.network.copy(), link)
    samples, targets = flow.scenario.train_excerpt(50)
    before = link.clock()
    lockstep.chip.learn(samples, targets)
    elapsed = link.clock() - before
    assert elapsed == lockstep.chip.counters()[CYCLES] + 1  # in which the last result is taken
    link.close()


def edited(flow, pattern, replacement):
    path = flow.verilog(["core"])[0]
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(text)
    return path


def whole_and_in_parts(flow):
    plan = replace(plan_core(flow.scenario.new_network(), flow.scenario, 41), random_states=1)
    core = flow.hardware.verilog("core"), flow.hardware.module("core")
    return [check_core(replace(plan, parts=parts), *core) for parts in (1, 3)]


@pytest.mark.parametrize(
    ("preset", "keys", "shape"),
    [
        ("selective", SELECTIVE, {}),
        ("positcl", POSITCL + LIVELY + " rule.accumulate_samples=3", {"frames": 5, "classes": 3}),
    ],
)
def test_a_plan_in_parts_does_all_the_work_of_the_whole(tiny_flow, preset, keys, shape):
    flow = tiny_flow(preset, keys, **shape)
    whole, parts = whole_and_in_parts(flow)
    assert whole.passed and parts.comparisons >= whole.comparisons
    assert parts.passed and parts.cycles == whole.cycles
    assert parts.cycles_per_sample == pytest.approx(whole.cycles_per_sample, rel=0.001)


@pytest.mark.parametrize("phase", ["training", "test"])
def test_a_plan_in_parts_names_the_same_first_difference(tiny_flow, monkeypatch, phase):
    flow = tiny_flow("selective", SELECTIVE)
    scenario = flow.scenario
    stream = scenario.train_excerpt(41)[0] if phase == "training" else scenario.test_excerpt(41)
    packets = Chip.packets

    def garble_one(chip, samples, targets=None):
        garbled = (samples == stream[35]).all(axis=(1, 2), keepdims=True)
        return packets(chip, np.where(garbled, np.roll(samples, 1, axis=2), samples), targets)

    monkeypatch.setattr(Chip, "packets", garble_one)
    for found in whole_and_in_parts(flow):
        assert f"{phase} sample 35" in found.failure


@pytest.mark.parametrize(
    ("pattern", "replacement", "simulator", "message"),
    [
        (
            r"(words\[address\]\[7\+:7\] <= write_data\[7\+:7\])",
            r"\1 ^ {6'd0, address == 5 && write_data[7+:7] == 7'h5c}",
            "compiled",
            r"after training sample \d+, weights\[1, 5\]: Verilog gives 93, the model 92",
        ),
        (
            r"reg m_axis_tlast;",
            r"\g<0> always @(posedge clk) if (seed[1]) $finish;",
            "compiled",
            "ended early",
        ),
        (r"if \(rst\) answering <= 1'h0;", "if (1) answering <= 1'h0;", "compiled", "hung"),
        (
            r"if \(rst\) run <= 1'h0;",
            "if (0) run <= 1'h0;",
            "icarus",
            "s_axis_tready is X after reset",
        ),
    ],
)
def test_a_broken_core_fails_with_the_place(tiny_flow, pattern, replacement, simulator, message):
    flow = tiny_flow("selective", SELECTIVE)
    result = flow.sim(rtl=edited(flow, pattern, replacement), samples=200, simulator=simulator)
    assert not result["passed"]
    assert re.search(message, result["blocks"]["core"]["failure"])


@pytest.mark.parametrize(
    ("preset", "keys"),
    [
        ("selective", SELECTIVE),
        ("positcl", POSITCL + LIVELY),
        ("sa-snn", SA_SNN + " network.top_k=2"),
    ],
)
def test_the_verilog_passes_lint_and_the_header_compiles(tiny_flow, preset, keys):
    verilog, header, page, *_ = tiny_flow(preset, keys).verilog(["core"])
    subprocess.run(["verilator", "--lint-only", "-Wall", verilog], check=True)
    assert not re.search(r"lint_off \w+ \*/(?! // \w)", verilog.read_text())
    prefix = header.stem.removesuffix("_core").upper()
    source = f'#include "{header}"\nstatic_assert({prefix}_COUNTER_CYCLES - {prefix}_DATA == 36);'
    subprocess.run(
        ["g++", "-std=c++17", "-Werror", "-fsyntax-only", "-xc++", "-"],
        input=source.encode(),
        check=True,
    )
    assert "| 0x040 | cycles |" in page.read_text()


def test_a_state_that_the_core_cannot_hold_is_refused(tiny_flow):
    flow = tiny_flow("selective", SELECTIVE)
    link = Simulator(compile_core(flow.hardware.verilog("core"), "selective_core"))
    with Lockstep(flow.hardware.network, link).chip as chip:
        state = chip.state()
        with pytest.raises(InputError, match="'weights' holds values that the core cannot store"):
            chip.load_state(state | {"weights": np.full_like(state["weights"], 127)})
