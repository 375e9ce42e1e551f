"""How a table is written: its separator, its header, and the line where its samples start."""

import csv
import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from spikewright.model.data.idx import refuse_web_page
from spikewright.model.data.tables.header import Row, find_header, number_columns
from spikewright.model.data.tables.spelling import fold, is_number
from spikewright.model.data.tables.text import open_text, read_line
from spikewright.model.errors import InputError

_NO_SEPARATOR = ";"  # for a single column, whose cells may hold spaces and decimal commas
_HEAD_LINES = range(20, 400)  # the layout is judged from this many lines,
_HEAD_CHARACTERS = 1 << 17  # and from the fewest once they hold this much


@dataclass(frozen=True)
class Layout:
    """All that a parser needs to read a table's samples. Columns count from 0.

    Attributes:
        path: The file.
        separator: The character between cells. A space stands for any run of spaces and tabs.
        names: The name of each column. It is empty without a header.
        first_line: The line where samples start, from 1.
        width: The number of cells in a row.
        filled_width: A row may leave out empty cells after this many.
        text_columns: The columns that are not parsed as numbers.
        quote: The character around a cell that holds separators.
        escape: The character that makes the next one plain text, if the format has one.
        comment: What a line of comment starts with.
        declared_label: The label column by the format's own convention, if it has one.
        notes: Sentences that tell the user which lines were not taken as samples.
    """

    path: Path
    separator: str
    names: tuple[str, ...]
    first_line: int
    width: int
    filled_width: int
    text_columns: frozenset[int]
    quote: str = '"'
    escape: str = ""
    comment: str = "# "
    declared_label: int | None = None
    notes: tuple[str, ...] = ()


def _read_head(path: Path) -> dict[int, str]:
    """The first lines that are neither blank nor a Markdown fence, by their numbers."""
    head: dict[int, str] = {}
    characters = 0
    with open_text(path) as file:
        for number in itertools.count(1):
            line = read_line(file, path)
            enough = _HEAD_LINES.start if characters > _HEAD_CHARACTERS else _HEAD_LINES.stop
            if not line or len(head) >= enough:
                break
            if line.strip(' \t\n,;|"') and not line.startswith("```"):
                head[number] = line.rstrip("\n")
                characters += len(line)
    return head


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a huge cell, as when a long line is tried with the wrong separator
        return [line]
    return [cell.strip() for cell in cells]


def _choose_separator(lines: list[str]) -> str:
    """The one that sets most numbers apart. A comma loses ties, as it may be a decimal mark."""

    def count_numbers(separator: str) -> int:
        rows = [_split(line, separator) for line in lines if separator in line.strip(" ")]
        if 2 * len(rows) <= len(lines):
            return 0
        return sum(is_number(cell) for row in rows if len(row) > 1 for cell in row[:100])

    best = max("\t;|,", key=count_numbers)
    if count_numbers(best):
        return best
    return " " if count_numbers(" ") else _NO_SEPARATOR


def read_layout(path: Path, header: str, known_names: Sequence[str] | None) -> Layout:
    """Work out a delimited file's layout from its first lines.

    Args:
        path: The file.
        header: `data.header`: `auto`, `yes` or `no`.
        known_names: The training table's column names, or None if this is the training table.
    """
    head = _read_head(path)
    refuse_web_page(next(iter(head.values()), "")[:64].encode(), path)
    lines = [line for line in head.values() if not line.startswith(Layout.comment)]
    later_lines = lines[len(lines) // 2 :]  # below any title and header
    is_one_column = len(known_names or ()) == 1 and any(
        fold(line.strip('" ')) == fold(name) for line in lines for name in known_names or ()
    )
    separator = _NO_SEPARATOR if is_one_column else _choose_separator(later_lines)
    # Reversed, so that the later rows win a tie for the most common width.
    typical = [Row(0, _split(line, separator)) for line in reversed(later_lines)]
    width = statistics.mode([len(row.cells) for row in typical] or [0])
    numeric = number_columns([row for row in typical if len(row.cells) == width])
    if not numeric:
        raise InputError(f"{path} has no rows of numbers. Give one sample a row.")
    filled_width = statistics.mode(row.filled_width for row in typical)
    rows = [Row(number, _split(line, separator)) for number, line in head.items()]
    names, first_line, notes = find_header(path, rows, numeric, filled_width, header, known_names)
    width = max(width, len(names))
    return Layout(
        path=path,
        separator=separator,
        names=(*names, *[""] * (width - len(names))) if names else (),
        first_line=first_line,
        width=width,
        filled_width=filled_width,
        text_columns=frozenset(range(width)) - frozenset(numeric),
        notes=tuple(notes),
    )
