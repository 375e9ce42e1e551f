"""The rule `frozen`: a whole network that was trained elsewhere, and learns nothing here."""

from collections import Counter
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from spikewright.model.chunks import ignore_progress
from spikewright.model.design.design import Design
from spikewright.model.design.keys import Rule
from spikewright.model.design.layer_keys import ChainKeys, check_weight
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.stages.activity import Events, Memory, Phase
from spikewright.model.stages.frozen.chain import Chain
from spikewright.model.stages.frozen.source import OtherDataError
from spikewright.model.stages.learner import RISING_THRESHOLD_KEYS, ArrayLearner
from spikewright.model.stages.shapes import Shape
from spikewright.model.stages.stage import NONZERO_INPUTS

_SILENT_SAMPLES = "silent_samples"


class FrozenRule(ChainKeys, Rule):
    """The keys of `rule` for `kind = 'frozen'`."""

    def input_files(self) -> list[str]:
        """The NIR file."""
        return [self.file] if self.file else []


class Frozen(ArrayLearner):
    """The golden model of an imported network. The output with most votes answers.

    `calibrate` quantises the weights of its file.
    """

    Rule = FrozenRule
    preset = "frozen"
    ignores: ClassVar[tuple[str, ...]] = (
        *RISING_THRESHOLD_KEYS,
        *("network.hidden", "network.top_k", "network.trace_tau", "neuron"),
        *("formats.compute", "formats.rounding", "formats.weight_scale", "hardware.top_k"),
    )

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        self.chain = self._build_chain(check_weight(str(design.formats.weight)))
        if (outputs := self.chain.plans[-1].slots) != shape.outputs:
            raise OtherDataError(
                f"{self.chain.keys.file} has {outputs} outputs, but the data has {shape.outputs} "
                "classes. Use the data that it was trained on, or give it as backbone.file."
            )
        self.arrays = self.chain.arrays
        self.events = (*self.chain.events, _SILENT_SAMPLES)  # type: ignore[misc]
        self._counted: Counter[str] = Counter()

    def _build_chain(self, weight: str) -> Chain:
        assert isinstance(self.design.rule, FrozenRule)
        return Chain(self.design.rule, self.shape.sample, self.design.network.steps, weight)

    def calibrate(self, samples: Array) -> None:
        """Take the file's weights, with any scales from these samples."""
        self.chain.calibrate(samples)

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        """Nothing is learned."""
        advance(1)

    def predict(self, samples: Array) -> Array:
        self.shape.check(samples)
        votes, events = self.chain.run(samples)
        self._counted.update(events)
        self._counted[NONZERO_INPUTS] += int(np.count_nonzero(samples.any(axis=1)))
        self._counted[_SILENT_SAMPLES] += int(np.count_nonzero(~votes.any(axis=1)))
        return np.asarray(votes.argmax(axis=1))

    def memories(self) -> list[Memory]:
        return self.chain.memories()

    def take_events(self, phase: Phase) -> Events:
        names = () if phase == "train" else (NONZERO_INPUTS, *self.events)
        return {name: self._counted.pop(name, 0) for name in names}
