"""The selective learner: its keys and its state."""

import math
from collections.abc import Callable

import numpy as np
from pydantic import Field

from spikewright.model.blocks.codec import DITHER_MASK, build_codec, decode_weights, encode
from spikewright.model.blocks.neurons import Neuron
from spikewright.model.blocks.tape import RECORDED_ROWS, Tape, is_recording
from spikewright.model.chunks import chunks, ignore_progress, on_all_cores
from spikewright.model.design.design import Design
from spikewright.model.design.keys import Formats, Rule
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.formats import Fixed, Float32
from spikewright.model.numeric.tiled_matrix import TiledMatrix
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
from spikewright.model.stages.selective import change, units
from spikewright.model.stages.selective.lateral import LATERAL_BITS
from spikewright.model.stages.selective.layer import EVENTS, TAPED_BLOCKS, Neurons, SelectiveLayer
from spikewright.model.stages.selective.learning import learn_samples
from spikewright.model.stages.selective.order import forget_class
from spikewright.model.stages.selective.prediction import Readout, predict_samples
from spikewright.model.stages.selective.records import CLASS_WINS_BITS, RECORD_FRACTION, Records
from spikewright.model.stages.selective.workspace import Workspace
from spikewright.model.stages.shapes import Shape

_CHUNK = 2000
_COUNTS = ("events", "selections")
_REACH_LIMIT = 128
_FULL_YOUTH_INPUTS = 128  # in fewer dimensions, one sample stands for its class about as well
_UNSPANNED_INPUTS = 128  # in fewer dimensions, a class's neurons explain even a strange sample
_SENIORITY_INPUTS = 192
_SENIORITY_LIMIT = 6  # with the greatest age and leeway, an eighth of the distance is left
_SQUARES_BITS_LIMIT = 63 - UP_BITS


class SelectiveRule(Rule):
    """The keys of `rule` for `kind = 'selective'`."""

    glance: int = Field(
        1, ge=1, le=64, description="All neurons see 1 in this many inputs; the top K see the rest."
    )
    second_look: bool = Field(
        True, description="The mask is lifted where the glance cannot tell the top K apart."
    )
    vote: bool = Field(False, description="Spikes vote, in place of lateral inhibition.")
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
    lateral: bool = Field(True, description="The neurons of a class explain a sample together.")
    confidence: bool = Field(True, description="Each answer has a confidence, and may be unknown.")
    adapt: bool = Field(
        True, description="New classes get a head start, and changes of old ones are followed."
    )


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


def _reach(design: Design, outputs: int) -> int:
    """A power of two that spans a class with a quarter more than its share of the neurons."""
    classes = max(outputs - design.network.spare_outputs, 2)
    share = math.ceil(1.25 * design.network.hidden / classes)
    return min(1 << bits_for(share - 1), _REACH_LIMIT)


