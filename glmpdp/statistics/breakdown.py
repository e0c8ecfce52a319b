"""`breakdown`: each record's prediction as a base and one part for each feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.column import Column, at_values, holders
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.statistics.scales import axis_label
from glmpdp.structure.links import Link
from glmpdp.text import listing, percent, show

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EXACT_VALUES = 128  # of a feature with no short cut, up to which its PDP is found at every one


@dataclass(frozen=True, eq=False, repr=False)
class Breakdown(Result):
    """link(prediction) = `base` + the row sum of `table` + `remainder`. See `breakdown`.

    Attributes
    ----------
    table : DataFrame
        Records by feature: the centred link-scale PDP at the record's own value.
    base : float
        The mean link-scale prediction.
    remainder : Series
        Interactions, and any offset that stays with the record.
    explained : float
        1 less the remainder's share of the link-scale variance.
    summary : DataFrame
        By feature, largest first: the `spread` of its parts, and the `least` and `most`.
    """

    base: float
    remainder: pd.Series
    explained: float
    summary: pd.DataFrame
    interpolated: tuple[str, ...]
    _link: Link
    _values: dict[str, Column]

    @property
    def title(self) -> str:
        return f"Breakdown of {axis_label(self.context, 'link')}"

    def _shown(self) -> pd.DataFrame:
        return self.summary

    @property
    def notes(self) -> list[str]:
        base = float(self._link.inverse(np.array(self.base)))
        notes = [
            f"The base is {show(base)} in {self.context.unit}. The one-way curves explain "
            f"{percent(self.explained)} of the variance; the rest is in the remainder."
        ]
        if self.interpolated:
            notes.append(f"Interpolated between grid points: {listing(self.interpolated)}.")
        return notes

    def position(self, row: Any) -> int:
        found = np.flatnonzero(self.remainder.index.isin([row]))
        if len(found) != 1:
            fault = "labels several records" if len(found) else "is no label of a record in use"
            raise GlmpdpError(f"row={row!r} {fault}. Pass one label of a unique index.")
        return int(found[0])

    def value(self, name: str, position: int) -> Any:
        column = self._values[name]
        return column.values[column.codes[position]]

    def record(self, row: Any) -> pd.DataFrame:
        """One record's `value` and `part` by feature, with the `running` prediction in the unit."""
        at = self.position(row)
        parts = self.table.iloc[at].sort_values(key=abs, ascending=False)
        values = [None, *(self.value(name, at) for name in parts.index), None]
        steps = np.array([self.base, *parts, self.remainder.iloc[at]])
        columns = {
            "value": np.array(values, object),
            "part": steps,
            "running": self._link.inverse(steps.cumsum()),
        }
        return pd.DataFrame(columns, pd.Index(["base", *parts.index, "remainder"], name="feature"))

    def plot(self, ax: Axes | None = None, *, row: Any = None) -> Axes:
        """The waterfall of the record labelled `row`; with none, each feature's spread."""
        from glmpdp.plots.prices import waterfall
        from glmpdp.plots.rankings import bars

        if row is None:
            return bars(
                self.summary[["spread"]], f"spread in {axis_label(self.context, 'link')}", ax
            )
        return waterfall(self.record(row), self.context.unit, self.context.link == "log", ax)


def breakdown(model: Any) -> Breakdown:
    """Why each prediction is what it is: a base, a part for each feature, and a remainder.

    Under a log link the prediction is exp(base) times one factor, exp(part), for each feature.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.

    Returns
    -------
    Breakdown

    Examples
    --------
    >>> import glmpdp as gp
    >>> book = gp.datasets.motor(1000)[["age", "power"]]
    >>> found = gp.breakdown(gp.explain(lambda d: d.age + (d.power > 90), book))
    >>> round(found.explained, 2)
    1.0
    """
    explainer = as_explainer(model)
    records, engine = explainer.records, explainer.pricer
    if not explainer.model.has_curves:
        explainer.feature(None)
    used = {*explainer.used_columns}
    names = [name for name in explainer.inputs if name in used or name in explainer.features]
    eta = engine.predict(scale="link")
    if not np.isfinite(eta).all():
        raise GlmpdpError(
            f"Some predictions have no value on the {explainer.link} scale. Bind the model with "
            'link="identity".'
        )
    curves, interpolated = link_curves(explainer, names)
    parts = np.empty((len(names), len(records)))
    for row, name, curve in zip(parts, names, curves):
        weight = records.distribution(name).weight
        curve = np.where(np.isfinite(curve), curve, np.nan)
        known = np.isfinite(curve) & (weight > 0)
        centre = np.average(curve[known], weights=weight[known]) if known.any() else 0.0
        np.take(np.nan_to_num(curve - centre), records.column(name).codes, out=row)
    base = records.mean(eta if records.offset is None else eta - records.offset)
    remainder = eta - base - parts.sum(axis=0)
    remainder[np.abs(remainder) < engine.noise * 100 * np.abs(eta).max()] = 0

    def variance(values: Array) -> float:
        return records.mean((values - records.mean(values)) ** 2)

    summary = pd.DataFrame(
        {
            "spread": [np.sqrt(variance(row)) for row in parts],
            "least": parts.min(axis=1),
            "most": parts.max(axis=1),
        },
        pd.Index(names, name="feature"),
    )
    index = records.book.index
    return Breakdown(
        pd.DataFrame(parts.T, index, names, copy=False),
        explainer.context,
        base,
        pd.Series(remainder, index, name="remainder"),
        1 - variance(remainder) / (variance(eta) or 1),
        summary.sort_values("spread", ascending=False, kind="stable"),
        tuple(interpolated),
        engine.link,
        {name: records.column(name) for name in names},
    )


def link_curves(explainer: Explainer, names: Sequence[str]) -> tuple[list[Array], list[str]]:
    """Each link-scale PDP at every distinct value; and the features where it is interpolated."""
    engine = explainer.pricer
    found = {name: engine.link_curve(name) for name in names}
    axes: dict[str, pd.Index] = {}
    classes: dict[str, Array] = {}
    for name in (name for name, curve in found.items() if curve is None):
        column, cuts = explainer.records.column(name), engine.cuts(name)
        if cuts is not None:
            steps = np.where(column.missing, -1, np.searchsorted(cuts, column.numbers, "right"))
            classes[name] = np.unique(steps, return_inverse=True)[1]
        elif column.categorical or len(column.values) <= EXACT_VALUES:
            classes[name] = np.arange(len(column.values))
        axes[name] = (
            column.values[holders(classes[name], classes[name].max() + 1)]
            if name in classes
            else explainer.points(name)
        )
    means = engine.means([Grid.over({n: axis}) for n, axis in axes.items()], "link") if axes else []
    for (name, axis), mean in zip(axes.items(), means):
        found[name] = (
            mean.value[classes[name]]
            if name in classes
            else at_values(explainer.records.column(name), pd.Series(mean.value, axis))
        )
    return [np.asarray(found[name]) for name in names], [n for n in axes if n not in classes]
