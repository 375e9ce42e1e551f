"""Giving each column of a table its role: the label, a feature, or left out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from spikewright.model.data.tables.counters import (
    IDENTIFIERS,
    TIMES,
    are_whole,
    could_count,
    finite_values,
    may_be_time,
    why_not_a_feature,
)
from spikewright.model.data.tables.spelling import LABEL_NAMES, fold, is_missing, is_time, words_of
from spikewright.model.design.keys import Data
from spikewright.model.errors import InputError, suggest
from spikewright.model.numeric.arithmetic import Array

if TYPE_CHECKING:
    from spikewright.model.data.tables.cells import Cells

# Columns with these words in their names say who or what was recorded, and are seldom the label.
_SOURCE_WORDS = frozenset(
    {"subject", "user", "person", "participant", "patient", "operator", "speaker", "device", "id"}
    | {"session", "trial", "run", "batch", "fold", "file", "filename", "recording", "site"}
    | {"remark", "remarks", "note", "notes", "comment", "comments"}
)
# These often name the label, but not so surely as LABEL_NAMES do.
_CLASS_WORDS = frozenset(
    {*LABEL_NAMES, "activity", "gesture", "state", "status", "type", "kind", "outcome", "result"}
    | {"diagnosis", "fault", "condition", "mode", "quality", "action"}
)
_CONSTANT = "it is the same text in every row"
_QUANTITY = re.compile(r"\W*\d[\d\s.,'’]*\D{0,8}")  # such as 5 kg, $3 or 1 234,5


@dataclass(frozen=True)
class Roles:
    """What each column of a training table is for. Columns count from 0.

    Attributes:
        label: The label column.
        features: The feature columns.
        dropped: Each other column, with the reason why it is left out.
        notes: Warnings for the user about columns that were kept.
    """

    label: int
    features: list[int]
    dropped: dict[int, str]
    notes: list[str]


def match_name(names: Sequence[str], wanted: str) -> list[int]:
    """The columns called `wanted`: exactly, else in any case, else without spaces and `_`."""
    for simplify in (str, fold, lambda name: re.sub(r"[\s_]", "", fold(name))):
        key = simplify(wanted)
        if found := [column for column, name in enumerate(names) if simplify(name) == key]:
            return found
    return []


def _find_column(cells: Cells, wanted: str | int, key: str) -> int:
    if isinstance(wanted, int) and wanted <= cells.width:
        return wanted - 1
    found = match_name(cells.names, str(wanted))
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"data.{key}: {cells.path} has '{wanted}' twice. Give its number.")
    if isinstance(wanted, int):
        raise InputError(f"data.{key}: {cells.path} has {cells.width} columns, and no {wanted}.")
    shown = cells.names[:20] + cells.names[20:][-20:]
    advice = suggest(wanted, shown) if shown else "It has no header, so give a number."
    if "," in wanted:
        advice = "Write several columns as a list, such as ['a', 'b']."
    raise InputError(f"data.{key}: {cells.path} has no column '{wanted}'. {advice}")


def _has_word(cells: Cells, column: int, words: frozenset[str]) -> bool:
    return not words.isdisjoint(words_of(cells.name(column)))


def _why_not_text(cells: Cells, column: int) -> str:
    """`why_left_out`, for a column of text."""
    excerpt = cells.excerpt(column)
    filled = [cell for cell in excerpt if not is_missing(cell)]
    if 2 * sum(map(is_time, filled)) > len(filled):
        return TIMES
    count = cells.count(column)
    if not filled and count == 1:
        return "it is empty"
    if 2 * len(filled) < len(excerpt):
        filled = [cell.strip() for cell in cells.spellings(column)[0][:200]]
        filled = [cell for cell in filled if not is_missing(cell)]
    if 2 * sum(bool(_QUANTITY.fullmatch(cell)) for cell in filled) > len(filled):
        return ""  # numbers with gaps or units, which the user must hear about
    if 2 * excerpt.count("") > len(excerpt):
        return "it holds occasional remarks"
    if count == 1:
        return _CONSTANT
    return "it is another text in every row" if count > max(0.9 * len(cells), 10) else ""


def why_left_out(cells: Cells, column: int) -> str:
    """Why a column is neither a feature nor the label, as a clause. Empty if it may be either."""
    if cells.is_text(column):
        return _why_not_text(cells, column)
    name = cells.name(column)
    is_index = bool(cells.names) and column == 0 and not name
    if not is_index and not could_count(cells.numbers(column, start_only=True), name):
        return ""
    return why_not_a_feature(cells.numbers(column), name, is_index=is_index)


def reasons_to_drop(cells: Cells, columns: list[int]) -> dict[int, str]:
    """Those of `columns` for which `why_left_out` has a reason, with that reason."""
    return {column: why for column in columns if (why := why_left_out(cells, column))}


def _holds_classes(cells: Cells, column: int) -> bool:
    """Whether a column is text, or whole numbers that repeat as labels do."""
    if cells.is_text(column):
        return True
    values = finite_values(cells.numbers(column))
    if not are_whole(values):
        return False
    counts = np.unique(values, return_counts=True)[1]
    lone_share = 0.1 if len(counts) > 20 else 0.5  # a measurement has many values that occur once
    return 2 <= len(counts) <= len(values) // 2 and np.mean(counts == 1) <= lone_share


def _ask_for_label(cells: Cells, candidates: Iterable[int]) -> InputError:
    options = [f"'{cells.name(c)}'" if cells.name(c) else f"column {c + 1}" for c in candidates]
    hint = f" It may be {' or '.join(options[:6])}." if options else ""
    return InputError(
        f"{cells.path}: cannot tell which column is the label.{hint} Set data.label_column to its "
        "name or number, or name it 'label' in a header row."
    )


def choose_label(cells: Cells, columns: list[int], reasons: dict[int, str]) -> int:
    """The label among `columns`. If none or several are plausible, an `InputError` asks for it.

    `reasons` is what `reasons_to_drop` gives.
    """
    names = {column: fold(cells.name(column)) for column in columns}
    named = [column for column in columns if names[column] in LABEL_NAMES]
    if not named and not {"x", "z"} & set(names.values()):
        named = [c for c in columns if names[c] == "y" and _holds_classes(cells, c)]
    if len(named) > 1:
        named.sort(key=lambda column: (*LABEL_NAMES, "y").index(names[column]))
        raise _ask_for_label(cells, named)
    if named:
        return named[0]
    if (declared := cells.layout.declared_label) is not None and declared in columns:
        return declared
    hinted = [  # `activity_id` holds identifiers, and may be the label all the same
        column
        for column in columns
        if _has_word(cells, column, _CLASS_WORDS) and reasons.get(column) in (None, IDENTIFIERS)
    ]
    usable = [column for column in columns if column not in reasons]
    texts = [column for column in usable if cells.is_text(column)]
    numeric = [column for column in usable if not cells.is_text(column)]
    # A last column of text is the label by custom, unless a name speaks for another.
    by_custom = texts == usable[-1:] and not any(_has_word(cells, c, _SOURCE_WORDS) for c in texts)
    edges = [] if by_custom else numeric[:1] + numeric[-1:]
    candidates = [c for c in sorted({*texts, *hinted, *edges}) if _holds_classes(cells, c)]
    if len(candidates) != 1:
        raise _ask_for_label(cells, candidates)
    label = candidates[0]
    if label not in hinted and _has_word(cells, label, _SOURCE_WORDS):
        rivals = [column for column in numeric if column != label and _holds_classes(cells, column)]
        if rivals:
            raise _ask_for_label(cells, [label, *rivals])
    return label


def _restates_label(cells: Cells, column: int, label: int) -> bool:
    """Whether a column such as `class_id` is the label again, in another spelling."""
    if not _has_word(cells, column, _CLASS_WORDS) or not _holds_classes(cells, column):
        return False

    def codes(each: int) -> Array:
        values = cells.spellings(each)[1] if cells.is_text(each) else cells.numbers(each)
        return np.unique(values, return_inverse=True)[1]

    own = codes(column)
    labels = codes(label)
    pairs = np.unique(own * (labels.max() + 1) + labels)
    return bool(len(pairs) == own.max() + 1 == labels.max() + 1)


def _is_doubtful(cells: Cells, column: int) -> bool:
    start = cells.numbers(column, start_only=True)
    return could_count(start, "") and may_be_time(cells.numbers(column))


def _label_of_whole_file(cells: Cells, reasons: dict[int, str]) -> int | None:
    """A column such as `activity` with one text throughout, if nothing else may be the label."""
    rivals = [
        column
        for column in range(cells.width)
        if _has_word(cells, column, _CLASS_WORDS)
        or (cells.is_text(column) and column not in reasons)
    ]
    return rivals[0] if [reasons.get(column) for column in rivals] == [_CONSTANT] else None


def assign_roles(cells: Cells, settings: Data, *, has_siblings: bool = False) -> Roles:
    """Follow `settings`, decide what they leave open, and ask where two readings are plausible.

    `has_siblings` says that there are more training tables, so this one may hold a single class.
    """
    ignored = {_find_column(cells, each, "ignore_columns") for each in settings.ignore_columns}
    kept = {_find_column(cells, each, "keep_columns") for each in settings.keep_columns}
    label = None
    if settings.label_column:
        label = _find_column(cells, settings.label_column, "label_column")
    if clashes := [column for column in sorted(ignored) if column in kept or column == label]:
        column = clashes[0]
        key = "label_column" if column == label else "keep_columns"
        raise InputError(
            f"data.ignore_columns and data.{key} both have {cells.describe(column)} of "
            f"{cells.path}. Remove it from one."
        )
    open_columns = [column for column in range(cells.width) if column not in kept]
    reasons = reasons_to_drop(cells, open_columns)
    if label is None and has_siblings:
        label = _label_of_whole_file(cells, reasons)
    if label is None:
        label = choose_label(cells, [each for each in open_columns if each not in ignored], reasons)

    dropped = {}
    notes = []
    for column in (each for each in open_columns if each != label):
        if column in reasons:
            dropped[column] = reasons[column]
        elif _restates_label(cells, column, label):
            dropped[column] = "it repeats the label"
        elif cells.is_text(column) and _has_word(cells, column, _SOURCE_WORDS):
            dropped[column] = "it is text about the recording"
        elif column in ignored:
            dropped[column] = "data.ignore_columns lists it"
        elif not cells.is_text(column) and _is_doubtful(cells, column):
            if not cells.name(column):
                raise InputError(
                    f"{cells.path}, {cells.describe(column)} may be a time or a feature. Put "
                    f"{column + 1} in data.ignore_columns or in data.keep_columns."
                )
            notes.append(
                f"Kept {cells.describe(column)}, though it runs like a clock. If it is one, put it "
                "in data.ignore_columns."
            )
    features = [each for each in range(cells.width) if each != label and each not in dropped]
    if not features:
        causes = "".join(f" Left out {cells.describe(c)}: {why}." for c, why in dropped.items())
        raise InputError(
            f"{cells.path} has no column of features.{causes} Add one, check the separator, or "
            "set data.keep_columns."
        )
    return Roles(label, features, dropped, notes)
