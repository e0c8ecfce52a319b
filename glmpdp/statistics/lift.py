"""How well predictions rank the records: the quantile plot, the Lorenz curve and Gini."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.errors import require_count
from glmpdp.evidence import Evidence
from glmpdp.results import Result
from glmpdp.statistics.scores import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Result):
    """Actual and expected in bins of equal weight, the lowest predictions first. See `lift`.

    Attributes
    ----------
    table
        By bin: `weight`, `actual` and `expected`.
    gini
        Twice the area between the Lorenz curve of the outcomes and the diagonal.
    normalised_gini
        That over the Gini of a model that knew the outcomes.
    auc
        The area under the ROC curve; NaN unless the outcome is binary.
    lorenz
        Running shares of `weight` and of `actual`.
    """

    gini: float
    normalised_gini: float  # over that of a model that knew the outcomes
    auc: float  # NaN unless the outcome is binary
    lorenz: pd.DataFrame  # running shares of weight and of actual

    @property
    def title(self) -> str:
        return f"Lift: {self.context.unit}"

    @property
    def notes(self) -> list[str]:
        auc = "" if np.isnan(self.auc) else f"; area under the ROC curve {self.auc:.4f}"
        return [f"Gini {self.gini:.4f}, or {self.normalised_gini:.4f} of the most possible{auc}."]

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Figure | Axes:
        """The quantile plot and the Lorenz curve; on a single Axes, the first alone."""
        from glmpdp.plots.calibration import lift_panels, quantile_plot

        unit, order = self.context.unit, "bin of equal weight, by prediction"
        if hasattr(ax, "plot"):
            return quantile_plot(self.table[["actual", "expected"]], order, unit, ax)  # type: ignore[arg-type]
        return lift_panels(self.table, self.lorenz, self.gini, unit, self.context.weight, ax)


def lift(model: Any, *, bins: int = 10) -> Lift:
    """Sort the records by prediction, and set actual against expected in bins of equal weight.

    Records with equal predictions are shared between bins pro rata, so their order cannot matter.
    Controls are no rating factors, and play no part in the sorting.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`, with outcomes.
    bins
        The number of bins.

    Returns
    -------
    Lift

    Examples
    --------
    >>> import glmpdp as gp, pandas as pd
    >>> data = pd.DataFrame({"rate": [1, 1, 3, 3], "claims": [0, 2, 2, 4]})
    >>> gp.lift(gp.explain("rate", data, target="claims"), bins=2).gini
    0.25
    """
    explainer = as_explainer(model)
    require_count("bins", bins, 1, 1000)
    evidence = Evidence(explainer, "lift")
    ranking = Ranking(explainer.price, evidence.weights)
    columns = {
        "weight": evidence.total / bins,
        "actual": ranking.bin_means(evidence.actual, bins),
        "expected": ranking.bin_means(explainer.fitted, bins),
    }
    shares = np.linspace(0, 1, 101)
    running = ranking.totals_at(evidence.actual, shares)
    gini, family = float(ranking.gini(evidence.actual).value), explainer.model.family
    best = Ranking(evidence.actual, evidence.weights).gini(evidence.actual).value
    is_binary = np.isin(evidence.actual, (0, 1)).all() and explainer.records.exposure is None
    is_binary = is_binary if family is None else family.name == "binomial"
    if is_binary:  # of the trials, where a row holds several
        best = 1 - evidence.weights @ evidence.actual / evidence.total
    normalised = gini / best if best > 0 else np.nan
    return Lift(
        pd.DataFrame(columns, index=pd.RangeIndex(1, bins + 1, name="bin")),
        explainer.context,
        gini,
        normalised,
        (1 + normalised) / 2 if is_binary else np.nan,
        pd.DataFrame({"weight": shares, "actual": running / (running[-1] or np.nan)}),
    )
