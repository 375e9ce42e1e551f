"""The integer rule's answers beside a plain float version of docs/selective.md."""

import numpy as np
import pytest

from spikewright import load_design
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario

VOTE = "rule.vote=true network.steps=16"


def code(sample):
    sample = sample.astype(float)
    sample -= sample.min() if len(sample) >= 32 else 0
    while 0 < sample.max() < 128:
        sample *= 2
    step = sample // 8
    return np.where(step > 0, np.round(15 * np.sqrt((step + 0.5) / 32)), 0)


def lateral_weights(state, group):
    """The learned lateral weights among some neurons of one class, as a square matrix."""
    rows, columns = np.meshgrid(group, group)
    return state["laterals"][np.minimum(rows, columns), abs(rows - columns)] / 256


def gain(distance, laterals, best):
    """By how much a group of neurons together lies nearer than its `best` one."""
    np.fill_diagonal(laterals, 1 + 1 / 512 + distance[best] / 8)
    residuals = 1 - distance
    unexplained = 1
    for step in range(32):
        fired = np.abs(residuals).argmax()
        before = residuals[fired]
        if abs(before) < 1 / 128:
            break
        spike = before * (1.5 if step else 1)
        residuals = residuals - spike * laterals[fired]
        unexplained -= spike * (before + residuals[fired])
    return max(distance[best] - max(unexplained, 0) / 2, 0)


def answer(sample, state, *, mask=False, rank=True, vote=False, lateral=False):
    weights = state["weights"]
    classes = state["classes"]
    levels = code(sample)
    units = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    distance = 1 - units @ levels / np.linalg.norm(levels)
    ranks = distance
    if rank:
        age = np.floor(np.log2(state["wins"]))
        seniority = np.clip(192 // len(levels), 1, 6)
        leeway = np.minimum(state["spreads"] / 4096, distance) / 8
        ranks = distance * (1 - seniority * age / 64) - leeway - age / 4096
    if mask:
        active = np.flatnonzero(levels)
        seen = active[:: np.clip(len(active) // 24, 1, 3)]
        glance = units[:, seen] @ levels[seen]
        order = np.argsort(-glance, kind="stable")
        if glance[order[23]] <= glance[order[0]] * 7 / 8:
            ranks = np.where(np.isin(np.arange(len(ranks)), order[:24]), ranks, np.inf)
    if vote:
        votes = np.zeros(classes.max() + 1)
        votes[classes[ranks.argmin()]] = 0.5  # the best neuron's class wins a tie
        window = max(ranks.min() / 4, 1 / 4096)
        np.add.at(votes, classes, np.floor(16 * (1 - (ranks - ranks.min()) / window).clip(0)))
        return votes.argmax()
    if not lateral:
        return classes[ranks.argmin()]
    scores = {}
    for n in np.argsort(ranks, kind="stable"):
        if classes[n] in scores:
            continue
        if len(scores) == 3 or ranks[n] > ranks.min() + max(ranks.min(), 0) / 2:
            break
        group = np.flatnonzero(classes == classes[n])  # every class here is within reach
        gained = gain(distance[group], lateral_weights(state, group), ranks[group].argmin())
        scores[classes[n]] = ranks[n] - 0.75 * gained
    return min(scores, key=scores.get)


def differences_from_floats(design):
    """Trains, and gives a function from the parts of `answer` to the share that then differs."""
    scenario = build_scenario(design)
    outcome = train(design, scenario, score_each_task=False)
    state = outcome.network.state()
    state["weights"] = design.formats.weight.decode(state["weights"])
    samples = outcome.network.rule_input(scenario.test_samples)

    def differences(**parts):
        answers = [answer(sample[0], state, **parts) for sample in samples]
        return np.mean(answers != outcome.outputs)

    return differences


def overlapping(inputs, seed):
    """Classes of unequal size that overlap, so that every part of the rule changes answers."""
    generator = np.random.default_rng(seed)
    labels = generator.choice(6, 6000, p=[0.5, 0.25, 0.1, 0.07, 0.05, 0.03])
    centres = generator.normal(size=(6, inputs)) / inputs**0.35
    return {"x": centres[labels] + generator.normal(size=(6000, inputs)), "y": labels}


@pytest.mark.parametrize(
    ("inputs", "keys", "parts"),
    [
        (8, f"front_end.kind=columns {VOTE}", ["rank", "vote"]),
        (150, f"front_end.kind=none rule.glance=3 {VOTE}", ["mask", "rank", "vote"]),
        (8, "front_end.kind=columns", ["rank", "lateral"]),
    ],
)
def test_each_part_of_an_answer_is_that_of_the_manual(design_on, inputs, keys, parts):
    data = overlapping(inputs, 0)
    design = design_on(data, "rule.adapt=false", *keys.split(), preset="selective")
    differences = differences_from_floats(design)
    every_part = dict.fromkeys(parts, True)
    near_ties = differences(**every_part)
    assert near_ties <= 0.01
    for part in parts:  # the comparison would show it if the part were wrong
        assert differences(**every_part | {part: False}) > 2 * near_ties


def test_it_follows_the_manual_on_real_digits():
    assert differences_from_floats(load_design())(lateral=True) <= 0.003


def test_lateral_weights_are_the_cosines_of_a_classs_neurons():
    design = load_design()
    state = train(design, build_scenario(design), score_each_task=False).network.state()
    weights = design.formats.weight.decode(state["weights"])
    units = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    for label in range(10):
        group = np.flatnonzero(state["classes"] == label)
        errors = lateral_weights(state, group) - units[group] @ units[group].T
        assert np.abs(errors).mean() < 0.01
