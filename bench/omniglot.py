"""Omniglot: a backbone from the background alphabets, and new characters learned behind it.

It needs `omniglot-background.npz` and `omniglot-evaluation.npz` in SPIKEWRIGHT_DATA. Give a NIR
file to use that backbone, and not train one.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from spikewright import Flow, Shape, load_design, pretrain
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario

DATA = Path(os.environ.get("SPIKEWRIGHT_DATA", "."))
CLASSES = 250
SEEDS = 5
EPISODES = 1000
WAYS = 5


def design_of(backbone, seed):
    """250 evaluation characters, drawn by the seed, and learned one at a time."""
    source = DATA / "omniglot-evaluation.npz"
    labels = np.random.default_rng(seed).permutation(np.unique(np.load(source)["y_train"]))
    keys = {"seed": seed, "backbone.file": backbone, "network.hidden": CLASSES}
    keys |= {"data.source": source, "data.class_order": labels[:CLASSES].tolist()}
    keys["data.classes_per_task"] = 1
    return load_design("selective", keys)


def one_shot(network, scenario):
    """The accuracy of a new rule in each episode: one drawing of five characters, then ten more."""
    train_set = scenario.dataset.train
    test_set = scenario.dataset.test
    shots, queries = (
        network.rule_input(scenario.codebook.encode(split.features))
        for split in (train_set, test_set)
    )
    design = load_design("selective", {"network.hidden": WAYS, "network.top_k": WAYS})
    generator = np.random.default_rng(0)
    for _ in range(EPISODES):
        labels = generator.choice(np.unique(train_set.labels), WAYS, replace=False)
        rule = type(network.rule)(design, Shape(shots.shape[2], WAYS))
        rows = [generator.choice(np.flatnonzero(train_set.labels == label)) for label in labels]
        rule.learn(shots[rows], np.arange(WAYS))
        asked = np.isin(test_set.labels, labels)
        yield np.mean(labels[rule.predict(queries[asked])] == test_set.labels[asked])


if __name__ == "__main__":
    if not (DATA / "omniglot-evaluation.npz").exists():
        print("Skipped Omniglot: it is not in SPIKEWRIGHT_DATA.", file=sys.stderr)
        sys.exit()
    with tempfile.TemporaryDirectory() as folder:
        backbone = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/backbone.nir")
        if not backbone.exists():
            start = time.monotonic()
            pretrain(load_design(None, {"data.source": DATA / "omniglot-background.npz"}), backbone)
            print(f"pretrain took {(time.monotonic() - start) / 60:.1f} minutes")
        scenarios = [build_scenario(design_of(backbone, seed)) for seed in range(SEEDS)]
        outcomes = [train(each.design, each, score_each_task=False) for each in scenarios]
        scores = 100 * np.array([outcome.accuracy for outcome in outcomes])
        network = outcomes[0].network
        print(f"{CLASSES} classes, 10 shots: {scores.mean():.1f} ± {scores.std(ddof=1):.1f}%")
        print(f"State: {network.state_bytes / 1000:.0f} kB")
        scores = 100 * np.array(list(one_shot(network, scenarios[0])))
        print(f"{WAYS}-way 1-shot: {scores.mean():.1f} ± {scores.std() / EPISODES**0.5:.1f}%")
        flow = Flow(design_of(backbone, 0), folder)
        flow.train()
        core = flow.sim(["core"], samples=20)
        print(f"The core is {'bit-exact' if core['passed'] else 'WRONG'} on {core['samples']}")
        print(f"Cycles a sample: {core['cycles_per_sample']}")
