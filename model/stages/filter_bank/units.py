"""The arithmetic of `filter-bank`. Each function is the model of one block of its hardware."""

from spikewright.model.numeric.jit import inline

INPUT_SHIFT = 4  # fraction bits below a value of the sound, so that a faint one still rings
STATE_BITS = 28  # no 16-bit sound can overflow it
TUNING_FRACTION = 11
LOG_FRACTION = 3  # a level counts eighths of an octave, which are 0.75 dB


@inline
def resonate(drive: int, tuning: int, low: int, band: int, damping: int) -> tuple[int, int]:
    """One step of a state-variable filter: its new low-pass and band-pass outputs.

    `tuning` is about 2·sin(π·frequency / rate), in fixed point. The filter's Q is 2**`damping`.
    """
    low += tuning * band >> TUNING_FRACTION
    high = (drive << INPUT_SHIFT) - low - (band >> damping)
    return low, band + (tuning * high >> TUNING_FRACTION)


@inline
def rectify(total: int, band: int) -> int:
    """A frame's sum so far, with the size of one more output."""
    return total + (abs(band) >> INPUT_SHIFT)


@inline
def compress(total: int) -> int:
    """About 8·log₂(1 + total / 8): the place of the top bit, and the three bits below it."""
    total += 1 << LOG_FRACTION
    octave = 0
    while total >> octave >= 2 << LOG_FRACTION:
        octave += 1
    return (octave - 1 << LOG_FRACTION) + (total >> octave)
