"""Curves along one feature: PDP, ICE, several together, and actual against expected."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from glmpdp.data.column import Column
from glmpdp.data.rows import Array
from glmpdp.plots.backdrop import Backdrop
from glmpdp.plots.panel import Panel, size_for
from glmpdp.plots.style import INK, MARKERS, PALETTE, canvas, legend
from glmpdp.text import labels


def curves(
    tables: Mapping[str, pd.DataFrame],
    backdrop: Backdrop,
    unit: str,
    ax: Axes | None,
    level: float | None = None,
    reference: float | None = None,
    weak: Mapping[str, tuple[Array, Array]] | None = None,
    title: str | None = None,
) -> Axes:
    """One curve for each label, with the bands that their tables have."""
    with canvas(ax, size_for(backdrop)) as ax:
        panel = Panel(ax, backdrop, thin_bands=len(tables) <= 2)
        for k, (label, table) in enumerate(tables.items()):
            dodge = (k - (len(tables) - 1) / 2) * min(0.16, 0.7 / len(tables)) * backdrop.levelled
            colour, marker = PALETTE[k % len(PALETTE)], MARKERS[k % len(MARKERS)]
            panel.curve(table, colour, label, (weak or {}).get(label), marker, dodge)
        banded = any("lower" in table and table["lower"].notna().any() for table in tables.values())
        if level is not None and banded and not backdrop.levelled:
            panel.band(level, PALETTE[0])
        legend(ax, panel.finish(unit, reference), title)
        return ax


def ice_curves(
    lines: Array,
    table: pd.DataFrame,
    backdrop: Backdrop,
    unit: str,
    hue: tuple[str, Column] | None,
    ax: Axes | None,
) -> Axes:
    with canvas(ax, size_for(backdrop)) as ax:
        panel = Panel(ax, backdrop)
        groups = np.zeros(len(lines), int) if hue is None else hue[1].codes
        names = ["ICE curves"] if hue is None else labels(hue[1].values)
        alpha = float(np.clip(4 / np.sqrt(len(lines)), 0.15, 0.9))
        order = np.arange(len(panel.x)) if backdrop.levelled else panel.order
        colours = [PALETTE[k % len(PALETTE)] for k in groups]
        paths = [np.column_stack([panel.x[order], line[order]]) for line in lines]
        ax.add_collection(
            LineCollection(paths, colors=colours, alpha=alpha, linewidths=0.5 + alpha)
        )
        for k in np.unique(groups):
            panel.entries[names[k]] = Line2D([], [], color=PALETTE[k % len(PALETTE)], linewidth=1.2)
        panel.curve(table[["estimate"]], INK, "PDP", width=2.6)
        panel.firm.append(lines[:, ~backdrop.thin])
        panel.weak.append(lines[:, backdrop.thin])
        legend(ax, panel.finish(unit), None if hue is None else hue[0])
        return ax


def actual_and_expected(
    table: pd.DataFrame,
    others: Mapping[str, Array],
    backdrop: Backdrop,
    unit: str,
    level: float,
    ordered: bool,
    ax: Axes | None,
) -> Axes:
    """Bins side by side: actual as points with intervals, and each model's figure over them."""
    with canvas(ax, size_for(backdrop)) as ax:
        panel = Panel(ax, backdrop)
        actual = table.rename(columns={"actual": "estimate"})
        panel.curve(actual, INK, f"actual, with {level * 100:g}% interval")
        joined = ordered and len(table) > 2
        for k, (label, values) in enumerate(others.items()):
            (panel.entries[label],) = ax.plot(
                panel.x + (0 if joined else 0.12 * (k + 1)),
                values,
                color=PALETTE[k % len(PALETTE)],
                marker=MARKERS[(k + 1) % len(MARKERS)],
                markersize=4.5 if joined else 6,
                linewidth=1.6 if joined else 0,
                zorder=3.5,
            )
            panel.firm.append(values[~backdrop.thin])
            panel.weak.append(values[backdrop.thin])
        legend(ax, panel.finish(unit))
        return ax
