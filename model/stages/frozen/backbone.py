"""The backbone: frozen layers whose last neurons are the features that the rule learns from."""

import numpy as np

from spikewright.model.design.design import Design
from spikewright.model.design.layer_keys import LEVEL_LIMIT
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.jit import kernel
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.frozen.chain import RATES, Chain
from spikewright.model.stages.frozen.units import GAIN_BITS, apply_gain, encode_gains
from spikewright.model.stages.shapes import SampleShape
from spikewright.model.stages.stage import Stage

OUTPUT_GAIN = "output_gain"
FEATURES = "features"  # those that are not 0
_PEAK_LEVEL = 224  # of the largest vote in calibration, which leaves a little room
_SILENT_LIMIT = 0.75  # of the samples. One class of two may well be what excites no feature.


@kernel
def _scale_votes(votes: Array, gain: int) -> None:
    for place, vote in enumerate(votes):
        votes[place] = apply_gain(vote, gain)


class Backbone(Stage):
    """Frozen layers before the rule. Each feature is a neuron's votes, scaled to a level.

    If the last neurons do not spike, each gives two features: its positive and negative parts.
    """

    def __init__(self, design: Design, input: SampleShape) -> None:
        super().__init__(design, input)
        keys = design.backbone
        steps = input.time if isinstance(keys.steps, str) else keys.steps
        self.chain = Chain(keys, input, steps, keys.usual_weight)
        self.is_signed = not self.chain.plans[-1].neurons.most_spikes
        self.output = SampleShape(channels=self.chain.plans[-1].slots * (1 + self.is_signed))
        self.arrays = self.chain.arrays | {OUTPUT_GAIN: np.zeros((1, 1), np.int32)}
        self.events = (*self.chain.events, FEATURES)  # type: ignore[misc]

    def memories(self) -> list[Memory]:
        return [*self.chain.memories(), Memory(OUTPUT_GAIN, 1, 1, GAIN_BITS)]

    def calibrate(self, samples: Array) -> None:
        """Take the file's weights, and scale the features to the levels' range."""
        samples = self.chain.affordable(samples)
        peaks = np.abs(self.chain.calibrate(samples)).max(axis=1)
        silent = np.mean((peaks == 0) & samples.any(axis=(1, 2))) if peaks.any() else 1
        if silent > _SILENT_LIMIT:
            rates = zip(self.chain.plans, self.arrays[RATES], strict=True)
            quiet = [plan.name for plan, own in rates if plan.neurons.most_spikes and not own[1]]
            raise InputError(
                f"The backbone {self.chain.keys.file} is silent on {silent:.0%} of the samples"
                f"{f', from {quiet[0]} on' if quiet else ''}. Check backbone.framework, steps, "
                "input_high and weight."
            )
        self.arrays[OUTPUT_GAIN][...] = encode_gains(np.array(_PEAK_LEVEL / peaks.max()))

    def forward(self, samples: Array) -> Array:
        votes, events = self.chain.run(samples)
        _scale_votes(votes.reshape(-1), int(self.arrays[OUTPUT_GAIN][0, 0]))
        parts = np.stack([votes, -votes], axis=-1) if self.is_signed else votes
        levels = parts.clip(0, LEVEL_LIMIT).astype(np.uint8)
        for name, times in (events | {FEATURES: int(np.count_nonzero(levels))}).items():
            self.count(name, times)
        return levels.reshape(len(samples), 1, self.output.inputs)
