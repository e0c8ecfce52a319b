"""Partial dependence: the weighted mean of the records' ICE curves (Friedman 2001)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data import density
from glmpdp.data.bins import grouped
from glmpdp.data.column import locate
from glmpdp.data.distribution import heaviest
from glmpdp.data.grid import MAX_POINTS, Grid, require_cells
from glmpdp.data.rows import ALL, Array, Rows
from glmpdp.engines.base import Mean
from glmpdp.errors import GlmpdpError, did_you_mean, require_count, require_level, unwarned
from glmpdp.explainer import Explainer
from glmpdp.plots.backdrop import Backdrop, histogram
from glmpdp.results import Deferred
from glmpdp.statistics import scales
from glmpdp.statistics.partial_result import Partial
from glmpdp.statistics.steps import step_tables
from glmpdp.statistics.unpriced import warn_of_unpriced
from glmpdp.thresholds import DEFAULT, Thresholds

MAX_GROUPS = 1000


def partial(
    model: Any,
    feature: Any,
    *,
    by: str | None = None,
    grid: Any = None,
    points: int = 50,
    scale: str = "response",
    base: Any = None,
    level: float = 0.95,
) -> Partial:
    """Partial dependence over all records: PDP(g) = sum_i w_i f(g, x_i) / sum_i w_i.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.
    feature
        A raw column name, or a pair as `("a", "b")` or `"a:b"`.
    by
        A column whose groups of real records each get a curve, all from the same coefficients.
        Numbers with more than 20 distinct values are cut into five bands. To see whether an effect
        holds over time, use `stability`.
    grid
        The values of the feature; for a pair, a dict. By default every level, or observed values
        that span the range.
    points
        The most values of a number on a default grid.
    scale
        "response"; "link", the mean of the linear predictor; or "relativity", the response curve
        over its value at the base.
    base
        The value that a relativity divides by. By default the formula's reference level, or else
        the grid value with most weight in the training records.
    level
        The confidence level of the intervals.

    Returns
    -------
    Partial

    Examples
    --------
    >>> import glmpdp as gp, pandas as pd
    >>> data = pd.DataFrame({"m": [5, 10, 20], "u": [0, 1, 1]})
    >>> model = gp.explain(lambda d: d.m * d.u, data)
    >>> gp.partial(model, "m", grid=[3, 6]).table.estimate.tolist()
    [2.0, 4.0]
    """
    explainer = as_explainer(model)
    axes = make_axes(explainer, _names(explainer, feature), grid, points)
    if base is not None and scale != "relativity":
        raise GlmpdpError(
            'base= is the value that a relativity divides by. Add scale="relativity".'
        )
    if by is not None:
        return _by_group(explainer, axes, by, scale, base, level)
    return partials(explainer, [axes], scale, [base], level)[0]


def _names(explainer: Explainer, feature: Any) -> list[str]:
    if isinstance(feature, str) and feature not in explainer.inputs and ":" in feature:
        cuts = [k for k, letter in enumerate(feature) if letter == ":"]
        pairs = [(feature[:k].strip(), feature[k + 1 :].strip()) for k in cuts]
        feature = max(pairs, key=lambda pair: sum(name in explainer.inputs for name in pair))
    names = list(feature) if isinstance(feature, tuple | list) else [feature]
    if len(names) not in (1, 2) or (len(names) == 2 and names[0] == names[1]):
        raise GlmpdpError(
            f"Name one feature or two different ones, not {names}. For many: effects."
        )
    return [explainer.feature(name) for name in names]


def make_axes(
    explainer: Explainer, names: Sequence[str], grid: Any, points: int
) -> dict[str, pd.Index]:
    require_count("points", points, 2, MAX_POINTS)
    if grid is not None and not isinstance(grid, Mapping):
        if len(names) > 1:
            raise GlmpdpError(
                f"For a pair, grid must be a dict, as in grid={{{names[0]!r}: [...]}}."
            )
        grid = {names[0]: grid}
    for name in grid or ():
        if name not in names:
            raise GlmpdpError(f"grid has values for {name!r}. {did_you_mean(name, names)}")
    return {name: explainer.points(name, (grid or {}).get(name), points) for name in names}


def partials(
    explainer: Explainer,
    all_axes: Sequence[dict[str, pd.Index]],
    scale: str = "response",
    bases: Sequence[Any] | None = None,
    level: float = 0.95,
    limits: Thresholds = DEFAULT,
    means: Sequence[Mean] | None = None,
) -> list[Partial]:
    """Several curves in one pass over the records, or from `means` that are already known."""
    require_level(level)
    grids = [Grid.over(axes) for axes in all_axes]
    if means is None:
        means = explainer.pricer.means(grids, scales.computed_on(scale), gradient=True)
    found = []
    divisors: dict[tuple[str, ...], Mean] = {}
    steps = Deferred(lambda: step_tables(explainer, all_axes, scale, divisors, level))
    for axes, grid, mean, base in zip(all_axes, grids, means, bases or [None] * len(grids)):
        warn_of_unpriced(explainer, grid, mean, scale)
        share, thin = _density(explainer, axes, limits)
        if scale == "relativity":
            base = _base(explainer, axes, np.where(np.isfinite(mean.value), share, np.nan), base)
            divisors[tuple(axes)] = _at_base(explainer, axes, mean, base)
            mean = scales.relative(mean, divisors[tuple(axes)])
        columns = {**scales.bands(explainer, mean, scale, level), "share": share, "thin": thin}
        table = pd.DataFrame(columns, index=_index(list(axes.values())))
        result = _result(explainer, axes, table, scale, base, level, limits)
        found.append(replace(result, _steps=steps) if len(axes) == 1 else result)
    return found


def _index(axes: list[pd.Index]) -> pd.Index:
    if len(axes) == 1:
        return axes[0]
    # Built from codes, since from_product would sort the levels.
    codes = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
    return pd.MultiIndex(axes, codes, names=[axis.name for axis in axes])


def _density(
    explainer: Explainer, axes: dict[str, pd.Index], limits: Thresholds
) -> tuple[Array, Array]:
    """Each point's share of the weight, and whether it is thin."""
    records = explainer.records
    distributions = [records.distribution(name) for name in axes]
    thin = [
        density.thin_points(s, points, limits) for s, points in zip(distributions, axes.values())
    ]
    if len(axes) == 1:
        return distributions[0].shares(*axes.values()), thin[0]
    rows, columns = (
        s.nearest(p).take(s.column.codes) for s, p in zip(distributions, axes.values())
    )
    shape = len(thin[0]) + 1, len(thin[1]) + 1
    cells = np.bincount(rows * shape[1] + columns, records.weights, shape[0] * shape[1])
    share = cells.reshape(shape)[:-1, :-1] / distributions[0].total
    return share.ravel(), (thin[0][:, None] | thin[1] | (share == 0)).ravel()


