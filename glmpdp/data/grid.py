"""The values over which features are moved."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, locate, plain
from glmpdp.data.distribution import Distribution
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, did_you_mean

MAX_POINTS = 10_000  # of one feature
MAX_CELLS = 250_000  # of a two-way grid, or of all the groups of by=

Replaced = Mapping[str, Column]  # new values of features, one per record or per grid point


@dataclass(frozen=True, eq=False)
class Grid:
    columns: Replaced
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @classmethod
    def over(cls, axes: Mapping[str, pd.Index]) -> Grid:
        """Every combination of the axes, the last moving fastest."""
        shape = tuple(len(points) for points in axes.values())
        require_cells(math.prod(shape))
        codes = np.indices(shape).reshape(len(shape), -1)
        return cls({name: Column(axes[name], code) for name, code in zip(axes, codes)}, shape)

    def tiled(self, times: int) -> Replaced:
        """The whole grid once for each of `times` records."""
        return {name: c.recoded(np.tile(c.codes, times)) for name, c in self.columns.items()}


def require_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise GlmpdpError(
            f"The grid has {cells:,} cells, over the limit of {MAX_CELLS:,}. "
            "Lower points=, or pass a shorter grid=."
        )


def default_points(distribution: Distribution, points: int) -> pd.Index:
    """Every level or distinct value, or else observed values that span the range."""
    chosen = distribution.present
    if not distribution.column.categorical and len(chosen) > points:
        chosen = chosen[_spanning(distribution.numbers, distribution.cumulative, points)]
    if distribution.has_missing:
        chosen = np.append(chosen, len(distribution.column.values) - 1)
    return plain(distribution.column.values[chosen])


def _spanning(numbers: Array, cumulative: Array, points: int) -> Array:
    """Equal steps of weight and range together: dense where the data is, yet with the tails."""
    along = cumulative - cumulative[0] + (numbers - numbers[0]) / (numbers[-1] - numbers[0])
    picks = np.searchsorted(along, np.linspace(0, along[-1], points) - 1e-9)
    picks[-1] = len(numbers) - 1
    # A heavy value draws several picks; pass the spare ones on to its neighbours.
    steps = np.arange(points)
    return np.minimum(np.maximum.accumulate(picks - steps), len(numbers) - points) + steps


def given_points(name: str, column: Column, given: Any, levels: pd.Index | None) -> pd.Index:
    """A user's values for a feature, checked, in their order and without repeats."""
    if isinstance(given, Mapping | set):
        raise GlmpdpError(f"The values of {name!r} must be a list, not a {type(given).__name__}.")
    given = given if pd.api.types.is_list_like(given) else [given]
    given = given if hasattr(given, "__len__") else list(given)
    require_points(name, len(given))
    if not len(given) or any(pd.api.types.is_list_like(value) for value in given):
        raise GlmpdpError(f"The values of {name!r} must be a flat list of at least one value.")
    points = plain(pd.Index(list(given), dtype=object, tupleize_cols=False).unique())
    if levels is not None:
        require_levels(name, points, levels, "has no records behind it")
        return points
    try:
        if isinstance(column.values, pd.DatetimeIndex) and points.dtype.kind in "OM":
            dates = pd.DatetimeIndex(points)
            return dates if dates.tz else dates.tz_localize(column.values.tz)
        if isinstance(column.values, pd.TimedeltaIndex):
            return pd.TimedeltaIndex(points)
    except ValueError, TypeError:
        pass
    numeric = points.dtype.kind in "if" or points.isna().all()
    if not numeric or column.values.dtype.kind not in "if" or np.isinf(points.astype(float)).any():
        raise GlmpdpError(
            f"{name!r} cannot take the values {list(points[:5])}. "
            f"Give finite values of its own kind, such as {column.values[:1].tolist()[0]!r}."
        )
    return points.astype(float) if points.dtype == object else points


def require_points(name: str, count: int) -> None:
    if count > MAX_POINTS:
        raise GlmpdpError(
            f"The grid of {name!r} has {count:,} values, over the limit of {MAX_POINTS:,}. "
            "Pass a shorter grid=, or leave an identifier out with features=."
        )


def require_levels(name: str, values: pd.Index, levels: pd.Index, fault: str) -> None:
    unknown = (locate(values, levels) < 0) & ~values.isna()
    if unknown.any():
        level = values[unknown].tolist()[0]
        if isinstance(level, str) and not isinstance(levels[0], str):
            fault = "is text where the levels are not"
        others = f" (and so with {unknown.sum() - 1:,} more)" if unknown.sum() > 1 else ""
        raise GlmpdpError(
            f"Level {level!r} of {name!r} {fault}{others}, so the model has no price for it. "
            f"Correct it or leave it out. {did_you_mean(level, levels.tolist())}"
        )
