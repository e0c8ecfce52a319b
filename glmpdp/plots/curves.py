"""Curves along one feature: PDP, ICE, several together, and actual against expected."""

from collections.abc import Mapping
from typing import NamedTuple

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
    steps: Mapping[str, pd.DataFrame | None] | None = None,
    limits: tuple[float, float] | None = None,
    band: str = "",
) -> Axes:
    """One curve for each label, with the bands that their tables have."""
    with canvas(ax, size_for(backdrop)) as ax:
        panel = Panel(ax, backdrop, thin_bands=len(tables) <= 2)
        for k, (label, table) in enumerate(tables.items()):
            dodge = (k - (len(tables) - 1) / 2) * min(0.16, 0.7 / len(tables)) * backdrop.levelled
            colour, marker = PALETTE[k % len(PALETTE)], MARKERS[k % len(MARKERS)]
            panel.curve(
                table,
                colour,
                label,
                (weak or {}).get(label),
                marker,
                dodge,
                steps=(steps or {}).get(label),
            )
        banded = any("lower" in table and table["lower"].notna().any() for table in tables.values())
        if level is not None and banded and (band or not backdrop.levelled):
            panel.band(level, PALETTE[0], band)
        legend(ax, panel.finish(unit, reference, limits), title)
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
        panel.drawn.append(pd.DataFrame(lines.T, table.index))
        legend(ax, panel.finish(unit), None if hue is None else hue[0])
        return ax


class Effect(NamedTuple):
    """A model's own curve, to be drawn over the bins."""

    table: pd.DataFrame
    extrapolated: Array
    steps: pd.DataFrame | None = None


def actual_and_expected(
    table: pd.DataFrame,
    effects: Mapping[str, Effect],
    backdrop: Backdrop,
    unit: str,
    level: float,
    ax: Axes | None,
    limits: tuple[float, float] | None = None,
    names: tuple[str, str] = ("actual", "expected"),
) -> Axes:
    """`table` is indexed by where each bin lies. Actual is points with intervals."""
    with canvas(ax, size_for(backdrop)) as ax:
        panel, sure = Panel(ax, backdrop), np.zeros(len(table), bool)
        apart = 0.14 * backdrop.levelled
        for k, (name, effect) in enumerate(effects.items()):
            weak = effect.table["thin"].to_numpy(), effect.extrapolated
            colour = PALETTE[2 * k]
            panel.curve(
                effect.table, colour, name, weak, "D^"[k], apart * (k + 1), steps=effect.steps
            )
        actual = table.rename(columns={"actual": "estimate"})
        label = f"{names[0]}, {level * 100:g}% interval"
        panel.curve(actual, INK, label, dodge=-apart, joined=False)
        expected = table[["expected"]].set_axis(["estimate"], axis=1)
        panel.curve(expected, PALETTE[1], names[1], (sure, sure), "s", width=1.4)
        panel.drawn[-1]["thin"] = backdrop.thin
        legend(ax, panel.finish(unit, limits=limits))
        return ax
