"""How well predictions rank the records: the quantile plot, the Lorenz curve and Gini."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.errors import require_count
from glmpdp.results import Result
from glmpdp.statistics.scores import Outcomes, Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Result):
    """Actual and expected in bins of equal weight, the lowest predictions first. See `lift`."""

    gini: float
    lorenz: pd.DataFrame  # running shares of weight and of actual

    @property
    def title(self) -> str:
        return f"Lift: {self.context.unit}"

    @property
    def notes(self) -> list[str]:
        return [f"Gini {self.gini:.4f}."]

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None) -> "Figure | Axes":
        """The quantile plot and the Lorenz curve; on a single Axes, the first alone."""
        from glmpdp.plots.calibration import lift_panels, quantile_plot

        unit, order = self.context.unit, "bin of equal weight, by prediction"
        if hasattr(ax, "plot"):
            return quantile_plot(self.table[["actual", "expected"]], order, unit, ax)  # type: ignore[arg-type]
        return lift_panels(self.table, self.lorenz, self.gini, unit, self.context.weight_name, ax)


def lift(model: Any, *, bins: int = 10) -> Lift:
    """Sort the records by prediction, and set actual against expected in bins of equal weight.

    Gini is twice the area between the Lorenz curve of the outcomes and the diagonal. Records with
    equal predictions are shared between bins pro rata, so that their order cannot matter.
    """
    explainer = as_explainer(model)
    require_count("bins", bins, 1, 1000)
    outcomes = Outcomes(explainer, "lift")
    ranking = Ranking(explainer.fitted, outcomes.weights)
    columns = {
        "weight": outcomes.total / bins,
        "actual": ranking.bin_means(outcomes.actual, bins),
        "expected": ranking.bin_means(explainer.fitted, bins),
    }
    shares = np.linspace(0, 1, 101)
    running = ranking.totals_at(outcomes.actual, shares)
    return Lift(
        pd.DataFrame(columns, index=pd.RangeIndex(1, bins + 1, name="bin")),
        explainer.context,
        float(ranking.gini(outcomes.actual).value),
        pd.DataFrame({"weight": shares, "actual": running / (running[-1] or np.nan)}),
    )
