"""Numbers and names as they are written in messages, summaries and reports."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd


def show(value: Any, digits: int = 4) -> str:
    """A feature value or a figure, short but never in a form that hides its size."""
    if isinstance(value, tuple):
        return ", ".join(show(part, digits) for part in value)
    if isinstance(value, pd.Interval):
        ends = show(value.left, digits), show(value.right, digits)
        if value.closed != "both":
            return f"({ends[0]}, {ends[1]}]" if value.closed_right else f"[{ends[0]}, {ends[1]})"
        return ends[0] if value.left == value.right else " to ".join(ends)
    if pd.isna(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        value = float(value)
        if 10 ** (digits - 1) <= abs(value) < 1e15:
            return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.0f}"
        return f"{value:.{digits}g}"
    return str(value)


def labels(values: Iterable[Any]) -> list[str]:
    """`show` for several values, with as many digits as it takes to tell them apart."""
    values = list(values)
    for digits in (4, 6, 9, 17):
        shown = [show(value, digits) for value in values]
        if len(set(shown)) == len(shown):
            break
    return shown


def percent(share: float) -> str:
    if 0 < abs(share) < 0.0001:
        return "under 0.01%"
    return f"{share:.{2 if 0 < abs(share) < 0.001 else 1 if 0 < abs(share) < 0.1 else 0}%}"


def listing(values: Iterable[Any], most: int = 5) -> str:
    """Values as in "a, b and c"."""
    words = [show(value) for value in values]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str = "record") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moving_together(moved: Iterable[tuple[str, tuple[str, ...]]]) -> str:
    """Derived columns and their sources, as in "age2 and band move with age"."""
    by_source: dict[tuple[str, ...], list[str]] = {}
    for name, sources in moved:
        by_source.setdefault(sources, []).append(name)
    return "; ".join(
        f"{listing(names, 3)} move{'s' * (len(names) == 1)} with {listing(sources)}"
        for sources, names in by_source.items()
    )


def show_p(p: float) -> str:
    """A p-value as R prints it."""
    return "-" if np.isnan(p) else "< 2e-16" if p < 2e-16 else f"{p:.2g}"


def decimals(column: pd.Series) -> int:
    """How many give a column's typical number three significant digits."""
    sizes = np.abs(column[np.isfinite(column) & (column != 0)])
    if column.dtype.kind == "i" or not len(sizes):
        return 0
    return int(
        np.clip(2 + (sizes.max() < 10 * sizes.min()) - np.floor(np.log10(sizes.median())), 0, 8)
    )
