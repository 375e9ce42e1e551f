"""Reader of tables with one sample a row: CSV and its kin, and ARFF."""

import filecmp
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from spikewright.model.data.dataset import Columns, Dataset, Split
from spikewright.model.data.tables.arff import read_arff_layout
from spikewright.model.data.tables.labels import read_labels
from spikewright.model.data.tables.layout import read_layout
from spikewright.model.data.tables.matching import match_columns
from spikewright.model.data.tables.roles import Roles, assign_roles, match_name
from spikewright.model.data.tables.spelling import LABEL_NAMES, is_missing, is_summary, words_of
from spikewright.model.data.tables.text import check_table_size, table_suffix
from spikewright.model.design.keys import Data
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

if TYPE_CHECKING:
    from spikewright.model.data.tables.cells import Cells

_SPLIT_WORD = re.compile(r"(train|test)(ing)?(set|data)?")
_MEND_ROW = "Correct it, or remove its row."


def _read_cells(path: Path, header: str, known_names: Sequence[str] | None) -> Cells:
    # Imported here, because pyarrow is slow to import and most commands read no table.
    from spikewright.model.data.tables.cells import Cells

    check_table_size(path)
    if table_suffix(path) == ".arff":
        return Cells(read_arff_layout(path))
    return Cells(read_layout(path, header, known_names))


def _take_features(cells: Cells, columns: list[int], label: int | None, advice: str) -> Array:
    """The features, once sure that the last row is a sample, and not a spreadsheet's totals."""
    features = cells.take_features(columns, advice)
    others = (cell for column, cell in enumerate(cells.last_row) if column != label)
    is_total = any(is_summary(cell) and cell not in _earlier_text(cells) for cell in others)
    last = features[-1]
    if len(features) >= 8 and not is_total:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = features[:-1].sum(axis=0, dtype=np.float64)
            if np.allclose(last, sums, rtol=2e-3, atol=1e-9):
                is_total = bool((abs(last) / 2 > abs(features[:-1]).max(axis=0)).any())
    if is_total:
        raise InputError(
            f"{cells.path}, line {cells.lines[-1]} sums up the rows above it. Remove it."
        )
    return features


def _earlier_text(cells: Cells) -> set[str]:
    columns = [each for each in range(cells.width) if cells.is_text(each)]
    return {cell for column in columns for cell in cells.excerpt(column)[:-1]}


def read_features(path: Path, columns: Columns, count: int) -> Array:
    """Rows × `count` features from a table like the training table, which had these `columns`."""
    cells = _read_cells(path, "auto", columns.names)
    if cells.gaps:
        raise InputError(
            f"{path}, line {cells.gaps[0]} has no values, so it can get no answer. Fill it in, or "
            "remove it."
        )
    return _take_features(cells, *match_columns(cells, columns, count), _MEND_ROW)


def table_files(folder: Path, split: str) -> list[Path]:
    """The tables in `folder` whose names have the word `split`, which is `train` or `test`.

    If a name has both words, the last counts: `test_train.csv` is a training file.
    """

    def split_of(path: Path) -> str:
        matches = filter(None, map(_SPLIT_WORD.fullmatch, reversed(words_of(path.name))))
        return next((match[1] for match in matches), "")

    return [
        path
        for path in sorted(folder.iterdir())
        if table_suffix(path) and path.is_file() and path.name[0] != "." and split_of(path) == split
    ]


def _choose_files(path: Path) -> tuple[Path, Path | None]:
    if not path.is_dir():
        return path, None
    train = table_files(path, "train")
    test = table_files(path, "test")
    for found in (train, test):
        if len(found) > 1:
            raise InputError(f"{path} holds both {found[0].name} and {found[1].name}. Keep one.")
    if test and filecmp.cmp(train[0], test[0], shallow=False):
        raise InputError(
            f"{path}: {test[0].name} is a copy of {train[0].name}, so it tests nothing. Remove it, "
            "and a part of the training file will be held out."
        )
    return train[0], test[0] if test else None


def _record_columns(cells: Cells, roles: Roles) -> Columns:
    return Columns(
        names=tuple(map(cells.name, roles.features)) if cells.names else (),
        label_name=cells.name(roles.label),
        label_position=roles.label,
        dropped_names=tuple(map(cells.name, roles.dropped)),
        dropped_positions=tuple(roles.dropped),
        width=cells.width,
    )