class Selective(ArrayLearner):
    """The selective rule's golden model. Each neuron keeps a prototype of part of one class.

    Attributes:
        highest_code: The code of the largest weight that learning can make.
        weight_values: The value of each code up to that, in the compute format.
    """

    Rule = SelectiveRule
    preset = "selective"
    events = (*EVENTS, "selections")
    ignores = (*RISING_THRESHOLD_KEYS, "network.trace_tau", "neuron.threshold")
    compares_directions = True
    is_online = True
    adds_classes = True

    def __init__(self, design: Design, shape: Shape) -> None:
        super().__init__(design, shape)
        assert isinstance(design.rule, SelectiveRule)
        self.rule = design.rule
        formats = design.formats
        size = design.network.hidden
        level_shift = _level_shift(formats)
        codec = build_codec(formats)
        # A weight moves toward levels, so it never passes the code just above the top one.
        top_level = ((1 << units.LEVEL_BITS) - 1) << level_shift
        self.highest_code = int(encode(top_level, codec, DITHER_MASK))
        self.weight_values = codec.values[: self.highest_code + 1]
        used_bits = int(np.bitwise_or.reduce(self.weight_values)) or 1
        is_lateral = self.rule.lateral and not self.rule.vote
        self.constants = units.Constants(
            fraction=min(formats.fraction, ROOT_FRACTION),
            level_shift=level_shift,
            zero_bits=(used_bits & -used_bits).bit_length() - 1,
            learning_handicap=3 * self.rule.rising_threshold,
            seniority=_seniority(self.rule, shape.inputs),
            senior_wins_ties=self.rule.prior and self.rule.rising_threshold,
            homeostasis=self.rule.homeostasis,
            bounded_leeway=self.rule.bounded_leeway,
            fastest_shift=1 if self.rule.metaplasticity else 3,
            slowest_shift=7 if self.rule.metaplasticity else 3,
            split_ratio=self.rule.split_ratio,
            stochastic=formats.rounding == "stochastic",
            merges=self.rule.merge,
            reach=_reach(design, shape.outputs) if is_lateral else 0,
            gain_gives_confidence=is_lateral and shape.inputs >= _UNSPANNED_INPUTS,
            keeps_records=self.rule.confidence or self.rule.adapt,
            adapts=self.rule.adapt,
            youth_shift=units.YOUTH_SHIFT + (shape.inputs < _FULL_YOUTH_INPUTS),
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
            steps=design.network.steps,
            votes=self.rule.vote,
            confident=self.rule.confidence,
            glance=self.rule.glance,
            top_k=min(design.network.top_k, size),
            second_look=self.rule.second_look,
        )
        self.has_confidence = self.rule.confidence
        # The kernels take every array. Only those of the parts in use are state.
        self._every_array: dict[str, Array] = (
            {name: np.zeros(size, np.int32) for name in Neurons._fields}
            | {name: np.zeros(shape.outputs, np.int32) for name in Records._fields}
            | {
                "weights": np.zeros((size, shape.inputs), np.int16),
                "laterals": np.zeros((size, self.constants.reach), np.uint8),
                "class_sizes": np.zeros(shape.outputs, np.int32),
                "alert": np.zeros(1, np.int32),
            }
        )
        self.arrays = {each.name: self._every_array[each.name] for each in self.memories()}
        self.arrays["samples_learned"] = np.zeros(1, np.int64)
        narrow = formats.compute.bits <= 16
        self._decoded = np.zeros((size, shape.inputs), np.int16 if narrow else np.int32)
        self._tiles = TiledMatrix.of(self._decoded).tiles
        self._events = {phase: np.zeros(len(EVENTS), np.int64) for phase in PHASES}
        self._selections = {phase: Selections.blank(size) for phase in PHASES}
        self._tape = Tape.blank(len(TAPED_BLOCKS))

    def _layer(self, phase: Phase) -> SelectiveLayer:
        formats = self.design.formats
        return SelectiveLayer(
            Neurons(*(self._every_array[name] for name in Neurons._fields)),
            self._every_array["laterals"],
            Records(*(self._every_array[name] for name in Records._fields)),
            self._decoded,
            TiledMatrix.around(self._tiles),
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
        work = Workspace.of(self._layer("train"))
        learned = self.arrays["samples_learned"]
        seed = self.design.seed
        for rows in chunks(len(vectors), _CHUNK, advance):
            learn_samples(work, vectors[rows], targets[rows], seed, int(learned[0]))
            learned += len(vectors[rows])

    def forget(self, output: int) -> None:
        self.shape.check_output(output)
        uncounted = self._layer("train")._replace(
            events=np.zeros(len(EVENTS), np.int64),
            selections=Selections.blank(self.design.network.hidden).gaps,
        )
        forget_class(Workspace.of(uncounted), output)

    def predict(self, samples: Array) -> Array:
        return self.assess(samples)[0]

    def assess(self, samples: Array) -> tuple[Array, Array]:
        vectors = self.shape.as_vectors(samples)
        outputs = np.empty(len(vectors), np.int64)
        confidences = np.empty(len(vectors), np.int64)
        for rows in chunks(len(vectors), _CHUNK):
            self._predict(vectors[rows], outputs[rows], confidences[rows])
        return outputs, confidences

    def _predict(self, vectors: Array, outputs: Array, confidences: Array) -> None:
        layer = self._layer("inference")

        def work(rows: slice) -> SelectiveLayer:
            own = layer
            if rows.start:  # a further thread counts apart
                counts = {name: np.zeros_like(getattr(layer, name)) for name in _COUNTS}
                own = layer._replace(**counts, tiled=TiledMatrix.around(self._tiles))
            predict_samples(own, self.readout, vectors[rows], outputs[rows], confidences[rows])
            return own

        # A tape takes its rows in order.
        shared = 0 if is_recording(layer.tape) else vectors.size
        for own in on_all_cores(work, len(vectors), shared)[1:]:
            for name in _COUNTS:
                getattr(layer, name)[...] += getattr(own, name)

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
        for name in set(Neurons._fields) & set(self.arrays) - {"class_sizes"}:
            self.arrays[name][: len(used)] = state[name][np.argsort(used, kind="stable")]
        self._decoded[...] = decode_weights(self.arrays["weights"], self.design.formats)
        self._tiles = TiledMatrix.of(self._decoded).tiles

    def memories(self) -> list[Memory]:
        size = self.design.network.hidden
        shape = self.shape
        fraction = self.constants.fraction
        bits = self.design.formats.weight.bits - 1  # no weight is negative
        by_input = not self.design.stores_by_neuron
        sides = (shape.inputs, size) if by_input else (size, shape.inputs)
        kept = [
            Memory("weights", *sides, bits, transposed=by_input, highest=self.highest_code),
            Memory("classes", size, 1, bits_for(shape.outputs - 1), dependent=True),
            Memory("mantissas", size, 1, MANTISSA_BITS),
            Memory("exponents", size, 1, exponent_bits(self.squares_bits)),
            Memory("wins", size, 1, units.WINS_BITS),
            Memory("spreads", size, 1, fraction + 1),
            Memory("loads", size, 1, fraction + units.LOAD_EXTRA_BITS),
            Memory("class_sizes", shape.outputs, 1, bits_for(size), dependent=True),
        ]
        if reach := self.constants.reach:
            kept.append(Memory("laterals", size * reach, 1, LATERAL_BITS))
        if self.constants.keeps_records:
            mean_bits = fraction + 1 + RECORD_FRACTION
            highest = 1 << (mean_bits - 1)
            kept += [
                Memory("class_wins", shape.outputs, 1, CLASS_WINS_BITS),
                Memory("class_spreads", shape.outputs, 1, mean_bits, highest=highest),
                Memory("class_deviations", shape.outputs, 1, mean_bits, highest=highest),
            ]
        if self.constants.adapts:
            kept += [
                Memory("strikes", size, 1, bits_for(change.STRIKES_LIMIT)),
                Memory("claimants", size, 1, bits_for(shape.outputs - 1)),
                Memory("rivals", shape.outputs, 1, bits_for(shape.outputs - 1)),
                Memory("unrest", shape.outputs, 1, change.UNREST_BITS),
                Memory("alert", 1, 1, change.ALERT_BITS),
            ]
        return kept

    @property
    def state_bytes(self) -> int:
        """With the sign bits that a core leaves out, so that learners compare by whole codes."""
        return super().state_bytes + self.arrays["weights"].size // 8

    def take_events(self, phase: Phase) -> Events:
        selections = self._selections[phase]
        self._selections[phase] = Selections.blank(self.design.network.hidden)
        return take_counts(EVENTS, self._events[phase]) | {"selections": selections}
