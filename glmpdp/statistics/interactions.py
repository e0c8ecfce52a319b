"""Friedman and Popescu's (2008) H statistic for each pair of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.column import combine, holders
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array, Rows, sample
from glmpdp.errors import require_choice, require_count
from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.statistics.scales import axis_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROWS = 1000
MAX_PAIRS = 190  # all those of 20 features
SCREEN_POINTS = 12
EXACT_CELLS = 2**22  # distinct curves x distinct pairs of values, up to which nothing is sampled


@dataclass(frozen=True, eq=False, repr=False)
class Interactions(Result):
    """Pairs of features, the strongest interaction first. See `interactions`.

    Attributes
    ----------
    table
        By "a:b": `h2`, the share of the joint effect that is interaction; `strength`, its standard
        deviation; and `in_formula`.
    method
        Which records and pairs were used.
    """

    scale: str
    pairs: tuple[tuple[str, str], ...]  # in the order of the table
    method: str

    @property
    def title(self) -> str:
        return f"Interactions in {axis_label(self.context, self.scale)}"

    def _shown(self) -> pd.DataFrame:
        return self.table.head(15)

    @property
    def notes(self) -> list[str]:
        more = (
            [f"{len(self.table) - 15} weaker pairs are in `.table`."]
            if len(self.table) > 15
            else []
        )
        return [
            *more,
            "h2: the share of the pair's joint effect that is interaction. strength: the "
            "interaction's standard deviation.",
            self.method,
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        from glmpdp.plots.rankings import bars

        unit = f"interaction strength in {axis_label(self.context, self.scale)}"
        table = self.table
        return bars(table.loc[table["strength"] > 0, ["strength"]], unit, ax)


def interactions(
    model: Any,
    features: Sequence[str] | None = None,
    *,
    scale: str = "link",
    rows: int | str | None = None,
    seed: int = 0,
) -> Interactions:
    """H^2 = sum w (PD_ab - PD_a - PD_b)^2 / sum w PD_ab^2, over centred PDPs at the records.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.
    features
        Column names. By default every feature that varies.
    scale
        "link" or "response". On the response scale a log link alone makes interactions.
    rows
        The cost grows with the square of the records, so by default 1,000 are drawn. A GLM on the
        link scale uses them all, unless a third, continuous feature joins the pair. Give a number,
        or "all".
    seed
        For drawing the records.

    Returns
    -------
    Interactions

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)
    >>> fit = smf.poisson("nclaims ~ age + zone", book, exposure=book.expo).fit(disp=0)
    >>> gp.interactions(fit).table.strength.to_dict()
    {'age:zone': 0.0}
    """
    explainer = as_explainer(model)
    require_choice("scale", scale, ("link", "response"))
    require_count("seed", seed, 0)
    pairs = list(combinations(explainer.selected(features), 2))
    partners = {name: {*explainer.partners_of([name])} for name in explainer.inputs}
    shared = [b in partners[a] for a, b in pairs]
    additive = explainer.pricer.follows_terms
    additive &= scale == "link" or explainer.link == "identity"
    needed = [pair for pair, has_term in zip(pairs, shared) if has_term or not additive]
    size = len(explainer.records)
    if rows is None:
        rows = size if additive and all(_is_cheap(explainer, pair) for pair in needed) else ROWS
    elif not (isinstance(rows, str) and rows == "all"):
        require_count('rows (or "all")', rows, 2)
    weighted = np.flatnonzero(explainer.records.weights)
    chosen = weighted[sample(len(weighted), size if rows == "all" else int(rows), seed)]
    tried = needed if len(needed) <= MAX_PAIRS else _likeliest(explainer, needed, chosen, scale)
    found = dict.fromkeys(needed, (np.nan, np.nan))
    found |= dict(zip(tried, _statistics(explainer, tried, chosen, scale)))
    table = pd.DataFrame(
        [(*found.get(pair, (0.0, 0.0)), has_term) for pair, has_term in zip(pairs, shared)],
        index=pd.Index([f"{a}:{b}" for a, b in pairs], name="pair"),
        columns=["h2", "strength", "in_formula"],
    )
    order = np.argsort(-table["strength"].to_numpy(dtype=float), kind="stable")
    method = "Computed on all records."
    if len(chosen) < len(weighted):
        method = f"Computed on a sample of {len(chosen):,} records, drawn with seed {seed}."
    if len(tried) < len(needed):
        method += (
            f" Only the {len(tried)} pairs whose features' curves vary most are computed; the "
            f"other {len(needed) - len(tried):,} are NaN."
        )
    return Interactions(
        table.iloc[order], explainer.context, scale, tuple(pairs[k] for k in order), method
    )


def _likeliest(
    explainer: Explainer, pairs: list[tuple[str, str]], rows: Array, scale: str
) -> list[tuple[str, str]]:
    """A pair interacts no more than either feature does with all the others together."""
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    axes = [explainer.points(name, None, SCREEN_POINTS) for name in names]
    shares = [explainer.records.distribution(n).shares(axis) for n, axis in zip(names, axes)]

    def sums(k: int, _: Rows, curves: Array) -> Array:
        centred = np.nan_to_num(curves - (curves @ shares[k])[:, None])
        return np.stack([centred.sum(axis=0), (centred**2).sum(axis=0)])

    grids = [Grid.over({name: axis}) for name, axis in zip(names, axes)]
    totals = explainer.pricer.scan(grids, scale, sums, rows[:ROWS])
    count = min(len(rows), ROWS)
    unshared = {
        n: s @ (t[1] / count - (t[0] / count) ** 2) for n, s, t in zip(names, shares, totals)
    }
    return sorted(pairs, key=lambda pair: -unshared[pair[0]] * unshared[pair[1]])[:MAX_PAIRS]


def _is_cheap(explainer: Explainer, pair: tuple[str, str]) -> bool:
    size, curves = len(explainer.records), explainer.pricer.distinct_curves
    values = [len(explainer.records.column(name).values) for name in pair]
    costs = [curves([name]) * count for name, count in zip(pair, values)]
    return max(*costs, curves(pair) * min(values[0] * values[1], size)) <= max(
        EXACT_CELLS, 8 * size
    )


def _statistics(
    explainer: Explainer, pairs: list[tuple[str, str]], rows: Array, scale: str
) -> list[tuple[float, float]]:
    records = explainer.records
    weights = records.weights[rows] / records.weights[rows].sum()
    sets = [*dict.fromkeys((name,) for pair in pairs for name in pair), *pairs]
    grids, codes = [], []
    for names in sets:
        columns = [records.column(name).take(rows).compact() for name in names]
        code, count = combine(columns, len(rows))
        grids.append(
            Grid({n: c.take(holders(code, count)) for n, c in zip(names, columns)}, (count,))
        )
        codes.append(code)
    centred, size = {}, 0.0
    for names, code, mean in zip(sets, codes, explainer.pricer.means(grids, scale, rows)):
        values = mean.value.take(code)
        centred[names] = values - weights @ values
        size = max(size, np.abs(values[np.isfinite(values)]).max(initial=0))
    # What is left of an exact zero by rounding, which is coarse where the model uses float32.
    noise = (size * explainer.pricer.noise) ** 2
    found = []
    for a, b in pairs:
        joint = weights @ centred[a, b] ** 2
        rest = weights @ (centred[a, b] - centred[a,] - centred[b,]) ** 2
        rest = 0.0 if rest <= noise else rest
        found.append((rest / joint if joint > noise else np.nan, np.sqrt(rest)))
    return found
