"""Grouping a column's records into bins of equal weight, or into its levels."""

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, is_number, narrow
from glmpdp.data.distribution import Distribution
from glmpdp.data.edges import roundest
from glmpdp.data.rows import Array

MANY = 500  # distinct whole numbers, beyond which they are cut as continuous ones are
LEEWAY = 0.05  # of a bin's weight, by which an edge may move to be round
NARROWEST = 0.1  # of an even share of the range: a narrower bin would split rounding noise
OUTER = 0.01  # of the range, by which the outer edges may lie beyond the data


def value_bins(distribution: Distribution, count: int) -> Array:
    """A bin number for each value. Missing values come last; the lightest levels share a bin."""
    column = distribution.column
    if len(column.values) <= count:
        return np.arange(len(column.values))
    if column.categorical:
        rank = np.argsort(np.argsort(-distribution.weight, kind="stable"))
        return np.minimum(rank, count - 1)
    # A value goes by the middle of its weight, so that a heavy one gets a bin to itself.
    middle = (np.cumsum(distribution.weight) - distribution.weight / 2) / distribution.total
    bins = np.minimum((middle * count).round(9).astype(int), count - 1)
    bins[column.missing] = count
    return np.cumsum(np.diff(bins, prepend=bins[0]) > 0)


def record_bins(distribution: Distribution, count: int) -> Array:
    bins = value_bins(distribution, count)
    return narrow(bins, bins.max() + 1).take(distribution.column.codes)


def grouped(distribution: Distribution, count: int, least: float = 0) -> Column:
    """The records by labelled bin or level. Groups of fewer than `least` records are pooled."""
    column = distribution.column
    if column.categorical:
        return _pooled_levels(distribution, least)
    real = ~column.missing
    numbers = column.numbers[real]
    cuts = _round_cuts(distribution, count) if _is_continuous(distribution, count) else None
    bins = value_bins(distribution, count)[real] if cuts is None else np.searchsorted(cuts, numbers)
    merged = _merge_small(np.bincount(bins, distribution.count[real]), least)[bins]
    merged = np.unique(merged, return_inverse=True)[1]
    if not len(merged) or merged[-1] == len(merged) - 1:
        return column
    last = np.flatnonzero(np.diff(merged, append=-1))
    if cuts is None:
        first = np.append(0, last[:-1] + 1)
        bands = pd.IntervalIndex.from_arrays(column.values[first], column.values[last], "both")
        return _banded(column, bands, merged)
    inner = cuts[bins[last[:-1]]]
    return at_edges(column, inner)


def at_edges(column: Column, edges: Array) -> Column:
    """Bins that are closed on the right, as in `pd.cut`. Values beyond the edges get their own."""
    numbers = column.numbers[~column.missing]
    finite = numbers[np.isfinite(numbers)]
    reach = (np.ptp(finite) or 1) * OUTER
    if not len(edges) or numbers[0] < edges[0]:
        edges = np.append(roundest(finite[0] - reach, finite[0]), edges)
    if numbers[-1] > edges[-1] or len(edges) < 2:
        edges = np.append(edges, roundest(finite[-1], finite[-1] + reach, inclusive=True))
    bins = np.searchsorted(edges, numbers).clip(1, len(edges) - 1) - 1
    return _banded(column, pd.IntervalIndex.from_breaks(edges), bins)


def _banded(column: Column, bands: pd.Index, bins: Array) -> Column:
    if column.missing.any():
        bins, bands = np.append(bins, len(bands)), bands.astype(object).append(pd.Index([np.nan]))
    return Column(bands, narrow(bins, len(bands)).take(column.codes), True)


def _is_continuous(distribution: Distribution, count: int) -> bool:
    """Whole numbers such as ages are best labelled by the values themselves."""
    if not is_number(distribution.column) or len(distribution.present) <= count:
        return False
    return len(distribution.present) > MANY or bool((distribution.numbers % 1).any())


def _round_cuts(distribution: Distribution, count: int) -> Array:
    """Round numbers near the quantiles. Bins that a cluster of values frees go to the widest."""
    numbers = distribution.numbers

    def at(shares: Array) -> Array:
        return numbers[distribution.quantiles(shares)]

    ends = at(np.array([0.01, 0.99]))
    least = (np.ptp(ends) or np.ptp(numbers)) * NARROWEST / count
    shares = np.arange(1, count) / count
    cuts: list[float] = []
    for low, high in zip(at(shares - LEEWAY / count), at(shares + LEEWAY / count)):
        cut = roundest(low - least / 20, high + least / 20, inclusive=True)
        if numbers[0] < cut < numbers[-1] and (not cuts or cut - cuts[-1] >= least):
            cuts.append(cut)
    for _ in range(count - 1 - len(cuts)):
        edges = np.unique([*ends, *cuts])
        if len(edges) > 1:
            start, width = edges[np.diff(edges).argmax()], np.diff(edges).max()
            cuts.append(roundest(start + width / 3, start + 2 * width / 3))
    return np.unique(cuts)


def _merge_small(sizes: Array, least: float) -> Array:
    """Join neighbouring bins until each has `least` records."""
    merged, group, held = np.zeros(len(sizes), int), 0, 0
    for k, size in enumerate(sizes):
        if k and held >= least and sizes[k:].sum() >= least:
            group, held = group + 1, 0
        merged[k], held = group, held + size
    return merged


def _pooled_levels(distribution: Distribution, least: float) -> Column:
    column = distribution.column
    rare = (distribution.count < least) & ~column.missing
    if rare.sum() < 2:
        return column
    other = pd.Index([f"other ({rare.sum():,} levels)"], dtype=object)
    values = column.values[~rare].astype(object).append(other)
    codes = np.where(rare, len(values) - 1, np.cumsum(~rare) - 1)
    return Column(values, narrow(codes, len(values)).take(column.codes), True)
