"""Classes that swap their labels take each other's neurons. Classes that only overlap do not."""

import numpy as np

from spikewright import load_design
from spikewright.model.stages.selective.change import UNREST_TO_TAKE
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario
from spikewright.sim.core.lockstep import Lockstep
from spikewright.sim.simulators.verilator import Simulator, compile_core


def test_a_core_follows_swapped_labels_as_the_model_does(tiny_flow):
    flow = tiny_flow("selective", "front_end.kind=none network.hidden=12 hardware.lanes=3")
    samples, targets = flow.scenario.train_excerpt(200)
    order = np.random.default_rng(0).permutation(np.flatnonzero(targets < 2))
    link = Simulator(compile_core(flow.hardware.verilog("core"), "selective_core"))
    lockstep = Lockstep(flow.hardware.network.copy(), link)
    with lockstep.chip as chip:
        lockstep.learn(samples, targets)
        lockstep.learn(samples[order], 1 - targets[order])
        assert np.mean(chip.predict(samples[order]) == 1 - targets[order]) > 0.95


def test_wrong_labels_do_not_ready_an_absent_class_to_take_neurons():
    design = load_design(None, ["data.label_noise=0.2", "front_end.kind=none"])
    network = train(design, build_scenario(design), score_each_task=False).network
    assert network.state()["unrest"].max() < UNREST_TO_TAKE


def test_classes_that_overlap_keep_their_neurons(shared_data):
    keys = ["data.source=fashion-mnist", "data.evaluate_on=validation", "network.hidden=1000"]
    design = load_design(None, [*keys, "data.class_order=shuffled", "data.test_per_task=600"])
    outcome = train(design, build_scenario(design), score_each_task=False)
    assert outcome.activity["train"]["takings"] == 0
    assert outcome.accuracy > 0.89