def _base(explainer: Explainer, axes: dict[str, pd.Index], share: Array, base: Any) -> Any:
    """The base value; for a pair, a tuple. `share` is NaN where there is no price."""
    usual = [scales.base_point(explainer, n, points, None) for n, points in axes.items()]
    at = [locate(point, points)[0] for point, points in zip(usual, axes.values())]
    heavy = tuple(point.tolist()[0] for point in usual)
    lacks_price = min(at) >= 0 and np.isnan(share.reshape([*map(len, axes.values())])[tuple(at)])
    if lacks_price:
        heavy = pd.MultiIndex.from_product(axes.values())[heaviest(np.nan_to_num(share))]
    if len(axes) == 1:
        name, points = next(iter(axes.items()))
        return (
            heavy[0]
            if base is None
            else scales.base_point(explainer, name, points, base).tolist()[0]
        )
    if base is None or isinstance(base, Mapping):
        base = tuple((base or {}).get(name, value) for name, value in zip(axes, heavy))
    if not isinstance(base, tuple | list) or len(base) != 2:
        raise GlmpdpError(f"For a pair, base must be two values or a dict, not {base!r}.")
    return tuple(
        scales.base_point(explainer, n, axes[n], v).tolist()[0] for n, v in zip(axes, base)
    )


def _at_base(
    explainer: Explainer, axes: dict[str, pd.Index], mean: Mean, base: Any, rows: Rows = ALL
) -> Mean:
    point = {n: explainer.points(n, [v]) for n, v in zip(axes, base if len(axes) > 1 else [base])}
    found = [locate(point[n], axes[n])[0] for n in axes]
    if min(found) >= 0:
        return scales.at(mean, int(np.ravel_multi_index(found, [len(a) for a in axes.values()])))
    return explainer.pricer.means([Grid.over(point)], "response", rows, gradient=True)[0]


