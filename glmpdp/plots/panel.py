"""What every plot of a feature shares: its axis, the weight under it, and marks of weak data."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, StepPatch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox, TransformedBbox

from glmpdp.data.column import as_numbers
from glmpdp.data.rows import Array
from glmpdp.plots.backdrop import Backdrop, value_range
from glmpdp.plots.style import BARS, GREY, INK, SIZE, brief, figure_of, plain, shorten_ticks
from glmpdp.text import counted, labels, show

CURVE = ("estimate", "lower", "upper")
ROOMY = 4.0  # inches of axis, from which a label says how far a tail reaches
LOW = 1.5  # inches of height, under which an axis has few ticks
FLOOR = 0.24  # the part of the height that belongs to the bars
TAIL: Any = {"facecolor": "white", "edgecolor": GREY, "hatch": "////", "linewidth": 0.5}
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
                nearest = np.interp(fine, x[order], np.arange(len(kind))).round().astype(int)
                self._line(fine, values, kind[nearest], colour, width)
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
        """Bars along the floor, with their scale on the right. A second Axes would be slow."""
        ax, backdrop, histogram = self.ax, self.backdrop, self.backdrop.histogram
        floor = ax.get_xaxis_transform()
        if backdrop.levelled or histogram is None:
            bars = [Bars(self.x, backdrop.shares, 0.7 if len(self.x) > 4 else 0.5)]
        else:
            edges = histogram.edges
            width = min(0.92 * (edges[1] - edges[0]), (edges[-1] - edges[0]) / 20)
            bars = [Bars((edges[:-1] + edges[1:]) / 2, histogram.shares, width)]
            rug = np.column_stack(
                [histogram.rug.repeat(3), [0, 0.022, np.nan] * len(histogram.rug)]
            )
            ax.add_artist(Line2D(*rug.T, transform=floor, color=INK, alpha=0.45, linewidth=0.6))
        if backdrop.levelled:
            level_ticks(ax, backdrop.points)
        else:
            bars += self._number_axis()
        top = max(float(np.max(one.shares)) for one in bars) or 1.0
        for one in bars:
            ax.add_artist(one.patch((FLOOR - 0.03) / top, floor))
            if one.is_tail:
                self.marks["tail, cut off"] = Patch(**TAIL)
        tick = max(t for t in MaxNLocator(2).tick_values(0, top) if t <= top * 1.15)
        place = 1.01, tick * (FLOOR - 0.03) / top
        ax.text(
            *place, f"{100 * tick:.3g}%", transform=ax.transAxes, va="center", size=7.5, color=GREY
        )

    def _number_axis(self) -> list[Bars]:
        """Also the bars that stand apart: tails beyond a break, and missing values."""
        ax, points, histogram = self.ax, self.backdrop.points, self.backdrop.histogram
        low, high = self.backdrop.view
        margin = 0.03 * ((high - low) or 1)
        limits, bars = [low - margin, high + margin], []
        for side, (records, share) in enumerate(() if histogram is None else histogram.beyond):
            if records:
                outward = margin * (2 * side - 1)
                bars.append(
                    Bars(np.array([limits[side] + outward / 2]), np.array([share]), margin, True)
                )
                ax.axvline(limits[side] - outward / 2, color=GREY, linewidth=0.6, linestyle=":")
                limits[side] += 1.5 * outward
        if isinstance(points, pd.DatetimeIndex):
            ax.xaxis_date()
            ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
        else:
            whole = bool((self.x[self.joined] % 1 == 0).all())
            ticks = MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]).tick_values(low, high)
            ax.set_xticks([tick for tick in ticks if low - margin <= tick <= high + margin])
            shorten_ticks(ax.xaxis, max(abs(low), abs(high)))
        if points.hasnans:
            bars.append(Bars(self.x[~self.joined], self.backdrop.shares[~self.joined], margin))
            ax.set_xticks(bars[-1].x, ["missing"], minor=True)
            limits[1] = bars[-1].x[0] + 2 * margin
        ax.set_xlim(limits[0], limits[1])
        return bars

    def _scale(self, low: float, high: float) -> None:
        pad = 0.05 * (high - low)
        ax = self.ax
        ax.set_ylim(low - pad - (high - low + 2 * pad) * FLOOR / (1 - FLOOR), high + pad)
        inches = ax.get_position().height * figure_of(ax).get_figheight()
        ticks = MaxNLocator(6 if inches > LOW else 3, steps=[1, 2, 2.5, 5, 10]).tick_values(
            low, high
        )
        ax.set_yticks([tick for tick in ticks if low - pad <= tick <= high + pad])
        shorten_ticks(ax.yaxis, max(abs(low), abs(high)))
        # A curve that runs off the scale stops above the bars.
        above = TransformedBbox(Bbox.from_extents(0, FLOOR - 0.02, 1, 1), ax.transAxes)
        for artist in [*ax.lines, *ax.collections]:
            if artist.get_transform() is ax.transData:
                artist.set_clip_box(above)


class Bars(NamedTuple):
    x: Array
    shares: Array
    width: float
    is_tail: bool = False

    def patch(self, scale: float, transform: Any) -> StepPatch:
        """As one outline, which draws much faster than a patch for each bar."""
        order = np.argsort(self.x)
        edges = self.x[order, None] + [-self.width / 2, self.width / 2]
        values = np.column_stack([scale * self.shares[order], 0 * order]).ravel()[:-1]
        look: Any = TAIL if self.is_tail else {"color": BARS, "linewidth": 0}
        return StepPatch(values, edges.ravel(), transform=transform, zorder=0.8, **look)


def _clipped(table: pd.DataFrame) -> Array:
    """The estimate and any band. An infinite end must run off the plot, not look like certainty."""
    values = table[[name for name in CURVE if name in table]].to_numpy(float).T
    reach = 1e3 * np.abs(values[0][np.isfinite(values[0])]).max(initial=0)
    return values.clip(-reach, reach) if reach else values.copy()
