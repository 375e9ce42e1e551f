"""How a core groups a memory's values into words.

A memory has one port, and a write mask for each value. A word holds one value for each lane. The
words of the first lanes come first, row by row.
"""

import math

from spikewright.model.stages.activity import Memory


def words_per_row(memory: Memory, lanes: int) -> int:
    """The words that hold one row. The last may be part empty."""
    return math.ceil(memory.columns / lanes)


def values_per_word(memory: Memory, lanes: int) -> int:
    """One for each lane, or fewer if a row is shorter."""
    return min(lanes, memory.columns)


def depth_of(memory: Memory, lanes: int) -> int:
    """The number of words."""
    return memory.rows * words_per_row(memory, lanes)


def width_of(memory: Memory, lanes: int) -> int:
    """The bits in a word."""
    return values_per_word(memory, lanes) * memory.bits
