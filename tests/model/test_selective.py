import numpy as np
import pytest

from spikewright import InputError, load_design
from spikewright.hw.hardware import tally_events
from spikewright.model.data.sources import load_dataset
from spikewright.model.network import Network
from spikewright.model.stages.selective import units
from spikewright.model.stages.shapes import Shape
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario


def outcome_of(*overrides):
    design = load_design("selective", overrides)
    return train(design, build_scenario(design), score_each_task=False)


def tiny(hidden, *overrides, outputs=2):
    keys = [f"network.hidden={hidden}", "formats.weight=fixed16f14", *overrides]
    return Network(load_design("selective", keys), Shape(4, outputs))


def teach(learner, *pairs):
    samples, targets = zip(*pairs, strict=True)
    learner.learn(np.array(samples, np.uint8)[:, None], np.array(targets))
    return learner.state()


def levels_in(state):
    return (state["weights"] / 2048).tolist()


A, B, C, D = (255 * np.eye(4, dtype=int)).tolist()


def test_a_neuron_is_the_running_mean_of_what_it_wins():
    state = teach(tiny(2), (A, 0), (D, 1), ([255, 255, 0, 0], 0))
    assert levels_in(state) == [[15, 7.5, 0, 0], [0, 0, 0, 15]]
    assert state["wins"].tolist() == [2, 1]
    assert state["spreads"][0] == pytest.approx(4096 * (1 - 0.5**0.5) / 2, abs=2)


def test_a_new_class_takes_a_neuron_whose_class_keeps_what_it_knew():
    state = teach(tiny(2), (A, 0), (B, 0), (C, 1))
    assert sorted(zip(state["classes"], levels_in(state), strict=True)) == [
        (0, [7.5, 7.5, 0, 0]),
        (1, [0, 0, 15, 0]),
    ]
    forgetful = teach(tiny(2, "rule.merge=false"), (A, 0), (B, 0), (C, 1))
    assert sorted(levels_in(forgetful)) == [[0, 0, 15, 0], [0, 15, 0, 0]]


def test_an_overloaded_neuron_splits_so_that_a_class_can_drift():
    # Both new patterns are nearest to A's neuron, and B's lies idle.
    stream = [(A, 0), (B, 0), (B, 1), *[([255, 0, 255, 0], 0), ([255, 0, 0, 255], 0)] * 40]
    for ratio, has_both in ((6, True), (0, False)):
        peaks = np.max(levels_in(teach(tiny(3, f"rule.split_ratio={ratio}"), *stream)), axis=0)
        assert (min(peaks[2:]) > 13) == has_both


def test_blank_samples_and_an_untrained_learner_are_harmless():
    learner = tiny(3)
    assert learner.predict(np.array([[A]], np.uint8)).tolist() == [0]
    assert teach(learner, ([0] * 4, 1))["class_sizes"].tolist() == [0, 0]


def test_counters_saturate_and_loads_are_halved_on_a_long_stream():
    learner = tiny(2)
    state = teach(learner, (D, 1), *[(A, 0), (B, 0), (C, 0)] * 2000)
    assert state["wins"].max() == 511
    assert learner.take_events("train")["halvings"] > 1
    for memory in learner.memories():
        if memory.name in state:
            assert state[memory.name].max() < 1 << memory.bits


