"""An address event as the word of 32 bits that a core takes."""

import numpy as np

from spikewright.model.chunks import evenly_spaced
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.bit_field import BitField

WORD_BYTES = 4
ADDRESS_BITS = 11
TICK_BITS = 8  # a tick is this many halvings of data.duration


FIELDS = {
    "is_event": BitField(0, 1),
    "polarity": BitField(1, 1),
    "x": BitField(2, ADDRESS_BITS),
    "y": BitField(2 + ADDRESS_BITS, ADDRESS_BITS),
    "tick": BitField(2 + 2 * ADDRESS_BITS, TICK_BITS),
}


def pack_events(events: dict[str, Array], duration: float, count: int) -> Array:
    """`count` words: those of a recording's events, and then zeros.

    Ticks count from the first event, and stop at the end of `duration`. If there are too many
    events, they are thinned evenly.
    """
    total = len(events["t"])
    kept = evenly_spaced(total, count) if total > count else slice(None)
    ticks = (events["t"][kept] - events["t"].min()) * (1 << TICK_BITS) // duration
    values = {
        "polarity": events["p"][kept],
        "x": events["x"][kept],
        "y": events["y"][kept],
        "tick": np.minimum(ticks, (1 << TICK_BITS) - 1),
    }
    words = np.zeros(count, np.uint32)
    words[:total] = 1 << FIELDS["is_event"].low
    for name, value in values.items():
        words[:total] |= value.astype(np.uint32) << FIELDS[name].low
    return words
