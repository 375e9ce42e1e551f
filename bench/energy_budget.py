"""Where the selective core's energy goes on split-MNIST under cacti-65nm, over five seeds."""

import tempfile
from collections import Counter

from spikewright import Flow, load_design
from spikewright.progress import quietly
from spikewright.report.tables import Spread

PRESETS = ("selective", "frugal")
PARTS = ("weights", "memory", "logic", "clock", "leakage")
SEEDS = 5

if __name__ == "__main__":
    print("nJ an image:", *PARTS, "total")
    for preset in PRESETS:
        accuracies = []
        nj = Counter()
        for seed in range(SEEDS):
            keys = {"data.source": "mnist", "data.class_order": "shuffled", "seed": seed}
            with tempfile.TemporaryDirectory() as folder, quietly():
                flow = Flow(load_design(preset, keys), folder)
                accuracies.append(100 * flow.train()["accuracy"])
                items = flow.energy("cacti-65nm")["items"]
            for item in items:
                part = "weights" if item["part"] == "weights" else item["kind"]
                nj[item["phase"], part] += item["count"] * item["pj_each"] / 1000 / SEEDS
        print(f"{preset}: {Spread.of(accuracies)}%")
        for phase in ("train", "inference"):
            shares = [nj[phase, part] for part in PARTS]
            print(f"  {phase:9}", *(f"{each:6.1f}" for each in (*shares, sum(shares))))
