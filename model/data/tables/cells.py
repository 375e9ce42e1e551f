"""A table's cells in memory: numbers in the smallest exact type, and text as pyarrow holds it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

from spikewright.model.data.tables.batches import read_batches
from spikewright.model.data.tables.layout import Layout
from spikewright.model.data.tables.spelling import NUMBER, is_number
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_FLOAT64_VALUES_LIMIT = 1 << 25
_DECIMAL_SCALE = 10_000


def _compact(values: Array) -> Array:
    """The same values in less memory, if possible. `_expand` restores those stored as int32."""
    with np.errstate(invalid="ignore", over="ignore"):
        for dtype in (np.uint8, np.int16, np.float32):
            if (
                values[0].astype(dtype) == values[0]
                and ((cast := values.astype(dtype)) == values).all()
            ):
                return cast
        # Short decimals take far more room as float64 than they did as text.
        scaled = np.rint(values * _DECIMAL_SCALE).astype(np.int32)
    return scaled if (_expand(scaled) == values).all() else values.copy()  # frees pyarrow's buffer


def _expand(stored: Array) -> Array:
    return stored / _DECIMAL_SCALE if stored.dtype == np.int32 else stored


def _first_match(cells: Any, matches: Any, lines: Array) -> tuple[int, str] | None:
    rows = pyarrow.compute.indices_nonzero(matches)
    return (int(lines[rows[0].as_py()]), cells[rows[0].as_py()].as_py()) if len(rows) else None


@dataclass
class _Column:
    """One column, in a part for each batch of rows.

    Attributes:
        numbers: The parts of a column of numbers, from `_compact`.
        texts: The parts of a column of text, as pyarrow arrays.
        fault: The line and the text of the first cell that is not a finite number.
        point, comma: The same for the first cell with a point, and for the first with a comma.
        has_decimal_comma: Some comma cannot be a thousands separator.
    """

    numbers: list[Array] = field(default_factory=list)
    texts: list[Any] = field(default_factory=list)
    fault: tuple[int, str] | None = None
    point: tuple[int, str] | None = None
    comma: tuple[int, str] | None = None
    has_decimal_comma: bool = False

    def add_numbers(self, cells: Any, lines: Array) -> None:
        compute = pyarrow.compute
        content = cells.buffers()[2].to_pybytes()  # far quicker to search than cell by cell
        if b" " in content or b"\t" in content or not content.isascii():
            cells = compute.utf8_trim_whitespace(cells)
        if not self.point and b"." in content:
            self.point = _first_match(cells, compute.match_substring(cells, "."), lines)
        plain = cells
        if b"," in content:
            if not self.has_decimal_comma:
                commas = compute.match_substring(cells, ",")
                grouped = compute.match_substring_regex(cells, _THOUSANDS)
                self.comma = self.comma or _first_match(cells, commas, lines)
                self.has_decimal_comma = compute.and_not(commas, grouped).true_count > 0
            plain = compute.replace_substring(cells, ",", ".")
        try:
            values = np.from_dlpack(plain.cast(pyarrow.float64()))
        except pyarrow.ArrowInvalid:
            valid = compute.match_substring_regex(plain, f"^{NUMBER}$")
            values = np.from_dlpack(compute.if_else(valid, plain, "nan").cast(pyarrow.float64()))
        if not self.fault and not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            self.fault = (int(lines[row]), cells[row].as_py())
        self.numbers.append(_compact(values))


class Cells:
    """All the samples of a table, read into memory as `layout` says. Columns count from 0.

    Attributes:
        names: The name of each column. It is empty without a header.
        width: The number of columns, without unnamed, empty ones at the end.
        lines: The line number of each row.
        gaps: The line numbers of rows above the last sample whose cells are all empty.
        last_row: The text of the last row's cells.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.path = layout.path
        self._columns = [_Column() for _ in range(layout.width)]
        lines = []
        empty_lines = []
        for batch in read_batches(layout):
            empty_lines += batch.empty_lines
            if not batch.columns:
                continue
            lines.append(batch.lines.astype(np.uint32))
            for column, cells in enumerate(batch.columns):
                if self.is_text(column):
                    self._columns[column].texts.append(cells)
                else:
                    self._columns[column].add_numbers(cells, batch.lines)
            last_columns = batch.columns
        if not lines:
            raise InputError(f"{self.path} has no rows of numbers. Give one sample a row.")
        pyarrow.default_memory_pool().release_unused()
        self.lines = np.concatenate(lines)
        self.gaps = [line for line in empty_lines if line < self.lines[-1]]
        self.last_row = [cells[-1].as_py().strip() for cells in last_columns]
        self.width = layout.width
        while not self.name(self.width - 1) and self.is_empty(self.width - 1):
            self.width -= 1
        self.names = layout.names[: self.width]

    def __len__(self) -> int:
        return len(self.lines)

    def name(self, column: int) -> str:
        """A column's name in the header, if it has one."""
        return self.layout.names[column] if self.layout.names else ""

    def describe(self, column: int) -> str:
        """A column as messages name it, such as `column 2 ('b')`."""
        name = self.name(column)
        return f"column {column + 1}" + (f" ('{name[:40]}')" if name else "")

    def is_text(self, column: int) -> bool:
        """Whether the column was taken for text, which has no `numbers`."""
        return column in self.layout.text_columns

    def is_empty(self, column: int) -> bool:
        """Whether no cell of the column holds anything."""
        return self.is_text(column) and not any(self.excerpt(column)) and self.count(column) == 1

    def has_only_numbers(self, column: int) -> bool:
        """Whether every cell of the column is a finite number."""
        return not self.is_text(column) and not self._columns[column].fault

    def numbers(self, column: int, *, start_only: bool = False) -> Array:
        """A column that is not text, or just its first batch, with NaN where there is no number."""
        batches = self._columns[column].numbers
        return np.concatenate(
            [_expand(batch) for batch in (batches[:1] if start_only else batches)]
        )

    def _text(self, column: int) -> Any:
        batches = self._columns[column].texts
        if not batches:  # it began as numbers, so its text was not kept
            batches = [
                batch.columns[column] for batch in read_batches(self.layout) if batch.columns
            ]
        return pyarrow.chunked_array(batches)

    def excerpt(self, column: int) -> list[str]:
        """At most 200 cells of a column of text, evenly spaced."""
        cells = self._text(column)
        step = max(len(self) // 100, 1)
        return [cells[row].as_py().strip() for row in range(0, len(self), step)]

    def count(self, column: int) -> int:
        """How many different cells a column of text has."""
        return len(pyarrow.compute.utf8_trim_whitespace(self._text(column).unique()).unique())

    def spellings(self, column: int) -> tuple[list[str], Array]:
        """The different cells of a column as they are written, and each row's index into them."""
        batches = self._text(column).dictionary_encode().chunks  # which share one dictionary
        codes = np.concatenate([np.from_dlpack(batch.indices) for batch in batches])
        return batches[-1].dictionary.to_pylist(), codes

    def _check_numbers(self, columns: Sequence[int], advice: str) -> None:
        faults = []
        for column in columns:
            found = self._columns[column]
            if self.is_text(column):
                found.add_numbers(self._text(column).combine_chunks(), self.lines)
            if found.fault:
                faults.append((found.fault[0], column, found.fault[1]))
        if faults:
            line, column, cell = min(faults)
            problem = f"{cell[:40]!r} is not a number" if cell else "the cell is empty"
            if is_number(cell):
                problem = f"{cell[:40]} is too large"
            raise InputError(
                f"{self.path}, line {line}, {self.describe(column)}: {problem}. {advice}"
            )

    def _check_decimal_marks(self, columns: list[_Column]) -> None:
        commas = [column.comma for column in columns if column.comma]
        points = [column.point for column in columns if column.point]
        if commas and not any(column.has_decimal_comma for column in columns):
            line, cell = min(commas)
            raise InputError(
                f"{self.path}, line {line}: '{cell}' could have a decimal comma or a thousands "
                "separator. Save numbers with a decimal point and no grouping."
            )
        if commas and points:
            raise InputError(
                f"{self.path} has a decimal comma in line {min(commas)[0]}, so a point in line "
                f"{min(points)[0]} could be a thousands separator. Save numbers with one decimal "
                "mark and no grouping."
            )

    def take_features(self, columns: Sequence[int], advice: str) -> Array:
        """Rows × `columns` as finite numbers. To save memory, these columns cannot be read again.

        `advice` ends the error for a cell that is no number.
        """
        self._check_numbers(columns, advice)
        chosen = [self._columns[column] for column in columns]
        self._check_decimal_marks(chosen)
        dtype = np.result_type(
            *{_expand(part[:0]).dtype for each in chosen for part in each.numbers}
        )
        is_large = dtype == np.float64 and len(self) * len(chosen) > _FLOAT64_VALUES_LIMIT
        if is_large and all(_fits_float32(self.numbers(column)) for column in columns):
            dtype = np.dtype(np.float32)
        features = np.empty((len(self), len(chosen)), dtype)
        end = len(self)
        while end:  # last batch first, so that freed memory can go back to the system
            batch = np.array([_expand(column.numbers.pop()) for column in chosen])
            features[end - batch.shape[1] : end] = batch.T
            end -= batch.shape[1]
        return features


def _fits_float32(values: Array) -> bool:
    """Whether float32 still resolves the column's range into some 16,000 steps."""
    low = float(values.min())
    high = float(values.max())
    size = max(abs(low), abs(high))
    return not size or (1e-30 < size < 1e30 and (low == high or size < 1000 * (high - low)))
