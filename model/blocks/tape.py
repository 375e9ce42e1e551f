"""Recording the operands that hardware blocks would see, as real stimulus for their testbenches.

A *unit* is the index of a block in a rule's list of recorded blocks. A *row* holds the operands of
one operation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spikewright.model.numeric.arithmetic import Array, Value
from spikewright.model.numeric.jit import routine

_FIELDS = 6
RECORDED_ROWS = 3000


class Tape(NamedTuple):
    """A ring buffer for each unit, which keeps its latest rows.

    Attributes:
        rows: Units × length × operands. A length of 0 turns recording off.
        written: The rows that each unit has been given, including those overwritten since.
    """

    rows: Array
    written: Array

    @classmethod
    def blank(cls, units: int, length: int = 0) -> Tape:
        """An empty tape with room for `length` rows of each unit. By default it records nothing."""
        return cls(np.zeros((units, length, _FIELDS), np.int64), np.zeros(units, np.int64))

    def play(self, names: Sequence[str]) -> dict[str, Array]:
        """Each unit's latest rows, oldest first, under its name in `names`."""
        return {
            name: np.roll(rows[:written], -written if written > len(rows) else 0, axis=0)
            for name, rows, written in zip(names, self.rows, self.written, strict=True)
        }


@routine
def is_recording(tape: Tape) -> bool:
    """Whether the tape has room. `note` may be called only if it has."""
    return bool(tape.rows.shape[1])


@routine
def note(tape: Tape, unit: int, a: Value, b: Value, c: Value, d: Value, e: Value) -> None:
    """Record one operation of `unit`, with the operands `a` to `e`. Unused ones are 0."""
    row = tape.rows[unit, tape.written[unit] % tape.rows.shape[1]]
    row[0] = a
    row[1] = b
    row[2] = c
    row[3] = d
    row[4] = e
    tape.written[unit] += 1


@routine
def note_more(tape: Tape, unit: int, f: Value) -> None:
    """Add a sixth operand to the row that `note` has just recorded."""
    tape.rows[unit, (tape.written[unit] - 1) % tape.rows.shape[1], 5] = f
