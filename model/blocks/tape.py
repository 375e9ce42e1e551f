"""A ring buffer in which a kernel notes the inputs of its units, as stimulus for testbenches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spikewright.model.numeric.arithmetic import Array, Value
from spikewright.model.numeric.jit import routine

_FIELDS = 6
RECORDED_ROWS = 3000


class Tape(NamedTuple):
    rows: Array  # units × length × fields; a length of 0 turns recording off
    written: Array

    @classmethod
    def blank(cls, units: int, length: int = 0) -> "Tape":
        return cls(np.zeros((units, length, _FIELDS), np.int64), np.zeros(units, np.int64))

    def play(self, names: Sequence[str]) -> dict[str, Array]:
        """Each unit's latest rows, oldest first."""
        return {
            name: np.roll(rows[:written], -written if written > len(rows) else 0, axis=0)
            for name, rows, written in zip(names, self.rows, self.written, strict=True)
        }


@routine
def is_recording(tape: Tape) -> bool:
    return bool(tape.rows.shape[1])


@routine
def note(tape: Tape, unit: int, a: Value, b: Value, c: Value, d: Value, e: Value) -> None:
    row = tape.rows[unit, tape.written[unit] % tape.rows.shape[1]]
    row[0] = a
    row[1] = b
    row[2] = c
    row[3] = d
    row[4] = e
    tape.written[unit] += 1


@routine
def note_more(tape: Tape, unit: int, f: Value) -> None:
    """A sixth field for the row just noted."""
    tape.rows[unit, (tape.written[unit] - 1) % tape.rows.shape[1], 5] = f
