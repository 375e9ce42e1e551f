"""A user's stage before each kind of rule: in the model, in Amaranth's simulator, and in a core."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from amaranth import Mux
from amaranth.sim import Simulator

import spikewright
from spikewright import InputError, Memory, Network, SampleShape, Shape, hw, load_design
from spikewright.hw.hardware import Hardware
from spikewright.model.design import registry
from spikewright.model.stages.selective.learner import Selective

ROOT = Path(__file__).parents[2]
SELECTIVE = "network.hidden=7 network.top_k=2 hardware.lanes=3"


class Gate(spikewright.Stage):
    """Passes each input that reaches its own threshold."""

    events = ("passed",)

    def __init__(self, design, input):
        super().__init__(design, input)
        self.arrays = {"thresholds": np.arange(input.inputs) % 5 * 20 + 1}

    def memories(self):
        return [Memory("thresholds", self.input.inputs, 1, 8)]

    def forward(self, samples):
        levels = samples * (samples >= self.arrays["thresholds"])
        self.count("passed", np.count_nonzero(levels))
        return levels


class GateHardware(hw.StageHardware):
    def write_program(self):
        with self.program.each("gate", self.sample.listed, hw.event("nonzero_inputs")) as item:
            self.sample.fetch(item)
            threshold = item.fetch(self.parts.rams["thresholds"], item["row"])
            with item.when(item["level"] >= threshold, hw.event("passed")):
                self.emit(item, {"index": item["row"], "value": item["level"]})


@pytest.fixture(autouse=True)
def example():
    """The example's names, with its stage and `gate` registered for one test."""
    before = dict(registry.REGISTERED)
    spikewright.register_stage("gate", Gate, GateHardware)
    yield runpy.run_path(str(ROOT / "examples/own_stage.py"))
    registry.REGISTERED.clear()
    registry.REGISTERED.update(before)


def through_stage(stage, samples):
    """What a stage sends for each sample, to a sink that takes every other beat."""
    outputs = np.zeros((len(samples), 1, stage.model.output.inputs), np.uint8)

    async def source(context):
        for sample in samples[:, 0].tolist():
            for index, value in enumerate(sample):
                item = {"keep": 1, "index": index, "value": value}
                context.set(stage.i.payload, {"items": [item], "last": index == len(sample) - 1})
                context.set(stage.i.valid, 1)
                await context.tick().until(stage.i.ready)
        context.set(stage.i.valid, 0)

    async def sink(context):
        for output in outputs:
            last = False
            while not last:
                context.set(stage.o.ready, 1)
                (beat,) = await context.tick().sample(stage.o.payload).until(stage.o.valid)
                context.set(stage.o.ready, 0)
                await context.tick()
                for item in (item for item in beat["items"] if item.keep):
                    output[0, item["index"]] = item.value
                last = beat.last

    simulator = Simulator(stage)
    simulator.add_clock(1e-6)
    simulator.add_testbench(source)
    simulator.add_testbench(sink)
    simulator.run_until(2e-3)
    return outputs


def test_amaranths_simulator_runs_a_stage(example):
    design = load_design(None, {"front_end.kind": "thermometer", "front_end.knee": 100})
    model = example["Thermometer"](design, SampleShape(channels=4))
    samples = np.array([[[0, 99, 100, 255]], [[0, 0, 0, 0]], [[101, 1, 0, 200]]], np.uint8)
    found = through_stage(example["ThermometerHardware"](model), samples)
    assert found[0, 0].tolist() == [0, 0, 99, 0, 100, 0, 100, 155]
    assert np.array_equal(found, model.forward(samples))


def test_amaranths_simulator_runs_a_rule():
    network = Network(load_design(None, ["network.hidden=3", "rule.glance=1"]), Shape(4, 2))
    stage = network.design.stage_kinds["rule"].hardware(network.rule)
    samples = np.array([[[9, 200, 0, 0]], [[0, 0, 180, 30]]], np.uint8)
    answers = []

    async def bench(context):
        context.set(stage.o.ready, 1)
        for learning, label in ((1, 0), (1, 1), (0, 1), (0, 0)):
            for index, value in enumerate(samples[label, 0].tolist()):
                item = {"keep": 1, "index": index, "value": value}
                tag = {"learning": learning, "label": label * learning}
                context.set(stage.i.payload, {"items": [item], "last": index == 3, "tag": tag})
                context.set(stage.i.valid, 1)
                await context.tick().until(stage.i.ready)
            context.set(stage.i.valid, 0)
            (beat,) = await context.tick().sample(stage.o.payload).until(stage.o.valid)
            answers.append(beat["items"][0]["index"])

    simulator = Simulator(stage)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run_until(2e-3)
    assert answers == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("preset", "keys", "inputs", "simulator", "samples"),
    [
        ("selective", SELECTIVE + " front_end.kind=gate", 40, "compiled", 120),
        ("selective", SELECTIVE + " front_end.kind=thermometer", 3, "icarus", 4),
        ("positcl", "network.hidden=5 network.steps=6 front_end.kind=gate", 9, "compiled", 40),
    ],
)
def test_a_chain_equals_its_model(tiny_flow, preset, keys, inputs, simulator, samples):
    result = tiny_flow(preset, keys, inputs).sim(["core"], samples=samples, simulator=simulator)
    assert result["blocks"]["core"]["failure"] is None


