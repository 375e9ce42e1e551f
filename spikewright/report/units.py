"""Quantities as people read them."""

from collections.abc import Iterable

_LISTED_LABELS = 20

_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "µ"), (1e-9, "n"))


def with_prefix(value: float, unit: str) -> str:
    """Three significant digits with an SI prefix, such as `1.25 µJ`."""
    value = float(f"{value:.3g}")
    scale, prefix = next((row for row in _PREFIXES if value >= row[0]), (1e-12, "p"))
    return f"{value / scale:.3g} {prefix}{unit}" if value else f"0 {unit}"


def energy_text(pj: float | None) -> str:
    """Picojoules with an SI prefix. None stands for a phase that runs off the chip."""
    return "off chip" if pj is None else with_prefix(pj * 1e-12, "J")


def list_labels(labels: Iterable[object]) -> str:
    """Labels for a sentence: the first few, and how many more there are."""
    names = [str(label) for label in labels if label is not None]
    rest = f" and {len(names) - _LISTED_LABELS:,} more" if names[_LISTED_LABELS:] else ""
    return ", ".join(names[:_LISTED_LABELS]) + rest
