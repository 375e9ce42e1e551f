"""The default rule behind each front end, beside LDA and 1-NN on the same features.

It needs the data sets of SPIKEWRIGHT_DATA. The seed changes the order of classes and of samples.
"""

import os
import sys
from pathlib import Path

import numpy as np

from spikewright import load_design
from spikewright.model.chunks import chunks
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import Scenario, build_scenario
from spikewright.report.tables import Spread, Table

SEEDS = 5
DOMAIN = {"data.scenario": "domain", "data.train_per_task": 2000, "data.class_order": "ascending"}
CASES = {
    "mnist-5k, 200 neurons": ("mnist-5k", {}),
    "MNIST, 200": ("mnist", {}),
    "MNIST, 1,000": ("mnist", {"network.hidden": 1000}),
    "MNIST, domain, 200": ("mnist", DOMAIN),
    "Fashion, 1,000": ("fashion-mnist", {"network.hidden": 1000}),
    "Spoken digits, 200": ("spoken-digits", {}),
    "Wrist motion, 200": ("wrist-motion", {"data.window": 50, "data.hop": 25}),
    "N-MNIST, 200": ("n-mnist", {}),
}


def nearest_neighbour(scenario: Scenario) -> float:
    """The accuracy of 1-NN among all training samples, on the levels that reach the rule."""
    network = scenario.new_network()

    def levels(samples):
        return network.rule_input(samples)[:, 0].astype(np.float32)

    stored = levels(np.concatenate([task.samples for task in scenario.tasks]))
    targets = np.concatenate([task.targets for task in scenario.tasks])
    tests = levels(scenario.test_samples)
    halves = (stored**2).sum(axis=1) / 2
    nearest = [(halves - tests[rows] @ stored.T).argmin(axis=1) for rows in chunks(len(tests), 500)]
    return float(np.mean(targets[np.concatenate(nearest)] == scenario.test_targets))


def score(source: str | Path, keys: dict) -> list[Spread]:
    """Percent right: ours over the seeds, and then LDA's and the nearest neighbour's."""
    keys = {"data.source": source, "data.class_order": "shuffled"} | keys
    dataset = build_scenario(load_design(None, keys)).dataset
    accuracies = []
    for seed in range(SEEDS):
        scenario = build_scenario(load_design(None, keys | {"seed": seed}), dataset)
        accuracies.append(100 * train(scenario.design, scenario, score_each_task=False).accuracy)
    keys |= {"rule.kind": "lda", "front_end.kind": scenario.design.front_end.kind}
    keys.pop("network.hidden", None)
    same = build_scenario(load_design(None, keys | {"seed": seed}), dataset)
    lda = train(same.design, same, score_each_task=False).accuracy
    return [Spread.of(accuracies), Spread(100 * lda), Spread(100 * nearest_neighbour(scenario))]


def main() -> None:
    """Print the accuracies on each data set."""
    folder = Path(os.environ.get("SPIKEWRIGHT_DATA", "."))
    rows = []
    for title, (name, keys) in CASES.items():
        if name == "mnist-5k" or (folder / name).exists():
            rows.append([title, *score(name if "mnist" in name else folder / name, keys)])
        else:
            print(f"Skipped {title}: SPIKEWRIGHT_DATA has no folder {name}.", file=sys.stderr)
    print(Table("", "Accuracy (%)", ["Data", "Selective", "LDA", "1-NN"], rows).as_text())


if __name__ == "__main__":
    main()
