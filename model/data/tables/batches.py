"""Splitting a table's rows into cells with pyarrow, a batch at a time to bound the memory."""

import itertools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import pyarrow.csv

from spikewright.model.data.tables.layout import Layout
from spikewright.model.data.tables.text import open_text, read_line
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

BATCH_CHARACTERS = 1 << 20  # for each 256 columns, since each column of a batch costs some calls
_CELL_LINES_LIMIT = 1000


@dataclass(frozen=True)
class RowBatch:
    """Consecutive rows of a table, split into cells.

    Attributes:
        columns: A pyarrow array of text for each column. It is empty if the batch has no rows.
        lines: The line number of each row.
        empty_lines: The line numbers of rows whose cells are all empty. `columns` leaves them out.
    """

    columns: list[Any]
    lines: Array
    empty_lines: list[int]


def _tidy_spaces(text: str, layout: Layout) -> str:
    """Remove the spaces that would mislead pyarrow.

    It takes each space of a run for a separator, and sees a quote only at the very start of a cell.
    """
    if layout.separator == " ":
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
        return text.replace("\n ", "\n").replace(" \n", "\n")
    if layout.quote in text:
        return text.replace(f"{layout.separator} {layout.quote}", layout.separator + layout.quote)
    return text


def _remove_blanks(text: str, lines: Array, layout: Layout) -> tuple[str, Array, list[int]]:
    """The text without comments and blank lines, the `lines` that remain, and those of empty rows.

    `text` starts and ends with a line break.
    """
    filler = re.escape(f' \t"{layout.separator}')
    blank = re.compile(rf"\n(?:([{filler}]*)|(?:{re.escape(layout.comment)}|```).*)(?=\n)")
    kept = np.ones(len(lines), bool)
    empty_lines = []
    row = 0
    position = 0
    for match in blank.finditer(text):
        row += text.count("\n", position, match.start())
        position = match.start()
        kept[row] = False
        if match[1] is not None and (layout.width == 1 or layout.separator in match[1]):
            empty_lines.append(int(lines[row]))
    text = text if kept.all() else blank.sub("", text)
    return text[1:], lines[kept], empty_lines


def _parse(text: str, layout: Layout) -> tuple[Any, list[Any]]:
    """The rows of the right width as a pyarrow table of text, and the other rows."""
    ragged = []

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip"

    content = text.encode()
    names = [str(column) for column in range(layout.width)]
    table = pyarrow.csv.read_csv(
        pyarrow.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            quote_char=layout.quote,
            escape_char=layout.escape or False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pyarrow.string()), check_utf8=False
        ),
    )
    return table, ragged


def _even_out(text: str, ragged: list[Any], lines: Array, layout: Layout) -> str:
    """Add or remove empty cells at the ends of rows. Any other ragged row is an error."""
    rows = text.split("\n")
    evened = {}
    for row in ragged:
        bare = row.text.rstrip(layout.separator + " ")
        filled = row.actual_columns - row.text.count(layout.separator, len(bare))
        if filled > layout.width or row.actual_columns < layout.filled_width or "\n" in bare:
            start = row.text.partition("\n")[0]
            line = lines[rows.index(start) if start in rows else row.number - 1]
            raise InputError(
                f"{layout.path}, line {line} has {row.actual_columns} cells, and the other rows "
                f"{layout.filled_width}. Correct or remove it."
            )
        evened[row.text] = bare + layout.separator * (layout.width - filled)
    return "\n".join(evened.get(row, row) for row in rows)


def _unclosed_quote(layout: Layout, line: int) -> InputError:
    return InputError(f"{layout.path}, line {line} opens a quote that never ends. Close it.")


def _split_cells(text: str, lines: Array, layout: Layout) -> tuple[list[Any], Array]:
    """The columns of `text`, and those of its `lines` that start a row."""
    table, ragged = _parse(text, layout)
    if ragged:
        table, ragged = _parse(_even_out(text, ragged, lines, layout), layout)
    if not len(table):
        raise _unclosed_quote(layout, lines[0])
    columns = [column.chunk(0) for column in table.columns]  # `_parse` makes a single chunk
    if len(table) == len(lines):
        return columns, lines
    breaks = (np.from_dlpack(pyarrow.compute.count_substring(each, "\n")) for each in columns)
    spans = sum(breaks, np.ones(len(table), int))  # a quoted cell may hold line breaks
    starts = np.cumsum(spans) - spans
    if ragged or spans.sum() != len(lines):
        raise _unclosed_quote(layout, lines[starts[-1]])
    return columns, lines[starts]


def _parse_batches(layout: Layout) -> Iterator[RowBatch]:
    line = layout.first_line
    with open_text(layout.path) as file:
        for _ in itertools.islice(file, line - 1):
            pass
        while text := file.read(BATCH_CHARACTERS * min(1 + layout.width // 256, 16)):
            parts = ["\n", text, read_line(file, layout.path)]
            quotes = sum(part.count(layout.quote) for part in parts if layout.quote in part)
            while quotes % 2 and len(parts) < _CELL_LINES_LIMIT:  # end outside a quoted cell
                parts.append(read_line(file, layout.path))
                quotes += parts[-1].count(layout.quote)
            text = "".join(parts)
            text = _tidy_spaces(text if text.endswith("\n") else text + "\n", layout)
            lines = np.arange(line, line + text.count("\n") - 1)
            line += len(lines)
            rows, lines, empty_lines = _remove_blanks(text, lines, layout)
            columns: list[Any] = []
            if rows:
                columns, lines = _split_cells(rows, lines, layout)
            yield RowBatch(columns, lines, empty_lines)


def read_batches(layout: Layout) -> Iterator[RowBatch]:
    """The rows of a table in order. The next batch is parsed while the caller works on this one."""
    batches = _parse_batches(layout)
    with ThreadPoolExecutor(1) as parser:
        coming = parser.submit(next, batches, None)
        while batch := coming.result():
            coming = parser.submit(next, batches, None)
            yield batch
