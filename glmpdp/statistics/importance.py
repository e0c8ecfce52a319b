"""Which features matter: to the fit, to the mean curve, and to individual records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.errors import require_count
from glmpdp.explainer import Explainer
from glmpdp.progress import progress
from glmpdp.results import Result
from glmpdp.statistics.movement import movements
from glmpdp.statistics.scores import Outcomes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Result):
    """Features, the most important first. See `importance`."""

    method: str

    @property
    def title(self) -> str:
        return f"Importance for {self.context.unit}"

    @property
    def notes(self) -> list[str]:
        return [
            self.method,
            "curve, ice: the standard deviation of the PDP, and the mean of those of the ICE "
            "curves, over the feature's values in the book.",
        ]

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None) -> "Figure | Axes":
        """Two panels, or one where there is no permutation importance or just one Axes."""
        from glmpdp.plots.rankings import bars, side_by_side

        table = self.table
        moves = table[["curve", "ice"]].set_axis(["PDP", "ICE curves"], axis=1)
        unit = f"movement in {self.context.unit}"
        if table["permutation"].isna().all() or hasattr(ax, "plot"):
            return bars(moves, unit, ax)  # type: ignore[arg-type]
        shuffled = table[["permutation"]], table["permutation_sd"].fillna(0)
        return side_by_side(
            {"rise in mean deviance when shuffled": shuffled, unit: (moves, None)}, ax
        )


def importance(
    model: Any, features: Sequence[str] | None = None, *, repeats: int = 4, seed: int = 0
) -> Importance:
    """Permutation importance, and the spread of each feature's PDP and ICE curves.

    `permutation` is the rise in mean deviance when the feature is shuffled among all records,
    averaged over `repeats` seeded shuffles; `permutation_sd` is their standard deviation. It is
    NaN where no target or family is known, and the summary says which argument to pass.
    """
    explainer = as_explainer(model)
    require_count("repeats", repeats, 1, 1000)
    require_count("seed", seed, 0)
    names = explainer.selected(features)
    rises = np.full((len(names), repeats), np.nan)
    lacking = (
        "target" if explainer.records.target is None else "" if explainer.model.family else "family"
    )
    method = f"permutation: not computed, for want of a {lacking}. Pass {lacking}= to explain."
    if not lacking:
        rises = _shuffled(explainer, names, repeats, seed)
        method = (
            f"permutation: the rise in mean {explainer.model.family} deviance when the feature is "
            f"shuffled ({repeats} times, seed {seed})."
        )
    found = movements(explainer, names)
    table = pd.DataFrame(
        {
            "permutation": rises.mean(axis=1),
            "permutation_sd": rises.std(axis=1, ddof=1) if repeats > 1 else np.nan,
            "curve": [found[name].curve for name in names],
            "ice": [found[name].ice for name in names],
        },
        index=pd.Index(names, name="feature"),
    )
    table = table.sort_values(["permutation", "ice"], ascending=False, kind="stable")
    return Importance(table, explainer.context, method)


def _shuffled(explainer: Explainer, names: list[str], repeats: int, seed: int) -> np.ndarray:
    records, family = explainer.records, explainer.family("Permutation importance")
    outcomes = Outcomes(explainer, "permutation importance")
    outcomes.require_possible(family)
    before, random = outcomes.losses(family, explainer.fitted), np.random.default_rng(seed)
    rises = np.empty((len(names), repeats))
    for repeat in progress(range(repeats), repeats, "permutation importance"):
        order = random.permutation(len(records))
        for k, name in enumerate(names):
            shuffled = explainer.evaluator.predict(
                replaced={name: records.column(name).take(order)}
            )
            rise = outcomes.losses(family, shuffled) - before
            # A shuffle can make a record that the model cannot price; the others still count.
            known = np.isfinite(rise)
            weight = outcomes.weights.sum(where=known)
            rises[k, repeat] = rise.sum(where=known) / weight if weight else np.nan
    return rises
