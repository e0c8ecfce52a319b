"""The rating table, by raw feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.errors import GlmpdpError
from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.statistics.effects import stacked
from glmpdp.statistics.partial import make_axes, partials
from glmpdp.statistics.partial_result import Partial, on_one_scale
from glmpdp.statistics.scales import base_label, home_of
from glmpdp.text import labels, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PAIR_POINTS = 12  # of a numeric feature in a two-way table, unless its partner has few levels


@dataclass(frozen=True, eq=False, repr=False)
class Relativities(Result):
    """The rating table. See `relativities`.

    Attributes
    ----------
    table
        By feature and value: the columns of `Partial.table`, and `weight`.
    base
        Each feature's base value.
    pairs
        By "a:b", the two-way `Partial` of features that share a term.
    """

    partials: tuple[Partial, ...]
    two_way: tuple[Partial, ...]

    @property
    def base(self) -> dict[str, Any]:
        return {partial.features[0]: partial.base for partial in self.partials}

    @property
    def pairs(self) -> dict[str, Partial]:
        """The two-way relativities of features that interact, by "a:b"."""
        return {":".join(map(str, partial.features)): partial for partial in self.two_way}

    @property
    def title(self) -> str:
        return f"Relativities of {self.context.unit}"

    def _shown(self) -> pd.DataFrame:
        rows = [(p.features[0], text) for p in self.partials for text in labels(p.table.index)]
        return self.table.set_axis(pd.MultiIndex.from_tuples(rows, names=["feature", "value"]))

    @property
    def notes(self) -> list[str]:
        notes = [f"Base: {base_label(self.base, tuple(self.base.values()))}."]
        if self.context.link != "log":
            notes.append(
                f"Under the {self.context.link} link a relativity is the ratio of two mean "
                "predictions for this book. It is not a rating factor that multiplies each "
                "policy's price, nor an odds ratio, and it changes with the mix of the book."
            )
        if self.two_way:
            notes.append(
                f"Interacting: {listing(self.pairs, 10)}. Their one-way rows are averages over the "
                "book; price from the two-way tables (.pairs)."
            )
        return notes

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        return on_one_scale(self.partials, "relativity", ax)


def relativities(
    model: Any,
    features: Sequence[str] | None = None,
    *,
    base: Mapping[str, Any] | None = None,
    level: float = 0.95,
    points: int = 50,
    grid: Mapping[str, Any] | None = None,
) -> Relativities:
    """Each feature's PDP over its value at a base, with intervals and the weight behind it.

    For a plain term under a log link these are exp of the coefficients. For a table that prices on
    its own, use `tariff`.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.
    features
        Column names. By default every feature that varies.
    base
        By feature, as in `{"zone": "rural"}`. By default as in `partial`.
    level
        The confidence level of the intervals.
    points
        The most values of a number on a default grid.
    grid
        By feature, the values to list. By default those of the training records.

    Returns
    -------
    Relativities

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)
    >>> fit = smf.poisson("nclaims ~ age + zone", book, exposure=book.expo).fit(disp=0)
    >>> gp.relativities(fit, ["zone"]).base
    {'zone': 'town'}
    """
    explainer = as_explainer(model)
    names = explainer.selected(features)
    if not isinstance(base or {}, Mapping):
        raise GlmpdpError('base must be a dict, as in base={"zone": "rural"}.')
    given = {explainer.feature(name): value for name, value in (base or {}).items()}
    if not isinstance(grid or {}, Mapping):
        raise GlmpdpError('grid must be a dict, as in grid={"age": [20, 40, 60]}.')
    grids = {explainer.feature(name): values for name, values in (grid or {}).items()}
    axes = [_axes(explainer, [name], given, points, grids) for name in names]
    single = partials(explainer, axes, "relativity", [given.get(name) for name in names], level)
    bases = {**given, **{partial.features[0]: partial.base for partial in single}}
    pairs = [
        (a, b)
        for a, b in combinations(explainer.inputs, 2)
        if {a, b} & {*names} and b in explainer.partners_of([a])
    ]
    pairs = [pair for pair in pairs if not any(map(explainer.is_constant, pair))]
    double = partials(
        explainer,
        [
            _axes(explainer, pair, bases, _pair_points(explainer, pair, points), grids)
            for pair in pairs
        ],
        "relativity",
        [{name: bases[name] for name in pair if name in bases} for pair in pairs],
        level,
    )
    table = stacked({partial.features[0]: partial.table for partial in single})
    table.insert(4, "weight", table["share"] * explainer.records.weights.sum())
    return Relativities(table, explainer.context, tuple(single), tuple(double))


def _part(grids: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: grids[name] for name in names if name in grids}


def _pair_points(explainer: Explainer, pair: Sequence[str], points: int) -> int:
    return points if min(len(explainer.points(name)) for name in pair) <= 8 else PAIR_POINTS


def _axes(
    explainer: Explainer,
    names: Sequence[str],
    bases: Mapping[str, Any],
    points: int,
    grids: Mapping[str, Any],
) -> dict[str, pd.Index]:
    """The grids, by default those of the training records, with each base among their points."""
    axes = {n: make_axes(home_of(explainer, n), [n], _part(grids, [n]), points)[n] for n in names}
    for name in bases.keys() & axes.keys():
        point = explainer.points(name, [bases[name]])
        if not point.isin(axes[name]).all():
            axes[name] = axes[name].append(point).sort_values()
    return axes
