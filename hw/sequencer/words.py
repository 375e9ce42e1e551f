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


def streamed_value_bytes(memory: Memory) -> int:
    """The bytes of a value in a stream of state: 1, 2 or 4."""
    return 1 << (math.ceil(memory.bits / 8) - 1).bit_length()


def streamed_word_bytes(memory: Memory, lanes: int) -> int:
    """The bytes of a word in a stream of state. Zeros fill it up to a multiple of 4."""
    return 4 * math.ceil(values_per_word(memory, lanes) * streamed_value_bytes(memory) / 4)
