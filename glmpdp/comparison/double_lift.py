"""Where two models disagree most, which one do the outcomes follow?"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glmpdp.evidence import Evidence
from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.statistics.scores import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class DoubleLift(Result):
    """Actual and two models' expected, in bins of equal weight by the ratio of the models."""

    order: str

    @property
    def title(self) -> str:
        return f"Double lift: {self.context.unit}"

    @property
    def notes(self) -> list[str]:
        errors = self.table.iloc[:, 2:].sub(self.table.iloc[:, 1], axis=0).abs().mean()
        missed = " and ".join(f"{name} by {error:.3g}" for name, error in errors.items())
        return [
            f"Bins are in order of {self.order}. On average a bin's actual is missed by {missed}."
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        from glmpdp.plots.calibration import quantile_plot

        order = f"bin of equal weight, by {self.order}"
        return quantile_plot(self.table.iloc[:, 1:], order, self.context.unit, ax)


def double_lift(first: Explainer, second: Explainer, bins: int) -> DoubleLift:
    evidence = Evidence(first, "double lift")
    positive = first.fitted.min() > 0
    key = second.fitted / first.fitted if positive else second.fitted - first.fitted
    ranking = Ranking(key, evidence.weights)
    means = [
        ranking.bin_means(values, bins) for values in (evidence.actual, first.fitted, second.fitted)
    ]
    names = [
        f"{m.label} model" if m.label in ("weight", "actual") else m.label for m in (first, second)
    ]
    table = pd.DataFrame(
        np.column_stack([np.full(bins, evidence.total / bins), *means]),
        index=pd.RangeIndex(1, bins + 1, name="bin"),
        columns=["weight", "actual", *names],
    )
    context = replace(first.context, label=f"{first.label}, {second.label}")
    return DoubleLift(table, context, f"{second.label} {'/' if positive else '-'} {first.label}")
