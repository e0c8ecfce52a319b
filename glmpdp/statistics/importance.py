"""Which features matter: to the fit, to the mean curve, and to individual records."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.column import combine, holders
from glmpdp.data.rows import Array
from glmpdp.errors import require_count
from glmpdp.evidence import Evidence
from glmpdp.explainer import Explainer
from glmpdp.progress import progress
from glmpdp.results import Result
from glmpdp.statistics.movement import movements

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


EXACT_VALUES = 100  # of a feature of rating cells, up to which every value is tried


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Result):
    """Features, the most important first. See `importance`.

    Attributes
    ----------
    table
        By feature: `permutation`, the rise in mean deviance when it is shuffled; `permutation_sd`,
        over the shuffles; `curve`, the standard deviation of its PDP; and `ice`, the mean of those
        of its ICE curves.
    """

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

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Figure | Axes:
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
    model: Any, features: Sequence[Any] | None = None, *, repeats: int = 4, seed: int = 0
) -> Importance:
    """Permutation importance, and the spread of each feature's PDP and ICE curves.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`. Without a target or a family, `permutation` is NaN.
    features
        Column names. By default every feature that varies. A tuple in the list is a group, which is
        shuffled as one.
    repeats
        The number of shuffles. Rating cells get the exact mean over their policies' shuffles.
    seed
        For the shuffles.

    Returns
    -------
    Importance

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)
    >>> fit = smf.poisson("nclaims ~ age + zone", book, exposure=book.expo).fit(disp=0)
    >>> list(gp.importance(fit).table.index)
    ['zone', 'age']
    """
    explainer = as_explainer(model)
    require_count("repeats", repeats, 1, 1000)
    require_count("seed", seed, 0)
    groups = _groups(explainer, features)
    names = list(groups)
    rises = np.full((len(names), repeats), np.nan)
    lacking = (
        "target" if explainer.records.target is None else "" if explainer.model.family else "family"
    )
    method = f"permutation: not computed, for want of a {lacking}. Pass {lacking}= to explain."
    if not lacking:
        rises = _shuffled(explainer, list(groups.values()), repeats, seed)
        method = (
            f"permutation: the rise in mean {explainer.model.family} deviance when the feature is "
            f"shuffled ({repeats} times, seed {seed})."
        )
    alone = [group[0] for group in groups.values() if len(group) == 1]
    found = movements(explainer, {name: explainer.points(name) for name in alone})
    table = pd.DataFrame(
        {
            "permutation": rises.mean(axis=1),
            "permutation_sd": rises.std(axis=1, ddof=1) if repeats > 1 else np.nan,
            "curve": [found[name].curve if name in found else np.nan for name in names],
            "ice": [found[name].ice if name in found else np.nan for name in names],
        },
        index=pd.Index(names, name="feature"),
    )
    table = table.sort_values(["permutation", "ice"], ascending=False, kind="stable")
    return Importance(table, explainer.context, method)


def _groups(explainer: Explainer, features: Any) -> dict[Any, list[str]]:
    """By label: each feature, or each tuple of features that are shuffled as one."""
    if not pd.api.types.is_list_like(features) or not len(features := list(features)):
        return {name: [name] for name in explainer.selected(features)}
    groups = [explainer.selected(one) for one in features]
    return {g[0] if len(g) == 1 else " + ".join(map(str, g)): g for g in groups}


def _shuffled(explainer: Explainer, groups: list[list[str]], repeats: int, seed: int) -> Array:
    records, family = explainer.records, explainer.family("Permutation importance")
    evidence = Evidence(explainer, "permutation importance")
    evidence.require_possible(family)
    before, random = evidence.losses(family, explainer.fitted), np.random.default_rng(seed)

    def rise(names: list[str], donors: Array) -> float:
        replaced = {name: records.column(name).take(donors) for name in names}
        with np.errstate(invalid="ignore"):
            rises = evidence.losses(family, explainer.pricer.predict(replaced=replaced)) - before
        # A shuffle can make a record that the model cannot price; the others still count.
        known = np.isfinite(rises)
        weight = evidence.weights.sum(where=known)
        return rises.sum(where=known) / weight if weight else np.nan

    # Shuffling rating cells is not shuffling their policies: each policy draws a value of its own.
    shares = None
    if records.sizes is not None and (records.are_cells or records.frequency is not None):
        shares = records.sizes / records.size
    found, drawn = np.empty((len(groups), repeats)), []
    for k, names in enumerate(groups):
        codes, count = combine([records.column(name) for name in names], len(records))
        if shares is None or count > EXACT_VALUES:
            drawn.append(k)
            continue
        rises = np.array([rise(names, np.full(len(records), row)) for row in holders(codes, count)])
        chances = np.bincount(codes, shares, count) * np.isfinite(rises)
        found[k] = np.nan_to_num(rises) @ chances / chances.sum()
    for repeat in progress(range(repeats), repeats, "permutation importance"):
        size = len(records)
        order = random.permutation(size) if shares is None else random.choice(size, size, p=shares)
        found[drawn, repeat] = [rise(groups[k], order) for k in drawn]
    return found
