"""Grouping a column's records into bins of equal weight, or into its levels."""

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, narrow
from glmpdp.data.distribution import Distribution
from glmpdp.data.rows import Array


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


def grouped(distribution: Distribution, count: int, least: int = 0) -> Column:
    """The records by labelled bin or level. Groups of fewer than `least` records are pooled."""
    column = distribution.column
    if column.categorical:
        return _pooled_levels(distribution, least)
    bins = value_bins(distribution, count)
    real = ~column.missing
    bins[real] = _merge_small(np.bincount(bins[real], distribution.count[real]), least)[bins[real]]
    bins[~real] = bins[real].max(initial=-1) + 1
    if bins[-1] == len(bins) - 1:
        return column
    last = np.flatnonzero(np.diff(bins[real], append=-1))
    first = np.append(0, last[:-1] + 1)
    bands = pd.IntervalIndex.from_arrays(column.values[first], column.values[last], closed="both")
    values = bands if real.all() else bands.astype(object).append(pd.Index([np.nan]))
    return Column(values, narrow(bins, len(values)).take(column.codes), True)


def _merge_small(sizes: Array, least: int) -> Array:
    """Join neighbouring bins until each has `least` records."""
    merged, group, held = np.zeros(len(sizes), int), 0, 0
    for k, size in enumerate(sizes):
        if k and held >= least and sizes[k:].sum() >= least:
            group, held = group + 1, 0
        merged[k], held = group, held + size
    return merged


def _pooled_levels(distribution: Distribution, least: int) -> Column:
    column = distribution.column
    rare = (distribution.count < least) & ~column.missing
    if rare.sum() < 2:
        return column
    other = pd.Index([f"other ({rare.sum():,} levels)"], dtype=object)
    values = column.values[~rare].astype(object).append(other)
    codes = np.where(rare, len(values) - 1, np.cumsum(~rare) - 1)
    return Column(values, narrow(codes, len(values)).take(column.codes), True)
