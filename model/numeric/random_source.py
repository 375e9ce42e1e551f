"""Random bits as a hash of seed, sample, step and position, so that no order of work changes them.

The hash is a few add-rotate-xor rounds on two 16-bit halves (the round function of the Speck
cipher), which needs no multiplier. It is not for cryptography.
"""

import numpy as np

from spikewright.model.numeric.arithmetic import Value
from spikewright.model.numeric.jit import inline

ROUND_CONSTANTS = (0x243F, 0x6A88, 0x85A3, 0x08D3, 0x1319)  # digits of pi
RANDOM_BITS = 16
PREDICTION_SAMPLE = 0xFFFFFFFF  # stands for the sample's number in every prediction
STREAM_BITS = 4


@inline
def _rotate(half: Value, left: int) -> Value:
    wide = np.int64(half)
    return np.uint16(((wide << left) | (wide >> (16 - left))) & 0xFFFF)


@inline
def scramble(key: int, word: int) -> Value:
    """A 32-bit hash of two 32-bit words."""
    mixed = np.uint32(np.int64(key)) ^ np.uint32(np.int64(word))
    high = np.uint16(np.uint32(mixed) >> np.uint32(16))
    low = np.uint16(mixed)
    for constant in ROUND_CONSTANTS:
        high = np.uint16(((np.int64(_rotate(high, 9)) + low) & 0xFFFF) ^ constant)
        low = np.uint16(_rotate(low, 2) ^ high)
    return (np.int64(high) << 16) | np.int64(low)


@inline
def stream_key(seed: int, sample: int, step: int, stream: int) -> Value:
    """The key from which `random_bits` draws, for one purpose in one time step.

    Args:
        seed: The design's seed.
        sample: The sample's number in the training stream, or `PREDICTION_SAMPLE`.
        step: The time step within the sample.
        stream: A number below 16 that tells purposes apart, such as input spikes and rounding.
    """
    return scramble(scramble(scramble(seed, 0), sample), (step << STREAM_BITS) | stream)


@inline
def random_bits(key: int, position: int) -> Value:
    """16 random bits for the input or weight at `position`, under a key from `stream_key`."""
    return scramble(key, position) & 0xFFFF
