"""A named part of a word, such as of a register or of an address event."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class BitField:
    """Some bits of a word: `bits` of them, from bit `low` up."""

    low: int
    bits: int
    description: str = ""

    def of(self, word: Any) -> Any:
        """The field's value in a word, or in each of an array."""
        return (word >> self.low) & ((1 << self.bits) - 1)

    @property
    def span(self) -> slice:
        """The field's bits, to slice a signal with."""
        return slice(self.low, self.low + self.bits)
