"""Selections of records, and cutting them into chunks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = slice | Array
ALL = slice(None)


def positions(rows: Rows, size: int) -> Array:
    return np.arange(*rows.indices(size)) if isinstance(rows, slice) else rows


def length(rows: Rows, size: int) -> int:
    return len(range(*rows.indices(size))) if isinstance(rows, slice) else len(rows)


def spans(size: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def within(rows: Rows, span: slice) -> Rows:
    """The part `span` of a selection. A slice stays a slice, which indexes without a copy."""
    if isinstance(rows, slice):
        start = rows.start or 0
        return slice(start + span.start, start + span.stop)
    return rows[span]


def chunks(rows: Rows, size: int, step: int) -> list[Rows]:
    return [within(rows, span) for span in spans(length(rows, size), step)]


def spaced(size: int, count: int) -> Array:
    """Up to `count` positions spread evenly over `size`, the first and last among them."""
    return np.linspace(0, size - 1, min(size, count)).round().astype(np.intp)


def sample(size: int, count: int, seed: int) -> Array:
    """Up to `count` random positions, in order."""
    if size <= count:
        return np.arange(size)
    return np.sort(np.random.default_rng(seed).choice(size, count, replace=False))
