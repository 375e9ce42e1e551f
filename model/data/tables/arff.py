"""The layout of an ARFF file, Weka's format: declared columns, and then comma-separated rows."""

import itertools
import re
from pathlib import Path

from spikewright.model.data.idx import refuse_web_page
from spikewright.model.data.tables.layout import Layout
from spikewright.model.data.tables.spelling import is_number
from spikewright.model.data.tables.text import open_text, read_line
from spikewright.model.errors import InputError

_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:(['"])(?P<quoted>(?:\\.|[^\\])*?)\1|(?P<bare>[^\s{]+))\s*"""
    r"(?:(?P<numeric>numeric|real|integer)|\{(?P<values>.*)\}|string|date)",
    re.IGNORECASE,
)


def read_arff_layout(path: Path) -> Layout:
    """Read the declarations. As in Weka, the last column is the label if it lists its values."""
    attributes: list[re.Match[str]] = []
    in_data = False
    with open_text(path) as file:
        for number in itertools.count(1):
            if not (line := read_line(file, path)):
                raise InputError(f"{path} has no samples after a line @data. Is it an ARFF file?")
            line = line.strip()
            refuse_web_page(line[:64].encode(), path)
            if not line or line.lower().startswith(("%", "@relation", "```")):
                continue
            if in_data:
                break
            if attribute := _ATTRIBUTE.match(line):
                attributes.append(attribute)
            elif attributes and line.lower().startswith("@data"):
                in_data = True
            else:
                raise InputError(
                    f"{path}, line {number}: '{line[:40]}' declares no numeric, nominal, string or "
                    "date attribute. Correct it, or save the table as CSV."
                )
    if line.startswith("{"):
        raise InputError(f"{path}, line {number} is a sparse row. Save it as dense ARFF or CSV.")

    def holds_numbers(attribute: re.Match[str]) -> bool:
        values = (attribute["values"] or "").split(",")
        return bool(attribute["numeric"]) or all(is_number(each.strip(" '\"")) for each in values)

    names = [each["bare"] or re.sub(r"\\(.)", r"\1", each["quoted"]) for each in attributes]
    declared = "".join(each["values"] or "" for each in attributes) + line
    return Layout(
        path=path,
        separator="," if "," in line else "\t" if "\t" in line else " ",
        names=tuple(names),
        first_line=number,
        width=len(names),
        filled_width=len(names),
        text_columns=frozenset(n for n, each in enumerate(attributes) if not holds_numbers(each)),
        quote=next((mark for mark in declared if mark in "'\""), "'"),
        escape="\\",
        comment="%",
        declared_label=len(names) - 1 if attributes[-1]["values"] else None,
    )
