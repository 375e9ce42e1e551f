"""What must hold for every learner."""

import numpy as np
import pytest

from spikewright import InputError, load_checkpoint, load_design
from spikewright.model.design.file import revise_design, without_folders
from spikewright.model.design.registry import find_kind, known_kinds
from spikewright.model.gradient.keys import GradientRule
from spikewright.model.network import Network
from spikewright.model.training.loop import Outcome, train
from spikewright.model.training.scenario import build_scenario


@pytest.fixture(
    params=[kind for kind in known_kinds("rule") if kind not in ("two-layer", "frozen")]
)
def small(request, design_on):
    kind = request.param
    keys = [f"rule.kind={kind}", "network.hidden=70", "data.scenario=class"]
    preset = "positcl" if kind == "positcl" else "selective"
    if issubclass(find_kind("rule", kind).model.Rule, GradientRule):
        preset = "sa-snn"
        keys += ["rule.batches_per_task=60", "rule.batch_size=16", "neuron.threshold=0.6"]
    return lambda arrays, *more: revise_design(design_on(arrays, preset=preset), [*keys, *more])


def same_state(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def test_it_learns_separable_classes(small, blobs):
    longer = blobs | {key: np.concatenate([blobs[key]] * 4) for key in ("x_train", "y_train")}
    design = small(longer, "data.scenario=joint")
    assert train(design, build_scenario(design)).accuracy >= 0.9


def test_predicting_changes_nothing_and_depends_on_nothing(small, blobs):
    design = small(blobs)
    scenario = build_scenario(design)
    scored = train(design, scenario)
    unscored = train(design, scenario, score_each_task=False)
    learner = scored.network
    samples = np.random.default_rng(0).integers(0, 256, (30, 1, 24), np.uint8)
    together = learner.predict(samples)
    order = np.random.default_rng(1).permutation(30)
    assert [learner.predict(sample[None])[0] for sample in samples] == together.tolist()
    assert (learner.predict(samples[order]) == together[order]).all()
    assert same_state(learner.state(), unscored.network.state())


def test_threads_change_no_prediction_and_no_count(small, blobs, monkeypatch):
    design = small(blobs)
    learner = train(design, build_scenario(design)).network
    samples = np.random.default_rng(0).integers(0, 256, (700, 1, 24), np.uint8)

    def predicted():
        learner.take_events("inference")
        outputs = learner.predict(samples)
        events = learner.take_events("inference")
        return outputs, {name: getattr(each, "gaps", each) for name, each in events.items()}

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = predicted()
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr("os.process_cpu_count", lambda: 3)
    monkeypatch.setattr("spikewright.model.chunks._LEAST_SHARED_VALUES", 1)
    np.testing.assert_equal(predicted(), alone)


def test_test_labels_reach_neither_the_model_nor_its_predictions(small, blobs):
    scrambled = blobs | {"y_test": np.random.default_rng(0).permutation(blobs["y_test"])}
    first, second = (train(d, build_scenario(d)) for d in (small(blobs), small(scrambled)))
    assert same_state(first.network.state(), second.network.state())
    assert (first.outputs == second.outputs).all()


def test_a_checkpoint_goes_on_to_the_same_bits(small, blobs, tmp_path):
    design = small(blobs)
    scenario = build_scenario(design)
    learner = Network(design, scenario.shape)
    (first, second) = scenario.tasks
    learner.learn(first.samples, first.targets)
    learner.save(tmp_path / "half")
    restored = load_checkpoint(tmp_path / "half")
    for each in (learner, restored):
        each.learn(second.samples, second.targets)
    assert restored.design == without_folders(design)
    assert same_state(learner.state(), restored.state())
    assert (learner.predict(scenario.test_samples) == restored.predict(scenario.test_samples)).all()


def test_samples_of_the_wrong_shape_never_reach_compiled_code(small, blobs):
    design = small(blobs)
    scenario = build_scenario(design)
    learner = Network(design, scenario.shape)
    task = scenario.tasks[0]
    with pytest.raises(InputError, match="must be a uint8 array of shape"):
        learner.predict(task.samples[:, :, 1:])
    with pytest.raises(InputError, match="but are a list"):
        learner.predict([[1, 2], [3]])
    with pytest.raises(InputError, match="targets as a NumPy array"):
        learner.learn(task.samples[:3], [0, 0, 0])
    with pytest.raises(InputError, match=f"integer from 0 to {scenario.shape.outputs - 1}"):
        learner.learn(task.samples, task.targets + scenario.shape.outputs - 1)


def test_forgetting_is_the_fall_from_the_best():
    matrix = np.array([[0.9, 1.0, 0.0], [1.0, 0.8, 0.0], [0.5, 0.7, 1.0]])
    assert Outcome(None, None, 0, matrix, {}, []).forgetting == pytest.approx((0.5 + 0.1) / 2)


def test_class_means_and_lda_are_the_textbook_formulas():
    scenario = build_scenario(load_design("sa-snn"))
    x = np.concatenate([task.samples[:, 0] for task in scenario.tasks]).astype(float)
    y = np.concatenate([task.targets for task in scenario.tasks])
    test = scenario.test_samples[:, 0]
    means = np.array([x[y == digit].mean(axis=0) for digit in range(10)])
    covariance = np.cov((x - means[y]).T)
    shrunk = 0.7 * covariance + 0.3 * np.eye(784) * covariance.diagonal().mean()
    for kind, metric in (("class-means", np.eye(784)), ("lda", np.linalg.inv(shrunk))):
        distances = [((test - mean) @ metric * (test - mean)).sum(axis=1) for mean in means]
        outputs = train(load_design("sa-snn", [f"rule.kind={kind}"]), scenario).outputs
        assert (outputs == np.argmin(distances, axis=0)).all()


@pytest.mark.parametrize("content", [b"", b"\x80\x04pickled", b"\xff" * 100])
def test_a_damaged_checkpoint_is_named(tmp_path, content):
    (tmp_path / "c").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_checkpoint(tmp_path / "c")
