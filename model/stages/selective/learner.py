"""The selective learner: its keys and its state."""

import math
from collections.abc import Callable

import numpy as np
from pydantic import Field

from spikewright.model.blocks.codec import DITHER_MASK, build_codec, decode_weights, encode
from spikewright.model.blocks.neurons import Neuron
from spikewright.model.blocks.tape import RECORDED_ROWS, Tape
from spikewright.model.chunks import chunks, ignore_progress
from spikewright.model.design.keys import Design, Formats, Rule
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.formats import Fixed, Float32
from spikewright.model.numeric.unit_length import (
    MANTISSA_BITS,
    ROOT_FRACTION,
    UP_BITS,
    exponent_bits,
    squares_bits,
)
from spikewright.model.stages.activity import PHASES, Events, Memory, Phase, bits_for, take_counts
from spikewright.model.stages.learner import RISING_THRESHOLD_KEYS, ArrayLearner
from spikewright.model.stages.selections import Selections
from spikewright.model.stages.selective import units
from spikewright.model.stages.selective.layer import EVENTS, TAPED_BLOCKS, Neurons, SelectiveLayer
from spikewright.model.stages.selective.learning import learn_samples
from spikewright.model.stages.selective.prediction import Readout, predict_samples
from spikewright.model.stages.shapes import Shape

_CHUNK = 2000
_SENIORITY_INPUTS = 192
_SENIORITY_LIMIT = 6  # with the greatest age and leeway, an eighth of the distance is left
_SQUARES_BITS_LIMIT = 63 - UP_BITS


class SelectiveRule(Rule):
    """The keys of `rule` for `kind = 'selective'`."""

    glance: int = Field(
        3, ge=1, le=64, description="All neurons see 1 in this many inputs; the top K see the rest."
    )
    second_look: bool = Field(
        True, description="The mask is lifted where the glance cannot tell the top K apart."
    )
    vote: bool = Field(True, description="Spikes vote. Otherwise the best neuron answers.")
    rising_threshold: bool = Field(True, description="A neuron's wins count in its rank.")
    homeostasis: bool = Field(True, description="A neuron whose samples lie far gets leeway.")
    bounded_leeway: bool = Field(True, description="Leeway is at most an eighth of the distance.")
    prior: bool = Field(
        True, description="Wins count for more where inputs are few, and they settle ties."
    )
    metaplasticity: bool = Field(True, description="A neuron moves less with each win, not by 1/8.")
    split_ratio: int = Field(
        6, ge=0, le=255, description="Load, over its class's least, that splits a neuron. 0: never."
    )
    merge: bool = Field(True, description="A recycled neuron's class learns its weights first.")


def _level_shift(formats: Formats) -> int:
    """A cosine has no scale, so levels span a fixed format's range, or 0 to 2 in a posit."""
    if isinstance(formats.weight, Float32):
        raise InputError(
            "The selective rule has no floats. The nearest weight format is 'fixed16f14'."
        )
    if formats.weight_scale != 1:
        raise InputError("The selective rule scales its own weights. Use formats.weight_scale = 1.")
    formats.constant(2, "The selective rule's largest rank")
    weight = formats.weight
    top = weight.bits - 1 - weight.fraction if isinstance(weight, Fixed) else 1
    if formats.fraction < 6:
        raise InputError("The selective rule needs 6 or more fraction bits in formats.compute.")
    return min(formats.fraction + top, formats.compute.bits - 1) - units.LEVEL_BITS


