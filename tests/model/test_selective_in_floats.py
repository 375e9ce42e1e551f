"""The integer rule's answers beside a plain float version of docs/selective.md."""

import numpy as np
import pytest

from spikewright import load_design
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario


def code(sample):
    sample = sample.astype(float)
    sample -= sample.min() if len(sample) >= 32 else 0
    while 0 < sample.max() < 128:
        sample *= 2
    step = sample // 8
    return np.where(step > 0, np.round(15 * np.sqrt((step + 0.5) / 32)), 0)


def answer(sample, weights, classes, wins, spreads, *, mask=True, rank=True, vote=True):
    levels = code(sample)
    units = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    kept = np.arange(len(weights))
    if mask:
        active = np.flatnonzero(levels)
        seen = active[:: np.clip(len(active) // 24, 1, 3)]
        glance = units[:, seen] @ levels[seen]
        top = np.argsort(-glance, kind="stable")[:24]
        if glance[top[-1]] <= glance[top[0]] * 7 / 8:
            kept = np.sort(top)
    distance = 1 - units[kept] @ levels / np.linalg.norm(levels)
    ranks = distance
    if rank:
        age = np.floor(np.log2(wins[kept]))
        seniority = np.clip(192 // len(levels), 1, 6)
        leeway = np.minimum(spreads[kept], distance) / 8
        ranks = distance * (1 - seniority * age / 64) - leeway - age / 4096
    votes = np.zeros(classes.max() + 1)
    votes[classes[kept[ranks.argmin()]]] = 0.5  # the best neuron's class wins a tie
    if vote:
        window = max(ranks.min() / 4, 1 / 4096)
        spikes = np.floor(16 * (1 - (ranks - ranks.min()) / window).clip(0))
        np.add.at(votes, classes[kept], spikes)
    return votes.argmax()


def overlapping(inputs, seed):
    """Classes of unequal size that overlap, so that every part of the rule changes answers."""
    generator = np.random.default_rng(seed)
    labels = generator.choice(6, 6000, p=[0.5, 0.25, 0.1, 0.07, 0.05, 0.03])
    centres = generator.normal(size=(6, inputs)) / inputs**0.35
    return {"x": centres[labels] + generator.normal(size=(6000, inputs)), "y": labels}


@pytest.mark.parametrize(
    ("inputs", "front_end", "parts"),
    [(8, "columns", ["rank", "vote"]), (150, "none", ["mask", "rank", "vote"])],
)
def test_the_mask_rank_and_vote_are_those_of_the_manual(design_on, inputs, front_end, parts):
    design = design_on(overlapping(inputs, 0), f"front_end.kind={front_end}", preset="selective")
    scenario = build_scenario(design)
    outcome = train(design, scenario, score_each_task=False)
    state = outcome.network.state()
    neurons = [
        design.formats.weight.decode(state["weights"]),
        state["classes"],
        state["wins"],
        state["spreads"] / 4096,
    ]

    def differences(**options):
        answers = [answer(sample[0], *neurons, **options) for sample in scenario.test_samples]
        return np.count_nonzero(answers != outcome.outputs)

    near_ties = differences()
    assert near_ties <= 0.01 * len(outcome.outputs)
    for part in parts:  # the comparison would show it if the part were wrong
        assert differences(**{part: False}) > 2 * near_ties


def test_it_follows_the_manual_on_real_digits():
    design = load_design()
    scenario = build_scenario(design)
    outcome = train(design, scenario, score_each_task=False)
    state = outcome.network.state()
    weights = design.formats.weight.decode(state["weights"])
    answers = [
        answer(sample[0], weights, state["classes"], state["wins"], state["spreads"] / 4096)
        for sample in scenario.test_samples
    ]
    assert np.mean(answers == outcome.outputs) >= 0.997
