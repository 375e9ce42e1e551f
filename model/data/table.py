"""Reader of CSV files, as Kaggle and spreadsheets save them: one sample a row."""

import csv
import itertools
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spikewright.model.arithmetic import Array
from spikewright.model.data.arrays import refuse_web_page
from spikewright.model.data.dataset import VALUES_LIMIT, Dataset, Split, make_split
from spikewright.model.errors import InputError, suggest

SUFFIXES = (".csv", ".tsv", ".txt")
LABEL_NAMES = ("label", "labels", "class", "target", "category", "species", "digit", "y")
ID_NAMES = ("", "id", "index", "imageid", "image_id", "row", "unnamed: 0")
_HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
Row = tuple[int, list[str]]  # its line number, and its cells


@dataclass(frozen=True)
class _Table:
    path: Path
    names: list[str] | None  # in lower case
    first_rows: list[list[str]]
    rows: Iterator[Row]

    def describe(self, column: int) -> str:
        return f"column {column + 1}" + (f" ('{self.names[column]}')" if self.names else "")


def _choose_separator(lines: list[str]) -> str:
    """A comma comes last, since beside another separator it is a decimal mark."""
    for separator in "\t;|,":
        if 2 * sum(len(row) > 1 for row in csv.reader(lines, delimiter=separator)) > len(lines):
            return separator
    return " "


def _read_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield reader.line_num, cells


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)


def _filled(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells if cell.strip()]


def _is_numbered_header(cells: list[str]) -> bool:
    """Such as pandas writes for unnamed columns: 0, 1, 2, ..."""
    numbers = [cell for cell in _filled(cells) if cell not in LABEL_NAMES]
    return len(numbers) > 2 and numbers == [str(n) for n in range(len(numbers))]


def _open_table(path: Path, lines: Iterator[str]) -> _Table:
    """Skip any title, and find the header: the last full row above the first row of numbers."""
    head = list(itertools.islice(lines, _HEAD_ROWS))
    refuse_web_page("".join(head)[:64].encode(), path)
    rows = _read_rows(
        itertools.chain(head, lines), _choose_separator([h for h in head if h.strip()])
    )
    first = list(itertools.islice(rows, _HEAD_ROWS))
    width = (
        Counter(len(_filled(cells)) for _, cells in first[::-1]).most_common(1)[0][0]
        if first
        else 0
    )
    names = None
    for position, (_, cells) in enumerate(first):
        is_header = _is_numbered_header(cells) and names is None
        if 2 * _count_numbers(cells) >= width > 1 and not is_header:
            body = first[position:]
            return _Table(path, names, [cells for _, cells in body], itertools.chain(body, rows))
        has_header = not set(LABEL_NAMES).isdisjoint(names or [])  # then this is a row of units
        if len(_filled(cells)) >= max(width - 1, 2) and not has_header:
            names = [cell.strip().lower() for cell in cells]
    raise InputError(f"{path} has no rows of numbers. Give one sample a row, with its label.")


def _column(rows: list[list[str]], column: int) -> list[str]:
    return _filled([cells[column] for cells in rows if column < len(cells)])


def _used_columns(table: _Table) -> list[int]:
    """Without row numbers, and without the empty columns that spreadsheets leave at the edges."""
    if table.names:
        return [n for n, name in enumerate(table.names) if name not in ID_NAMES]
    return [n for n in range(len(table.first_rows[0])) if _column(table.first_rows, n)]


def _named_label_column(table: _Table, wanted: str | int) -> int | None:
    names = table.names or []
    if isinstance(wanted, int):
        if wanted > len(table.first_rows[0]):
            raise InputError(
                f"data.label_column: {table.path} has {len(table.first_rows[0])} columns."
            )
        return wanted - 1
    if wanted and wanted.strip().lower() not in names:
        advice = suggest(wanted, names[:20] + names[20:][-20:]) if names else "Give its number."
        raise InputError(f"data.label_column: {table.path} has no column '{wanted}'. {advice}")
    usual = [name for name in LABEL_NAMES if name in names and (name != "y" or "x" not in names)]
    if not wanted and len(set(usual) - {"y"}) > 1:
        raise InputError(
            f"{table.path}: '{usual[0]}' or '{usual[1]}' may be the label. Set data.label_column."
        )
    if wanted or usual:
        return names.index(wanted.strip().lower() if wanted else usual[0])
    columns = {n: _column(table.first_rows, n) for n in _used_columns(table)}
    texts = [n for n, cells in columns.items() if cells and not _count_numbers(cells)]
    return texts[0] if len(texts) == 1 else None


def _read_numbers(table: _Table, line: int, cells: list[str], columns: list[int]) -> Array:
    for column in columns:
        if not _NUMBER.fullmatch(cells[column].strip()):
            raise InputError(
                f"{table.path}, line {line}, {table.describe(column)}: '{cells[column][:40]}' is "
                "not a number. Fill it in, or remove its row or column."
            )
    return np.array([cells[column].replace(",", ".") for column in columns], np.float64)


