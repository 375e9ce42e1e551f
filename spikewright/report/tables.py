"""A table of results as text, CSV and LaTeX."""

import csv
import io
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

_DECIMALS_LIMIT = 6
_LATEX = str.maketrans(
    {character: "\\" + character for character in "%&_#$"}
    | {"\\": r"\textbackslash{}", "{": r"\{", "}": r"\}", "~": r"\~{}", "^": r"\^{}", "²": "$^2$"}
    | {"±": r"$\pm$", "µ": r"$\mu$", "×": r"$\times$", "−": "$-$"}
)


@dataclass(frozen=True)
class Spread:
    """A mean, with the sample standard deviation where there is more than one value."""

    mean: float
    deviation: float | None = None

    @classmethod
    def of(cls, values: Sequence[float]) -> Spread:
        """The spread of one or more values, such as a figure's over several seeds."""
        return cls(statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)

    def __str__(self) -> str:
        return f"{self.mean:.2f}" + ("" if self.deviation is None else f" ± {self.deviation:.2f}")


type Cell = str | int | float | Spread | None


def _decimals_for(column: Sequence[Cell]) -> int:
    """Two, or more where a figure would read as 0, or as another that is 1% away from it."""
    figures = sorted({0.0, *(abs(cell) for cell in column if isinstance(cell, float))})
    apart = [(low, high) for low, high in pairwise(figures) if high > 1.01 * low]
    for decimals in range(2, _DECIMALS_LIMIT):
        if all(round(low, decimals) != round(high, decimals) for low, high in apart):
            return decimals
    return _DECIMALS_LIMIT


def _as_text(cell: Cell, decimals: int) -> str:
    if isinstance(cell, int | float):
        return f"{cell:,}" if isinstance(cell, int) else f"{cell:.{decimals}f}"
    return "" if cell is None else str(cell)


def _as_csv_cell(cell: Cell) -> Cell:
    """A spreadsheet would run text that starts like a formula."""
    if (
        isinstance(cell, str)
        and re.match(r"\s*[=+@-]", cell)
        and not re.fullmatch(r"-[\d.e+-]+", cell)
    ):
        return f"'{cell}"
    return float(f"{cell:.7g}") if isinstance(cell, float) else cell


@dataclass(frozen=True)
class Table:
    """Rows of results.

    Attributes:
        name: The stem of its files.
        title: Its caption.
        columns: The heading of each column.
        rows: A cell for each column. None is left blank.
        note: What a reader needs to know of the figures, shown with the table.
    """

    name: str
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""

    def texts(self) -> list[list[str]]:
        """The headings and then each row, with every cell formatted for reading."""
        decimals = [_decimals_for(column) for column in zip(*self.rows, strict=True)]
        return [self.columns, *([*map(_as_text, row, decimals, strict=True)] for row in self.rows)]

    def as_text(self) -> str:
        """The title, aligned columns and note, for a terminal."""
        widths = [max(map(len, column)) for column in zip(*self.texts(), strict=True)]
        lines = [
            "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in self.texts()
        ]
        return "\n".join([self.title, *lines, self.note]).rstrip()

    def as_csv(self) -> str:
        """The table as CSV. A column of spreads becomes two of plain numbers."""
        columns: list[list[Cell]] = []
        for name, *cells in zip(self.columns, *self.rows, strict=True):
            columns.append([name, *(c.mean if isinstance(c, Spread) else c for c in cells)])
            if any(isinstance(cell, Spread) for cell in cells):
                deviations = (c.deviation if isinstance(c, Spread) else None for c in cells)
                columns.append([f"{name} sd", *deviations])
        text = io.StringIO()
        for row in zip(*columns, strict=True):
            csv.writer(text).writerow(map(_as_csv_cell, row))
        return text.getvalue()

    def as_latex(self) -> str:
        """A `table*` environment with its caption, and all text escaped."""
        head, *body = (
            " & ".join(c.translate(_LATEX) for c in row) + r" \\" for row in self.texts()
        )
        lines = [
            r"\begin{table*}\centering\small",
            rf"\caption{{{f'{self.title}. {self.note}'.strip().translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(self.columns) - 1)}}}\hline",
            rf"{head} \hline",
            *body,
            r"\hline\end{tabular}\end{table*}",
        ]
        return "\n".join(lines) + "\n"
