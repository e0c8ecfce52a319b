"""What every plot of a feature shares: its axis, the weight under it, and marks of weak data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glmpdp.data.column import as_numbers
from glmpdp.data.rows import Array
from glmpdp.plots.backdrop import Backdrop
from glmpdp.plots.style import BARS, GREY, INK, SIZE, brief, figure_of, plain
from glmpdp.text import labels

FLOOR = 0.24  # the part of the height that belongs to the bars
THIN: Any = {"linestyle": (0, (1, 1.8)), "linewidth": 1.5, "alpha": 0.75}
FAR: Any = {"linestyle": (0, (3.5, 1.8)), "linewidth": 1.5, "alpha": 0.75}


def size_for(backdrop: Backdrop) -> tuple[float, float]:
    """Wide enough for every level's label."""
    if not backdrop.levelled or len(backdrop.points) <= 8:
        return SIZE
    longest = min(max(map(len, labels(backdrop.points))), 24)
    return float(np.clip(0.135 * len(backdrop.points) + 1.5, SIZE[0], 20)), SIZE[1] + 0.05 * longest


def places(points: pd.Index, levelled: bool) -> Array:
    """Positions on an axis. A missing number stands apart, to the right."""
    if levelled:
        return np.arange(len(points), dtype=float)
    x = as_numbers(points)
    if np.isnan(x).all():
        return np.zeros(len(x))
    return np.where(np.isnan(x), np.nanmax(x) + 0.1 * ((np.nanmax(x) - np.nanmin(x)) or 1), x)


def level_ticks(ax: Axes, points: pd.Index) -> None:
    """Flat where they fit, else upright; and only some of them where even those would collide."""
    texts = brief(labels(points))
    room = ax.get_position().width * figure_of(ax).get_figwidth() * 72 / len(texts)
    flat = max(map(len, texts)) * 5.8 < room * 0.92
    step = 1 if flat else int(np.ceil(6.5 / room))
    size = 9.5 if flat else min(9.0, room * step * 0.95)
    ax.set_xticks(range(0, len(texts), step), texts[::step], rotation=0 if flat else 90, size=size)
    ax.set_xlim(-0.6, len(texts) - 0.4)
    ax.grid(False, axis="x")