def _read_body(table: _Table, label: int | None, columns: list[int]) -> tuple[Array, list[str]]:
    features, labels = [], []
    width = max(*columns, label or 0) + 1
    spare = max(width, len(table.names or table.first_rows[0]))
    grouped, decimal_comma, pointed = None, False, 0
    for line, cells in table.rows:
        if len(cells) < width or _filled(cells[spare:]):
            raise InputError(
                f"{table.path}, line {line} has {len(cells)} cells, and the other rows {spare}. "
                "Complete or remove it."
            )
        chosen = [cells[column] for column in columns]
        pointed = pointed or line * ("." in "".join(chosen))
        try:
            values = np.array(chosen, np.float64)
            if not np.isfinite(values).all():
                raise ValueError
        except ValueError:
            values = _read_numbers(table, line, cells, columns)
            for cell in (cell.strip() for cell in chosen if "," in cell):
                decimal_comma |= not _THOUSANDS.fullmatch(cell)
                grouped = grouped or f"line {line}: '{cell}'"
        compact = values.clip(-1e38, 1e38).astype(np.float32)
        features.append(compact if (compact == values).all() else values)
        if label is not None and not cells[label].strip():
            raise InputError(
                f"{table.path}, line {line} has no label. Fill it in, or remove the row."
            )
        labels.append("" if label is None else cells[label].strip())
    if decimal_comma and pointed:
        raise InputError(
            f"{table.path} has decimal commas, so a point in line {pointed} could be a thousands "
            "separator. Save numbers with one decimal mark and no grouping."
        )
    if grouped and not decimal_comma:
        raise InputError(
            f"{table.path}, {grouped} could have a decimal comma or a thousands separator. "
            "Save numbers with a decimal point and no grouping."
        )
    return np.stack(features), labels


def _as_labels(cells: list[str]) -> Array:
    """Numbers, or names. Spellings of a word that differ in case are one class; A and a are two."""
    counts = Counter(cells)
    if _count_numbers(list(counts)) == len(counts):
        return np.array([cell.replace(",", ".") for cell in cells], np.float64)
    keys = {cell: unicodedata.normalize("NFKC", cell).rstrip(".") for cell in counts}
    keys = {cell: key.casefold() if len(key) > 1 else key for cell, key in keys.items()}
    usual = {keys[cell]: cell for cell, _ in reversed(counts.most_common())}
    return np.array([usual[keys[cell]] for cell in cells])


def _split_off_edge(path: Path, values: Array) -> tuple[Array, Array]:
    """With no name to go by, the label is the first or last column, if only one can be."""

    def holds_classes(column: Array) -> bool:
        return bool((column % 1 == 0).all()) and 2 <= len(np.unique(column)) <= len(column) // 2

    first, last = holds_classes(values[:, 0]), holds_classes(values[:, -1])
    if first == last:
        raise InputError(
            f"{path}: cannot tell which column is the label. Name it 'label' in a header row, or "
            "set data.label_column to its name or number."
        )
    return (values[:, 1:], values[:, 0]) if first else (values[:, :-1], values[:, -1])


@contextmanager
def _opened(path: Path) -> Iterator[_Table]:
    if path.stat().st_size > VALUES_LIMIT:
        raise InputError(
            f"{path} is over 4 GiB, the limit for CSV. Save it as .npz, or use a part."
        )
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield _open_table(path, iter(file))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8 ({error}). Save it as 'CSV UTF-8'.") from None


def read_features(path: Path, label_column: str | int, count: int, like: list[str] | None) -> Array:
    """Samples of `count` features, with or without labels. `like` names and orders them."""
    with _opened(path) as table:
        used, names = _used_columns(table), table.names
        if like and names:
            if missing := [name for name in like if name not in names]:
                raise InputError(
                    f"{path} lacks the column '{missing[0]}' of the training data. Add it."
                )
            used = [names.index(name) for name in like]
        elif len(used) == count + 1:
            if (label := _named_label_column(table, label_column)) is None:
                return _split_off_edge(path, _read_body(table, None, used)[0])[0]
            used = [n for n in used if n != label]
        return _read_body(table, None, used)[0]


def _read_split(
    path: Path, wanted: str | int, like: list[str] | None = None
) -> tuple[Split | None, list[str] | None]:
    """The samples, and the names of the used columns. A test file follows the names `like`."""
    with _opened(path) as table:
        used = _used_columns(table)
        names = [table.names[n] for n in used] if table.names else None
        if like and names and names != like:
            if set(names) < set(like) and len(names) == len(like) - 1:
                return None, names
            if sorted(names) != sorted(like):
                raise InputError(
                    f"{path} has other columns than the training file. Save both alike."
                )
            used = [used[names.index(name)] for name in like]
        label = _named_label_column(table, wanted)
        if not (columns := [n for n in used if n != label]):
            raise InputError(f"{path} has no column of features. Add one, or check its separator.")
        values, labels = _read_body(table, label, columns)
    parts = _split_off_edge(path, values) if label is None else (values, _as_labels(labels))
    named = [table.names[n] for n in columns] if table.names and label is not None else []
    unique = named if len(set(named)) == len(named) else []
    return replace(make_split(*parts, str(path)), feature_names=unique), names


def table_files(folder: Path, split: str) -> list[Path]:
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    return [path for path in files if split in path.stem.lower()]


def read_table(path: Path, label_column: str | int) -> Dataset:
    """One file, or a folder with a training file and perhaps a test file."""
    files = (
        [table_files(path, split) for split in ("train", "test")] if path.is_dir() else [[path], []]
    )
    for found in files:
        if len(found) > 1:
            raise InputError(f"{path} holds both {found[0].name} and {found[1].name}. Keep one.")
    train, names = _read_split(files[0][0], label_column)
    assert train is not None
    test = _read_split(files[1][0], label_column, names)[0] if files[1] else None
    if files[1] and test is None:
        logging.getLogger(__name__).info("%s has no labels, so it is not used.", files[1][0].name)
    return Dataset(train, test)
