"""Individual conditional expectation: each record's own curve (Goldstein et al. 2015)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.bins import grouped
from glmpdp.data.book import Book
from glmpdp.data.column import Column, locate
from glmpdp.data.distribution import Distribution
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array, sample
from glmpdp.engines.base import Mean
from glmpdp.errors import GlmpdpError, did_you_mean, require_count
from glmpdp.explainer import Explainer
from glmpdp.results import Deferred, Result
from glmpdp.statistics import scales
from glmpdp.statistics.partial import make_axes, partials
from glmpdp.statistics.partial_result import Partial

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CELLS = 500_000_000  # records x points: 4 GB
DRAWN = 500  # curves in a plot


@dataclass(frozen=True, eq=False, repr=False)
class Ice(Result):
    """ICE curves, with the matching PDP over all records as `.table`. See `ice`.

    Attributes
    ----------
    curves
        A row for each record drawn, and a column for each grid value.
    table
        The PDP, centred or divided as the curves are.
    percentiles
        The PDP beside the 5th, 50th and 95th percentiles of the curves.
    """

    curves: pd.DataFrame
    partial: Partial
    base: Any
    center: bool
    seed: int
    _drawn: Array
    _hues: Deferred[dict[str, Column]]

    @property
    def axis(self) -> str:
        if not self.center:
            return self.partial.axis
        base = scales.base_label(self.partial.features, self.base)
        return f"{self.partial.axis}, change from {base}"

    @property
    def title(self) -> str:
        return f"ICE curves of {self.partial.features[0]}: {self.axis}"

    def _shown(self) -> pd.DataFrame:
        return self.percentiles

    @property
    def percentiles(self) -> pd.DataFrame:
        """The PDP beside the 5th, 50th and 95th percentiles of the curves."""
        shown = self.table[["estimate"]]
        spread = np.quantile(
            self.curves.to_numpy()[:: len(self.curves) // 10_000 + 1], [0.05, 0.5, 0.95], axis=0
        )
        return shown.assign(ice_5=spread[0], ice_50=spread[1], ice_95=spread[2])

    @property
    def notes(self) -> list[str]:
        count, total = len(self.curves), self.context.records
        which = (
            "all records" if count == total else f"{count:,} records drawn with seed {self.seed}"
        )
        return [
            f"`estimate` is the PDP over all records; the percentiles are of the curves of {which}."
        ]

    def plot(self, ax: Axes | None = None, *, hue: Any = None, tails: bool = False) -> Axes:
        """The curves under their PDP. `hue` colours them by any column of the data."""
        from glmpdp.plots.curves import ice_curves

        hue = getattr(hue, "name", hue)  # a column of the data, or its name
        if hue is not None and (not isinstance(hue, str | int) or hue not in self._hues()):
            raise GlmpdpError(
                f"There is no column {hue!r} to colour by. {did_you_mean(hue, self._hues())}"
            )
        colours = None if hue is None else (hue, self._hues()[hue])
        curves, backdrop = self.curves.to_numpy()[self._drawn], self.partial.backdrop(0, tails)
        return ice_curves(curves, self.table, backdrop, self.axis, colours, ax)


def ice(
    model: Any,
    feature: str,
    *,
    grid: Any = None,
    points: int = 50,
    scale: str = "response",
    center: bool = False,
    base: Any = None,
    rows: int | str = 200,
    seed: int = 0,
) -> Ice:
    """Each record's prediction as one feature moves and its others stay.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.
    feature
        A raw column name.
    grid, points
        As in `partial`.
    scale
        As in `partial`. "relativity" divides each curve by its own value at `base`, so that under a
        log link only a real interaction fans out.
    center
        Subtract each curve's value at `base`.
    base
        Where the curves are pinned. By default as in `partial`.
    rows
        How many records to draw, or "all". The PDP is always over all of them.
    seed
        For drawing the records.

    Returns
    -------
    Ice

    Examples
    --------
    >>> import glmpdp as gp, pandas as pd
    >>> data = pd.DataFrame({"m": [5, 10, 20], "u": [0, 1, 1]})
    >>> model = gp.explain(lambda d: d.m * d.u, data)
    >>> gp.ice(model, "m", grid=[3, 6]).curves.values.tolist()
    [[0.0, 0.0], [3.0, 6.0], [3.0, 6.0]]
    """
    explainer = as_explainer(model)
    engine, size = explainer.pricer, len(explainer.records)
    name = explainer.feature(feature)
    axes = make_axes(explainer, [name], grid, points)
    if not (isinstance(rows, str) and rows == "all"):
        require_count('rows (or "all")', rows, 1)
    require_count("seed", seed, 0)
    chosen = sample(size, size if rows == "all" else int(rows), seed)
    if len(chosen) * len(axes[name]) > MAX_CELLS:
        raise GlmpdpError(
            f"{len(chosen):,} curves of {len(axes[name]):,} points are over the limit of "
            f"{MAX_CELLS:,} cells. Ask for fewer rows= or points=."
        )
    if center and scale == "relativity":
        raise GlmpdpError('scale="relativity" already pins each curve at the base. Drop center=.')
    if base is not None and not center and scale != "relativity":
        raise GlmpdpError(
            'base= is where curves are pinned. Add center=True or scale="relativity".'
        )
    computed, full = scales.computed_on(scale), Grid.over(axes)
    mean = engine.means([full], computed, gradient=True)[0]
    curves = engine.curves(full, computed, chosen)
    if center or scale == "relativity":
        point = scales.base_point(explainer, name, axes[name], base)
        base = point.tolist()[0]
        found = locate(point, axes[name])[0]
        pinned = Grid.over({name: point})
        at_base = curves[:, [found]] if found >= 0 else engine.curves(pinned, computed, chosen)
        with np.errstate(all="ignore"):
            (np.subtract if center else np.divide)(curves, at_base, out=curves)
    partial = partials(explainer, [axes], scale, [None if center else base], means=[mean])[0]
    table = partial.table
    if center:
        origin = (
            scales.at(mean, found)
            if found >= 0
            else engine.means([pinned], computed, gradient=True)[0]
        )
        table = table.assign(**scales.bands(explainer, _less(mean, origin), "link", partial.level))
    frame = pd.DataFrame(curves, explainer.records.book.index[chosen], axes[name], copy=False)
    drawn = sample(len(chosen), DRAWN, seed)
    hues = Deferred(lambda: _hues(explainer, chosen[drawn]))
    return Ice(table, explainer.context, frame, partial, base, center, seed, drawn, hues)


def _less(mean: Mean, origin: Mean) -> Mean:
    if mean.gradient is None or origin.gradient is None:
        return Mean(mean.value - origin.value)
    return Mean(mean.value - origin.value, mean.gradient - origin.gradient)


def _hues(explainer: Explainer, rows: Array) -> dict[str, Column]:
    """The drawn records' group in each column that can be grouped."""
    book = explainer.records.book
    some, hues = Book(book.frame, book.positions[rows], book.categorical), {}
    for name in book.frame.columns:
        try:
            own = Distribution.of(some.column(name), np.ones(len(rows)))
        except GlmpdpError:
            continue
        few = len(own.column.values) <= 8
        least = 0 if few or not own.column.categorical else np.sort(own.count)[-8] + 1
        hues[name] = grouped(own, 8 if few else 4, least)
    return hues
