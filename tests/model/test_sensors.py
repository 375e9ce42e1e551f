"""The default rule on plain sensor data, with default settings."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays

from spikewright import Shape, load_design
from spikewright.model.data.coding.integers import IntegerCoding
from spikewright.model.network import Network
from spikewright.model.stages.columns.curves import TuningCurves, find_place
from spikewright.model.training.loop import train
from spikewright.model.training.references import score_baselines
from spikewright.model.training.scenario import build_scenario


def noise(labels, columns, size):
    return np.random.default_rng(1).normal(0, size, (len(labels), columns))


def with_glitches(features):
    return np.where(np.random.default_rng(2).random(features.shape) < 0.005, 65535, features)


SENSORS = {
    "offsets": lambda y: [101325, 290] + y[:, None] * [40, 2] + noise(y, 2, 0.1) * [40, 2],
    "sizes": lambda y: (1 + y[:, None]) * (1 + noise(y, 5, 0.05)),
    "one column": lambda y: y[:, None] + noise(y, 1, 0.1),
    "decades": lambda y: 10.0 ** (y[:, None] + noise(y, 1, 0.07)),
    "late column": lambda y: np.c_[y % 2, 500 * (y // 2)] + noise(y, 2, 0.05),
    "glitches": lambda y: with_glitches(y[:, None] + noise(y, 6, 0.1)),
    "a blank class": lambda y: (y[:, None] > 0) * (y[:, None] + noise(y, 3, 0.1)),
    "dead columns": lambda y: np.c_[y + noise(y, 1, 0.1)[:, 0], np.ones((len(y), 40))],
    "wide": lambda y: (1 + y[:, None] / 2) * (1 + noise(y, 300, 0.2)),
    "very wide": lambda y: (1 + y[:, None] / 2) * (1 + noise(y, 5000, 0.2)),
    "brightness": lambda y: ((1 + y[:, None]) * (1 + noise(y, 100, 0.1))).reshape(-1, 10, 10),
}


def outcome_on(design):
    scenario = build_scenario(design)
    return scenario, train(design, scenario, score_each_task=False)


@pytest.mark.parametrize("sensor", SENSORS)
def test_classes_that_differ_in_level_or_size(design_on, sensor):
    labels = np.arange(900) % 6
    design = design_on({"x": SENSORS[sensor](labels), "y": labels}, preset="selective")
    scenario, outcome = outcome_on(design)
    assert scenario.design.front_end.kind == "columns"
    assert outcome.accuracy >= 0.97


def test_rows_that_are_waves_get_the_filter_bank(design_on):
    labels = np.arange(120) % 2
    hiss = noise(labels, 301, 1)
    waves = hiss[:, 1:] + (labels[:, None] - 0.5) * hiss[:, :-1]  # duller, or sharper
    scenario, outcome = outcome_on(design_on({"x": waves, "y": labels}, preset="selective"))
    assert scenario.design.front_end.kind == "filter-bank"
    assert outcome.accuracy >= 0.95


def test_images_get_edges_unless_their_classes_differ_in_colour(design_on):
    scenario = build_scenario(load_design())
    assert (scenario.design.front_end.kind, scenario.shape.inputs) == ("edges", 784)
    labels = np.arange(90) % 3
    shades = np.random.default_rng(0).integers(100, size=(90, 16, 16, 1))
    images = (shades + 100 * np.eye(3)[labels, None, None]).astype(np.uint8)
    design = design_on({"x": images, "y": labels}, preset="selective")
    assert outcome_on(design)[1].accuracy == 1


@given(arrays(np.int32, (12, 3)))
def test_a_columns_curves_move_one_way_and_keep_their_sum(table):
    coder = TuningCurves(3)
    coder.calibrate(table)
    levels = coder.light(np.sort(table, axis=0)).reshape(12, 3, coder.curves).astype(int)
    assert (levels.sum(axis=2) == 255 * (table != table[0]).any(axis=0)).all()
    assert (np.diff(levels @ np.arange(coder.curves), axis=0) >= 0).all()


def test_a_place_is_numpys_interpolation_between_the_knots():
    knots = np.cumsum(np.random.default_rng(0).integers(10**3, 10**7, 33)).astype(np.int32)
    values = np.linspace(0, 1.1 * knots[-1], 500).astype(int)
    expected = np.interp(values, knots, np.linspace(0, 1024, 33))
    assert abs([find_place(value, knots) for value in values.tolist()] - expected).max() <= 1.05


def test_firmware_sends_a_sensors_own_numbers():
    noise = np.random.default_rng(0).normal(size=1000)
    table = np.c_[(500 * noise).round(), (20 + noise).round(2), 101_325 + (9 * noise).round()]
    assert IntegerCoding.calibrate(table, 32).decimals == [0, 2, 0]
    table[7, 0] = 1e30  # a glitch sets no scale
    coding = IntegerCoding.calibrate(table, 16)
    sent = coding.apply(table).view("<i2")[:, 0]
    assert sent[7, 0] == 32767
    assert np.allclose((sent / [1, 100, 1] + coding.origins)[8:], table[8:], rtol=0, atol=1e-9)


def test_an_outlier_gives_no_neuron_the_answers_of_others():
    targets = np.arange(600) % 2
    samples = (150 + 60 * np.eye(2, 24)[targets] + noise(targets, 24, 2)).astype(np.uint8)[:, None]
    samples[0, 0, 4:] = 0  # the next neuron of its class starts with this distance as its spread

    def accuracy(*keys):
        learner = Network(load_design("selective", keys), Shape(24, 2))
        learner.learn(samples[:36], targets[:36])
        return np.mean(learner.predict(samples[36:]) == targets[36:])

    assert accuracy() > 0.97
    assert accuracy("rule.bounded_leeway=false") < 0.6


def test_a_rare_class_keeps_its_own_space_and_no_more(design_on):
    labels = (np.arange(6000) % 40 == 0).astype(int)
    features = 2.5 * labels[:, None] + noise(labels, 4, 1)
    features[np.arange(6000) % 400 < 130] = -1  # a sensor at rest, under either label
    scenario, outcome = outcome_on(design_on({"x": features, "y": labels}, preset="selective"))
    is_rare = scenario.test_targets == 1
    is_moving = scenario.test_features[:, 0] != -1
    assert np.mean(outcome.outputs[~is_rare] == 0) > 0.98
    assert np.mean(outcome.outputs[is_rare & is_moving] == 1) > 0.8


def test_the_baselines_by_hand(design_on):
    # The second column is noise in large units, and one class lies on both sides of the other.
    train_rows = [[-4, 100], [4, 200], [0.5, 100], [0.6, 200]]
    data = {"x_train": train_rows, "y_train": [0, 0, 1, 1]}
    data |= {"x_test": [[4, 170], [-4, 100], [0.5, 140], [0.7, 200]], "y_test": [0, 0, 1, 1]}
    scored = score_baselines(build_scenario(design_on(data, preset="selective")))
    assert scored["nearest_neighbour"] == {"accuracy": 1, "train_samples": 4, "test_samples": 4}
    assert scored["class_means"]["accuracy"] == 0.75


def test_real_tables_are_within_three_points_of_the_nearest_neighbour(shared_data):
    gaps = []
    for table in sorted((shared_data / "tables").glob("*.csv")):
        scenario, outcome = outcome_on(load_design(None, {"data.source": table}))
        gaps.append(outcome.accuracy - score_baselines(scenario)["nearest_neighbour"]["accuracy"])
    assert len(gaps) == 8
    assert np.mean(gaps) > -0.03
