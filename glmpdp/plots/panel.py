"""What every plot of a feature shares: its axis, the weight under it, and marks of weak data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox, TransformedBbox

from glmpdp.data.column import as_numbers
from glmpdp.data.rows import Array
from glmpdp.plots.backdrop import Backdrop, value_range
from glmpdp.plots.style import BARS, GREY, INK, SIZE, brief, figure_of, plain, shorten_ticks
from glmpdp.text import counted, labels, show

CURVE = ("estimate", "lower", "upper")
ROOMY = 4.0  # inches of axis, from which a label says how far a tail reaches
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
    """Positions on an axis of a map."""
    return np.arange(len(points), dtype=float) if levelled else as_numbers(points)


def level_ticks(ax: Axes, points: pd.Index) -> None:
    """Flat where they fit, else upright; and only some of them where even those would collide."""
    texts = brief(labels(points))
    room = ax.get_position().width * figure_of(ax).get_figwidth() * 72 / len(texts)
    flat = max(map(len, texts)) * 5.3 < room * 0.92
    step = 1 if flat else int(np.ceil(6.5 / room))
    size = 8.5 if flat else min(8.0, room * step * 0.95)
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
        self.x = self.places(self.backdrop.points)
        self.joined = ~np.asarray(self.backdrop.points.isna()) & (not self.backdrop.levelled)
        self.order = np.flatnonzero(self.joined)[np.argsort(self.x[self.joined])]
        self.entries: dict[str, Any] = {}
        self.marks: dict[str, Any] = {}
        self.drawn: list[pd.DataFrame] = []  # the values that the axis is scaled to

    def places(self, points: pd.Index) -> Array:
        """Positions on the axis. A missing number stands apart, to the right."""
        if self.backdrop.levelled:
            return np.arange(len(points), dtype=float)
        low, high = self.backdrop.view
        return np.nan_to_num(as_numbers(points), nan=high + 0.14 * ((high - low) or 1))

    def curve(
        self,
        table: pd.DataFrame,
        colour: Any,
        label: str,
        weak: tuple[Array, Array] | None = None,
        marker: str = "o",
        dodge: float = 0.0,
        width: float = 2.0,
        steps: pd.DataFrame | None = None,
        joined: bool = True,
    ) -> None:
        """A line, or points for levels, with its band; weaker where thin or extrapolated.

        `steps` is the same curve with two rows for each step, at its two edges.
        """
        thin, far = weak or (self.backdrop.thin, self.backdrop.extrapolated)
        x = self.places(table.index)
        table = table[[name for name in CURVE if name in table]].dropna(axis=1, how="all")
        table = table if "estimate" in table else table.assign(estimate=np.nan)
        self.drawn.append(table.assign(thin=thin))
        real = ~np.asarray(table.index.isna()) & (joined and not self.backdrop.levelled)
        is_line = real.sum() > 1
        if is_line:
            order = np.flatnonzero(real)[np.argsort(x[real])]
            kind = np.where(thin, 2, far.astype(int))[order]
            if steps is None:
                self._line(x[order], _clipped(table)[:, order], kind, colour, width)
            else:
                at = as_numbers(steps.index)
                fine = np.union1d(at, x[order]).repeat(2)[1:-1]
                step = np.searchsorted(at[::2], (fine[::2] + fine[1::2]) / 2, "right").clip(1) - 1
                values = _clipped(steps[list(table)])[:, 2 * step.repeat(2)]
                self._line(fine, values, np.interp(fine, x[order], kind).round(), colour, width)
        alone = (~real | (not is_line)) & self.backdrop.in_view(table.index)
        if alone.any():
            y, *ends = _clipped(table)
            self._points(x + dodge, y, ends, alone, thin, far, colour, marker)
        self.entries[label] = Line2D(
            [], [], color=colour, linewidth=width * is_line, marker="" if is_line else marker
        )

    def _line(self, x: Array, values: Array, kind: Array, colour: Any, width: float) -> None:
        low, high = self.backdrop.view
        kept = np.flatnonzero((np.append(x[1:], x[-1]) >= low) & (np.append(x[0], x[:-1]) <= high))
        if len(kept) < 2:
            return
        x, values, kind = x[kept], values[:, kept], kind[kept].astype(int)
        for end, edge in ((0, low), (-1, high)):
            if not low <= x[end] <= high:
                values[:, end] = [np.interp(edge, x, row) for row in values]
                x[end] = edge
        kind = np.maximum(kind[:-1], kind[1:])  # of each stretch between points
        self.ax.plot(x, values[0], color=colour, linewidth=0.5, alpha=0.25, zorder=3)
        styles = [("", {"linewidth": width}), ("extrapolated", FAR), ("thin data", THIN)]
        starts = np.flatnonzero(np.diff(kind, prepend=-1))
        for start, stop in zip(starts, [*starts[1:], len(kind)]):
            (name, style), run = styles[kind[start]], slice(start, stop + 1)
            self.ax.plot(x[run], values[0, run], color=colour, zorder=4, **style)
            if name:
                self.marks[name] = Line2D([], [], color=INK, **style)
            if len(values) > 1 and (self.thin_bands or kind[start] < 2):
                shade: Any = {"color": colour, "alpha": 0.08 if name else 0.2, "linewidth": 0}
                self.ax.fill_between(x[run], values[1, run], values[2, run], **shade)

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
        size = 6.5 if len(x) <= 12 else 4.5 if len(x) <= 30 else 3.5
        kinds = [
            ("", ~thin & ~far, "full"),
            ("extrapolated level", far & ~thin, "left"),
            ("thin level" if self.backdrop.levelled else "thin bin", thin, "full"),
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

    def band(self, level: float, colour: Any, kind: str = "") -> None:
        self.entries[f"{level * 100:g}% interval{kind}"] = Patch(
            color=colour, alpha=0.2, linewidth=0
        )

    def finish(
        self, unit: str, reference: float | None = None, limits: tuple[float, float] | None = None
    ) -> dict[str, Any]:
        """Draw the weight, scale and label the axes, and return the legend's entries."""
        ax, backdrop = self.ax, self.backdrop
        if reference is not None:
            ax.axhline(reference, color=GREY, linewidth=0.8, zorder=2)
        self._weight()
        self._scale(*(limits or value_range((table, backdrop) for table in self.drawn)))
        ax.set_xlabel("\n".join([plain(backdrop.name), *self._cut_off()]))
        ax.set_ylabel(plain(unit, 40))
        bars = Patch(color=BARS, linewidth=0)
        return {**self.entries, **self.marks, f"share of {backdrop.weight_name}": bars}

    def _cut_off(self) -> list[str]:
        shown = self.backdrop.histogram
        if shown is None or shown.whole is None or self.backdrop.levelled:
            return []
        count = counted(round(sum(records for records, _ in shown.beyond)))
        inches = self.ax.get_position().width * figure_of(self.ax).get_figwidth()
        if inches < ROOMY or self.backdrop.points.dtype.kind in "Mm":
            return [f"({count} cut off)"]
        ends = [show(float(end), 3) for end, (n, _) in zip(shown.extent, shown.beyond) if n]
        return [f"({count} cut off, out to {' and '.join(ends)})"]

    def _weight(self) -> None:
        ax, backdrop, histogram = self.ax, self.backdrop, self.backdrop.histogram
        twin: Any = ax.twinx()
        if backdrop.levelled or histogram is None:
            shares = backdrop.shares
            _bars(twin, self.x, shares, 0.7 if len(shares) > 4 else 0.5)
        else:
            edges, shares = histogram.edges, histogram.shares
            width = min(0.92 * (edges[1] - edges[0]), (edges[-1] - edges[0]) / 20)
            _bars(twin, (edges[:-1] + edges[1:]) / 2, shares, width)
            rug: Any = {"color": INK, "alpha": 0.45, "linewidth": 0.6}
            ax.vlines(histogram.rug, 0, 0.022, transform=ax.get_xaxis_transform(), **rug)
        if backdrop.levelled:
            level_ticks(ax, backdrop.points)
        else:
            shares = self._number_axis(twin, shares)
        top = float(np.max(shares)) or 1.0
        twin.set_ylim(0, top / (FLOOR - 0.03))
        ticks = MaxNLocator(2).tick_values(0, top)
        twin.set_yticks([max(t for t in ticks if t <= top * 1.15)])
        twin.yaxis.set_major_formatter(PercentFormatter(1, decimals=0 if top > 0.05 else 1))
        twin.tick_params(axis="y", labelsize=8, labelcolor="#666666", length=0)
        twin.grid(False)
        twin.spines[:].set_visible(False)
        ax.set_zorder(twin.get_zorder() + 1)
        ax.patch.set_visible(False)

    def _number_axis(self, twin: Axes, shares: Array) -> Array:
        ax, points, histogram = self.ax, self.backdrop.points, self.backdrop.histogram
        low, high = self.backdrop.view
        margin = 0.03 * ((high - low) or 1)
        limits = [low - margin, high + margin]
        for side, (records, share) in enumerate(() if histogram is None else histogram.beyond):
            if records:  # a tail that is cut off is one hatched bar, beyond a break
                outward = margin * (2 * side - 1)
                edge: Any = {"color": "white", "edgecolor": GREY, "hatch": "////", "linewidth": 0.5}
                self.marks["tail, cut off"] = twin.bar(
                    limits[side] + outward / 2, share, margin, **edge
                )
                ax.axvline(limits[side] - outward / 2, color=GREY, linewidth=0.6, linestyle=":")
                limits[side] += 1.5 * outward
                shares = np.append(shares, share)
        if isinstance(points, pd.DatetimeIndex):
            ax.xaxis_date()
            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
        else:
            whole = bool((self.x[self.joined] % 1 == 0).all())
            ticks = MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]).tick_values(low, high)
            ax.set_xticks([tick for tick in ticks if low - margin <= tick <= high + margin])
            shorten_ticks(ax.xaxis, max(abs(low), abs(high)))
        if points.hasnans:
            place, lacking = self.x[~self.joined][0], self.backdrop.shares[~self.joined]
            _bars(twin, np.array([place]), lacking, margin)
            ax.set_xticks([place], ["missing"], minor=True)
            shares, limits[1] = np.append(shares, lacking), place + 2 * margin
        ax.set_xlim(limits[0], limits[1])
        return shares

    def _scale(self, low: float, high: float) -> None:
        pad = 0.05 * (high - low)
        ax = self.ax
        ax.set_ylim(low - pad - (high - low + 2 * pad) * FLOOR / (1 - FLOOR), high + pad)
        ticks = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
        ax.set_yticks([tick for tick in ticks if low - pad <= tick <= high + pad])
        shorten_ticks(ax.yaxis, max(abs(low), abs(high)))
        # A curve that runs off the scale stops above the bars.
        above = TransformedBbox(Bbox.from_extents(0, FLOOR - 0.02, 1, 1), ax.transAxes)
        for artist in [*ax.lines, *ax.collections]:
            if artist.get_transform() is ax.transData:
                artist.set_clip_box(above)


def _bars(ax: Axes, x: Array, heights: Array, width: float) -> None:
    """As one outline, which draws much faster than a patch for each bar."""
    edges = np.sort(x)[:, None] + [-width / 2, width / 2]
    values = np.column_stack([np.asarray(heights)[np.argsort(x)], np.zeros(len(x))]).ravel()[:-1]
    ax.stairs(values, edges.ravel(), fill=True, color=BARS, linewidth=0)


def _clipped(table: pd.DataFrame) -> Array:
    """The estimate and any band. An infinite end must run off the plot, not look like certainty."""
    values = table[[name for name in CURVE if name in table]].to_numpy(float).T
    reach = 1e3 * np.abs(values[0][np.isfinite(values[0])]).max(initial=0)
    return values.clip(-reach, reach) if reach else values.copy()
