"""A partial dependence curve as a result: its table, support, summary and plot."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.plots.backdrop import Backdrop, Histogram, value_range
from glmpdp.results import Deferred, Result
from glmpdp.statistics import scales
from glmpdp.text import labels, listing, percent
from glmpdp.thresholds import Thresholds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Partial(Result):
    """Partial dependence on one or two features. See `partial`.

    Attributes
    ----------
    table
        By value: `estimate`, `std_error`, `lower`, `upper`, `share` (of the weight nearest the
        value) and `thin`.
    support
        By value: `unsupported`, the share of the weight that does not occur with it, and the
        `partner` most to blame.
    ends
        How much data lies behind each end of the range.
    steps
        For bands and trees, the curve at both edges of each step; otherwise None.
    """

    features: tuple[str, ...]
    by: str | None
    scale: str
    base: Any
    level: float
    levelled: tuple[bool, ...]  # for each level of the index, whether its values have no range
    limits: Thresholds
    _support: Deferred[pd.DataFrame]
    _ends: Deferred[pd.DataFrame]
    _histograms: Deferred[list[Histogram | None]]
    _steps: Deferred[dict[str, pd.DataFrame]] | None = None  # shared by curves of one pass

    @property
    def support(self) -> pd.DataFrame:
        """The share of weight whose combination with each grid value does not occur."""
        return self._support()

    @property
    def ends(self) -> pd.DataFrame:
        """How much data lies behind each end of the first feature's range."""
        return self._ends()

    @property
    def steps(self) -> pd.DataFrame | None:
        """For bands and trees: the curve at both edges of each of its steps."""
        return None if self._steps is None else self._steps().get(self.features[0])

    @property
    def extrapolated(self) -> Array:
        return (self.support["unsupported"] >= self.limits.extrapolation).to_numpy()

    @property
    def movement(self) -> float:
        """The curve's standard deviation over the book."""
        table = self.table.dropna(subset="estimate")
        shares = table["share"] / (table["share"].sum() or 1)
        return float(np.sqrt(shares @ (table["estimate"] - shares @ table["estimate"]) ** 2))

    @property
    def axis(self) -> str:
        base = "" if self.base is None else scales.base_label(self.features, self.base)
        return scales.axis_label(self.context, self.scale, base)

    @property
    def title(self) -> str:
        by = "" if self.by is None else f", by {self.by}"
        return f"Partial dependence on {listing(self.features)}{by}: {self.axis}"

    @property
    def notes(self) -> list[str]:
        table, support = self.table, self.support
        notes = []
        if table["thin"].any():
            notes.append(
                f"Little data at {table['thin'].sum()} of {len(table)} points: see `thin`."
            )
        far = support[support["unsupported"] >= self.limits.extrapolation]
        if len(far):
            notes.append(
                f"At {len(far)} of {len(table)} points, up to {percent(far['unsupported'].max())} "
                f"of the weight has a combination with {listing(far['partner'].unique())} that "
                "does not occur: see `.support`."
            )
        return notes

    def backdrop(self, along: int = 0, tails: bool = False) -> Backdrop:
        """What a plot along one level of the index shows besides its curves."""
        far = self.support["unsupported"] >= self.limits.extrapolation
        return (
            Backdrop(
                name=str(self.table.index.names[along]),
                points=self._axes()[along],
                levelled=self.levelled[along],
                shares=self._cells(self.table["share"], along).sum(axis=1),
                thin=self._cells(self.table["thin"], along).min(axis=1),
                extrapolated=self._cells(far, along).min(axis=1),
                histogram=self._histograms()[along] if along < len(self.features) else None,
                weight_name=self.context.weight_name,
            )
            .showing(tails)
            .named(self.context.names)
        )

    def _axes(self) -> list[pd.Index]:
        index = self.table.index
        return [index.get_level_values(k).unique() for k in range(index.nlevels)]

    def _cells(self, column: pd.Series, along: int) -> Array:
        cells = column.to_numpy().reshape(len(self._axes()[0]), -1)
        return cells.T if along else cells

    def plot(
        self,
        ax: Axes | None = None,
        *,
        tails: bool = False,
        limits: tuple[float, float] | None = None,
    ) -> Axes:
        """The curve and its band over the weight behind it; for two features, lines or a map.

        A long thin tail is cut off, unless `tails`. `limits` are the ends of the vertical scale.
        """
        from glmpdp.plots.curves import curves
        from glmpdp.plots.surfaces import heat_map

        table, axes = self.table, self._axes()
        one = 1.0 if self.scale == "relativity" else None
        if len(axes) == 1:
            backdrop, steps = self.backdrop(0, tails), {"PDP": self.steps}
            options: Any = {"steps": steps, "limits": limits, "band": self.context.band_kind}
            return curves({"PDP": table}, backdrop, self.axis, ax, self.level, one, **options)
        few = [k for k in (1, 0) if len(axes[k]) <= 8 and (k or self.by is None)]
        if not few:
            values, empty = self._cells(table["estimate"], 0), self._cells(table["share"], 0) == 0
            views = [
                (0.0, 0.0) if self.levelled[k] else self.backdrop(k, tails).view for k in (0, 1)
            ]
            return heat_map(values, empty, axes, self.levelled, views, self.axis, ax)
        across = min(few, key=lambda k: (not self.levelled[k], len(axes[k])))
        along, far = 1 - across, self.support["unsupported"] >= self.limits.extrapolation
        rows = self._cells(pd.Series(range(len(table))), along).T
        tables = {
            label: table.iloc[at].set_axis(axes[along])
            for label, at in zip(labels(axes[across]), rows)
        }
        weak = {
            label: (table["thin"].to_numpy()[at], far.to_numpy()[at])
            for label, at in zip(tables, rows)
        }
        title = str(axes[across].name)
        backdrop = self.backdrop(along, tails)
        return curves(tables, backdrop, self.axis, ax, self.level, one, weak, title, limits=limits)


def on_one_scale(partials: Sequence[Partial], unit: str, ax: Any) -> Figure:
    """A panel for each curve, the largest effect first, so that a small one looks small."""
    from glmpdp.plots.style import panels

    ordered = sorted(partials, key=lambda one: -one.movement)
    limits = value_range((one.table, one.backdrop()) for one in ordered)
    return panels([functools.partial(one.plot, limits=limits) for one in ordered], unit, ax)
