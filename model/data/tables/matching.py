"""Finding the training table's columns in another table: a test file, or samples to classify."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from spikewright.model.data.dataset import Columns
from spikewright.model.data.tables.roles import (
    choose_label,
    match_name,
    reasons_to_drop,
    why_left_out,
)
from spikewright.model.errors import InputError

if TYPE_CHECKING:
    from spikewright.model.data.tables.cells import Cells


def match_by_name(names: Sequence[str], columns: Columns, where: object) -> list[int]:
    """The position among `names` of each feature of `columns`. `where` starts any error."""
    if tuple(names) == columns.names:
        return list(range(len(names)))
    if len(names) == columns.width:  # the same header, so even names that repeat are no problem
        same_places = columns.feature_positions()
        if tuple(names[each] for each in same_places) == columns.names:
            return same_places
    exact: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        exact.setdefault(name, []).append(position)
    positions: dict[int, str] = {}
    for name in columns.names:
        found = exact.get(name) or match_name(names, name)
        if not found:
            raise InputError(f"{where} lacks the column '{name}' of the training data. Add it.")
        if len(found) > 1 or found[0] in positions:
            raise InputError(
                f"{where}: more than one column is called '{name}', here or in the training data. "
                "Give the columns in the order of the training data, or rename them."
            )
        positions[found[0]] = name
    return list(positions)


def _match_by_position(cells: Cells, columns: Columns, count: int) -> tuple[list[int], int | None]:
    """Take the table for the training table, perhaps without its label or its dropped columns."""
    features = set(columns.feature_positions())
    label = {columns.label_position}
    dropped = set(columns.dropped_positions)
    readings = []
    for present in (features | label | dropped, features | label, features | dropped, features):
        order = [each for each in range(columns.width) if each in present]
        if len(order) == cells.width and order not in readings:
            readings.append(order)
    if len(readings) > 1:  # one spare column: the label, or the one that was dropped
        with_label, with_dropped = readings
        is_dropped = why_left_out(cells, with_dropped.index(columns.dropped_positions[0]))
        places = [[each in features for each in reading] for reading in readings]
        is_label = cells.is_text(with_label.index(columns.label_position or 0))
        if not is_dropped and not is_label and places[0] != places[1] and len(cells) < 20:
            raise InputError(
                f"{cells.path} has one column more than the {count} features, and too few rows to "
                "tell which. Give only the features, or all columns of the training data."
            )
        readings = [with_dropped if is_dropped else with_label]
    if readings:
        order = readings[0]
        label_at = order.index(columns.label_position) if columns.label_position in order else None
        return [position for position, each in enumerate(order) if each in features], label_at
    return _match_by_content(cells, columns, count)


def _match_by_content(cells: Cells, columns: Columns, count: int) -> tuple[list[int], int | None]:
    """Leave out what training would, where the training table's own layout is no guide."""
    everything = list(range(cells.width))
    if cells.width == count:
        return everything, None
    reasons = reasons_to_drop(cells, everything)
    usable = [column for column in everything if column not in reasons]
    if len(usable) == count:
        return usable, None
    if len(usable) != count + 1:
        raise InputError(
            f"{cells.path} has {cells.width} columns, and the training data {count} features. "
            "Give the same columns as in training."
        )
    given = match_name(cells.names, columns.label_name) if columns.label_name else []
    if not given and not columns.width and columns.label_position in usable:
        given = [columns.label_position or 0]
    try:
        label = given[0] if given else choose_label(cells, usable, reasons)
    except InputError:
        raise InputError(
            f"{cells.path} has one column more than the {count} features of the training data. "
            "Remove it, or name it 'label' in a header row."
        ) from None
    return [column for column in usable if column != label], label


def match_columns(cells: Cells, columns: Columns, count: int) -> tuple[list[int], int | None]:
    """Find the training table's columns in another table: by name, by position, or by content.

    Args:
        cells: The other table.
        columns: The training table's columns.
        count: The number of features.

    Returns:
        The position in `cells` of each feature, and that of the label, or None if it is absent.
    """
    if cells.names and columns.names:
        features = match_by_name(cells.names, columns, cells.path)
        found = match_name(cells.names, columns.label_name)
        return features, next((each for each in found if each not in features), None)
    if columns.width:
        return _match_by_position(cells, columns, count)
    return _match_by_content(cells, columns, count)
