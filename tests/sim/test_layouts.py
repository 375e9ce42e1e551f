"""The layout of the weights and the width of a beat change a core's speed, and no result."""

import numpy as np
import pytest

from spikewright import Flow, load_design
from spikewright.hw.host.driver import Chip
from spikewright.hw.shell.core import input_bytes
from spikewright.model.network import Network
from spikewright.model.stages.shapes import Shape
from spikewright.sim.simulators.verilator import Simulator, compile_core

BY_NEURON = "front_end.kind=none network.hidden=9 hardware.layout=by-neuron"
WIDE = f"{BY_NEURON} hardware.lanes=36 hardware.slots=4 network.steps=4"


@pytest.mark.parametrize(
    ("keys", "inputs"),
    [
        (WIDE, 40),  # posits, a memory in banks, and a last word that is nearly empty
        (f"{BY_NEURON} hardware.lanes=3 rule.lateral=false formats.rounding=nearest", 35),
    ],
)
def test_a_core_with_words_of_one_neuron_equals_the_model(tiny_flow, keys, inputs):
    result = tiny_flow("selective", keys, inputs).sim(["core", "word_sum"], samples=100)
    assert [check["failure"] for check in result["blocks"].values()] == [None, None]


def test_a_core_of_one_lane_has_no_block_to_match(tiny_flow):
    flow = tiny_flow("selective", "front_end.kind=none network.hidden=9 hardware.lanes=1", 35)
    assert "match" not in flow.hardware.schedule.copies
    assert flow.sim(["core"], samples=100)["blocks"]["core"]["failure"] is None


def test_a_checkpoint_moves_to_a_core_of_another_layout(tiny_flow):
    flow = tiny_flow("selective", WIDE, 40)
    built = flow.hardware.network
    model = Network(load_design(built.design, ["hardware.layout=by-input"]), built.shape)
    samples, targets = flow.scenario.train_excerpt(100)
    model.learn(samples[:50], targets[:50])
    link = Simulator(compile_core(flow.hardware.verilog("core"), "selective_core"))
    with Chip(model.copy(), link) as chip:
        for each in (chip, model):
            each.learn(samples[50:], targets[50:])
        np.testing.assert_equal(chip.state(), model.state())


@pytest.mark.parametrize(
    ("keys", "shape", "width"),
    [
        ("", Shape(784, 10, 1, 28, 28), 4),
        ("", Shape(900, 10, 1, 30, 30), 2),
        ("", Shape(64, 10, 1, 8, 8), 2),  # a cell is two pixels wide
        ("hardware.pooling=serial", Shape(784, 10, 1, 28, 28), 1),
        ("front_end.kind=none", Shape(784, 10), 4),
        ("front_end.kind=none", Shape(13, 10), 1),
        ("front_end.kind=none rule.glance=3", Shape(784, 10), 1),
    ],
)
def test_the_input_is_as_wide_as_the_first_stage_can_use(keys, shape, width):
    assert input_bytes(Network(load_design("fast", keys.split()), shape)) == width


def test_the_preset_fast_takes_under_833_cycles_an_image(tmp_path):
    """That is 60,000 a second at 50 MHz."""
    flow = Flow(load_design("fast"), tmp_path)
    trained = flow.train()
    assert trained["accuracy"] > 0.96
    for phase, events in trained["activity"].items():
        assert flow.hardware.schedule.slowest_stage_cycles(phase, events) < 700