def test_stages_work_on_different_samples_at_once(tiny_flow):
    flow = tiny_flow("selective", SELECTIVE + " front_end.kind=gate", 40)
    measured = flow.sim(["core"], samples=240)["cycles_per_sample"]["train"]
    one_at_a_time = flow.energy()["train_cycles_per_sample"]
    assert measured < one_at_a_time - 40  # at least the packet arrives while the rule works


@pytest.mark.parametrize(
    ("module", "pattern", "message"),
    [
        (
            "front_end_thresholds",
            r"read_data <= words\[address\]",
            r"'front_end' differs first: .* training sample \d+$",
        ),
        ("wins", r"<= write_data\[0\+:9\]", r"'rule' differs first: after training sample 0, wins"),
    ],
)
def test_the_stage_that_differs_first_is_named(tiny_flow, module, pattern, message):
    flow = tiny_flow("selective", SELECTIVE + " front_end.kind=gate", 40)
    path = flow.verilog(["core"])[0]
    before, ram, after = path.read_text().partition(f"module selective_core_{module}_ram")
    # The fault spares the host's accesses, which would show it before any sample.
    fault = r"\g<0> ^ {8{selective_core_fault}}"
    wire = "wire selective_core_fault = harness.core.any_working;\n  always"
    after = re.sub(pattern, fault, after, count=1).replace("always", wire, 1)
    path.write_text(before + ram + after)
    assert re.search(message, flow.sim(["core"], samples=60)["blocks"]["core"]["failure"])


def test_a_chain_is_saved_loaded_and_priced_by_stage(tiny_flow):
    flow = tiny_flow("selective", SELECTIVE + " front_end.kind=gate", 40)
    parts = {item["part"] for item in flow.energy()["items"]}
    assert {"front_end.thresholds", "front_end.output", "weights"} <= parts
    network = spikewright.load_checkpoint(flow.folder.path / "checkpoint.safetensors")
    assert list(network.stages) == ["front_end", "rule"]
    assert network.state()["front_end.thresholds"][1] == 21
    labels = flow.predict(flow.scenario.test_features, on="simulator")
    assert np.array_equal(labels, np.load(flow.folder.path / "predictions.npy"))


def test_a_stage_sees_the_grid_of_an_image():
    flow = spikewright.Flow(load_design(None, {"front_end.kind": "gate"}), "unused")
    assert flow.hardware.network.stages["front_end"].input == SampleShape(28, 28)


def test_a_stage_has_its_own_keys_and_no_others():
    with pytest.raises(InputError, match="has no key 'knee'"):
        load_design(None, ["front_end.kind=gate", "front_end.knee=9"])
    with pytest.raises(InputError, match="nearest valid value is 254"):
        load_design(None, ["front_end.kind=thermometer", "front_end.knee=999"])


def test_a_subclass_of_a_model_inherits_no_rtl():
    spikewright.register_learner("mine", type("Mine", (Selective,), {}))
    spikewright.register_stage("soft-gate", type("SoftGate", (Gate,), {}))
    for key in ("rule.kind=mine", "front_end.kind=soft-gate"):
        hardware = Hardware(Network(load_design(None, [key]), Shape(8, 2)))
        assert not hardware.has_rtl
        with pytest.raises(InputError, match="has no RTL"):
            hardware.choose_blocks()


def test_an_edit_to_a_stages_hardware_is_never_hidden_by_the_cache():
    class Halving(GateHardware):
        def emit(self, thread, item):
            super().emit(thread, item | {"value": Mux(item["value"][7], 127, item["value"])})

    def key():
        design = load_design(None, [*SELECTIVE.split(), "front_end.kind=gate"])
        return Hardware(Network(design, Shape(8, 2))).key

    first = key()
    spikewright.register_stage("gate", Gate, Halving)
    assert key() != first


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"events": ()}, "counts 'passed'. Add that to its `events`"),
        ({"forward": lambda self, samples: samples[:, :, 1:]}, r"in the shape \(2, 1, 8\)"),
        ({"forward": lambda self, samples: samples * 2.5}, "whole numbers from 0 to 255"),
    ],
)
def test_a_wrong_model_is_named(change, message):
    spikewright.register_stage("wrong", type("Wrong", (Gate,), change))
    network = Network(load_design(None, ["front_end.kind=wrong"]), Shape(8, 2))
    with pytest.raises(InputError, match=message):
        network.predict(np.full((2, 1, 8), 200, np.uint8))


def test_a_program_that_counts_by_an_unknown_event_is_refused():
    model = type("Silent", (Gate,), {"events": ()})(load_design(), SampleShape(channels=8))
    with pytest.raises(ValueError, match="the event 'passed', which is not among"):
        GateHardware(model)