def _seniority(rule: SelectiveRule, inputs: int) -> int:
    """The parts in 64 that each doubling of a neuron's wins takes off its distance.

    A neuron stands for every sample that it won, and the nearest of those is nearer than their
    mean: much nearer in few dimensions, and hardly in many. Without this, a rare class's single
    samples each claim as much space as a common class's hundreds.
    """
    if not rule.rising_threshold:
        return 0
    return min(max(_SENIORITY_INPUTS // inputs, 1), _SENIORITY_LIMIT) if rule.prior else 1


class Selective(ArrayLearner):
    """The selective rule's golden model. Each neuron keeps a prototype of part of one class."""

    Rule = SelectiveRule
    preset = "selective"
    events = (*EVENTS, "selections")
    ignores = (*RISING_THRESHOLD_KEYS, "network.trace_tau", "neuron.threshold")
    compares_directions = True
    is_online = True

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        assert isinstance(design.rule, SelectiveRule)
        self.rule = design.rule
        formats = design.formats
        size = design.network.hidden
        self.constants = units.Constants(
            fraction=min(formats.fraction, ROOT_FRACTION),
            level_shift=_level_shift(formats),
            learning_handicap=3 * self.rule.rising_threshold,
            seniority=_seniority(self.rule, shape.inputs),
            senior_wins_ties=self.rule.prior and self.rule.rising_threshold,
            homeostasis=self.rule.homeostasis,
            bounded_leeway=self.rule.bounded_leeway,
            fastest_shift=1 if self.rule.metaplasticity else 3,
            slowest_shift=7 if self.rule.metaplasticity else 3,
            split_ratio=self.rule.split_ratio,
            stochastic=formats.rounding == "stochastic",
        )
        self.squares_bits = squares_bits(formats.low, shape.inputs)
        if self.squares_bits > _SQUARES_BITS_LIMIT:
            raise InputError(
                f"formats.compute is too wide for {shape.inputs} inputs. Use fewer bits."
            )
        if size < shape.outputs:
            raise InputError(
                f"network.hidden = {size} leaves a class without a neuron. The nearest valid value "
                f"is {shape.outputs}; about 20 a class work well."
            )
        self.readout = Readout(
            Neuron.build(design.neuron, formats),
            steps=design.network.steps * self.rule.vote,
            glance=self.rule.glance,
            top_k=min(design.network.top_k, size),
            second_look=self.rule.second_look,
        )
        self.arrays = {name: np.zeros(size, np.int32) for name in Neurons._fields} | {
            "weights": np.zeros((size, shape.inputs), np.int16),
            "class_sizes": np.zeros(shape.outputs, np.int32),
            "samples_learned": np.zeros(1, np.int64),
        }
        narrow = formats.compute.bits <= 16
        self._decoded = np.zeros((size, shape.inputs), np.int16 if narrow else np.int32)
        self._events = {phase: np.zeros(len(EVENTS), np.int64) for phase in PHASES}
        self._selections = {phase: Selections.blank(size) for phase in PHASES}
        self._tape = Tape.blank(len(TAPED_BLOCKS))

    def _layer(self, phase: Phase) -> SelectiveLayer:
        formats = self.design.formats
        return SelectiveLayer(
            Neurons(*(self.arrays[name] for name in Neurons._fields)),
            self._decoded,
            exact_span=1 << (32 - formats.compute.bits - units.LEVEL_BITS),
            rule=self.constants,
            codec=build_codec(formats),
            tape=self._tape,
            events=self._events[phase],
            selections=self._selections[phase].gaps,
        )

    def learn(
        self, samples: Array, targets: Array, advance: Callable[[float], None] = ignore_progress
    ) -> None:
        vectors = self.shape.as_vectors(samples, targets)
        layer = self._layer("train")
        learned = self.arrays["samples_learned"]
        seed = self.design.seed
        for rows in chunks(len(vectors), _CHUNK, advance):
            learn_samples(
                layer, self.rule.merge, vectors[rows], targets[rows], seed, int(learned[0])
            )
            learned += len(vectors[rows])

    def predict(self, samples: Array) -> Array:
        vectors = self.shape.as_vectors(samples)
        layer = self._layer("inference")
        outputs = np.empty(len(vectors), np.int64)
        for rows in chunks(len(vectors), _CHUNK):
            predict_samples(layer, self.readout, vectors[rows], outputs[rows])
        return outputs

    @property
    def samples_to_record(self) -> int:
        return max(1000, math.ceil(1.5 * self.design.network.hidden))  # past the free neurons

    def record(self, samples: Array, targets: Array) -> dict[str, Array]:
        idle = self._tape
        self._tape = Tape.blank(len(TAPED_BLOCKS), RECORDED_ROWS)
        self.learn(samples, targets)
        learning = self._tape.play(TAPED_BLOCKS)
        self._tape = Tape.blank(len(TAPED_BLOCKS), RECORDED_ROWS)
        self.predict(samples)
        predicting = self._tape.play(TAPED_BLOCKS)
        self._tape = idle
        return {name: np.concatenate([learning[name], predicting[name]]) for name in TAPED_BLOCKS}

    def load_state(self, state: dict[str, Array]) -> None:
        classes = state["classes"]
        sizes = state["class_sizes"]
        used = classes[: max(sizes.sum(), 0)]
        in_use = np.bincount(used.clip(0, len(sizes)), minlength=len(sizes))
        if not np.array_equal(in_use, sizes) or classes.min() < 0:
            raise InputError("The state's classes disagree with its class sizes. Train again.")
        super().load_state(state)
        for name in set(Neurons._fields) - {"class_sizes"}:
            self.arrays[name][: len(used)] = state[name][np.argsort(used, kind="stable")]
        self._decoded[...] = decode_weights(self.arrays["weights"], self.design.formats)

    @property
    def highest_code(self) -> int:
        """A weight moves toward levels, so it never passes the code just above the top one."""
        top = ((1 << units.LEVEL_BITS) - 1) << self.constants.level_shift
        return int(encode(top, build_codec(self.design.formats), DITHER_MASK))

    def memories(self) -> list[Memory]:
        size = self.design.network.hidden
        shape = self.shape
        fraction = self.constants.fraction
        bits = self.design.formats.weight.bits - 1  # no weight is negative
        return [
            Memory("weights", shape.inputs, size, bits, transposed=True, highest=self.highest_code),
            Memory("classes", size, 1, bits_for(shape.outputs - 1), dependent=True),
            Memory("mantissas", size, 1, MANTISSA_BITS),
            Memory("exponents", size, 1, exponent_bits(self.squares_bits)),
            Memory("wins", size, 1, units.WINS_BITS),
            Memory("spreads", size, 1, fraction + 1),
            Memory("loads", size, 1, fraction + units.LOAD_EXTRA_BITS),
            Memory("class_sizes", shape.outputs, 1, bits_for(size), dependent=True),
        ]

    @property
    def state_bytes(self) -> int:
        """With the sign bits that a core leaves out, so that learners compare by whole codes."""
        return super().state_bytes + self.arrays["weights"].size // 8

    def take_events(self, phase: Phase) -> Events:
        selections = self._selections[phase]
        self._selections[phase] = Selections.blank(self.design.network.hidden)
        return take_counts(EVENTS, self._events[phase]) | {"selections": selections}
