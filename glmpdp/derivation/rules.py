"""Learning, from the values that occur, the rule by which one column was made from another."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import SINGLE, agree
from glmpdp.data.column import Column, as_numbers, locate, plain
from glmpdp.data.rows import Array, spaced

INTERVAL = re.compile(r"\s*([(\[])\s*(\S+),\s*(\S+?)\s*[)\]]\s*")
SPARE = 2  # a formula is believed only if it fits this many more values than it has constants


@dataclass(frozen=True, eq=False)
class Rule:
    apply: Callable[[pd.Series], pd.Index | Array]
    is_exact: bool  # at values that were not seen, too
    constants: float = np.inf  # in its formula: the fewer, the simpler


def learn(source: Column, values: pd.Index) -> Rule:
    """The rule that takes each of `source.values` to its entry in `values`."""
    seen = source.values

    def lookup(series: pd.Series, fill: Callable[[Array], pd.Index] | None = None) -> pd.Index:
        given = plain(pd.Index(series))
        at = locate(given, seen)
        found = np.append(values.to_numpy(dtype=object), np.nan)[at]
        new = (at < 0) & ~given.isna()
        if fill is not None and new.any():
            found[new] = np.asarray(fill(as_numbers(given[new])), dtype=object)
        return plain(pd.Index(found, dtype=object))

    if source.categorical:
        return Rule(lookup, True)
    real = ~source.missing & ~values.isna()
    x, y = source.numbers[real], values[real]
    fill, is_exact, constants = _filler(x, y)
    return Rule(lambda series: lookup(series, fill), is_exact, constants)


def _filler(x: Array, y: pd.Index) -> tuple[Callable[[Array], pd.Index], bool, float]:
    """How to go between and beyond the values that were seen."""
    if y.dtype.kind in "if":
        numbers = as_numbers(y)
        for constants, formula in _formulas(x, numbers):
            with np.errstate(all="ignore"):
                if len(x) >= constants + SPARE and agree(formula(x), numbers, SINGLE / 10):
                    return (lambda new, f=formula: pd.Index(f(new))), True, constants  # type: ignore[misc]
        if y.nunique() > len(y) / 2:
            return (lambda new: pd.Index(np.interp(new, x, numbers))), False, np.inf
    levels = y.unique()
    bands = _intervals(levels)
    if bands is not None and (bands.get_indexer(x) == locate(y, levels)).all():
        padded = np.append(levels.to_numpy(dtype=object), np.nan)
        return (lambda new: pd.Index(padded[bands.get_indexer(new)], dtype=object)), True, np.inf
    middles = (x[1:] + x[:-1]) / 2
    return (lambda new: y[np.searchsorted(middles, new)]), False, np.inf


def _formulas(x: Array, y: Array) -> Iterator[tuple[int, Callable[[Array], Array]]]:
    """The transformations that modellers write, fitted to the data, the simplest first."""
    low, high, some = y.min(), y.max(), spaced(len(x), 200)
    yield 1, np.square
    yield 1, lambda new: new**3.0
    yield 1, np.log
    yield 1, np.log1p
    yield 2, lambda new: new.clip(low if low > x[0] else None, high if high < x[-1] else np.inf)
    shapes: list[Any] = [np.positive, np.log, np.log1p, np.sqrt, np.reciprocal]
    for shape, degree in [*((shape, 1) for shape in shapes), (shapes[0], 2), (shapes[0], 3)]:
        with np.errstate(all="ignore"):
            along = shape(x[some])
        if np.isfinite(along).all() and np.isfinite(y).all() and len(x) >= degree + 1 + SPARE:
            curve = np.polynomial.Polynomial.fit(along, y[some], degree, full=True)[0]
            yield degree + 1, lambda new, f=curve, g=shape: f(g(new))  # type: ignore[misc]


def _intervals(levels: pd.Index) -> pd.IntervalIndex | None:
    """Bands that state their own edges, as those of `pd.cut` do, even when saved as text."""
    found = [INTERVAL.fullmatch(str(level)) for level in levels]
    try:
        edges = [(float(one[2]), float(one[3])) for one in found if one]
        closed = "left" if found[-1] and found[-1][1] == "[" else "right"
        bands = pd.IntervalIndex.from_tuples(edges, closed=closed)
    except ValueError, TypeError:
        return None
    return bands if all(found) and not bands.is_overlapping else None
