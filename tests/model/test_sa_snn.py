import math

import numpy as np
import pytest
import torch

from spikewright import InputError, load_design
from spikewright.model.gradient.sa_snn import SASNN
from spikewright.model.network import Network
from spikewright.model.numeric.sparse_product import sparse_product
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario


def spike(distance):
    """A step forward, and the arctan's slope backward."""
    smooth = torch.atan(math.pi * distance) / math.pi
    return (distance >= 0).to(distance.dtype) + smooth - smooth.detach()


def plain_forward(network, features, steps, top_k, mask, tau_membrane):
    """The paper's equations, a step at a time, under autograd and in float64."""
    currents = (network.prepare(features) @ network.hidden_weight).double()
    thresholds = network.thresholds.double()
    voltage = 0
    trace = 0
    trains = []
    traces = []
    for _ in range(steps):
        charged = voltage - voltage / tau_membrane + currents
        trains.append(spike(charged / thresholds - 1))
        voltage = charged - thresholds * trains[-1]
        trace = trace * (1 - 1 / 10) + trains[-1].detach().round()
        traces.append(trace)
    trains = torch.stack(trains)
    scores = torch.stack(traces) if mask == "trace" else trains.detach().round().sum(0)
    ranks = scores.argsort(dim=-1, descending=True, stable=True).argsort(dim=-1)
    accepted = trains * (ranks < (math.inf if mask == "none" else top_k))
    return accepted.mean(0).float() @ network.readout_weight, accepted.detach().sum((0, 1)).round()


def build(hidden, **keys):
    generator = torch.Generator().manual_seed(hidden)
    network = SASNN(30, hidden, 4, generator=generator, threshold_min=0.4, **keys)
    network.spike_counts += torch.randint(100_000, (hidden,), generator=generator)
    features = torch.randn(12, 30, generator=generator).requires_grad_()
    return network, features, torch.arange(12) % 4


@pytest.mark.parametrize("mask", ["trace", "rate", "none"])
@pytest.mark.parametrize("tau_membrane", [math.inf, 4])
@pytest.mark.parametrize(
    ("hidden", "top_k", "steps"), [(100, 10, 16), (7, 1, 5), (64, 64, 1), (65, 3, 63)]
)
def test_the_fused_kernel_equals_plain_autograd(mask, tau_membrane, hidden, top_k, steps):
    keys = {"steps": steps, "top_k": top_k, "mask": mask, "tau_membrane": tau_membrane}
    network, features, targets = build(hidden, **keys, dale=mask != "none")
    counts_before = network.spike_counts.clone()
    expected, accepted = plain_forward(network, features, **keys)
    logits = network(features)
    torch.testing.assert_close(logits, expected)
    assert torch.equal(network.spike_counts - counts_before, accepted.long())
    leaves = (features, network.hidden_weight, network.readout_weight)
    ours, theirs = (
        torch.autograd.grad(torch.nn.functional.cross_entropy(each, targets), leaves)
        for each in (logits, expected)
    )
    assert theirs[1].abs().max() > 0
    torch.testing.assert_close(ours, theirs, atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize("constrained", [True, False])
def test_the_sparse_step_equals_a_torch_optimiser(constrained):
    (fast, features, targets), (plain, _, _) = (
        build(100, dale=constrained, normalise=constrained) for _ in "ab"
    )
    start = plain.hidden_weight.detach().clone()
    fast.descend(fast.prepare(features.detach()), targets, (2.0, 2.0))
    optimiser = torch.optim.SGD(plain.parameters(), lr=2.0)
    torch.nn.functional.cross_entropy(plain(features), targets).backward()
    optimiser.step()
    plain.constrain()
    assert (plain.hidden_weight - start).abs().max() > 1e-3
    torch.testing.assert_close(fast.state_dict(), plain.state_dict())


@pytest.mark.parametrize("shape", [(0, 3, 70), (1, 1, 1), (5, 33, 63), (9, 130, 112), (4, 7, 250)])
def test_sparse_product(shape):
    generator = np.random.default_rng(0)
    left = generator.normal(size=shape[:2]).clip(0)
    right = generator.normal(size=shape[1:])
    np.testing.assert_allclose(sparse_product(left, right), left @ right, atol=1e-4)


@pytest.mark.parametrize("regulariser", ["ewc", "mas"])
def test_importances_equal_those_from_one_sample_at_a_time(regulariser, design_on, blobs):
    keys = [f"rule.regulariser={regulariser}", "rule.batches_per_task=5", "network.hidden=20"]
    design = design_on(blobs, *keys, preset="sa-snn")
    scenario = build_scenario(design)
    learner = Network(design, scenario.shape)
    task = scenario.tasks[0]
    learner.learn(task.samples, task.targets)
    network = learner.rule.trainer.network
    sizes = []
    for sample in torch.from_numpy(task.samples):
        logits = network(sample)
        softened = torch.nn.functional.cross_entropy(
            design.rule.fisher_temperature * logits, logits.argmax(1)
        )
        loss = softened if regulariser == "ewc" else logits.square().mean()
        sizes.append(
            [
                g.abs() ** (1 + (regulariser == "ewc"))
                for g in torch.autograd.grad(loss, list(network.parameters()))
            ]
        )
    for importance, each in zip(
        learner.rule.trainer.importances, zip(*sizes, strict=True), strict=True
    ):
        torch.testing.assert_close(importance, torch.stack(each).mean(0), rtol=1e-3, atol=1e-12)
    assert learner.needs_task_boundaries


@pytest.mark.parametrize("more", ["", "rule.mask=rate", "neuron.kind=lif"])
def test_the_integer_model_agrees_with_float_on_real_digits(more):
    keys = ["rule.batches_per_task=100", "network.threshold_spikes=50000", *more.split()]
    design = load_design("sa-snn", keys)
    scenario = build_scenario(design)
    outcome = train(design, scenario, score_each_task=False)
    in_float = outcome.network.rule.trainer.predict(scenario.test_samples[:, 0])
    assert outcome.accuracy > 0.7
    assert outcome.accuracy == pytest.approx((in_float == scenario.test_targets).mean(), abs=0.015)
    assert 0 < outcome.activity["inference"]["accepted_spikes"] <= 10 * 16


@pytest.mark.parametrize(
    "keys", [{"steps": 64}, {"top_k": 6}, {"mask": "rat"}, {"threshold_min": 3}]
)
def test_bad_parameters_are_refused(keys):
    with pytest.raises(InputError, match=next(iter(keys))):
        SASNN(3, 5, 2, **{"top_k": 1} | keys)
