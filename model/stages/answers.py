"""A network's answers: for each sample an output, how sure it is, and whether it is unknown."""

from typing import NamedTuple

from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

CONFIDENCE_BITS = 8
CERTAIN = (1 << CONFIDENCE_BITS) - 1  # the confidence of a rule that estimates none
USUAL_THRESHOLD = 0.5


class Answers(NamedTuple):
    """What a network says of some samples. Each attribute has one value a sample.

    Attributes:
        outputs: The output that fits best, even for an unknown sample.
        confidences: From 0 to 1, in steps of 1/256. A half is the edge of what training has seen.
        unknown: Whether the confidence is below the threshold.
    """

    outputs: Array
    confidences: Array
    unknown: Array

    @classmethod
    def of(cls, outputs: Array, codes: Array, threshold: float) -> Answers:
        """From confidences as a core gives them, which are whole 256ths."""
        return cls(outputs, codes / (1 << CONFIDENCE_BITS), codes < threshold_code(threshold))


def threshold_code(threshold: float) -> int:
    """The least confidence of a known sample, in 256ths."""
    if not 0 <= threshold <= 1:
        raise InputError(f"A threshold of confidence is from 0 to 1, and not {threshold:g}.")
    return min(-int(-threshold * (1 << CONFIDENCE_BITS) // 1), CERTAIN)
