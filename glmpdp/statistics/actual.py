"""Actual against expected, by any column."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.column import locate
from glmpdp.data.grid import require_cells
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, require_level
from glmpdp.evidence import Evidence
from glmpdp.plots.backdrop import Backdrop
from glmpdp.results import Deferred, Result
from glmpdp.statistics.ale import ale
from glmpdp.statistics.partial import partial
from glmpdp.statistics.partial_result import Partial
from glmpdp.statistics.scales import critical
from glmpdp.statistics.segments import Segments, segments
from glmpdp.structure.families import Family
from glmpdp.text import labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from glmpdp.plots.curves import Effect

GROUPS = 4  # bins of a number that is the second of a pair
MOST_LINES = 8


@dataclass(frozen=True, eq=False, repr=False)
class ActualVsExpected(Result):
    """Actual and expected by bin or level. See `actual_vs_expected`.

    Attributes
    ----------
    table : DataFrame
        `weight`, `actual`, `expected`, `ratio`, `lower`, `upper` and `records`.
    misses : int
        In how many rows expected lies outside the interval of actual.
    """

    level: float
    backdrop: Backdrop
    _bins: pd.Index  # of the first column, one for each point of the backdrop
    _curves: dict[str, Deferred[Any]]

    @property
    def title(self) -> str:
        by = " and ".join(map(str, self.table.index.names))
        return f"Actual against expected by {by}: {self.context.unit}"

    @property
    def misses(self) -> int:
        table = self.table
        return int((~table["expected"].between(table["lower"], table["upper"])).sum())

    @property
    def notes(self) -> list[str]:
        return [
            f"ratio is actual / expected. lower and upper are a {self.level * 100:g}% interval for "
            f"actual; expected lies outside it in {self.misses} of {len(self.table)} rows."
        ]

    @property
    def placed(self) -> pd.DataFrame:
        """The figures that a plot draws, by where each bin lies."""
        return self.table[["actual", "lower", "upper", "expected"]].set_axis(self.backdrop.points)

    def effect(self, curve: Any) -> Effect:
        """A PDP or an ALE curve, ready to be drawn over these bins."""
        from glmpdp.plots.curves import Effect

        is_pdp = isinstance(curve, Partial)
        table = curve.table.assign(far=curve.extrapolated if is_pdp else False)
        if self.backdrop.levelled:
            at = locate(self.backdrop.points, table.index)
            table = table.iloc[at].set_axis(self.backdrop.points)
            table.loc[at < 0, table.columns.difference(["thin", "far"])] = np.nan
        return Effect(
            table.drop(columns="far"), table["far"].to_numpy(), curve.steps if is_pdp else None
        )

    def plot(
        self, ax: Axes | None = None, *, pdp: bool = False, ale: bool = False, tails: bool = False
    ) -> Axes:
        """Actual with intervals and expected, over the weight; on request the PDP and the ALE.

        For two columns, actual over expected, with a line for each group of the second.
        """
        from glmpdp.plots.curves import actual_and_expected

        backdrop = self.backdrop.showing(tails)
        if (pdp or ale) and not self._curves:
            raise GlmpdpError(
                f"{backdrop.name!r} is not a feature of the model, or not alone, so it has no "
                "PDP or ALE."
            )
        if self.table.index.nlevels > 1:
            return self._plot_ratios(backdrop, ax)
        wanted = [name for name, asked in (("PDP", pdp), ("ALE", ale)) if asked]
        effects = {name: self.effect(self._curves[name]()) for name in wanted}
        return actual_and_expected(
            self.placed, effects, backdrop, self.context.unit, self.level, ax
        )

    def _plot_ratios(self, backdrop: Backdrop, ax: Axes | None) -> Axes:
        from glmpdp.plots.curves import curves

        table, codes = self.table, self.table.index.codes[1]
        heaviest = np.sort(np.argsort(-np.bincount(codes, table["weight"]))[:MOST_LINES])
        groups, lines = table.index.levels[1], {}
        for code, label in zip(heaviest, labels(groups[heaviest])):
            part = table[codes == code].droplevel(1)
            ratios = part[["actual", "lower", "upper"]].div(part["expected"], axis=0).to_numpy()
            at = locate(self._bins, part.index)
            ratios = np.vstack([ratios, np.full(3, np.nan)])[at]
            lines[label] = pd.DataFrame(ratios, backdrop.points, ["estimate", "lower", "upper"])
        title = f"{groups.name}" + f" ({MOST_LINES} largest)" * (len(groups) > MOST_LINES)
        return curves(lines, backdrop, "actual / expected", ax, self.level, 1.0, title=title)


def actual_vs_expected(
    model: Any, feature: Any, *, by: Any = None, bins: Any = 20, level: float = 0.95
) -> ActualVsExpected:
    """Mean outcome and mean prediction within each level or bin of a column.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`, with outcomes.
    feature
        Any column, in the model or not; a Series; or a pair, as `("a", "b")` or `"a:b"`.
    by
        A second column or Series. It is the same as a pair.
    bins
        The number of bins of about equal weight, with round edges; levels and bins of fewer than
        50 records are then pooled. Or your own edges, closed on the right; or a dict by column.
    level
        The confidence level of `lower` and `upper`, which bound `actual`. They allow for
        overdispersion and clusters, and on a holdout for the error in expected.

    Returns
    -------
    ActualVsExpected

    Examples
    --------
    >>> import glmpdp as gp
    >>> model = gp.explain("true_rate", gp.datasets.motor(9000), exposure="expo", target="nclaims")
    >>> gp.actual_vs_expected(model, "age", bins=[17, 40, 90]).table.ratio.round(1).tolist()
    [1.0, 0.9]
    """
    explainer = as_explainer(model)
    require_level(level)
    evidence, records = Evidence(explainer, "actual against expected"), explainer.records
    if isinstance(feature, str) and feature not in records.book and ":" in feature:
        feature = tuple(map(str.strip, feature.split(":", 1)))
    given = [*feature] if isinstance(feature, tuple | list) else [feature]
    given += [] if by is None else [by]
    if len(given) not in (1, 2):
        raise GlmpdpError("Name one column, a pair, or one column and by=.")
    counts = (
        [bins, GROUPS]
        if not isinstance(bins, Mapping)
        else [bins.get(getattr(one, "name", one), usual) for one, usual in zip(given, (20, GROUPS))]
    )
    cuts = [segments(records, one, count) for one, count in zip(given, counts)]
    table, first = tabulated(evidence, cuts, level), cuts[0]
    used = np.bincount(first.groups.codes, evidence.weights, len(first.groups.values)) > 0
    curves: dict[str, Deferred[Any]] = {}
    name = first.name
    if len(cuts) == 1 and name in explainer.inputs and not explainer.is_constant(name):
        curves = {
            "PDP": Deferred(lambda: partial(explainer, name, level=level)),
            "ALE": Deferred(lambda: ale(explainer, name)),
        }
    backdrop = first.backdrop(records, used)
    return ActualVsExpected(
        table, explainer.context, level, backdrop, first.groups.values[used], curves
    )


def tabulated(evidence: Evidence, cuts: list[Segments], level: float) -> pd.DataFrame:
    shape = [len(one.groups.values) for one in cuts]
    count = int(np.prod(shape))
    require_cells(count)
    codes = np.ravel_multi_index([one.groups.codes for one in cuts], shape)
    totals = evidence.totals(codes, count)
    used = np.flatnonzero(totals.weight > 0)
    weight = totals.weight[used]
    actual, expected = totals.actual[used] / weight, totals.expected[used] / weight
    variance = (totals.variance + evidence.estimation_variance(codes, count))[used] / weight**2
    lower, upper = _interval(evidence.explainer.model.family, actual, expected, variance, level)
    records = np.bincount(codes, evidence.records.frequency, count)[used].round().astype(int)
    with np.errstate(all="ignore"):
        columns = {"weight": weight, "actual": actual, "expected": expected}
        columns |= {"ratio": actual / expected, "lower": lower, "upper": upper, "records": records}
    axes = [one.groups.values.rename(one.name) for one in cuts]
    if len(cuts) == 1:
        return pd.DataFrame(columns, axes[0][used])
    names = [axis.name for axis in axes]
    return pd.DataFrame(
        columns,
        pd.MultiIndex(axes, np.unravel_index(used, shape), names=names, verify_integrity=False),
    )


def _interval(
    family: Family | None, actual: Array, expected: Array, variance: Array, level: float
) -> tuple[Array, Array]:
    from scipy.special import gammaincinv

    z = critical(level)
    with np.errstate(all="ignore"):
        normal = actual - z * np.sqrt(variance), actual + z * np.sqrt(variance)
        if family is None or family.name == "gaussian":
            return normal
        if family.name == "binomial":  # Wilson's interval
            pull = z**2 * variance / (expected * (1 - expected))
            half = np.sqrt(pull * actual * (1 - actual) + pull**2 / 4)
            return (actual + pull / 2 - half) / (1 + pull), (actual + pull / 2 + half) / (1 + pull)
        # Garwood's interval, exact for Poisson counts, counting claims of the implied size.
        claim = variance / expected
        count = actual / claim
        lower = np.where(count > 0, gammaincinv(count, (1 - level) / 2), 0.0)
        upper = gammaincinv(count + 1, (1 + level) / 2)
    is_odd = ~(count >= 0) | ~(claim > 0)  # recoveries outweigh the claims, say
    return np.where(is_odd, normal[0], claim * lower), np.where(is_odd, normal[1], claim * upper)
