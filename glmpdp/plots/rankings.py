"""Features, pairs or models side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from glmpdp.plots.style import (
    INK,
    PALETTE,
    SIZE,
    brief,
    canvas,
    figure_of,
    legend,
    plain,
    sheet,
    shorten_ticks,
)

MOST = 20  # rows in a ranking


def height(rows: int, series: int = 1) -> float:
    return 1.2 + min(rows, MOST) * (0.14 + 0.12 * series)


def bars(table: pd.DataFrame, unit: str, ax: Axes | None, errors: pd.Series | None = None) -> Axes:
    """The first rows, from the top down, with a bar for each column."""
    shown, count = table.head(MOST), table.shape[1]
    with canvas(ax, (SIZE[0], height(len(shown), count))) as ax:
        entries = {}
        for k, (name, values) in enumerate(shown.items()):
            entries[str(name)] = ax.barh(
                np.arange(len(shown)) + (k - (count - 1) / 2) * 0.75 / count,
                values,
                0.75 / count,
                xerr=None if errors is None else errors.head(MOST),
                color=PALETTE[k % len(PALETTE)],
                ecolor=INK,
                linewidth=0,
            )
        ax.set_yticks(range(len(shown)), brief(map(str, shown.index), 34))
        ax.set_ylim(max(len(shown), 1) - 0.4, -0.6)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        shorten_ticks(ax.xaxis, max(map(abs, ax.get_xlim())))
        ax.grid(False, axis="y")
        cut = f" (first {MOST} of {len(table)})" if len(table) > MOST else ""
        ax.set_xlabel(
            plain(unit + cut, int(ax.get_position().width * figure_of(ax).get_figwidth() * 12))
        )
        if not len(shown):
            ax.text(0.5, 0.5, "nothing to rank", transform=ax.transAxes, ha="center")
        legend(ax, entries if count > 1 else {})
        return ax


def side_by_side(tables: Mapping[str, tuple[pd.DataFrame, Any]], given: Any) -> Figure:
    """Rankings of the same rows in different units, each with its error bars or None."""
    rows = max(len(table) for table, _ in tables.values())
    with sheet(given, len(tables), len(tables), (4.0, height(rows, 2))) as axes:
        if given is None:
            figure_of(axes[0]).set_layout_engine("constrained", wspace=0.08)
        for k, (ax, (unit, (table, errors))) in enumerate(zip(axes, tables.items())):
            bars(table, unit, ax, errors).tick_params(labelleft=k == 0)
        return figure_of(axes[0])


def verdicts(status: pd.DataFrame, ax: Axes | None) -> Axes:
    with canvas(ax, (SIZE[0], 1.2 + 0.3 * len(status))) as ax:
        words = status.to_numpy(dtype=object)
        sns.heatmap(
            (words == "pass") + 2 * (words == "note") + 3 * (words == "flag"),
            vmin=0,
            vmax=3,
            cmap=ListedColormap(["#f4f4f4", "#e3eef6", "#c3d9ea", PALETTE[1]]),
            annot=np.where(words == "skipped", "-", words),
            fmt="",
            annot_kws={"size": 8.5},
            cbar=False,
            linewidths=1.5,
            xticklabels=False,
            yticklabels=False,
            ax=ax,
        )
        checks = [name.replace("_", "\n") for name in status.columns]
        ax.set_xticks(np.arange(len(checks)) + 0.5, checks, size=8)
        ax.set_yticks(np.arange(len(status)) + 0.5, brief(map(str, status.index)))
        ax.xaxis.tick_top()
        ax.tick_params(length=0)
        return ax
