"""Partial residuals and binned working residuals (Goldburd et al., CAS Monograph 5)."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.errors import require_level
from glmpdp.evidence import Evidence
from glmpdp.plots.backdrop import Backdrop
from glmpdp.results import Result
from glmpdp.statistics.breakdown import link_curves
from glmpdp.statistics.scales import axis_label, critical
from glmpdp.statistics.segments import segments

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PartialResiduals(Result):
    """What the outcomes say of one feature's shape, on the link scale. See `partial_residuals`.

    Attributes
    ----------
    table : DataFrame
        By bin: `weight`; `effect`, the model's centred term; `working`, the mean working residual;
        `partial`, their sum; and its interval, `lower` and `upper`.
    """

    level: float
    backdrop: Backdrop

    @property
    def title(self) -> str:
        return f"Partial residuals of {self.backdrop.name}: {axis_label(self.context, 'link')}"

    @property
    def notes(self) -> list[str]:
        return ["Where the shape is right, partial follows effect, and working has no pattern."]

    def plot(self, ax: Axes | None = None, *, working: bool = False) -> Axes:
        """Partial residuals about the effect; or, with `working`, the residuals about zero."""
        from glmpdp.plots.curves import actual_and_expected

        table = self.table.set_axis(self.backdrop.points)
        shown = table[["partial", "lower", "upper", "effect"]].sub(
            table["effect"] * working, axis=0
        )
        shown.columns = pd.Index(["actual", "lower", "upper", "expected"])
        names = ("working residual", "zero") if working else ("partial residual", "fitted effect")
        unit = axis_label(self.context, "link")
        return actual_and_expected(shown, {}, self.backdrop, unit, self.level, ax, names=names)


def partial_residuals(
    model: Any, feature: Any, *, bins: Any = 20, level: float = 0.95
) -> PartialResiduals:
    """Working residuals in bins of a column, added to the model's own effect of that column.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`, with outcomes and a family.
    feature
        Any column. One that the model does not use has no effect.
    bins
        Their number, or their edges.
    level
        The confidence level of the interval.

    Returns
    -------
    PartialResiduals

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> fit = smf.ols("true_rate ~ age", gp.datasets.motor(2000)).fit()
    >>> (gp.partial_residuals(fit, "age", bins=3).table.working > 0).tolist()  # a U shape
    [True, False, True]
    """
    explainer = as_explainer(model)
    require_level(level)
    records, link = explainer.records, explainer.pricer.link
    evidence, cut = Evidence(explainer, "partial residuals"), segments(records, feature, bins)
    fit = evidence.likelihood
    fit = replace(fit, link=link, eta=link.forward(fit.mean))
    codes, count = cut.groups.codes, len(cut.groups.values)
    effect = np.zeros(len(records))
    if cut.name in explainer.inputs:
        curve = link_curves(explainer, [cut.name])[0][0]
        effect = np.nan_to_num(curve).take(records.column(cut.name).codes)
    information, totals = np.bincount(codes, fit.information, count), evidence.totals(codes, count)
    used = information > 0
    effect, working, nominal = (
        np.bincount(codes, values, count)[used]
        for values in (
            fit.information * (effect - records.mean(effect)),
            fit.scores,
            evidence.unit_variances(explainer.fitted),
        )
    )
    effect, working = effect / information[used], working / information[used]
    reach = critical(level) * np.sqrt(totals.variance[used] / nominal / information[used])
    middle = effect + working
    columns = {"weight": totals.weight[used], "effect": effect, "working": working}
    columns |= {"partial": middle, "lower": middle - reach, "upper": middle + reach}
    table = pd.DataFrame(columns, cut.groups.values[used].rename(cut.name))
    return PartialResiduals(table, explainer.context, level, cut.backdrop(records, used))