@dataclass
class Panel:
    """A feature's Axes while it is being drawn."""

    ax: Axes
    backdrop: Backdrop
    thin_bands: bool = True  # several of them merge into one grey slab

    def __post_init__(self) -> None:
        self.x = places(self.backdrop.points, self.backdrop.levelled)
        self.joined = ~np.asarray(self.backdrop.points.isna()) & (not self.backdrop.levelled)
        self.order = np.flatnonzero(self.joined)[np.argsort(self.x[self.joined])]
        self.entries: dict[str, Any] = {}
        self.marks: dict[str, Any] = {}
        self.firm: list[Array] = []  # values that the axis must show
        self.weak: list[Array] = []  # values that it shows if they are not far out

    def curve(
        self,
        table: pd.DataFrame,
        colour: Any,
        label: str,
        weak: tuple[Array, Array] | None = None,
        marker: str = "o",
        dodge: float = 0.0,
        width: float = 2.0,
    ) -> None:
        """A line, or points for levels, with its band; weaker where thin or extrapolated."""
        thin, far = weak or (self.backdrop.thin, self.backdrop.extrapolated)
        y = table["estimate"].to_numpy()
        ends = [table[name].to_numpy() for name in ("lower", "upper") if name in table]
        ends = ends if ends and np.isfinite(ends[0]).any() else []
        self.firm += [values[~thin] for values in (y, *ends)]
        self.weak += [values[thin] for values in (y, *(ends if self.backdrop.levelled else ()))]
        # An infinite end must run off the plot, not vanish and look like certainty.
        reach = 1e3 * np.abs(y[np.isfinite(y)]).max(initial=0)
        ends = [end.clip(-reach, reach) for end in ends]
        if len(self.order) > 1:
            self._line(y, ends, thin, far, colour, width)
        alone = ~self.joined if len(self.order) > 1 else np.ones(len(y), bool)
        if alone.any():
            self._points(self.x + dodge, y, ends, alone, thin, far, colour, marker)
        is_line = len(self.order) > 1
        self.entries[label] = Line2D(
            [], [], color=colour, linewidth=width, marker="" if is_line else marker
        )

    def _line(
        self, y: Array, ends: list[Array], thin: Array, far: Array, colour: Any, width: float
    ) -> None:
        x, y, thin, far = (values[self.order] for values in (self.x, y, thin, far))
        kind = np.where(thin, 2, far.astype(int))
        kind = np.maximum(kind[:-1], kind[1:])  # of each step between points
        self.ax.plot(x, y, color=colour, linewidth=0.5, alpha=0.25, zorder=3)
        styles = [("", {"linewidth": width}), ("extrapolated", FAR), ("thin data", THIN)]
        starts = np.flatnonzero(np.diff(kind, prepend=-1))
        for start, stop in zip(starts, [*starts[1:], len(kind)]):
            (name, style), run = styles[kind[start]], slice(start, stop + 1)
            self.ax.plot(x[run], y[run], color=colour, zorder=4, **style)
            if name:
                self.marks[name] = Line2D([], [], color=INK, **style)
            if ends and (self.thin_bands or kind[start] < 2):
                low, high = (end[self.order][run] for end in ends)
                alpha = 0.08 if name else 0.2
                self.ax.fill_between(x[run], low, high, color=colour, alpha=alpha, linewidth=0)

    def _points(
        self,
        x: Array,
        y: Array,
        ends: list[Array],
        shown: Array,
        thin: Array,
        far: Array,
        colour: Any,
        marker: str,
    ) -> None:
        size = 6.5 if len(x) <= 30 else 4
        kinds = [
            ("", ~thin & ~far, "full"),
            ("extrapolated level", far & ~thin, "left"),
            ("thin level", thin, "full"),
        ]
        for name, which, filling in kinds:
            at = shown & which
            if not at.any():
                continue
            style: Any = {
                "marker": marker,
                "fillstyle": filling,
                "linestyle": "",
                "markersize": size,
            }
            style["markerfacecoloralt"] = "white"
            if which is thin:
                style["markerfacecolor"] = "white"
            alpha = 0.6 if name else 1.0
            self.ax.plot(x[at], y[at], color=colour, zorder=4, markeredgewidth=1, **style)
            if ends:
                self.ax.vlines(x[at], ends[0][at], ends[1][at], color=colour, alpha=alpha, zorder=3)
            if name:
                self.marks[name] = Line2D([], [], color=INK, markeredgewidth=1, **style)

    def band(self, level: float, colour: Any) -> None:
        self.entries[f"{level * 100:g}% interval"] = Patch(color=colour, alpha=0.2, linewidth=0)

    def finish(self, unit: str, reference: float | None = None) -> dict[str, Any]:
        """Draw the weight, scale and label the axes, and return the legend's entries."""
        ax, backdrop = self.ax, self.backdrop
        if reference is not None:
            ax.axhline(reference, color=GREY, linewidth=0.8, zorder=2)
        self._weight()
        self._scale()
        ax.set(xlabel=plain(backdrop.name), ylabel=plain(unit, 40))
        bars = Patch(color=BARS, linewidth=0)
        return {**self.entries, **self.marks, f"share of {backdrop.weight_name}": bars}

    def _weight(self) -> None:
        ax, backdrop, histogram = self.ax, self.backdrop, self.backdrop.histogram
        twin: Any = ax.twinx()
        if backdrop.levelled or histogram is None:
            shares = backdrop.shares
            twin.bar(self.x, shares, width=0.7 if len(shares) > 4 else 0.5, color=BARS, linewidth=0)
        else:
            edges, shares = histogram.edges, histogram.shares
            width = min(0.92 * (edges[1] - edges[0]), (edges[-1] - edges[0]) / 20)
            twin.bar((edges[:-1] + edges[1:]) / 2, shares, width, color=BARS, linewidth=0)
            sns.rugplot(
                x=histogram.rug,
                ax=ax,
                height=0.022,
                color=INK,
                alpha=0.45,
                linewidth=0.6,
                expand_margins=False,
            )
        if backdrop.levelled:
            level_ticks(ax, backdrop.points)
        else:
            shares = self._number_axis(twin, shares)
        top = float(np.max(shares)) or 1.0
        twin.set_ylim(0, top / (FLOOR - 0.03))
        twin.set_yticks([t for t in MaxNLocator(2).tick_values(0, top) if t <= top * 1.15])
        twin.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if top > 0.05 else 1))
        twin.tick_params(axis="y", labelsize=8, labelcolor="#666666", length=0)
        twin.grid(False)
        sns.despine(ax=twin, left=True, bottom=True)
        ax.set_zorder(twin.get_zorder() + 1)
        ax.patch.set_visible(False)

    def _number_axis(self, twin: Axes, shares: Array) -> Array:
        ax, points = self.ax, self.backdrop.points
        low, high = self.x.min(), self.x.max()
        margin = 0.03 * ((high - low) or 1)
        if isinstance(points, pd.DatetimeIndex):
            ax.xaxis_date()
            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
        else:
            whole = bool((self.x[self.joined] % 1 == 0).all())
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]))
        if points.hasnans:
            share = self.backdrop.shares[~self.joined]
            twin.bar(high, share, margin, color=BARS, linewidth=0)
            ax.set_xticks([t for t in ax.get_xticks() if low - margin <= t < high - 3 * margin])
            ax.set_xticks([high], ["missing"], minor=True)
            shares = np.append(shares, share)
        ax.set_xlim(low - margin, high + margin * (1 + points.hasnans))
        return shares

    def _scale(self) -> None:
        """A handful of records must not flatten the rest: weak values get only so much room."""
        firm, weak = (
            np.concatenate([[], *(np.ravel(v) for v in part)]) for part in (self.firm, self.weak)
        )
        firm, weak = firm[np.isfinite(firm)], weak[np.isfinite(weak)]
        if not len(firm):
            firm = weak if len(weak) else np.zeros(1)
        low, high = firm.min(), firm.max()
        span = high - low if high - low > 1e-9 * abs(high) else abs(high) * 0.2 or 1.0
        low = max(weak.min(initial=low), low - 2 * span)
        high = min(weak.max(initial=high), high + 2 * span)
        if high - low < span:
            low, high = (low + high - span) / 2, (low + high + span) / 2
        pad = 0.05 * (high - low)
        self.ax.set_ylim(low - pad - (high - low + 2 * pad) * FLOOR / (1 - FLOOR), high + pad)
        ticks = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
        self.ax.set_yticks([tick for tick in ticks if low - 2 * pad <= tick <= high + pad])
