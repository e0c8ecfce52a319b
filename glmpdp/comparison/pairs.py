"""The interactions that each model has, side by side."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.statistics.interactions import Interactions, interactions

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PairStrengths(Result):
    """Each model's interaction strength by pair, beside whether a formula has the pair."""

    pairs: tuple[tuple[str, str], ...]
    method: str

    @property
    def title(self) -> str:
        return "Interaction strength on each model's link scale"

    def _shown(self) -> pd.DataFrame:
        return self.table.head(15)

    @property
    def notes(self) -> list[str]:
        return [self.method]

    def plot(self, ax: Axes | None = None) -> Axes:
        from glmpdp.plots.rankings import bars

        table = self.table.iloc[:, :-1]
        return bars(
            table[table.max(axis=1) > 0].head(12), "interaction strength on the link scale", ax
        )


def _read(one: Explainer) -> list[str]:
    read = one.used_columns
    return [name for name in one.features if name in read and not one.is_constant(name)]


def pair_strengths(models: dict[str, Explainer]) -> PairStrengths:
    curved = {label: one for label, one in models.items() if _read(one)}
    found: dict[str, Interactions] = {k: interactions(one, _read(one)) for k, one in curved.items()}
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for result in found.values():
        for pair in result.pairs:
            pairs.setdefault(frozenset(pair), pair)
    strengths = {
        label: dict(zip(map(frozenset, result.pairs), result.table["strength"]))
        for label, result in found.items()
    }
    table = pd.DataFrame(
        {label: [values.get(key, 0.0) for key in pairs] for label, values in strengths.items()},
        index=pd.Index([f"{a}:{b}" for a, b in pairs.values()], name="pair"),
    )
    order = np.argsort(-table.max(axis=1).to_numpy(dtype=float), kind="stable")
    formula = next((one for one in curved.values() if one.terms is not None), None)
    shared = [formula is not None and b in formula.partners_of([a]) for a, b in pairs.values()]
    table.insert(table.shape[1], "in_formula", shared, allow_duplicates=True)
    method = " ".join(f"{label}: {result.method}" for label, result in found.items())
    context = replace(next(iter(models.values())).context, label=", ".join(map(str, curved)))
    return PairStrengths(
        table.iloc[order], context, tuple(list(pairs.values())[k] for k in order), method
    )
