"""Two features at once, as a heat map."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from glmpdp.data.rows import Array, spaced
from glmpdp.plots.panel import level_ticks, places
from glmpdp.plots.style import SIZE, brief, canvas, figure_of, legend, plain, shorten_ticks
from glmpdp.text import labels

EMPTY = "#dcdcdc"
MANY_CELLS, TRIM = 200, 0.01  # on a large map, the extreme cells do not set the colour scale


def heat_map(
    values: Array,
    empty: Array,
    axes: list[pd.Index],
    levelled: tuple[bool, ...],
    views: list[tuple[float, float]],
    unit: str,
    ax: Axes | None,
) -> Axes:
    """`values` is first axis x second axis. Empty cells are grey and do not set the scale."""
    levelled = tuple(flag or points.hasnans for flag, points in zip(levelled, axes))
    tall = float(np.clip(0.14 * len(axes[1]) * levelled[1], SIZE[1] + 0.6, 16))
    wide = float(np.clip(0.135 * len(axes[0]) * levelled[0] + 2, SIZE[0], 20))
    with canvas(ax, (wide, tall)) as ax:
        x, y = (places(points, flag) for points, flag in zip(axes, levelled))
        cut: list[str] = []
        across, up = np.argsort(x), np.argsort(y)
        shown = np.ma.masked_invalid(np.where(empty, np.nan, values))[np.ix_(across, up)]
        inside = [
            flag | ((at >= view[0]) & (at <= view[1]))
            for flag, at, view in zip(levelled, (x[across], y[up]), views)
        ]
        seen = shown[np.ix_(*inside)].compressed()
        trim = TRIM * (len(seen) >= MANY_CELLS)
        low, high = np.quantile(seen, [trim, 1 - trim]) if len(seen) else (0, 1)
        colours = sns.color_palette("viridis", as_cmap=True).with_extremes(bad=EMPTY)
        mesh = ax.pcolormesh(
            _edges(x[across]),
            _edges(y[up]),
            shown.T,
            cmap=colours,
            vmin=low,
            vmax=high,
            rasterized=True,
        )
        ax.grid(False)
        bar = figure_of(ax).colorbar(mesh, ax=ax, extend="both" if trim else "neither")
        bar.set_label(plain(unit, 40))
        if levelled[0]:
            level_ticks(ax, axes[0])
        elif isinstance(axes[0], pd.DatetimeIndex):
            ax.xaxis_date()
        if levelled[1]:
            some = spaced(
                len(axes[1]), int(ax.get_position().height * figure_of(ax).get_figheight() * 9)
            )
            ax.set_yticks(some, np.array(brief(labels(axes[1])))[some], size=8)
        elif isinstance(axes[1], pd.DatetimeIndex):
            ax.yaxis_date()
        for flag, axis, points, view in zip(levelled, (ax.xaxis, ax.yaxis), axes, views):
            if not flag and points.dtype.kind in "if":
                shorten_ticks(axis, max(map(abs, view)))
                if view != (points.min(), points.max()):
                    (ax.set_xlim if axis is ax.xaxis else ax.set_ylim)(view)
                    cut.append(str(points.name))
        ax.set(xlabel=plain(axes[0].name), ylabel=plain(axes[1].name))
        entries = {"no data": Patch(color=EMPTY)} if shown.mask.any() else {}
        entries |= {f"tail of {name} cut off": Patch(visible=False) for name in cut}
        legend(ax, entries)
        return ax


def _edges(centres: Array) -> Array:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    middles = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])