def _as_key(cells: Cells, column: int) -> str | int:
    """A column as a design names it: by its name if that is its alone, else by its number."""
    name = cells.name(column)
    return name if name and match_name(cells.names, name) == [column] else column + 1


def _layout_notes(cells: Cells) -> list[str]:
    notes = list(cells.layout.notes)
    if gaps := cells.gaps:
        notes.append(f"Skipped {len(gaps)} empty rows of {cells.path.name}, from line {gaps[0]}.")
    return notes


def _has_labels(cells: Cells, label: int) -> bool:
    """Whether the label column holds any label. Competitions leave it blank in the test file."""
    return not (cells.is_text(label) and all(map(is_missing, cells.spellings(label)[0])))


def read_tables(
    train_paths: list[Path], test_paths: list[Path], settings: Data
) -> tuple[Dataset, list[Split], list[Split]]:
    """Read tables whose columns are those of the first.

    Returns that first one as a data set, with all notes and choices, and then the rows of each
    training table and of each test table that has labels.
    """
    first = _read_cells(train_paths[0], settings.header, None)
    roles = assign_roles(first, settings, has_siblings=len(train_paths) > 1)
    columns = _record_columns(first, roles)
    notes = _layout_notes(first)
    notes.append(f"The label is {first.describe(roles.label)}.")
    notes += [f"Left out {first.describe(each)}: {why}." for each, why in roles.dropped.items()]
    notes += roles.notes
    advice = "Correct it, remove its row, or put the column in data.ignore_columns."
    features = [_take_features(first, roles.features, roles.label, advice)]
    labelled = [(first, roles.label)]
    for path in [*train_paths[1:], *test_paths]:
        cells = _read_cells(path, "auto" if first.names else "no", columns.names)
        places, label = match_columns(cells, columns, len(roles.features))
        if label is not None and _has_labels(cells, label):
            notes += [note for note in _layout_notes(cells) if len(train_paths) == 1 or cells.gaps]
            features.append(_take_features(cells, places, label, _MEND_ROW))
            labelled.append((cells, label))
        elif path in test_paths:
            notes.append(f"{path.name} lacks the training file's labels, so it is not used.")
        else:
            raise InputError(f"{path} lacks the labels of {first.path.name}. Add them, or move it.")
    labels, label_notes = read_labels(labelled, len(train_paths), settings)
    splits = [Split(*pair) for pair in zip(features, labels, strict=True)]
    choices = {
        "label_column": _as_key(first, roles.label),
        "ignore_columns": [_as_key(first, column) for column in roles.dropped],
        "header": "yes" if first.names else "no",
    }
    dataset = Dataset(splits[0], None, choices=choices, notes=notes + label_notes, columns=columns)
    return dataset, splits[: len(train_paths)], splits[len(train_paths) :]


def read_labelled_tables(
    paths: list[Path], columns: Columns, count: int, settings: Data
) -> list[Split]:
    """The rows of tables like that of training, which had `columns` and `count` features."""
    features = []
    labelled = []
    for path in paths:
        cells = _read_cells(path, "auto", columns.names)
        places, label = match_columns(cells, columns, count)
        if label is None:
            named = (each for name in LABEL_NAMES for each in match_name(cells.names, name))
            label = next((each for each in named if each not in places), None)
        if label is None or not _has_labels(cells, label):
            raise InputError(
                f"{path} has no labels. Add the column '{columns.label_name or 'label'}', or give "
                "all its samples one label with --label."
            )
        features.append(_take_features(cells, places, label, _MEND_ROW))
        labelled.append((cells, label))
    labels, _ = read_labels(labelled, len(paths), settings)
    return [Split(*pair) for pair in zip(features, labels, strict=True)]


def read_table(path: Path, settings: Data) -> Dataset:
    """Read one table, or a folder with a training table and perhaps a test table."""
    train_path, test_path = _choose_files(path)
    dataset, _, tests = read_tables([train_path], [test_path] if test_path else [], settings)
    notes = [f"The training file is {train_path.name}."] if path.is_dir() else []
    notes += [f"The test file is {test_path.name}."] if test_path and tests else []
    return replace(dataset, test=tests[0] if tests else None, notes=notes + dataset.notes)