def _by_group(
    explainer: Explainer, axes: dict[str, pd.Index], by: str, scale: str, base: Any, level: float
) -> Partial:
    records = explainer.records
    if len(axes) > 1 or not isinstance(by, str | int) or by in axes:
        raise GlmpdpError("by= takes the name of one other column, and goes with one feature.")
    require_level(level)
    (name, points), distribution = next(iter(axes.items())), records.distribution(by)
    bands = grouped(distribution, 20 if len(distribution.column.values) <= 20 else 5)
    used = np.flatnonzero(np.bincount(bands.codes, records.weights))
    if len(used) > MAX_GROUPS:
        raise GlmpdpError(
            f"by={by!r} has {len(used):,} groups; the limit is {MAX_GROUPS:,}. Merge some."
        )
    require_cells(len(used) * len(points))
    groups, grid = [np.flatnonzero(bands.codes == code) for code in used], Grid.over(axes)
    if scale == "relativity":
        base = scales.base_point(explainer, name, points, base).tolist()[0]
    parts = []
    for rows in groups:
        mean = explainer.pricer.means([grid], scales.computed_on(scale), rows, gradient=True)[0]
        warn_of_unpriced(explainer, grid, mean, scale, rows)
        if scale == "relativity":
            mean = scales.relative(mean, _at_base(explainer, axes, mean, base, rows))
        own = records.spread(records.column(name), rows)
        share = own.shares(points) * own.total / distribution.total
        thin = density.thin_points(own, points, DEFAULT, records.distribution(name))
        parts.append({**scales.bands(explainer, mean, scale, level), "share": share, "thin": thin})
    columns = {key: np.column_stack([part[key] for part in parts]).ravel() for key in parts[0]}
    table = pd.DataFrame(columns, index=_index([points, bands.values[used].rename(by)]))
    return _result(explainer, axes, table, scale, base, level, DEFAULT, by, groups)


def _result(
    explainer: Explainer,
    axes: dict[str, pd.Index],
    table: pd.DataFrame,
    scale: str,
    base: Any,
    level: float,
    limits: Thresholds,
    by: str | None = None,
    groups: Sequence[Rows] = (ALL,),
) -> Partial:
    distributions = [explainer.records.distribution(name) for name in axes]
    name, points = next(iter(axes.items()))

    def support() -> pd.DataFrame:
        if len(axes) > 1:
            return explainer.support.two_way(axes).set_axis(table.index)
        return explainer.support.one_way(name, points, groups).set_axis(table.index)

    return Partial(
        table,
        explainer.context,
        features=tuple(axes),
        by=by,
        scale=scale,
        base=base,
        level=level,
        levelled=tuple(map(density.has_levels, distributions)) + (True,) * (by is not None),
        limits=limits,
        _support=Deferred(support),
        _ends=Deferred(lambda: density.ends(distributions[0], points, limits)),
        _histograms=Deferred(lambda: [histogram(distribution) for distribution in distributions]),
    )


def supported(explainer: Explainer, names: Sequence[str]) -> list[Partial]:
    """Flat curves: only the default grids, and the data behind them, for others to draw on."""
    axes = [{name: explainer.points(name)} for name in names]
    flat = [Mean(np.full(len(one[name]), explainer.fitted[0])) for one, name in zip(axes, names)]
    with unwarned():
        return [replace(one, _steps=None) for one in partials(explainer, axes, means=flat)]


def backdrops(explainer: Explainer, names: Sequence[str]) -> dict[str, Backdrop]:
    return {name: one.backdrop() for name, one in zip(names, supported(explainer, names))}
