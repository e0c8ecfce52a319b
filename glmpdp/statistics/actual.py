"""Actual against expected, by any column."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.bins import grouped
from glmpdp.data.column import Column, as_numbers, locate
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, require_count, require_level
from glmpdp.explainer import Explainer
from glmpdp.plots.backdrop import Backdrop
from glmpdp.results import Deferred, Result
from glmpdp.statistics.ale import ale
from glmpdp.statistics.dispersion import Fit
from glmpdp.statistics.partial import partial
from glmpdp.statistics.scales import critical

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEW = 50  # records; smaller groups are pooled, unless the whole book is small


@dataclass(frozen=True, eq=False, repr=False)
class ActualVsExpected(Result):
    """Actual and expected by bin or level. See `actual_vs_expected`."""

    level: float
    ordered: bool  # whether the rows are bins of a number
    backdrop: Backdrop
    _curves: dict[str, Deferred[Array]]

    @property
    def title(self) -> str:
        return f"Actual against expected by {self.backdrop.name}: {self.context.unit}"

    @property
    def misses(self) -> int:
        """In how many rows expected lies outside the interval of actual."""
        table = self.table
        return int((~table["expected"].between(table["lower"], table["upper"])).sum())

    @property
    def notes(self) -> list[str]:
        return [
            f"ratio is actual / expected. lower and upper are a {self.level * 100:g}% interval for "
            f"actual; expected lies outside it in {self.misses} of {len(self.table)} rows."
        ]

    def plot(self, ax: "Axes | None" = None, *, pdp: bool = False, ale: bool = False) -> "Axes":
        """Actual with intervals and expected, over the weight; and on request the PDP and ALE."""
        from glmpdp.plots.curves import actual_and_expected

        if (pdp or ale) and not self._curves:
            raise GlmpdpError(
                f"{self.backdrop.name!r} is not a feature of the model, so it has no PDP or ALE."
            )
        lines = {"expected": self.table["expected"].to_numpy()}
        lines |= {
            name: self._curves[name]() for name, wanted in (("PDP", pdp), ("ALE", ale)) if wanted
        }
        return actual_and_expected(
            self.table, lines, self.backdrop, self.context.unit, self.level, self.ordered, ax
        )


def actual_vs_expected(
    model: Any, feature: str, *, bins: int = 20, level: float = 0.95
) -> ActualVsExpected:
    """Mean outcome and mean prediction within each level, or bin of equal weight, of a column.

    The column need not be in the model. Levels and bins of fewer than 50 records are pooled.
    `lower` and `upper` bound `actual`, from the family's variance and the model's dispersion.
    """
    explainer = as_explainer(model)
    require_count("bins", bins, 1, 1000)
    require_level(level)
    records = explainer.records
    actual, weights = records.observed("actual against expected")
    least = min(FEW, len(records) // 20)
    groups = grouped(records.distribution(feature), bins, least)
    codes = groups.codes.astype(np.intp)
    weight = np.bincount(codes, weights, len(groups.values))
    used = weight > 0

    def mean(values: Array) -> Array:
        return np.bincount(codes, weights * values, len(weight))[used] / weight[used]

    observed, expected = mean(actual), mean(explainer.fitted)
    variance = mean(weights * _variances(explainer, actual, codes, used, observed)) / weight[used]
    lower, upper = _interval(explainer, observed, expected, variance, level)
    count = np.bincount(codes, minlength=len(weight))[used]
    with np.errstate(all="ignore"):
        columns = {"weight": weight[used], "actual": observed, "expected": expected}
        columns |= {"ratio": observed / expected, "lower": lower, "upper": upper, "records": count}
    table = pd.DataFrame(columns, index=groups.values[used].rename(feature))
    shares = weight[used] / weight.sum()
    thin = (count < least) | (shares < 0.02 / len(shares))
    backdrop = Backdrop(
        str(feature), table.index, True, shares, thin, thin & False, None, records.weight_name
    )
    curves = {}
    if feature in explainer.inputs and not explainer.is_constant(feature):
        column = records.column(feature)
        curves = {
            "PDP": Deferred(lambda: mean(_at_records(column, partial(explainer, feature).table))),
            "ALE": Deferred(lambda: mean(_at_records(column, ale(explainer, feature).table))),
        }
    return ActualVsExpected(
        table, explainer.context, level, not records.column(feature).categorical, backdrop, curves
    )


def _at_records(column: Column, curve: pd.DataFrame) -> Array:
    """A curve at each record's own value."""
    estimate = curve["estimate"]
    values = np.append(estimate, np.nan)[locate(column.values, curve.index)]
    if not column.categorical:
        real = estimate[estimate.index.notna()]
        between = np.interp(column.numbers, as_numbers(real.index), real)
        values = np.where(column.missing, values, between)
    return values.take(column.codes)


def _variances(
    explainer: Explainer, actual: Array, codes: Array, used: Array, observed: Array
) -> Array:
    """Of each record's outcome, in the unit; as observed, where there is no family."""
    records = explainer.records
    if explainer.model.family is None:
        return (actual - observed[(np.cumsum(used) - 1).clip(0)[codes]]) ** 2
    fit = Fit.of(explainer, "actual against expected")
    with np.errstate(all="ignore"):
        variance = fit.family.variance(fit.mean) / (fit.prior * fit.frequency)
    variance = np.where(fit.frequency > 0, variance, 0.0)
    if explainer.models_totals:
        variance = records.per_exposure(records.per_exposure(variance))
    if fit.family.has_unit_dispersion:
        return variance * fit.assumed(explainer)
    # Matched to the spread of weighted totals. Pearson's estimate would be decided by the large
    # claims of a few policies with a day's exposure.
    squares = np.where(fit.frequency > 0, (actual - explainer.fitted) ** 2, 0.0)
    weights = records.weights**2 / np.where(fit.frequency > 0, fit.frequency, 1)
    return variance * (weights @ squares) / (records.weights**2 @ variance)


def _interval(
    explainer: Explainer, actual: Array, expected: Array, variance: Array, level: float
) -> tuple[Array, Array]:
    from scipy.special import gammaincinv

    family, z = explainer.model.family, critical(level)
    with np.errstate(all="ignore"):
        if family is None or family.name == "gaussian":
            return actual - z * np.sqrt(variance), actual + z * np.sqrt(variance)
        if family.name == "binomial":  # Wilson's interval
            pull = z**2 * variance / (expected * (1 - expected))
            half = np.sqrt(pull * actual * (1 - actual) + pull**2 / 4)
            return (actual + pull / 2 - half) / (1 + pull), (actual + pull / 2 + half) / (1 + pull)
        # Garwood's interval, exact for Poisson counts, counting claims of the implied size.
        claim = variance / expected
        count = actual / claim
        lower = np.where(count > 0, gammaincinv(count, (1 - level) / 2), 0.0)
        return claim * lower, claim * gammaincinv(count + 1, (1 + level) / 2)
