"""Cutting the records into labelled segments, by any column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.bins import at_edges, grouped
from glmpdp.data.column import Column, encode, is_number
from glmpdp.data.distribution import Distribution
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, require_count
from glmpdp.plots.backdrop import Backdrop, histogram

FEW = 50  # records; smaller groups are pooled, unless the whole book is small
MAX_BINS = 1000
SMALL_SHARE = 0.02  # of an even share of the weight, under which a group is thin


@dataclass(frozen=True, eq=False)
class Segments:
    name: Any
    distribution: Distribution  # of the column itself
    groups: Column

    def backdrop(self, records: Records, used: Array) -> Backdrop:
        """For the groups that are `used`. A bin of a number stands at its median."""
        own, groups = self.distribution, self.groups
        spread = records.spread(groups)
        shares = spread.weight[used] / spread.total
        thin = (spread.count[used] < _least(records)) | (shares < SMALL_SHARE / len(shares))
        shown = None if len(shares) <= 2 else histogram(own)
        points = groups.values[used]
        if shown is not None:
            middles = np.cumsum(spread.weight) - spread.weight / 2
            at = np.searchsorted(own.running_weight[1:], middles[used])
            points = own.column.values[at.clip(0, len(own.weight) - 1)]
        details = shares, thin, np.zeros(len(thin), bool), shown, records.weight_name
        return Backdrop(str(self.name), points, shown is None, *details, binned=True)


def _least(records: Records) -> float:
    return min(FEW, records.size // 20)


def segments(records: Records, given: Any, bins: Any) -> Segments:
    """`given` is a column's name, or values. `bins` is their number, or their edges."""
    if isinstance(given, pd.Series | np.ndarray):
        series = records.book.aligned(given, "feature")
        name, distribution = series.name or "values", records.spread(encode(series))
    elif pd.api.types.is_scalar(given):
        name, distribution = given, records.distribution(given)
    else:
        raise GlmpdpError(f"Name a column, or pass a Series, not {type(given).__name__}.")
    if not pd.api.types.is_list_like(bins):
        require_count("bins", bins, 1, MAX_BINS)
        return Segments(name, distribution, grouped(distribution, bins, _least(records)))
    if not is_number(distribution.column):
        raise GlmpdpError(f"{name!r} is not a number, so it has no edges. Drop bins=.")
    return Segments(name, distribution, at_edges(distribution.column, read_edges("bins", bins)))


def read_edges(argument: str, given: Any) -> Array:
    try:
        edges = np.array(list(given), dtype=float)
    except TypeError, ValueError:
        edges = np.array([np.nan])
    if (
        edges.ndim != 1
        or not 0 < len(edges) <= MAX_BINS
        or not (np.diff(edges) > 0).all()
        or np.isnan(edges).any()
    ):
        raise GlmpdpError(
            f"{argument} must be a list of up to {MAX_BINS:,} rising numbers, as in [18, 25, 40]."
        )
    return edges
