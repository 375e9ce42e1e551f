"""Telling a table's header from its title, its row of units and its first sample."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from spikewright.model.data.tables.spelling import (
    LABEL_NAMES,
    fold,
    is_number,
    is_time,
    is_word,
    to_number,
)
from spikewright.model.errors import InputError

_VALUE = re.compile(r"^[-+.]?\d(?!/)|\d[.,]\d")  # a number, even with text around it, but not 1/s
_UNIT = re.compile(
    r"|-|[(\[].*[)\]]|.*[/%°²].*"  # such as [K] or m/s
    r"|[kcmµμnh]?(m|g|s|v|pa|hz)|deg|rad|ppm|db|units?|ma|bar|lux|rpm"
)


@dataclass(frozen=True)
class Row:
    """One line of a table, split into cells. Indexing past its end gives an empty cell.

    Attributes:
        line: The line's number, from 1.
        cells: The text of each cell, without spaces around it.
    """

    line: int
    cells: list[str]

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]

    @property
    def filled_width(self) -> int:
        """The number of cells, without empty ones at the end."""
        return max((column + 1 for column, cell in enumerate(self.cells) if cell), default=0)


def number_columns(rows: list[Row]) -> list[int]:
    """The columns that hold numbers, and no more words than numbers."""
    columns = enumerate(zip(*(row.cells for row in rows), strict=True))
    return [
        column
        for column, cells in columns
        if sum(map(is_number, cells)) >= max(sum(map(is_word, cells)), 1)
    ]


def _numbers(row: Row, columns: list[int]) -> list[float]:
    return [to_number(row[column]) for column in columns if is_number(row[column])]


def _appears_in(row: Row, column: int, others: list[Row]) -> bool:
    """Whether one of `others` has the same cell as `row` in this column, in any letter case."""
    return any(fold(other[column]) == fold(row[column]) for other in others)


def _is_ordered(values: list[float]) -> bool:
    """Whether there are three or more values, which strictly rise or strictly fall."""
    steps = np.diff(values)
    return len(values) > 2 and bool((steps > 0).all() or (steps < 0).all())


def _is_outlying(row: Row, numeric: list[int], others: list[Row]) -> bool:
    """Whether most of a row's numbers lie far outside the range of their columns."""
    verdicts = []
    for column in [each for each in numeric if is_number(row[each])][:50]:
        if values := [to_number(other[column]) for other in others if is_number(other[column])]:
            span = max(values) - min(values)
            verdicts.append(not min(values) - span <= to_number(row[column]) <= max(values) + span)
    return 2 * sum(verdicts) > len(verdicts)


def _is_header_of_numbers(
    row: Row, others: list[Row], numeric: list[int], known_names: Sequence[str] | None
) -> bool | None:
    """Whether a row such as `450,550,650,fluid` names the columns. None if it may or may not."""
    values = _numbers(row, numeric)
    written = [cell for cell in row.cells if is_number(cell)]
    outlying = _is_outlying(row, numeric, others)
    known = [name for name in known_names or () if is_number(name)]
    if known and (written[: len(known)] == known or (outlying and set(written) <= set(known))):
        return True
    if len(values) > 2 and written == [str(n) for n in range(len(written))]:  # as pandas writes
        could_be_sample = all(_appears_in(row, column, others) for column in numeric[:50])
        return None if could_be_sample or not others else True
    if len(others) < 5:
        return False
    # A name is a word that no sample has, in a column of numbers or of repeating words.
    has_name = any(
        is_word(cell)
        and not _appears_in(row, column, others)
        and (column in numeric or 2 * len({other[column] for other in others}) <= len(others))
        for column, cell in enumerate(row.cells)
    )
    ordered = _is_ordered(values)
    if has_name and ordered and outlying:
        return True
    if ordered and 10 * sum(_is_ordered(_numbers(o, numeric)) for o in others) > len(others):
        ordered = False  # many samples rise from column to column as well
    if has_name and ordered and (len(values) > 5 or np.ptp(np.diff(values)) == 0):
        return True
    unlike_samples = has_name + ordered + outlying
    if _is_ordered(values[:-1]) or _is_ordered(values[1:]):  # the label's name may be a number
        unlike_samples += outlying and len(values) > 3
    return None if unlike_samples > 1 else False


def _as_names(row: Row, width: int) -> Row:
    """The row without the `#` that `numpy.savetxt` puts before a header."""
    if row[0] == "#" and row.filled_width > width:
        return Row(row.line, row.cells[1:])
    return Row(row.line, [row[0].removeprefix("# "), *row.cells[1:]])


def _has_label(row: Row, numeric: list[int], samples: list[Row]) -> bool:
    """Whether a row has a word that `samples` have too, in the same column of text."""
    return any(
        is_word(cell) and column not in numeric and _appears_in(row, column, samples)
        for column, cell in enumerate(row.cells)
    )


def _is_units(row: Row, numeric: list[int], samples: list[Row], sure: bool) -> bool:
    """Whether a row below the header is no sample. To be `sure`, it needs a well-known unit."""
    if row[0].startswith("# "):
        return True
    cells = [row[column] for column in numeric]
    if _has_label(row, numeric, samples) or any(_VALUE.search(cell) for cell in cells):
        return False
    units = [cell for cell in cells if cell == "-" or is_word(cell)]
    return any(not sure or _UNIT.fullmatch(fold(cell)) for cell in units)


