"""`pretrain` on each form of data, and its backbone before the rule."""

import numpy as np
import pytest

from spikewright import Flow, InputError, load_design, pretrain
from spikewright.model.design.file import revise_design
from spikewright.model.training.scenario import build_scenario, cut_into_tasks

pytest.importorskip("torch", reason="needs the extra 'torch'")
pytest.importorskip("nir", reason="needs the extra 'nir'")

from spikewright.model.gradient.backbone.trainer import BackboneTrainer
from spikewright.model.training.pretraining import Pretraining

SMALL = {"epochs": 40, "width": 6, "features": 8}
# The shape of a sample, its lowest value, the design's keys, and the first layer's input.
FORMS = {
    "colour images": ((9, 11, 3), 0, "", (9, 11, 3)),
    "images with their channels first": ((3, 8, 8), -40, "", (8, 8, 3)),
    "frames of images": ((4, 6, 6, 2), 0, "data.layout=raster", (6, 6, 2)),
    "signals": ((20, 3), -4, "data.layout=raster backbone.weight=fixed4f3", (1, 20, 3)),
    "a table": ((5,), 900, "backbone.weight=posit6e1 front_end.kind=columns", (1, 1, 30)),
    "edges": ((12, 12), 0, "front_end.kind=edges", None),
}


@pytest.fixture
def design_of(design_on, tmp_path):
    """Three classes, each a smooth pattern under noise."""

    def make(form):
        shape, low, keys, _ = FORMS[form]
        generator = np.random.default_rng(0)
        labels = np.arange(150) % 3
        phases = np.tensordot(generator.normal(0, 0.5, (3, len(shape))), np.indices(shape), 1)
        patterns = np.sin(phases + np.arange(3).reshape(3, *[1] * len(shape)) * 2) > 0
        features = low + 60 * patterns[labels] + 10 * generator.random((150, *shape))
        keys = [f"backbone.file={tmp_path / 'backbone.nir'}", "network.hidden=6", *keys.split()]
        return design_on({"x": features, "y": labels}, *keys, "network.top_k=2", preset="selective")

    return make


@pytest.mark.parametrize("form", FORMS)
def test_the_integer_model_is_what_torch_trained(form, design_of, tmp_path):
    design = design_of(form)
    scenario = cut_into_tasks(revise_design(design, {"data.scenario": "joint"}))
    training = Pretraining(scenario, turns=False, **SMALL)
    trainer = training.trainer
    assert FORMS[form][3] in (None, training.blocks[0].input)
    while trainer.done < trainer.batches:
        trainer.step()
    (tmp_path / "backbone.nir").write_bytes(training.as_nir())
    network = build_scenario(design).new_network()
    samples = scenario.tasks[0].samples
    samples = network.boundaries(samples).get("front_end", samples)
    ours = network.stages["backbone"].chain.run(samples)[0]
    theirs = trainer.network.features(trainer.totals.float(), trainer.times, is_quantised=True)
    assert np.corrcoef(ours.ravel(), theirs.detach().ravel())[0, 1] > 0.995
    assert Flow(design, tmp_path / "run").train()["accuracy"] > 0.9


def test_the_command_writes_a_backbone_that_learns_other_classes(command, tmp_path):
    first = ("--set", "data.class_order=[0,1,2,3,4,5]")
    output = command("pretrain", *first, "--epochs", 4, "--width", 12, "--features", 24)
    assert "28×28×1 → 14×14×6" in output and "Wrote backbone.nir" in output
    assert not list(tmp_path.glob("*.resume"))
    keys = {"backbone.file": tmp_path / "backbone.nir", "data.class_order": [6, 7, 8, 9]}
    flow = Flow(load_design(None, keys), tmp_path / "run")
    assert flow.train()["accuracy"] > 0.85
    assert flow.scenario.design.front_end.kind == "none"


def test_an_interrupted_run_goes_on_to_the_same_file(design_of, tmp_path, monkeypatch):
    design = design_of("signals")
    whole = pretrain(design, tmp_path / "whole.nir", **SMALL)
    step = BackboneTrainer.step
    stepped = []

    def stop_once(trainer):
        stepped.append(trainer.done)
        if len(stepped) == 20:
            raise KeyboardInterrupt
        return step(trainer)

    monkeypatch.setattr(BackboneTrainer, "step", stop_once)
    monkeypatch.setattr("spikewright.steps.pretrain.SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        pretrain(design, tmp_path / "resumed.nir", **SMALL)
    assert pretrain(design, tmp_path / "resumed.nir", **SMALL) == whole > 0.9
    assert stepped[19] == stepped[20] == 19
    assert (tmp_path / "resumed.nir").read_bytes() == (tmp_path / "whole.nir").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"epochs": 0}, "--epochs is 0"), ({"width": -1}, "1 to 4,096"), ({}, "not written by")],
)
def test_a_bad_request_is_refused_before_training(options, message, tmp_path):
    (tmp_path / "mine.nir").write_text("mine")
    with pytest.raises(InputError, match=message):
        pretrain(load_design(), tmp_path / "mine.nir", **options)
