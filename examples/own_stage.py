"""Your own stage in front of the rule, with hardware: trained, verified and priced.

Run this file, or: spikewright run --plugin own_stage.py --set front_end.kind=thermometer
"""

from functools import partial

import numpy as np
from amaranth import Mux
from pydantic import Field

import spikewright
from spikewright import hw


def split(level, knee):
    """The part of a level up to the knee, and the part above it."""
    low = np.minimum(level, knee)
    return low, level - low


class Thermometer(spikewright.Stage):
    """Each input becomes two, so that a cosine can tell a loud sample from a soft one."""

    class Keys(spikewright.FrontEnd):
        knee: int = Field(128, ge=1, le=254, description="The second input starts at this level.")

    def __init__(self, design, input):
        super().__init__(design, input)
        self.output = spikewright.SampleShape(channels=2 * input.inputs)

    def forward(self, samples):
        parts = np.stack(split(samples, self.design.front_end.knee), axis=-1)
        return parts.reshape(len(samples), 1, self.output.inputs)


class Split(hw.Block):
    """One level as its two parts, a cycle later."""

    def __init__(self, *, knee):
        self.knee = knee
        super().__init__({"level": 8}, {"low": 8, "high": 8})

    def compute(self, m, item):
        low = Mux(item.level < self.knee, item.level, self.knee)
        return {"low": low, "high": item.level - low}

    def model(self, level):
        low, high = split(level, self.knee)
        return {"low": low, "high": high}


class ThermometerHardware(hw.StageHardware):
    """A loop over the nonzero inputs, which sends both parts of each in one beat."""

    slots = 2

    @classmethod
    def blocks(cls, model):
        return {"split": partial(Split, knee=model.design.front_end.knee)}

    def write_program(self):
        with self.program.each("split", self.sample.listed, hw.event("nonzero_inputs")) as item:
            self.sample.fetch(item)
            parts = item.call(self.parts.unit("split"), level=item["level"])
            low = {"index": 2 * item["row"], "value": parts.low}
            high = {"index": 2 * item["row"] + 1, "value": parts.high}
            self.emit(item, low, high)


spikewright.register_stage("thermometer", Thermometer, ThermometerHardware)

if __name__ == "__main__":
    # Stand-in data: one spectrum, played at three volumes.
    generator = np.random.default_rng(0)
    volumes = generator.integers(3, size=600)
    spectra = (1 + volumes[:, None]) * np.linspace(1, 2, 12) + generator.normal(0, 0.1, (600, 12))
    keys = {"name": "meter", "network.hidden": 12, "energy.technology": "cacti-65nm"}
    design = spikewright.load_design(
        None, keys | {"front_end.kind": "thermometer", "front_end.knee": 64}
    )
    results = spikewright.Flow(design, "runs/meter", {"x": spectra, "y": volumes}).run()
    items = [item for item in results["energy"]["items"] if item["phase"] == "inference"]
    own = [
        item["count"] * item["pj_each"] for item in items if item["part"].startswith("front_end")
    ]
    print(f"accuracy: {results['train']['accuracy']:.3f}")
    print(f"bit-exact: {results['sim']['passed']}")
    print(f"nJ to classify: {results['energy']['inference_pj_per_sample'] / 1000:.2f}")
    print(f"nJ of that in the stage's block and memories: {sum(own) / 1000:.2f}")
