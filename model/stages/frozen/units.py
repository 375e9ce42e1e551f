"""The integer arithmetic of frozen layers, which their blocks share with the model.

A neuron's exact sum of weights is multiplied by its own *gain*, which makes its threshold 1. So
neurons may differ in threshold and in the scale of their weights, and counting spikes is a shift.
"""

from typing import NamedTuple

import numpy as np

from spikewright.model.design.layer_keys import LEVEL_LIMIT
from spikewright.model.numeric.arithmetic import Array, clamp
from spikewright.model.numeric.jit import inline

MANTISSA_BITS = 15
EXPONENT_BITS = 6
GAIN_BITS = MANTISSA_BITS + EXPONENT_BITS
GAIN_HEADROOM = 4  # a gain is mantissa × 2**(GAIN_HEADROOM − exponent)
DRIVE_BITS = 20
DRIVE_LIMIT = 1 << (DRIVE_BITS - 1)
LEAK_FRACTION = 15


class Neurons(NamedTuple):
    """What a layer's neurons share. Voltages are in its `voltage` format.

    Attributes:
        fraction: The fraction bits of a voltage, so that `1 << fraction` is one threshold.
        high: The highest voltage or current. The lowest is `-high - 1`.
        floor: The least voltage after a step.
        threshold: The least voltage that fires.
        most_spikes: In one step. At 0 it does not spike, and gives its rounded voltage instead.
        has_synapse: The drive charges a current, which in turn charges the membrane.
        has_memory: The voltage outlasts a step.
        has_leak: It leaks.
        subtracts: A spike takes 1 off the voltage.
        zeroes: A spike sets the voltage to the neuron's reset.
        is_delayed: That happens in the step after the spike.
        loses_input: With a delayed reset to zero, that step's input is lost too.
        fires_warily: A neuron that starts a step above its threshold needs twice that to fire.
    """

    fraction: int
    high: int
    floor: int
    threshold: int
    most_spikes: int
    has_synapse: bool
    has_memory: bool
    has_leak: bool
    subtracts: bool
    zeroes: bool
    is_delayed: bool
    loses_input: bool
    fires_warily: bool


def encode_gains(gains: Array) -> Array:
    """The word of each gain, which must not be negative: its exponent above its mantissa."""
    places = np.frexp(gains)[1]
    exponents = np.clip(MANTISSA_BITS + GAIN_HEADROOM - places, 0, (1 << EXPONENT_BITS) - 1)
    mantissas = np.rint(np.ldexp(gains, exponents - GAIN_HEADROOM))
    carries = (mantissas == 1 << MANTISSA_BITS) & (exponents > 0)
    mantissas = np.minimum(mantissas / (1 + carries), (1 << MANTISSA_BITS) - 1)
    return np.asarray(
        (exponents - carries).astype(np.int64) << MANTISSA_BITS | mantissas.astype(int)
    )


def decode_gains(words: Array) -> Array:
    """The real gain of each word."""
    mantissas = words & ((1 << MANTISSA_BITS) - 1)
    return np.asarray(np.ldexp(mantissas.astype(float), GAIN_HEADROOM - (words >> MANTISSA_BITS)))


@inline
def apply_gain(total: int, gain: int, rounds: bool = True) -> int:
    """A sum times the word `gain`, rounded half up or else down, and saturated to `DRIVE_BITS`."""
    product = total * (gain & ((1 << MANTISSA_BITS) - 1))
    doubled = (product << (GAIN_HEADROOM + 1)) >> (gain >> MANTISSA_BITS)
    return min(max((doubled + rounds) >> 1, -DRIVE_LIMIT), DRIVE_LIMIT - 1)


@inline
def _kept(value: int, leak: int) -> int:
    return value - ((value * leak + (1 << (LEAK_FRACTION - 1))) >> LEAK_FRACTION)


@inline
def step_neuron(
    neurons: Neurons,
    drive: int,
    current: int,
    voltage: int,
    synapse_leak: int,
    membrane_leak: int,
    reset: int,
) -> tuple[int, int, int]:
    """One time step of one neuron. Returns its new current and voltage, and its output.

    Each leak is a share with `LEAK_FRACTION` fraction bits.
    """
    one = 1 << neurons.fraction
    low = -neurons.high - 1
    if neurons.has_synapse:
        current = clamp(_kept(current, synapse_leak) + drive, low, neurons.high)
        drive = current
    voltage = voltage if neurons.has_memory else 0
    was_above = voltage >= neurons.threshold
    owes = was_above & neurons.is_delayed
    voltage = reset if owes & neurons.zeroes else voltage
    voltage = _kept(voltage, membrane_leak) if neurons.has_leak else voltage
    voltage += drive - (one if owes & neurons.subtracts else 0)
    voltage = reset if owes & neurons.loses_input else clamp(voltage, low, neurons.high)
    if neurons.most_spikes == 0:
        rounded = (voltage + (one >> 1)) >> neurons.fraction
        return current, voltage, clamp(rounded, -LEVEL_LIMIT, LEVEL_LIMIT)
    needed = neurons.threshold + (one if was_above & neurons.fires_warily else 0)
    spikes = min(voltage >> neurons.fraction, neurons.most_spikes) if voltage >= needed else 0
    at_once = (spikes > 0) & (not neurons.is_delayed)
    voltage -= spikes << neurons.fraction if at_once & neurons.subtracts else 0
    voltage = reset if at_once & neurons.zeroes else voltage
    return current, max(voltage, neurons.floor), spikes
