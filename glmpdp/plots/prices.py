"""Prices: one record's waterfall, a tariff's tables, and changes between two sets of prices."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from glmpdp.plots.style import (
    GREY,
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
from glmpdp.text import percent, show

MOST_STEPS = 12
RISE, FALL = PALETTE[1], PALETTE[0]


def waterfalls(
    records: Mapping[str, pd.DataFrame], unit: str, links: Mapping[str, str], given: Any
) -> Figure:
    """One record under several models, on one scale."""
    rows = min(max(map(len, records.values())), MOST_STEPS + 2)
    with sheet(given, len(records), len(records), (4.6, 1.2 + 0.28 * rows)) as axes:
        for ax, (label, record) in zip(axes, records.items()):
            waterfall(record, unit, links[label] == "log", ax).set_title(plain(label), loc="left")
        limits = [limit for ax in axes for limit in ax.get_xlim()]
        for ax in axes:
            ax.set_xlim(min(limits), max(limits))
        return figure_of(axes[0])


def waterfall(record: pd.DataFrame, unit: str, factors: bool, ax: Axes | None) -> Axes:
    """From `Breakdown.record`. Steps are labelled as factors or as amounts."""
    names = [f"{name} = {show(value)}" for name, value in record["value"].iloc[1:-1].items()]
    ends = record["running"].to_numpy()
    if len(names) > MOST_STEPS:
        names = [*names[: MOST_STEPS - 1], f"{len(names) - MOST_STEPS + 1} others"]
        ends = np.append(ends[:MOST_STEPS], ends[-2:])
    names += ["interactions"] * bool(record["part"].iloc[-1])
    ends = ends[: len(names) + 1]
    with canvas(ax, (SIZE[0], 1.3 + 0.3 * len(ends))) as ax:
        rows = np.arange(1, len(ends))
        colours = [RISE if change > 0 else FALL for change in np.diff(ends)]
        ax.barh(rows, np.diff(ends), 0.62, left=ends[:-1], color=colours, linewidth=0)
        ax.barh([0, len(ends)], ends[[0, -1]], 0.62, color=GREY, linewidth=0)
        ax.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, color=INK, linewidth=0.5)
        steps = [
            f"x {after / before:.3f}"
            if factors
            else f"{'+' * int(after > before)}{show(after - before, 3)}"
            for before, after in pairwise(ends)
        ]
        places = [ends[0], *np.maximum(ends[:-1], ends[1:]), ends[-1]]
        for row, (x, text) in enumerate(zip(places, [show(ends[0]), *steps, show(ends[-1])])):
            ax.annotate(text, (x, row), (4, 0), textcoords="offset points", va="center", size=8.5)
        ax.set_yticks(range(len(ends) + 1), ["base", *brief(names, 34), "prediction"])
        low, high = min(ends.min(), 0), max(ends.max(), 0)
        ax.set(xlim=(low, high + 0.16 * (high - low)), ylim=(len(ends) + 0.6, -0.6))
        ax.set_xlabel(plain(unit, 60))
        shorten_ticks(ax.xaxis, high)
        ax.grid(False, axis="y")
        return ax


def impact_panels(table: pd.DataFrame, falls: Any, weight: str, given: Any) -> Figure:
    """The share of the book in each band of change, and its loss ratio on both sets of prices."""
    has_ratios = "loss_ratio_current" in table
    with sheet(given, 1 + has_ratios, 1 + has_ratios, (4.0, 3.5) if has_ratios else SIZE) as axes:
        x, shares = np.arange(len(table)), table["weight"] / table["weight"].sum()
        colours = [FALL if side < 0 else RISE if side > 0 else GREY for side in falls]
        bars = axes[0].bar(x, shares, 0.8, color=colours, linewidth=0)
        axes[0].bar_label(
            bars, [percent(s) if s >= 0.001 else "" for s in shares], size=7.5, padding=1
        )
        axes[0].set(ylabel=plain(f"share of {weight}"), ylim=(0, shares.max() * 1.12))
        if has_ratios:
            entries = {}
            for name, colour, marker in (("current", INK, "o"), ("proposed", PALETTE[2], "s")):
                ratios = table[f"loss_ratio_{name}"].where(shares >= 0.005)
                (entries[f"on {name} prices"],) = axes[1].plot(
                    x, ratios, marker=marker, color=colour, markersize=4
                )
            axes[1].set_ylabel("loss ratio")
            axes[1].set_ylim(bottom=0)
            legend(axes[1], entries)
        for ax in axes:
            ax.set_xticks(
                x,
                list(map(str, table.index)),
                rotation=45,
                ha="right",
                rotation_mode="anchor",
                size=8,
            )
            ax.set_xlabel("change in price")
            ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            ax.yaxis.set_major_formatter(
                lambda share, _: f"{share * 100:.3g}%" if share < 10 else f"{share:,.0%}"
            )
            ax.grid(False, axis="x")
        return figure_of(axes[0])
