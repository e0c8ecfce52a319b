"""Accumulated local effects (Apley and Zhu 2020): each record moves only within its own bin."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data import density
from glmpdp.data.column import Column, as_numbers, at_values, locate
from glmpdp.data.distribution import Distribution, heaviest
from glmpdp.data.grid import MAX_POINTS
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, require_choice, require_count, warn
from glmpdp.explainer import Explainer
from glmpdp.plots.backdrop import Backdrop, histogram
from glmpdp.results import Result
from glmpdp.statistics import scales
from glmpdp.text import counted, listing
from glmpdp.thresholds import DEFAULT

if TYPE_CHECKING:
    from matplotlib.axes import Axes


NEWTON_STEPS = 8  # from a start that is off only by the curvature of the link


@dataclass(frozen=True, eq=False, repr=False)
class Ale(Result):
    """Accumulated local effects. See `ale`.

    Attributes
    ----------
    table
        At each bin edge: `estimate`, `share` and `thin`.
    outside
        The number of records with a missing value or off the grid.
    """

    scale: str
    base: Any
    outside: int  # records in no bin
    backdrop: Backdrop

    @property
    def axis(self) -> str:
        base = "" if self.base is None else scales.base_label([self.backdrop.name], self.base)
        return scales.axis_label(self.context, self.scale, base)

    @property
    def title(self) -> str:
        return f"Accumulated local effects of {self.backdrop.name}: {self.axis}"

    @property
    def notes(self) -> list[str]:
        lost = f"{counted(self.outside)} with a missing value or off the grid are in no bin."
        return [lost] if self.outside else []

    def plot(self, ax: Axes | None = None, *, tails: bool = False) -> Axes:
        from glmpdp.plots.curves import curves

        one = 1.0 if self.scale == "relativity" else None
        return curves(
            {"ALE": self.table}, self.backdrop.showing(tails), self.axis, ax, reference=one
        )


def ale(
    model: Any,
    feature: str,
    *,
    grid: Any = None,
    points: int = 50,
    scale: str = "response",
    accumulate: str = "link",
) -> Ale:
    """The effect of a feature with no extrapolation, for features that others depend on.

    ALE(z_k) = c + sum over bins j <= k of the weighted mean of f(z_j, x_i) - f(z_{j-1}, x_i) among
    the records of bin j. The constant makes its mean the mean prediction.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.
    feature
        A raw column name.
    grid
        Bin edges; bins are closed on the right. By default weighted quantiles. Levels are taken in
        the order given, or else in order of their records' mean prediction.
    points
        The most edges on a default grid.
    scale
        As in `partial`.
    accumulate
        The scale on which steps are added. With "link" the curve stays in range, and is the
        relativities where there is no interaction. "response" gives effectplots' values.

    Returns
    -------
    Ale

    Examples
    --------
    >>> import glmpdp as gp, pandas as pd
    >>> data = pd.DataFrame({"m": [5, 10, 20], "u": [0, 1, 1]})
    >>> model = gp.explain(lambda d: d.m * d.u, data)
    >>> gp.ale(model, "m", grid=[10, 20]).table.estimate.tolist()
    [10.0, 20.0]
    """
    explainer = as_explainer(model)
    require_choice("accumulate", accumulate, ("link", "response"))
    name, shown = explainer.feature(feature), scales.computed_on(scale)
    computed = "link" if shown == "link" else accumulate
    require_count("points", points, 2, MAX_POINTS)
    distribution = explainer.records.distribution(name)
    edges = explainer.points(name, grid, points).dropna()
    if not distribution.column.categorical:
        if grid is None and len(distribution.present) > points:
            edges = _quantile_edges(distribution, edges, points)
        edges = edges.sort_values().rename(name)
    base = None
    if scale == "relativity":
        usual = explainer.points(name, grid, points)
        base = scales.base_point(explainer, name, usual, None).dropna()
        if not len(base) or (grid is not None and not base.isin(edges).all()):
            base = edges[[heaviest(distribution.shares(edges))]]
        elif not base.isin(edges).all():
            edges = edges.append(base).sort_values().rename(name)
    if len(edges) < 2:
        raise GlmpdpError(f"ALE needs at least two values of {name!r}. Pass a longer grid=.")
    own = explainer.pricer.predict(scale=computed)
    if distribution.column.categorical:
        effect, inside = _over_levels(explainer, name, edges, own, computed, grid is None)
    else:
        effect, inside = _over_bins(explainer, name, edges, own, computed)
    if shown != computed:
        effect = _in_unit(explainer, effect, name, edges)
    if not np.isfinite(effect).all():
        lost = listing(edges[~np.isfinite(effect)])
        warn(
            f"The ALE is not estimable at {name} = {lost}: the model has no price for a step there."
        )
    elif computed == "response" and effect.min() < 0 < own.min():
        warn(
            f"The ALE is negative at {name} = {listing(edges[effect < 0])}, since it adds up "
            "differences in the response. Drop accumulate=, to add them on the link scale."
        )
    shares = distribution.shares(edges)
    if base is not None:
        effect, base = effect / effect[locate(base, edges)[0]], base.tolist()[0]
    thin = density.thin_points(distribution, edges, DEFAULT)
    backdrop = Backdrop(
        str(name),
        edges,
        density.has_levels(distribution),
        shares,
        thin,
        np.zeros(len(edges), bool),
        histogram(distribution),
        explainer.context.weight_name,
    )
    table = pd.DataFrame({"estimate": effect, "share": shares, "thin": thin}, index=edges)
    return Ale(table, explainer.context, scale, base, len(own) - inside, backdrop)


def _in_unit(explainer: Explainer, effect: Array, name: str, edges: pd.Index) -> Array:
    """A link-scale curve in the unit, shifted so that its mean is the mean prediction."""
    link, distribution = explainer.pricer.link, explainer.records.distribution(name)
    column = distribution.column
    own = at_values(column, pd.Series(effect, edges), outside=np.nan)
    known = np.isfinite(own) & (distribution.weight > 0)
    weights, shift = distribution.weight[known], 0.0
    totals = np.bincount(column.codes, explainer.records.weights * explainer.fitted, len(own))
    with np.errstate(all="ignore"):
        for _ in range(NEWTON_STEPS if known.any() else 0):
            mean = link.inverse(own[known] + shift)
            gap = totals[known].sum() - weights @ mean
            step = gap / (weights @ link.slope(own[known] + shift, mean))
            shift += np.clip(np.nan_to_num(step), -1, 1) if link.onto else np.nan_to_num(step)
        return link.inverse(effect + shift)


def _quantile_edges(distribution: Distribution, spanning: pd.Index, points: int) -> pd.Index:
    """Quantiles; but the outer bins, which a long tail would make one straight line, are split."""
    picks = np.searchsorted(distribution.numbers, as_numbers(spanning))
    inner = distribution.quantiles(np.array([1, points - 1]) / points)
    tails = picks[(picks < inner[0]) | (picks > inner[1])]
    quantiles = distribution.quantiles(np.linspace(0, 1, max(points - len(tails), 2)))
    return distribution.column.values[
        distribution.present[np.unique([*tails, *quantiles, picks[-1]])]
    ]


def _over_bins(
    explainer: Explainer, name: str, edges: pd.Index, own: Array, scale: str
) -> tuple[Array, int]:
    column, weights = explainer.records.column(name), explainer.records.weights
    numbers = as_numbers(edges)
    bins = np.searchsorted(numbers, column.numbers).clip(1, len(edges) - 1) - 1
    inside = ((column.numbers >= numbers[0]) & (column.numbers <= numbers[-1])).take(column.codes)
    rows = np.flatnonzero(inside & (weights > 0))
    if not len(rows):
        raise GlmpdpError(f"No record has {name!r} within the grid. Pass edges that span the data.")
    bins = bins.take(column.codes[rows])
    low, high = (
        explainer.pricer.predict(rows, {name: Column(edges, bins + k)}, scale) for k in (0, 1)
    )
    effect = _accumulated(bins, weights[rows], high - low, len(edges))
    at_records = np.interp(column.numbers, numbers, effect).take(column.codes[rows])
    return effect + _anchor(own, at_records, weights, rows), int(inside.sum())


def _over_levels(
    explainer: Explainer, name: str, levels: pd.Index, own: Array, scale: str, reorder: bool
) -> tuple[Array, int]:
    """A step between neighbouring levels is averaged over the records of both."""
    records, engine = explainer.records, explainer.pricer
    distribution, count = records.distribution(name), len(levels)
    level = distribution.nearest(levels).take(distribution.column.codes)
    rows = np.flatnonzero((level < count) & (records.weights > 0))
    weights, order = records.weights[rows], np.arange(count)
    if (
        reorder
        and distribution.column.is_text
        and not getattr(records.book.series(name).dtype, "ordered", False)
    ):
        # Alike risks become neighbours, so that no record is moved far from where it could be.
        with np.errstate(invalid="ignore"):
            means = np.bincount(level[rows], weights * own[rows], count) / np.bincount(
                level[rows], weights, count
            )
        order = np.argsort(means, kind="stable")
    rank = np.argsort(order)[level[rows]]
    steps, step_weights, changes = [], [], []
    for move in (1, -1):
        can = (rank + move >= 0) & (rank + move < count)
        if can.any():
            moved = engine.predict(
                rows[can], {name: Column(levels, order[rank[can] + move])}, scale
            )
            steps.append(rank[can] + min(move, 0))
            step_weights.append(weights[can])
            changes.append(move * (moved - own[rows[can]]))
    effect = _accumulated(np.hstack(steps), np.hstack(step_weights), np.hstack(changes), count)
    anchor = _anchor(own, effect[rank], records.weights, rows)
    return effect[np.argsort(order)] + anchor, int((level < count).sum())


def _accumulated(bins: Array, weights: Array, changes: Array, edges: int) -> Array:
    total = np.bincount(bins, weights, edges - 1)
    steps = np.bincount(bins, weights * changes, edges - 1) / np.where(total > 0, total, 1)
    return np.concatenate([[0], np.cumsum(steps)])


def _anchor(own: Array, effect: Array, weights: Array, rows: Array) -> float:
    known = np.isfinite(effect)
    if not known.any():
        return np.nan
    return np.average(own[rows][known] - effect[known], weights=weights[rows][known])
