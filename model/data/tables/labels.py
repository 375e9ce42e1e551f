"""Turning a table's label column into classes, and refusing cells that name no class."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from spikewright.model.data.dataset import CLASSES_LIMIT
from spikewright.model.data.tables.spelling import (
    fold,
    is_missing,
    is_number,
    is_summary,
    to_number,
)
from spikewright.model.design.keys import Data
from spikewright.model.errors import InputError
from spikewright.model.numeric.arithmetic import Array

if TYPE_CHECKING:
    from spikewright.model.data.tables.cells import Cells

_WHOLE_LIMIT = 1 << 53  # float64 holds every whole number below this


def check_label(label: str, where: str, kept: Collection[str], doubt: str = "") -> None:
    """Refuse a label that is empty, that marks a missing value, or that the caller doubts.

    Args:
        label: The label as written.
        where: Starts the message.
        kept: `data.keep_labels`: labels that are classes, whatever they look like.
        doubt: Why the label seems to be no class, such as "is text among numbers". Empty if the
            caller has no such reason.
    """
    if not label:
        raise InputError(f"{where} has no label. Fill it in, or remove the sample.")
    if is_missing(label):
        doubt = "marks a missing value"
    if doubt and label not in kept:
        raise InputError(
            f"{where}: the label {label[:40]!r} {doubt}. Correct or remove that sample; or, if "
            "this is a class, put it in data.keep_labels."
        )


def _whole_numbers(values: Array, cells: Cells, column: int) -> Array:
    values = values.astype(np.float64)
    if (wrong := (values != np.rint(values)) | (abs(values) >= _WHOLE_LIMIT)).any():
        row = wrong.argmax()
        raise InputError(
            f"{cells.path}, line {cells.lines[row]}, {cells.describe(column)}: labels must be "
            f"whole numbers or names, and {values[row]:g} is neither. Correct it, or set "
            "data.label_column."
        )
    return values.astype(np.int64)


def _read_spellings(cells: Cells, column: int, settings: Data) -> tuple[list[str], Array]:
    """The checked labels of one file, as `Cells.spellings` gives them."""
    written, codes = cells.spellings(column)
    if len(written) > 10 * CLASSES_LIMIT:
        raise InputError(
            f"{cells.path}, {cells.describe(column)} has {len(written):,} different labels, and "
            f"the limit is {CLASSES_LIMIT:,} classes. Check data.label_column."
        )
    spellings = [unicodedata.normalize("NFC", each).strip() for each in written]
    counts = np.bincount(codes)
    # Codes are given in order of appearance, so each starts where the running maximum reaches it.
    first_rows = np.maximum.accumulate(codes).searchsorted(
        np.arange(len(counts), dtype=codes.dtype)
    )
    numbered = sum(n for each, n in zip(spellings, counts, strict=True) if is_number(each))
    for label, count, row in zip(spellings, counts, first_rows, strict=True):
        doubt = ""
        # `average` is also a class beside `good` and `poor`, but then it has its share of rows.
        if is_summary(label) and count < len(counts) and 4 * count * len(counts) < len(cells) + 20:
            doubt = "marks a row that sums up others"
        elif any(unicodedata.category(each) == "Cc" for each in label):
            doubt = "holds a control character"
        elif numbered > 0.95 * len(cells) and not is_number(label):
            doubt = "is text among numbers"
        check_label(label, f"{cells.path}, line {cells.lines[row]}", settings.keep_labels, doubt)
    return spellings, codes


def plain_spelling(label: str) -> str:
    """What the spellings of one class have in common, where `data.label_case` is `merge`."""
    key = unicodedata.normalize("NFKC", label).rstrip(".")
    return fold(key) if len(key) > 1 else key  # A is not a


def _merge_spellings(counts: Counter[str]) -> tuple[dict[str, str], list[str]]:
    """Each spelling's class, named by its most common spelling, and notes on those merged."""
    groups: dict[str, list[str]] = {}
    for spelling, _ in counts.most_common():
        groups.setdefault(plain_spelling(spelling), []).append(spelling)
    notes = [
        f"Merged the labels {' and '.join(map(repr, group))} into {group[0]!r}. Set "
        "data.label_case = 'keep' to keep them apart."
        for group in groups.values()
        if len(group) > 1
    ]
    return {spelling: group[0] for group in groups.values() for spelling in group}, notes


def read_labels(
    files: list[tuple[Cells, int]], training: int, settings: Data
) -> tuple[list[Array], list[str]]:
    """The labels of each (table, label column), spelled alike in all, and notes for the user.

    The first `training` tables set the spelling.
    """
    if all(cells.has_only_numbers(column) for cells, column in files):
        return [_whole_numbers(cells.numbers(column), cells, column) for cells, column in files], []
    read = [_read_spellings(cells, column, settings) for cells, column in files]
    if all(is_number(each) for spellings, _ in read for each in spellings):
        numbers = [np.array([*map(to_number, spellings)])[codes] for spellings, codes in read]
        return [_whole_numbers(n, *file) for n, file in zip(numbers, files, strict=True)], []
    counts: Counter[str] = Counter()
    for position, (spellings, codes) in enumerate(read):
        for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=True):
            counts[spelling] += count if position < training else 0
    classes: dict[str, str] = {}
    notes: list[str] = []
    if settings.label_case == "merge":
        classes, notes = _merge_spellings(counts)
    labels = [np.array([classes.get(s, s) for s in spellings])[codes] for spellings, codes in read]
    sizes: Counter[str] = Counter()
    for spelling, count in counts.items():
        sizes[classes.get(spelling, spelling)] += count
    if lone := [repr(label[:40]) for label, size in sizes.items() if size == 1]:
        notes.append(f"These labels have only one row each: {', '.join(lone[:10])}.")
    return labels, notes
