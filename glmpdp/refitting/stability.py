"""`stability`: true refits by period or by fold."""

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.binding.home import at_home
from glmpdp.data.column import locate
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array, positions
from glmpdp.errors import GlmpdpError, require_count
from glmpdp.evidence import Evidence
from glmpdp.explainer import Explainer
from glmpdp.plots.backdrop import value_range
from glmpdp.refitting.groups import Refit, by_fold, by_period, period_tests, periods
from glmpdp.refitting.refit import TIGHT, fit_of, obstacle
from glmpdp.results import Result
from glmpdp.statistics import scores
from glmpdp.statistics.effects import stacked
from glmpdp.statistics.partial import supported
from glmpdp.statistics.partial_result import Partial
from glmpdp.statistics.scales import base_point, odds_against
from glmpdp.structure.estimability import null_direction
from glmpdp.structure.links import LOG
from glmpdp.text import labels, listing, show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SIGNIFICANT = 0.01  # for all the features together
STEADY = 0.02  # the spread under which a difference between groups is not material
FURTHEST = np.log(5)  # from the full fit, that one point can count in the spread
FLOOR = 1e-3  # of its in-sample prediction, under which a held-out one is raised
MAX_FOLDS = 100
MOST_LINES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Result):
    """How far each effect moves between refits. See `stability`.

    Attributes
    ----------
    table : DataFrame
        By feature: `spread`, the typical relative gap between a refit's curve and their mean;
        `p_value`, of one effect for all periods; and `stable`.
    curves : DataFrame
        `estimate` by feature, value and group. Under a log link it is a relativity, and otherwise
        the change in the linear predictor, from one base.
    scores : DataFrame
        `deviance` and `gini`, in-sample and cross-validated.
    folds : Series
        Each record's fold.
    """

    curves: pd.DataFrame
    scores: pd.DataFrame
    folds: pd.Series
    by: str | None
    partials: tuple[Partial, ...]  # of the full fit

    @property
    def title(self) -> str:
        refits = "without each fold" if self.by is None else f"on each {self.by}"
        return f"Stability of {self.context.unit}: refits {refits}"

    @property
    def notes(self) -> list[str]:
        (inside, outside), table = self.scores.to_numpy(), self.table
        unstable = table.index[~table["stable"]]
        return [
            *([f"Not stable: {listing(unstable, 10)}."] if len(unstable) else []),
            f"Mean deviance {show(inside[0], 5)} in-sample and {show(outside[0], 5)} "
            f"cross-validated; Gini {inside[1]:.4f} and {outside[1]:.4f}.",
        ]

    def lines(self, name: str) -> dict[str, pd.DataFrame]:
        """One feature's curve for each group."""
        own = self.curves[self.curves.index.get_level_values(0) == name]
        points = next(p for p in self.partials if p.features[0] == name).table.index
        values = own["estimate"].to_numpy().reshape(len(points), -1).T
        groups = labels(own.index.get_level_values(2)[: len(values)])
        return {
            group: pd.DataFrame({"estimate": row}, points) for group, row in zip(groups, values)
        }

    def plot(self, ax: Any = None, *, features: Any = None) -> Figure:
        """Each feature's refits, overlaid on one scale, the least steady first."""
        from glmpdp.plots.curves import curves
        from glmpdp.plots.style import panels

        names = list(self.table.index if features is None else np.atleast_1d(features))
        backdrops = {one.features[0]: one.backdrop() for one in self.partials}
        if not {*names} <= {*backdrops}:
            raise GlmpdpError(f"features must be among {listing(backdrops, 20)}.")
        lines = {n: dict(list(self.lines(n).items())[-MOST_LINES:]) for n in names}
        limits = value_range((t, backdrops[n]) for n in names for t in lines[n].values())
        is_log = self.context.link == "log"
        unit = "relativity" if is_log else f"change on the {self.context.link} scale"

        def draw(name: str, ax: Axes) -> Axes:
            named = {
                f"{self.context.names.get(self.by, self.by) or 'without fold'} {k}": table
                for k, table in lines[name].items()
            }
            return curves(named, backdrops[name], unit, ax, reference=float(is_log), limits=limits)

        return panels([functools.partial(draw, name) for name in names], unit, ax)


