"""What a plot shows of a feature besides its curves. This module does not import matplotlib."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import DOUBLE
from glmpdp.data.column import as_numbers
from glmpdp.data.density import has_levels
from glmpdp.data.distribution import Distribution
from glmpdp.data.edges import roundest
from glmpdp.data.rows import Array

TAIL = 0.01  # of the weight, at each end
LONG = 0.4  # a tail is cut off when it is longer than this part of the rest of the range
BARS = 40
WEAK_ROOM = 0.6  # of the range of well-supported values, that thin ones may add on each side


@dataclass(frozen=True, eq=False)
class Histogram:
    """What a plot draws under a curve, over the range that it shows."""

    edges: Array
    shares: Array
    rug: Array
    view: tuple[float, float]
    extent: tuple[float, float]  # of all the records
    beyond: tuple[tuple[float, float], ...]  # the records and their share, below and above `view`
    whole: Histogram | None = None  # with its tails, where this one has them cut off


def bulk(distribution: Distribution) -> tuple[float, float]:
    """The range of a number, without any long thin tail."""
    numbers = distribution.numbers
    low, high = numbers[distribution.quantiles(np.array([TAIL, 1 - TAIL]))]
    reach = LONG * (high - low)
    if not reach:
        return numbers[0], numbers[-1]
    return (
        roundest(low - reach / 8, low, inclusive=True) if low - numbers[0] > reach else numbers[0],
        roundest(high, high + reach / 8, inclusive=True)
        if numbers[-1] - high > reach
        else numbers[-1],
    )


def histogram(distribution: Distribution) -> Histogram | None:
    if has_levels(distribution):
        return None
    whole = _over(distribution, (distribution.numbers[0], distribution.numbers[-1]))
    view = bulk(distribution)
    return whole if view == whole.view else replace(_over(distribution, view), whole=whole)


def _over(distribution: Distribution, view: tuple[float, float]) -> Histogram:
    numbers, weight = distribution.numbers, distribution.weight[distribution.present]
    records = distribution.records[distribution.present]
    tails = numbers < view[0], numbers > view[1]
    beyond = tuple((records[t].sum(), weight[t].sum() / distribution.total) for t in tails)
    inside = ~tails[0] & ~tails[1]
    low, high, step = numbers[inside][0], numbers[inside][-1], np.diff(numbers).min()
    width = (high - low) / BARS
    if (high - low) / step < 50 * BARS:
        # Values on a lattice: every bar must cover the same number of them.
        width = step * np.ceil(width / step)
        edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    else:
        edges = np.linspace(low, high, BARS + 1)
    shares = np.histogram(numbers[inside], edges, weights=weight[inside])[0] / distribution.total
    # Quantiles alone would hide the lone records of the tails, which matter most.
    marks = np.searchsorted(numbers, np.linspace(low, high, 250)).clip(0, len(numbers) - 1)
    ticks = np.unique([*distribution.quantiles(np.linspace(0, 1, 200)), *marks])
    rug = numbers[ticks[inside[ticks]]]
    return Histogram(edges, shares, rug, view, (numbers[0], numbers[-1]), beyond)


@dataclass(frozen=True, eq=False)
class Backdrop:
    """All that a plot shows of a feature besides its curves."""

    name: str
    points: pd.Index
    levelled: bool
    shares: Array
    thin: Array
    extrapolated: Array
    histogram: Histogram | None
    weight_name: str
    binned: bool = False  # whether each point stands for a bin, and so not for the range

    def named(self, names: Mapping[Any, str]) -> Backdrop:
        """With the words that readers know."""
        own = {str(column): text for column, text in names.items()}
        return replace(
            self,
            name=own.get(self.name, self.name),
            weight_name=own.get(self.weight_name, self.weight_name),
        )

    def showing(self, tails: bool) -> Backdrop:
        """Tails are kept on request, and where the user chose the points."""
        shown = self.histogram
        if shown is None or shown.whole is None or self.points.isna().all():
            return self
        numbers = as_numbers(self.points.dropna())
        is_chosen = not self.binned and (numbers.min(), numbers.max()) != shown.extent
        return replace(self, histogram=shown.whole) if tails or is_chosen else self

    @property
    def view(self) -> tuple[float, float]:
        """The ends of a numeric axis."""
        shown, numbers = self.histogram, as_numbers(self.points.dropna())
        if shown is not None and (self.binned or shown.whole is not None):
            return shown.view
        return (numbers.min(), numbers.max()) if len(numbers) else (0.0, 0.0)

    def in_view(self, points: pd.Index) -> Array:
        if self.levelled:
            return np.ones(len(points), bool)
        numbers = as_numbers(points)
        return ~((numbers < self.view[0]) | (numbers > self.view[1]))


def value_range(curves: Iterable[tuple[pd.DataFrame, Backdrop]]) -> tuple[float, float]:
    """What an axis must span. A handful of records must not flatten the rest."""
    firm, weak = [np.empty(0)], [np.empty(0)]
    for table, backdrop in curves:
        shown = backdrop.in_view(table.index)
        thin = table["thin"].to_numpy() if "thin" in table else backdrop.thin
        values = table.drop(columns=["std_error", "share", "thin"], errors="ignore").to_numpy(float)
        firm.append(values[shown & ~thin].ravel())
        weak.append(values[shown & thin, : None if backdrop.levelled else 1].ravel())
    sure, unsure = (values[np.isfinite(values)] for values in map(np.concatenate, (firm, weak)))
    if not len(sure):
        sure = unsure if len(unsure) else np.zeros(1)
    low, high = sure.min(), sure.max()
    span = high - low if high - low > DOUBLE * abs(high) else abs(high) * 0.2 or 1.0
    low = max(unsure.min(initial=low), low - WEAK_ROOM * span)
    high = min(unsure.max(initial=high), high + WEAK_ROOM * span)
    return (low, high) if high - low >= span else ((low + high - span) / 2, (low + high + span) / 2)
