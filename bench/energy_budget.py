"""Where the selective core's energy goes on split-MNIST under cacti-65nm, over five seeds."""

import tempfile
from collections import Counter

from spikewright import Flow, load_design
from spikewright.progress import quietly
from spikewright.report.tables import Spread

DESIGNS = [("posit8e0", 16), ("fixed5f3", 16), ("fixed4f2", 20)]
PARTS = ("weights", "memory", "logic", "clock", "leakage")
SEEDS = 5

if __name__ == "__main__":
    print("nJ an image:", *PARTS, "total")
    for weight, lanes in DESIGNS:
        accuracies = []
        nj = Counter()
        for seed in range(SEEDS):
            keys = {"data.source": "mnist", "formats.weight": weight, "hardware.lanes": lanes}
            with tempfile.TemporaryDirectory() as folder, quietly():
                flow = Flow(load_design("selective", keys | {"seed": seed}), folder)
                accuracies.append(100 * flow.train()["accuracy"])
                items = flow.energy("cacti-65nm")["items"]
            for item in items:
                part = "weights" if item["part"] == "weights" else item["kind"]
                nj[item["phase"], part] += item["count"] * item["pj_each"] / 1000 / SEEDS
        print(f"{weight}, {lanes} lanes: {Spread.of(accuracies)}%")
        for phase in ("train", "inference"):
            shares = [nj[phase, part] for part in PARTS]
            print(f"  {phase:9}", *(f"{each:6.1f}" for each in (*shares, sum(shares))))
