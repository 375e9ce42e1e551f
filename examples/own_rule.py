"""Your own learning rule in plain NumPy, trained and priced. It has no RTL.

Run this file, or: spikewright run --plugin own_rule.py --set rule.kind=running-means
"""

from collections import Counter

import numpy as np
from pydantic import Field

import spikewright
from spikewright import Memory, Workload


class RunningMeans(spikewright.ArrayLearner):
    """Each class has one 8-bit prototype, which moves toward each of its samples."""

    class Rule(spikewright.Rule):
        slowest: int = Field(16, ge=1, description="A prototype moves at least 1/this of the way.")

    def __init__(self, design, shape):
        super().__init__(design, shape)
        self.arrays = {  # all that is learned, and so all that a checkpoint holds
            "prototypes": np.zeros((shape.inputs, shape.outputs), np.uint8),
            "seen": np.zeros(shape.outputs, np.int32),
        }
        self.blocks = {"weighted_sum": shape.outputs, "accumulator": 1}
        self.events = {"train": Counter(), "inference": Counter()}

    def learn(self, samples, targets, advance=lambda share: None):
        prototypes = self.arrays["prototypes"]
        seen = self.arrays["seen"]
        for sample, target in zip(self.shape.as_vectors(samples, targets), targets, strict=True):
            seen[target] = min(seen[target] + 1, self.design.rule.slowest)
            gap = sample.astype(int) - prototypes[:, target]
            step = np.rint(gap / seen[target]).astype(int)
            prototypes[:, target] = prototypes[:, target] + step
            self.events["train"]["changed"] += np.count_nonzero(step)

    def predict(self, samples):
        vectors = self.shape.as_vectors(samples)
        prototypes = self.arrays["prototypes"].astype(int)
        self.events["inference"]["active"] += np.count_nonzero(vectors)
        return (2 * (vectors @ prototypes) - (prototypes**2).sum(axis=0)).argmax(axis=1)

    def memories(self):
        return [
            Memory("prototypes", rows=self.shape.inputs, columns=self.shape.outputs, bits=8),
            Memory("seen", self.shape.outputs, 1, self.design.rule.slowest.bit_length()),
        ]

    def take_events(self, phase):
        counted = self.events[phase]
        self.events[phase] = Counter()
        return dict(counted)

    def schedule(self, phase, events):
        """What the mean events of one sample would cost on a chip."""
        work = Workload(self.design.hardware.lanes)
        (prototypes, seen) = self.memories()
        if phase == "train":
            work.access(prototypes, "read", self.shape.inputs)
            work.access(prototypes, "write", events["changed"])
            work.access(seen, "read", 1)
            work.access(seen, "write", 1)
            work.operate(2 * self.shape.inputs, "accumulator")
        else:
            work.access(prototypes, "read", events["active"])
            work.operate(events["active"] * self.shape.outputs, "weighted_sum")
        return work


spikewright.register_learner("running-means", RunningMeans)

if __name__ == "__main__":
    keys = {"name": "means", "rule.kind": "running-means", "energy.technology": "cacti-65nm"}
    results = spikewright.Flow(spikewright.load_design(None, keys), "runs/means").run()
    print(f"accuracy: {results['train']['accuracy']:.3f}")
    print(f"nJ to learn: {results['energy']['train_pj_per_sample'] / 1000:.1f}")
    print(f"has RTL: {results['energy']['has_rtl']}")