def _is_prose(row: Row, numeric: list[int], below: list[Row]) -> bool:
    """Whether a row is words, as a title, a header or units are, and not a sample with gaps."""
    if row[0].startswith("# ") or row[0] == "#":
        return True
    is_short = 2 * len(row.filled) <= max(len(other.filled) for other in below)
    if _has_label(row, numeric, below) or not any(map(is_word, row.cells)):
        return False
    words = sum(is_word(row[column]) for column in numeric)
    if not _numbers(row, numeric):  # a lone cell is a title, unless it is a sample's time
        return words > 0 or (row.filled_width == 1 and not is_time(row[0]))
    return 2 * words > len(numeric) or (is_short and is_word(row[0]) and words > 0)


def find_header(
    path: Path,
    rows: list[Row],
    numeric: list[int],
    width: int,
    header: str,
    known_names: Sequence[str] | None,
) -> tuple[list[str], int, list[str]]:
    """Find the header among a table's first rows.

    Args:
        path: The file, for messages.
        rows: Its first rows.
        numeric: The columns in which its samples have numbers.
        width: The number of cells that a sample fills.
        header: `data.header`: `auto`, `yes` or `no`.
        known_names: The training table's column names, or None if this is the training table.

    Returns:
        The column names (none without a header), the line where samples start, and notes for the
        user.
    """
    expected_names = {*LABEL_NAMES, *(fold(name) for name in known_names or () if is_word(name))}

    def count_expected(row: Row) -> int:
        """How many cells are names that a header would have, such as `label`."""
        below = [other for other in samples if other.line > row.line]
        return sum(
            fold(cell) in expected_names and not _appears_in(row, column, below)
            for column, cell in enumerate(row.cells)
        )

    def is_sample(row: Row) -> bool:
        has_words = any(is_word(row[column]) for column in numeric)
        return bool(_numbers(row, numeric)) and not has_words and row.filled_width >= width

    def could_name(row: Row) -> bool:
        is_full = len(row.cells) >= width and len(row.filled) >= max(width - 1, min(width, 2))
        return header != "no" and (is_full or (width > 2 and count_expected(row) > 1))

    def rank(row: Row) -> tuple[int, bool, bool, bool, int]:
        """A sort key by which the likeliest header comes last."""
        is_units = 2 * sum(bool(_UNIT.fullmatch(fold(cell))) for cell in row.cells[:width]) > width
        is_distinct = len(set(row.filled)) == len(row.filled)
        return count_expected(row), row.filled_width == width, not is_units, is_distinct, row.line

    # Above the first whole sample stand a title, the header, units, and samples with faults.
    samples = [row for row in rows if is_sample(row)] or rows[-1:]
    above = list(itertools.takewhile(lambda row: not is_sample(row), rows[:-1]))
    prose = [row for row in above if _is_prose(row, numeric, samples)]
    candidates = [_as_names(row, width) for row in prose]
    candidates += [
        row for row in rows[: len(above) + 1] if row not in prose and count_expected(row)
    ]
    named = max(filter(could_name, candidates), key=rank, default=None)
    if header == "no":  # then a full row of words is a fault, to be named later
        prose = [row for row in prose if len(row.filled) != width or row[0].startswith("#")]
    if named:
        below = (row for row in rows if row.line > named.line)
        is_units = partial(
            _is_units, numeric=numeric, samples=samples, sure=known_names is not None
        )
        body = list(itertools.dropwhile(is_units, below))
    else:
        body = [row for row in rows if row not in prose]
    if named is None and header != "no":
        verdict = header == "yes" or _is_header_of_numbers(body[0], body[1:], numeric, known_names)
        if verdict is None:
            fix = "Set data.header to 'yes' or 'no'."
            if known_names is not None:
                fix = "Put the names of the columns above it if it is a sample, or else remove it."
            raise InputError(f"{path}, line {body[0].line} may be a header or a sample. {fix}")
        named = body.pop(0) if verdict else None
    if not body:
        raise InputError(f"{path} has no rows of numbers below its header. Give one sample a row.")
    if named and named.filled_width > max(len(row.cells) for row in body) == width:
        raise InputError(
            f"{path}, line {named.line} names {named.filled_width} columns, and the rows have "
            f"{width} cells. Give each column one name."
        )
    notes = [
        f"Line {named.line} of {path.name} names the columns."
        if named
        else f"{path.name} has no header."
    ]
    header_line = named.line if named else body[0].line
    skipped = [row.line for row in rows if row.line < body[0].line]
    # An empty row counts as a sample without values, unless it only sets off a title.
    first_line = body[0].line if skipped and not named else max(skipped, default=0) + 1
    for meaning, lines in (
        ("a title", [line for line in skipped if line < header_line]),
        ("units", [line for line in skipped if line > header_line]),
    ):
        if lines:
            which = f"lines {lines[0]} to {lines[-1]}" if lines[1:] else f"line {lines[0]}"
            notes.append(f"Skipped {which} of {path.name} as {meaning}.")
    return named.cells[: named.filled_width] if named else [], first_line, notes
