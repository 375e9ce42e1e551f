import shutil
from pathlib import Path

import numpy as np
import pytest

import spikewright
from spikewright import load_design
from spikewright.hw.hardware import Hardware
from spikewright.model.network import Network
from spikewright.model.numeric.random_source import random_bits, stream_key
from spikewright.model.stages.positcl import learner, units
from spikewright.model.stages.shapes import Shape
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario

FORGETFUL = ["rule.hidden.meta_step=0", "rule.output.meta_step=0", "rule.consolidation_rate=0"]


def accuracy(*overrides):
    design = load_design("positcl", overrides)
    return train(design, build_scenario(design), score_each_task=False).accuracy


def test_its_continual_learning_parts_keep_the_earlier_digits():
    assert accuracy() > max(0.75, accuracy(*FORGETFUL) + 0.08)


def test_the_papers_protocol(shared_data):
    assert accuracy("data.source=mnist") >= 0.785


def follow_equations(design, state, levels, target, number):
    """One sample of docs/model.md's equations in plain floats. Returns the changes in w and m."""
    rule = design.rule
    names = ("hidden", "output")
    weights = [state[f"{name}.weights"].astype(float) for name in names]
    feedback = [state["hidden.feedback"] / 65536 / rule.gradient_scale, None]
    feedback[1] = np.eye(2) * rule.error_gain * rule.output.learning_rate
    current, voltage, hold, error, trace = (
        [np.zeros(w.shape[1]) for w in weights] for _ in range(5)
    )
    sums = [np.zeros_like(w) for w in weights]
    input_trace = 0
    error_voltage = np.zeros((2, 2))
    keep = 1 - 41 / 1024  # 1/25 to eight bits
    for step in range(design.network.steps):
        draws = random_bits(stream_key(design.seed, number, step, 0), np.arange(len(levels)))
        spikes = [draws < np.rint(65536 * rule.input_rate * (levels / 255))]
        for n, neuron in enumerate((design.neuron, rule.output_neuron)):
            current[n] += (spikes[n] @ weights[n] - current[n]) / neuron.tau_synapse
            voltage[n] += (neuron.resistance * current[n] - voltage[n]) / neuron.tau_membrane
            voltage[n] = np.maximum(voltage[n], neuron.floor) * (hold[n] <= 0)
            spikes.append(voltage[n] >= neuron.threshold)
            voltage[n][spikes[-1]] = 0
            hold[n] = np.where(spikes[-1], neuron.refractory, hold[n] - 1)
            trace[n] = trace[n] * keep + spikes[-1]
        input_trace = input_trace * keep + spikes[0]
        label = random_bits(stream_key(design.seed, number, step, 1), 0) < 65536 * rule.label_rate
        excess = spikes[2] - label * np.eye(2)[target]
        error_voltage = np.maximum(error_voltage + 2.5 * np.array([excess, -excess]), -0.25)
        fired = 1.0 * (error_voltage >= 2.5)
        error_voltage -= 2.5 * fired
        for n in range(2):
            error[n] += ((fired[0] - fired[1]) @ feedback[n] - error[n]) / rule.error_tau
            sums[n] += np.outer(spikes[n], error[n] * (np.abs(current[n]) < rule.current_window))
    traced = [input_trace > rule.input_trace_threshold]
    for n, (name, keys) in enumerate(zip(names, (rule.hidden, rule.output), strict=True)):
        meta = state[f"{name}.metas"] * rule.meta_max / 65536
        moved = weights[n] - sums[n] * np.exp(-np.abs(meta * weights[n]))
        traced.append(trace[n] > keys.trace_threshold)
        yield (
            name,
            moved.clip(-keys.weight_bound, keys.weight_bound),
            meta + keys.meta_step * np.outer(*traced[n:]),
        )


def test_the_float_model_follows_the_equations():
    design = load_design(
        "positcl",
        ["formats.weight=float32", "network.hidden=40", "rule.output_neuron.threshold=0.3"],
    )
    scenario = build_scenario(design)
    learner = Network(design, scenario.shape)
    task = scenario.tasks[1]
    for number in range(8):
        before = learner.state()
        learner.learn(task.samples[number : number + 1], task.targets[number : number + 1])
        after = learner.state()
        for name, weights, metas in follow_equations(
            design, before, task.samples[number, 0], task.targets[number], number
        ):
            assert np.abs(weights - before[f"{name}.weights"]).max() > 1e-3
            np.testing.assert_allclose(after[f"{name}.weights"], weights, atol=2e-5)
            np.testing.assert_allclose(after[f"{name}.metas"] * 32 / 65536, metas, atol=1e-4)
    assert after["hidden.metas"].any() and after["output.metas"].any()


def test_consolidation_pulls_only_spiking_neurons_and_references_follow():
    keys = ["formats.weight=fixed16f12", "rule.consolidate_every=1", "rule.reference_tau=4"]
    learner = Network(load_design("positcl", [*keys, "network.hidden=2"]), Shape(3, 2))
    state = learner.state()
    state["hidden.weights"][:] = 2048
    state["hidden.references"][:] = 0
    state["hidden.spike_counts"][:] = [0, 1000]  # times α is about a half
    learner.load_state(state)
    learner.learn(np.zeros((1, 1, 3), np.uint8), np.array([0]))
    np.testing.assert_allclose(learner.state()["hidden.weights"], [[2048, 1024]] * 3, rtol=0.01)
    np.testing.assert_allclose(learner.state()["hidden.references"], [[512, 256]] * 3, rtol=0.01)


