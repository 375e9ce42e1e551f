"""PositCL's arithmetic on single values. Each function is the model of one hardware block.

A neuron's *U* is a low-pass filter of the error spikes that are fed back to it. A synapse has a
weight *w*, a sum of gradients *G*, and a metaplastic state *m*. Its *plasticity*, exp(−|m·w|),
scales every change of w, so a synapse with a high m forgets slowly.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.design.keys import Formats
from spikewright.model.numeric.arithmetic import Leak, Value, clamp, leaked, shift_down
from spikewright.model.numeric.formats import DITHER_BITS
from spikewright.model.numeric.jit import inline, with_float_version
from spikewright.model.numeric.random_source import RANDOM_BITS
from spikewright.model.stages.positcl.rule import PositCLRule

PLASTICITY_BITS = 10  # exp(−|mw|) is a fraction of 2**10
EXP_INDEX_BITS = 5
EXP_TABLE = np.rint(
    2.0 ** (PLASTICITY_BITS - np.arange(1 << EXP_INDEX_BITS) / (1 << EXP_INDEX_BITS))
).astype(np.int64)
_POWERS = (EXP_TABLE >> np.arange(PLASTICITY_BITS + 2)[:, None]).ravel()
LOG2_E = Leak(23, 4)  # 1.4375
RATE_BITS = 16  # consolidation's rates are fractions of 2**16
UPDATE_DITHER_BITS = RANDOM_BITS - DITHER_BITS  # what the encoder leaves of a random word
EXP_INPUT_BITS = 8


class Plasticity(NamedTuple):
    """The constants of learning that both layers share.

    Attributes:
        low, high: The range of the compute format, at which values saturate.
        error_leak: 1/τ of U.
        current_window: A neuron learns only while its current's magnitude is below this.
        meta_high: The largest m, as stored.
        product_fraction: The fraction bits of m times a stored weight.
        gradient_shift: Gradients are held times `2**gradient_shift`, so that small ones survive.
        stochastic: Updates are rounded stochastically, and not to nearest.
    """

    low: int
    high: int
    error_leak: Leak
    current_window: int
    meta_high: int
    product_fraction: int
    gradient_shift: int
    stochastic: bool

    @classmethod
    def build(cls, rule: PositCLRule, formats: Formats) -> Plasticity:
        """Quantise the design's keys to its `formats`."""
        meta_fraction = meta_bits(formats) - (rule.meta_max.bit_length() - 1)
        return cls(
            low=formats.low,
            high=formats.high,
            error_leak=Leak.from_time_constant(rule.error_tau),
            current_window=formats.constant(rule.current_window, "rule.current_window"),
            meta_high=(1 << meta_bits(formats)) - 1,
            product_fraction=meta_fraction + formats.fraction + formats.weight_shift,
            gradient_shift=rule.gradient_scale.bit_length() - 1,
            stochastic=formats.rounding == "stochastic",
        )


def meta_bits(formats: Formats) -> int:
    """The width of m: one byte beside weights of up to a byte, and two beside wider ones."""
    return 8 if formats.weight.bits <= 8 else 16


@inline
def step_error(rule: Plasticity, level: Value, error: Value, current: Value) -> tuple[Value, Value]:
    """Move a neuron's U from `level` toward the `error` that is fed back in this step.

    Returns the new U, and the neuron's gradient: U if its `current` is inside the window, and
    otherwise 0.
    """
    gap = error - level
    # Rounding the step away from zero lets U reach exactly 0, which ends the writes.
    size = -leaked(-abs(gap), rule.error_leak)
    level += size if gap > 0 else -size
    return level, level if abs(current) < rule.current_window else 0


@inline
def gradient_room(rule: Plasticity, gradient: Value) -> tuple[Value, Value]:
    """The least and the greatest total that can take `gradient` without saturating."""
    return rule.low - min(gradient, 0), rule.high - max(gradient, 0)


@inline
def add_gradient(rule: Plasticity, total: Value, gradient: Value) -> Value:
    """`total + gradient`, saturated to the compute format."""
    return clamp(total, *gradient_room(rule, gradient)) + gradient


def _halvings_float(meta: Value, weight: Value, rule: Plasticity) -> Value:
    return meta * abs(weight) / (1 << rule.product_fraction)  # in floats, of e and not of 2


@with_float_version(_halvings_float)
def halvings(meta: Value, weight: Value, rule: Plasticity) -> Value:
    """|m·w|·log₂e with `EXP_INDEX_BITS` fraction bits, up to where no plasticity is left."""
    product = (meta * abs(weight) << EXP_INPUT_BITS) >> rule.product_fraction
    return min(leaked(product, LOG2_E) >> (EXP_INPUT_BITS - EXP_INDEX_BITS), len(_POWERS) - 1)


def _plasticity_float(power: Value) -> Value:
    return np.exp(np.float32(-power)) * (1 << PLASTICITY_BITS)


@with_float_version(_plasticity_float)
def plasticity_after(power: Value) -> Value:
    """2**−power of `halvings`: a table for the power's fraction, and a shift for the rest."""
    return _POWERS[np.uint16(power)]


@inline
def exponential(meta: Value, weight: Value, rule: Plasticity) -> Value:
    """A synapse's plasticity, exp(−|m·w|), with `PLASTICITY_BITS` fraction bits."""
    return plasticity_after(halvings(meta, weight, rule))


@inline
def update_synapse(
    rule: Plasticity, weight: Value, gradient: Value, plasticity: Value, bound: int, dither: int
) -> Value:
    """`weight − gradient × plasticity`, with the gradient's scale removed, held within ± `bound`.

    `dither` is `UPDATE_DITHER_BITS` random bits, for stochastic rounding.
    """
    shift = PLASTICITY_BITS + rule.gradient_shift
    odd = 2 * dither + 1 if rule.stochastic else 1 << UPDATE_DITHER_BITS
    change = shift_down(gradient * plasticity, shift, odd << (shift - UPDATE_DITHER_BITS - 1))
    return clamp(weight - change, -bound, bound)


@inline
def pull_toward(rule: Plasticity, value: Value, anchor: Value, rate: int) -> Value:
    """The scaled gradient that moves `value` the share `rate / 2**RATE_BITS` toward `anchor`."""
    shift = RATE_BITS - rule.gradient_shift
    return clamp(shift_down((value - anchor) * rate, shift, 1 << (shift - 1)), rule.low, rule.high)


@inline
def raise_meta(rule: Plasticity, meta: Value, step: int, random: int) -> Value:
    """m + Δm. `step` has 16 bits below m's last, so the sum is always rounded stochastically."""
    return min(shift_down(meta * (1 << RANDOM_BITS) + step, RANDOM_BITS, random), rule.meta_high)