def stability(model: Any, by: str | None = None, *, folds: int = 5, seed: int = 0) -> Stability:
    """Refit the model on each period alone, or without each fold, and overlay the curves.

    `partial(..., by="year")` cannot show this: it averages one set of coefficients over each
    year's records.

    Parameters
    ----------
    model
        A statsmodels fit, or an `Explainer` of one. Its own records are used.
    by
        A column such as the year. Dates go by year, and over 20 numbers are cut into five bands.
    folds
        The number of folds for the cross-validated scores, and for the curves with no `by`. A
        cluster stays in one fold.
    seed
        For drawing the folds.

    Returns
    -------
    Stability

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)  # the effect of age differs by sex
    >>> fit = smf.poisson("nclaims ~ age + power", book, exposure=book.expo).fit(disp=0)
    >>> gp.stability(fit, "sex").table.stable.to_dict()
    {'age': False, 'power': True}
    """
    explainer = at_home(as_explainer(model))
    if why := obstacle(explainer):
        raise GlmpdpError(f"stability refits the model, and cannot: {why}. Pass a plain GLM.")
    require_count("folds", folds, 2, MAX_FOLDS)
    require_count("seed", seed, 0)
    evidence = Evidence(explainer, "stability")
    fit = fit_of(evidence, "stability").maximised()
    names = [name for name in explainer.selected(None) if name != by]
    if not names:
        raise GlmpdpError(f"The model has no feature besides {by!r}. Leave by= out.")
    refits, members, held_out = by_fold(evidence, fit, folds, seed, TIGHT if by is None else 1e-4)
    groups, p_values = pd.Index(range(1, folds + 1), name="fold"), dict.fromkeys(names, np.nan)
    if by is not None:
        column = periods(explainer, by)
        groups, refits = column.values.rename(by), by_period(fit, column)
        p_values = period_tests(evidence, fit, column, names)
    whole = supported(explainer, names)
    bases = [
        locate(base_point(explainer, n, p.table.index, None), p.table.index)[0]
        for n, p in zip(names, whole)
    ]
    grids = [Grid.over({name: one.table.index}) for name, one in zip(names, whole)]
    found = [_curves(explainer, refit, grids) for refit in refits]
    weights = np.array([evidence.weights[refit.rows].sum() for refit in refits])
    tables, spreads = {}, []
    for k, one in enumerate(whole):
        values = np.array([curves[k] - curves[k][bases[k]] for curves in found])
        tables[names[k]] = pd.DataFrame(
            np.exp(values.T) if explainer.link == "log" else values.T, one.table.index
        )
        spreads.append(_spread(explainer, values, one.table["share"].to_numpy(), weights))
    table = pd.DataFrame(
        {"spread": spreads, "p_value": pd.Series(p_values)[names].to_numpy()},
        pd.Index(names, name="feature"),
    )
    table["stable"] = ~(
        (table["p_value"] * len(names) < SIGNIFICANT)
        & (table["spread"] > STEADY * odds_against(explainer))
    )
    return Stability(
        table.sort_values(["stable", "spread"], ascending=[True, False], kind="stable"),
        explainer.context,
        _long(stacked(tables), groups),
        _scores(evidence, held_out),
        pd.Series(members + 1, explainer.records.book.index, name="fold"),
        by,
        tuple(whole),
    )


def _curves(explainer: Explainer, refit: Refit, grids: list[Grid]) -> list[Array]:
    """A refit's curves on the link scale, over its own records."""
    glm, training, link = explainer.model.glm, explainer.model.training, explainer.pricer.link
    assert glm is not None and training is not None
    own = replace(glm, params=refit.params, covariance=None, null=null_direction(refit.free))
    engine = explainer.pricer.refitted(own, training.exog @ refit.params)
    rows, found = positions(engine.weighted(refit.rows), len(explainer.records)), []
    for grid in grids:
        # With no partner every record has the same shape, so one stands for all.
        some = rows if explainer.partners_of(grid.columns) else rows[:1]
        is_log = link == LOG and len(some) > 1
        curve = engine.means([grid], "response" if is_log else "link", some)[0].value
        with np.errstate(all="ignore"):
            found.append(np.log(curve) if is_log else curve)
    return found


def _spread(explainer: Explainer, curves: Array, shares: Array, weights: Array) -> float:
    """For groups x points on the link scale, as a share of the mean prediction."""
    weight = np.outer(weights, shares) * np.isfinite(curves)
    link, level = explainer.pricer.link, np.array([explainer.records.mean(explainer.fitted)])
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(curves) * abs(link.slope(link.forward(level), level) / level)
        middle = np.ma.median(np.ma.masked_where(weight == 0, gaps), axis=0).filled(0)
        gaps = (gaps - middle).clip(-FURTHEST, FURTHEST)
        for axis in (1, 0):
            mean = (gaps * weight).sum(axis, keepdims=True) / weight.sum(axis, keepdims=True)
            gaps = gaps - np.nan_to_num(mean)
        return float(np.sqrt((weight * gaps**2).sum() / weight.sum()))


def _long(wide: pd.DataFrame, groups: pd.Index) -> pd.DataFrame:
    index, count = wide.index, len(groups)
    codes = [*(code.repeat(count) for code in index.codes), np.tile(np.arange(count), len(index))]
    names = [*index.names, "group"]
    index = pd.MultiIndex([*index.levels, groups], codes, names=names, verify_integrity=False)
    return pd.DataFrame({"estimate": wide.to_numpy().ravel()}, index)


def _scores(evidence: Evidence, held_out: Array) -> pd.DataFrame:
    """`held_out` is each record's linear predictor from the refit without it."""
    explainer, own = evidence.explainer, evidence.likelihood
    outside = evidence.records.per_exposure(own.link.inverse(held_out))
    if own.family.means[0] == 0:  # a level whose only claims are held out is priced at zero
        outside = np.maximum(outside, FLOOR * explainer.fitted)
    # Controls are no rating factors, and so play no part in the ranking.
    held = explainer.price / np.where(explainer.fitted == 0, 1, explainer.fitted)
    rows = {
        name: (
            scores.deviance(evidence, own.family, values).value,
            scores.gini(evidence, values * held).value,
        )
        for name, values in (("in-sample", explainer.fitted), ("cross-validated", outside))
    }
    return pd.DataFrame(list(rows.values()), list(rows), ["deviance", "gini"])
