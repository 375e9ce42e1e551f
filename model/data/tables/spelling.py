"""What a table's cell or a column's name says, judged by its spelling alone."""

import re
import unicodedata

NUMBER = r"[-+]?([0-9]+(\.[0-9]*|,[0-9]+)?|[.,][0-9]+)([eE][-+]?[0-9]+)?"
_NUMBER = re.compile(NUMBER)
_MISSING = re.compile(
    r"|[-–—?.]+|<?n/?a>?|n\.a\.?|[-+]?nan|[-+]?inf(inity)?|null|none|nil|missing|\\n"
    r"|#(n/a|[a-z/0]+[!?])",
    re.IGNORECASE,
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = re.compile(
    r"(.*[\sT\[])?\d+:\d\d.*"  # a time of day, perhaps after a date
    r"|\d{4}([-/.])\d\d?\2\d\d?(\D.*)?|\d\d?([-/.])\d\d?\4(\d\d){1,2}|\d{8}[T_-]\d{4,6}.*"
    rf"|(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d{{2,4}}",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sums?|means?|averages?|avg|median|count|std|stdev)[:.]?",
    re.IGNORECASE,
)
LABEL_NAMES = ("label", "labels", "class", "target", "category", "species", "digit")


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with a decimal point or a decimal comma."""
    return bool(_NUMBER.fullmatch(cell))


def to_number(cell: str) -> float:
    """The value of a cell that `is_number` accepts."""
    return float(cell.replace(",", "."))


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or says that it has no value: `NA`, `?`, `#DIV/0!` and the like."""
    return bool(_MISSING.fullmatch(cell))


def is_word(cell: str) -> bool:
    """Whether a cell holds text: neither a number nor a mark for a missing value."""
    return not is_number(cell) and not is_missing(cell)


def is_time(cell: str) -> bool:
    """Whether a cell is a date or a time of day, in any common order of its parts."""
    return len(cell) < 64 and bool(_TIME.fullmatch(cell))


def is_summary(cell: str) -> bool:
    """Whether a cell is a word such as `Total`, which marks a row computed from the others."""
    return bool(_SUMMARY.fullmatch(cell))


def fold(text: str) -> str:
    """The text without differences of case, width or the encoding of accents."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def words_of(name: str) -> list[str]:
    """The words of a name in lower case: `ImageId_2` gives `image`, `id` and `2`."""
    return re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
