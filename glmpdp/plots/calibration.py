"""How predictions meet outcomes: lift, the Lorenz curve and residuals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glmpdp.data.rows import Array, spaced
from glmpdp.plots.style import (
    BARS,
    GREY,
    INK,
    MARKERS,
    PALETTE,
    canvas,
    figure_of,
    legend,
    plain,
    sheet,
    shorten_ticks,
)


def quantile_plot(table: pd.DataFrame, order: str, unit: str, ax: Axes | None) -> Axes:
    """Actual as points, and each other column as a line, over bins of equal weight."""
    with canvas(ax) as ax:
        entries: dict[str, Any] = {}
        (entries["actual"],) = ax.plot(table.index, table.iloc[:, 0], "o", color=INK, zorder=4)
        for k, (name, values) in enumerate(table.iloc[:, 1:].items()):
            (entries[str(name)],) = ax.plot(
                table.index, values, color=PALETTE[k], marker=MARKERS[k + 1], markersize=4
            )
        ax.xaxis.set_major_locator(MaxNLocator(10, integer=True))
        ax.set(xlabel=plain(order, 60), ylabel=plain(unit, 36), xlim=(0.5, len(table) + 0.5))
        shorten_ticks(ax.yaxis, float(table.abs().max(axis=None)))
        legend(ax, entries)
        return ax


def lift_panels(
    table: pd.DataFrame, lorenz: pd.DataFrame, gini: float, unit: str, weight: str, given: Any
) -> Figure:
    with sheet(given, 2, 2, (4.0, 3.4)) as (left, right):
        quantile_plot(
            table[["actual", "expected"]], "bin of equal weight, by prediction", unit, left
        )
        (diagonal,) = right.plot([0, 1], [0, 1], color=GREY, linewidth=0.9, linestyle="--")
        (curve,) = right.plot(lorenz["weight"], lorenz["actual"], color=PALETTE[0], linewidth=2)
        right.set(xlabel=plain(f"share of {weight}, by prediction"), ylabel="share of actual")
        right.xaxis.set_major_formatter(PercentFormatter(1))
        right.yaxis.set_major_formatter(PercentFormatter(1))
        legend(right, {f"Lorenz, Gini {gini:.3f}": curve, "no ranking": diagonal})
        return figure_of(left)


def residual_panels(
    binned: pd.DataFrame,
    table: pd.DataFrame,
    sample: pd.Series,
    cut_offs: dict[str, float],
    unit: str,
    given: Any,
) -> Figure:
    """R's four panels for a GLM, with bins and quantiles in place of a point for each record."""
    with sheet(given, 4, 2, (4.0, 3.0)) as (means, normal, spread, influence):
        x, error = binned["fitted"], 2 * binned["std_error"]
        means.fill_between(x, -error, error, color=BARS, linewidth=0)
        means.axhline(0, color=GREY, linewidth=0.8)
        (dots,) = means.plot(x, binned["pearson"], "o", color=PALETTE[0], markersize=3.5)
        means.set(xlabel=plain(f"fitted {unit}"), ylabel="residual of bin")
        legend(means, {"bins": dots, "2 standard errors": Patch(color=BARS)})
        _normal_plot(normal, sample)
        spread.plot(x, binned["scale"], "o", color=PALETTE[0], markersize=3.5)
        line = spread.axhline(1, color=GREY, linewidth=0.8)
        spread.set(xlabel=plain(f"fitted {unit}"), ylabel="size of residuals")
        spread.set_ylim(0, 1.1 * np.nanmax([*binned["scale"].replace(np.inf, 0), 1.2]))
        legend(spread, {"scale-location": dots, "as assumed": line})
        _influence_plot(influence, table, cut_offs)
        for ax in (means, spread, influence):
            ax.xaxis.set_major_locator(MaxNLocator(4))
        return figure_of(means)


def _normal_plot(ax: Axes, sample: pd.Series) -> None:
    from scipy.special import ndtri

    kind, ordered = sample.name, np.sort(sample.to_numpy())
    if not len(ordered):
        ax.set_axis_off()
        return
    tail = np.arange(min(150, len(ordered)))
    ranks = np.unique(np.concatenate([tail, len(ordered) - 1 - tail, _normal_ranks(len(ordered))]))
    expected = ndtri((ranks + 0.5) / len(ordered))
    line = ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    (dots,) = ax.plot(
        expected, ordered[ranks], "o", color=PALETTE[0], markersize=2.5, rasterized=True
    )
    ax.set(xlabel="normal quantile", ylabel=f"{kind} residual")
    legend(ax, {"Q-Q": dots, "normal": line})


def _normal_ranks(count: int) -> Array:
    from scipy.special import ndtr

    return (ndtr(np.linspace(-5, 5, 400)) * (count - 1)).astype(int)


def _influence_plot(ax: Axes, table: pd.DataFrame, cut_offs: dict[str, float]) -> None:
    if table["cooks"].isna().all():  # not the records of a GLM's fit
        ax.hist(table["deviance"].dropna(), bins=40, color=PALETTE[0], log=False)
        ax.set(xlabel="deviance residual", ylabel="records")
        return
    leverage, cooks = (
        np.nan_to_num(table[name].to_numpy(), posinf=0) for name in ("leverage", "cooks")
    )
    notable = [
        np.argpartition(-values, min(400, len(values) - 1))[:400] for values in (leverage, cooks)
    ]
    shown = np.unique(np.concatenate([*notable, spaced(len(table), 1500)]))
    ax.plot(
        leverage[shown],
        cooks[shown],
        "o",
        color=PALETTE[0],
        markersize=2.5,
        alpha=0.6,
        rasterized=True,
    )
    ax.set(xlabel="leverage", ylabel="Cook's distance")
    dot = Line2D([], [], color=PALETTE[0], marker="o", markersize=2.5, linewidth=0)
    entries = {"records" if len(shown) == len(table) else "extremes, and a sample": dot}
    entries["cut-offs"] = ax.axvline(
        cut_offs["leverage"], color=GREY, linewidth=0.8, linestyle="--"
    )
    ax.axhline(cut_offs["cooks"], color=GREY, linewidth=0.8, linestyle="--")
    legend(ax, entries)