def test_the_exponential_is_within_three_hundredths():
    rule = Network(load_design("positcl"), Shape(4, 2)).rule.network.context.rule
    for meta in range(0, 256, 5):
        for weight in range(-32768, 32768, 997):
            exact = np.exp(-abs(meta / 8 * weight / 4096))
            assert units.exponential(meta, weight, rule) / 1024 == pytest.approx(exact, abs=0.03)


def test_a_weight_that_does_not_move_keeps_a_code_that_no_round_trip_would():
    learner = Network(
        load_design("positcl", ["formats.weight=posit8e2", "network.hidden=4"]), Shape(3, 2)
    )
    state = learner.state()
    state["hidden.weights"][:] = state["hidden.references"][:] = 1  # 2**-24, which decodes to 0
    learner.load_state(state)
    learner.learn(np.zeros((32, 1, 3), np.uint8), np.zeros(32, int))
    assert (learner.state()["hidden.weights"] == 1).all()


def test_a_raster_is_shown_frame_by_frame_and_every_spike_is_counted():
    design = load_design("positcl", ["network.steps=8", "rule.input_rate=1", "hardware.lanes=16"])
    learner = Network(design, Shape(inputs=5, outputs=2, frames=4))
    learner.predict(255 * np.tri(4, 5, dtype=np.uint8)[None])
    events = learner.take_events("inference")
    assert events["hidden.spikes_in"] == 2 * (1 + 2 + 3 + 4)
    reads = {
        m.name: t
        for (m, kind), t in Hardware(learner).workload("inference", events).traffic.items()
        if kind == "read"
    }
    assert (reads["hidden.weights"].values, reads["hidden.weights"].words) == (20 * 200, 20 * 13)


def test_all_retained_state_counts_in_its_bytes():
    learner = Network(load_design("positcl"), Shape(784, 2))
    assert {m.name for m in learner.memories() if m.retained} == set(learner.state()) - {
        "samples_learned"
    }
    assert (
        0 < learner.state_bytes - 5 * (784 * 200 + 200 * 2) < 2000
    )  # w, w_ref, m and a 16-bit sum


TINY_RUN = """
import hashlib, sys
from spikewright import load_design
from spikewright.model.training.scenario import build_scenario
from spikewright.model.training.loop import train
keys = "network.hidden=5 network.steps=25 data.train_per_task=3 data.test_per_task=1"
keys += " rule.consolidate_every=4"
online = "rule.accumulate_samples=0 formats.weight=fixed16f12 formats.compute=fixed20f14"
for more in ("seed=4294967295", online):
    design = load_design("positcl", f"{keys} rule.input_trace_threshold=2 {more}".split())
    outcome = train(design, build_scenario(design), score_each_task=False)
    state = b"".join(array.tobytes() for array in outcome.network.state().values())
    print(hashlib.sha256(state).hexdigest(), outcome.activity, outcome.outputs)
"""


def test_the_same_bits_with_the_jit_off(run_python):
    assert run_python(TINY_RUN, NUMBA_DISABLE_JIT="1") == run_python(TINY_RUN)


def test_an_edit_to_a_helper_in_another_file_is_not_hidden_by_the_cache(tmp_path, run_python):
    shutil.copytree(Path(spikewright.__file__).parent, tmp_path / "spikewright")
    model = tmp_path / "spikewright" / "model"
    (model / "probe.py").write_text(
        "from spikewright.model.numeric.jit import kernel\n"
        "from spikewright.model.numeric.random_source import scramble\n"
        "@kernel\ndef probe():\n    return scramble(1, 2)\n"
    )
    code = "from spikewright.model.probe import probe; print(probe(), len(probe.stats.cache_hits))"

    def probe():
        return run_python(code, SPIKEWRIGHT_CACHE=str(tmp_path / "cache")).split()

    value, _ = probe()
    assert probe() == [value, "1"]
    helper = model / "numeric" / "random_source.py"
    helper.write_text(helper.read_text().replace("0x243F", "0x1234"))
    assert probe()[0] != value


@pytest.mark.parametrize("accumulate", [0, 2])
def test_arithmetic_in_32_bits_equals_that_in_64_at_the_extremes(monkeypatch, accumulate):
    keys = ["network.hidden=70", "network.steps=20", "network.trace_tau=4016", "rule.meta_max=256"]
    keys += ["neuron.leak=multiplier", "neuron.tau_membrane=1.004", "neuron.tau_synapse=1.004"]
    keys += ["neuron.resistance=64", "neuron.floor=none", "rule.error_tau=1.004"]
    keys += ["rule.initial_low=-8", "rule.initial_high=8", "rule.hidden.weight_bound=7.99"]
    keys += ["rule.hidden.meta_step=128", "rule.hidden.learning_rate=1.3", "rule.input_rate=1"]
    keys += ["rule.current_window=7.99", "rule.consolidate_every=3"]
    design = load_design("positcl", [*keys, f"rule.accumulate_samples={accumulate}"])
    generator = np.random.default_rng(0)
    samples = generator.integers(0, 256, (30, 1, 90), np.uint8)

    def learned(expected_type):
        network = Network(design, Shape(90, 3))
        assert network.rule.network.layers[0].error.dtype == expected_type
        network.learn(samples, np.arange(30) % 3)
        return network.state() | network.take_events("train")

    narrow = learned(np.int16)
    monkeypatch.setattr(learner, "_value_type", lambda *_: np.int32)
    wide = learned(np.int32)
    assert narrow["hidden.saturations"] and narrow["hidden.metas"].max() == 255
    np.testing.assert_equal(narrow, wide)
