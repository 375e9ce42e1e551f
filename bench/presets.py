"""The accuracy of the presets for a core, and the cycles that an image takes, on split-MNIST."""

import numpy as np

from spikewright import load_design
from spikewright.hw.hardware import Hardware, tally_events
from spikewright.model.data.sources import load_dataset
from spikewright.model.training.loop import train
from spikewright.model.training.scenario import build_scenario
from spikewright.report.tables import Spread

PRESETS = ("fast", "frugal", "small")
KEYS = {"data.source": "mnist", "data.class_order": "shuffled"}
SEEDS = 5

if __name__ == "__main__":
    dataset = load_dataset(load_design(None, KEYS).data)
    for preset in PRESETS:
        accuracies = []
        cycles = []
        for seed in range(SEEDS):
            scenario = build_scenario(load_design(preset, KEYS | {"seed": seed}), dataset)
            outcome = train(scenario.design, scenario, score_each_task=False, tally=tally_events)
            schedule = Hardware(outcome.network).schedule
            accuracies.append(100 * outcome.accuracy)
            cycles.append([schedule.slowest_stage_cycles(*own) for own in outcome.activity.items()])
        learning, predicting = np.mean(cycles, axis=0)
        print(
            f"{preset}: {Spread.of(accuracies)}%. The slowest stage takes {learning:,.0f} cycles "
            f"to learn, and {predicting:,.0f} to predict."
        )
