"""One record's prediction under several models, feature by feature."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.errors import GlmpdpError
from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.statistics.breakdown import Breakdown
from glmpdp.text import show

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Result):
    """By feature, the record's `value` and each model's link-scale part; then its prediction."""

    row: Any
    records: Mapping[str, pd.DataFrame]  # each model's `Breakdown.record`
    links: Mapping[str, str]

    @property
    def title(self) -> str:
        return f"Breakdown of record {self.row}: {self.context.unit}"

    def _shown(self) -> pd.DataFrame:
        table = self.table
        table.isetitem(0, ["" if value is None else show(value) for value in table.iloc[:, 0]])
        return table

    def plot(self, ax: Any = None) -> Figure:
        """Each model's waterfall, on one scale."""
        from glmpdp.plots.prices import waterfalls

        return waterfalls(self.records, self.context.unit, self.links, ax)


def policy(models: Mapping[str, Explainer], found: Mapping[str, Breakdown], row: Any) -> Policy:
    if not found:
        raise GlmpdpError("Columns of rates have no features, and so no breakdown.")
    records = {label: one.record(row) for label, one in found.items()}
    values = {n: v for one in records.values() for n, v in one["value"].iloc[1:-1].items()}
    index = pd.Index(["base", *values, "remainder", "prediction"], name="feature")
    table = pd.DataFrame({"value": np.array([None, *values.values(), None, None], object)}, index)
    for label, one in records.items():
        parts = one["part"].iloc[1:-1].reindex(list(values), fill_value=0.0)
        column = [one["part"].iloc[0], *parts, one["part"].iloc[-1], one["running"].iloc[-1]]
        table.insert(table.shape[1], label, column, allow_duplicates=True)
    context = replace(next(iter(models.values())).context, label=", ".join(map(str, found)))
    return Policy(table, context, row, records, {label: models[label].link for label in found})
