"""A first layer whose inputs are constant currents, so that a frame's weights are summed once."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from amaranth import Value

from spikewright.hw.blocks.unit_length import InverseRoot, Scaler, SquareSum
from spikewright.hw.sequencer.lanes import Lanes
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.pipeline import Item
from spikewright.hw.sequencer.ram import zero_if
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.sample_buffer import NONZERO_INPUTS
from spikewright.model.numeric.unit_length import (
    FULL_SCALE_SQUARED,
    inverse_root,
    squares_bits,
    total_bits,
)
from spikewright.model.stages.learner import Learner

_LEVEL_BITS = 8


def current_builders(learner: Learner) -> Builders:
    """The blocks that sum weighted inputs, and scale the sums to a sample of unit length."""
    formats = learner.design.formats
    inputs = learner.shape.inputs
    bits = formats.compute.bits
    squares = squares_bits(1 << _LEVEL_BITS, inputs)
    return {
        "square_sum": partial(SquareSum, value_bits=_LEVEL_BITS + 1, fan_in=inputs),
        "inverse_root": partial(InverseRoot, squares_bits=squares),
        "scaler": partial(
            Scaler,
            total_bits=total_bits(bits, _LEVEL_BITS, inputs),
            squares_bits=squares,
            shift=formats.weight_shift,
            value_bits=bits,
        ),
    }


def _inverse_length(stage: RuleHardware) -> tuple[Value, Value]:
    p = stage.program
    sample = stage.sample
    squares = stage.parts.unit("square_sum")
    with p.each("measure", sample.listed, NONZERO_INPUTS) as item:
        level = item.fetch(sample.levels, item["index"])
        item.call(squares, weight=level, last=item["last"])
    total = zero_if(sample.listed == 0, squares.output.total)
    root = p.call(stage.parts.unit("inverse_root"), squares=total)
    return root.mantissa, root.exponent


@contextmanager
def each_current(
    stage: RuleHardware, lanes: Lanes, frame: Value | int = 0, *, normalise: bool = False
) -> Iterator[Item]:
    """A loop whose items have a hidden `neuron` and its `current` in the frame."""
    weights = stage.parts.rams["hidden.weights"]
    sample = stage.sample
    size = weights.memory.columns
    rows = NONZERO_INPUTS * sample.frames
    root = _inverse_length(stage) if normalise else map(int, inverse_root(FULL_SCALE_SQUARED))
    mantissa, exponent = root
    neurons = stage.program.count * size
    with lanes.each_word(weights):
        with lanes.sum_rows(weights, sample.listed, rows) as item:
            sample.fetch(item, frame)
        with lanes.drain("scale", neurons) as item:
            item.tick()
            fields = {
                "total": lanes.widen(item["total"]),
                "mantissa": mantissa,
                "exponent": exponent,
            }
            item["current"] = item.call(stage.parts.unit("scaler"), **fields).scaled
            yield item