def test_neurons_stay_in_order_of_class_and_their_words_are_counted_for_any_lanes():
    generator = np.random.default_rng(0)
    learner = tiny(23, "rule.merge=false", "rule.lateral=false", "rule.adapt=false", outputs=5)
    samples = generator.integers(1, 256, (300, 1, 4), np.uint8)
    learner.learn(samples, generator.integers(5, size=300) * (np.arange(300) > 40))
    classes = learner.state()["classes"]
    assert (np.diff(classes) >= 0).all() and learner.take_events("train")["copies"] > 10
    learner.learn(samples[:1], np.array([2]))
    words = [len(set(np.flatnonzero(classes == 2) // lanes)) for lanes in range(1, 24)]
    tallied = tally_events(learner.design, learner.take_events("train"))
    assert tallied["words_visited"].tolist() == words


def test_input_levels_do_not_depend_on_a_samples_scale_or_background():
    raws = np.arange(64)
    assert [units.code_input(r, 0, 63) for r in raws] == [
        units.code_input(2 * r + 9, 9, 135) for r in raws
    ]
    assert (units.code_input(0, 0, 0), units.code_input(255, 0, 255)) == (0, 15)


def test_without_its_extras_it_answers_as_cosine_similarity_in_numpy():
    design = load_design("selective", ["rule.kind=nearest-prototype", "front_end.kind=none"])
    scenario = build_scenario(design)
    outcome = train(design, scenario, score_each_task=False)
    state = outcome.network.state()
    weights = design.formats.weight.decode(state["weights"])
    levels = units.LEVEL_TABLE[scenario.test_samples[:, 0] >> 3]
    cosines = levels @ weights.T / np.linalg.norm(weights, axis=1)
    assert np.mean(state["classes"][cosines.argmax(axis=1)] == outcome.outputs) > 0.995


def test_the_mask_saves_over_half_of_the_weight_reads_and_no_accuracy():
    keys = ("front_end.kind=none", "rule.lateral=false", "rule.vote=true")
    masked = outcome_of(*keys, "rule.glance=3")
    plain = outcome_of(*keys)
    events = plain.activity["inference"]
    assert events["weights_read"] == pytest.approx(200 * events["active_inputs"])
    assert masked.activity["inference"]["weights_read"] < 0.45 * events["weights_read"]
    assert masked.accuracy > max(0.915, plain.accuracy - 0.005)


def test_few_inputs_and_a_grey_background_need_no_tuning(design_on):
    digits = load_dataset(load_design().data).train
    coarse = digits.features.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4))
    for features in (coarse, coarse + 60):
        design = design_on({"x": features, "y": digits.labels}, preset="selective")
        assert train(design, build_scenario(design)).accuracy > 0.88


def test_the_glance_costs_nothing_on_dense_features(design_on):
    digits = load_dataset(load_design().data).train
    mixed = digits.features.reshape(-1, 784) @ np.random.default_rng(0).normal(size=(784, 200))
    data = {"x": mixed - mixed.min(), "y": digits.labels}

    def accuracy(*keys):
        design = design_on(data, "front_end.kind=none", *keys, preset="selective")
        return train(design, build_scenario(design), score_each_task=False).accuracy

    unmasked = accuracy("rule.glance=1")
    assert accuracy("rule.glance=3") > unmasked - 0.003
    assert accuracy("rule.glance=3", "rule.second_look=false") < unmasked - 0.05


@pytest.mark.parametrize(
    "stream",
    [
        "train_per_task=100",
        "imbalance=10",
        "visits=4",
        "blur=0.3",
        "scenario=joint",
        "label_noise=0.05",
    ],
)
def test_it_beats_class_means_on_hard_streams(stream):
    ours, means = (
        outcome_of(f"data.{stream}", f"rule.kind={k}") for k in ("selective", "class-means")
    )
    assert ours.accuracy > means.accuracy + 0.04


@pytest.mark.parametrize(
    ("overrides", "floor"),
    [
        ("data.source=mnist network.hidden=1000", 0.96),
        ("data.source=mnist data.scenario=domain data.train_per_task=2000", 0.955),
        ("data.source=fashion-mnist network.hidden=1000", 0.835),
        ("data.source=cifar100-features network.hidden=2000", 0.72),
    ],
)
def test_the_benchmarks(shared_data, overrides, floor):
    assert outcome_of(*overrides.split()).accuracy >= floor


@pytest.mark.parametrize(
    ("override", "message"),
    [("formats.weight=float32", "fixed16f14"), ("network.hidden=1", "nearest valid value is 2")],
)
def test_what_the_rule_cannot_do_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        tiny(4, override)


TINY_RUN = """
from spikewright import load_design
from spikewright.model.training.scenario import build_scenario
from spikewright.model.training.loop import train
keys = "network.hidden=21 network.top_k=5 rule.split_ratio=2 data.train_per_task=20"
design = load_design("selective", [*keys.split(), "data.test_per_task=2"])
outcome = train(design, build_scenario(design), score_each_task=False)
print([array.tolist() for array in outcome.network.state().values()], outcome.activity)
"""


def test_the_same_bits_with_the_jit_off(run_python):
    assert run_python(TINY_RUN, NUMBA_DISABLE_JIT="1") == run_python(TINY_RUN)
