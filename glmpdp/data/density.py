"""Where one feature has little data: thin stretches, thin ends and rare levels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmpdp.data.column import as_numbers
from glmpdp.data.distribution import Distribution
from glmpdp.data.rows import Array
from glmpdp.thresholds import Thresholds

END = 0.1  # an end is this part of the plotted range
END_COLUMNS = ["start", "stop", "records", "share", "relative_density", "thin"]


def has_levels(spread: Distribution) -> bool:
    """Levels, and indicators, have no range to have ends."""
    return spread.column.categorical or len(spread.present) <= 2


def thin_points(
    spread: Distribution, points: pd.Index, limits: Thresholds, whole: Distribution | None = None
) -> Array:
    """`whole` is the distribution of all records, where `spread` is that of a group."""
    if has_levels(whole or spread) or not len(spread.present):
        return _rare(spread, points, len((whole or spread).present), limits)
    numbers = as_numbers(points)
    missing = np.isnan(numbers)
    thin = _rare(spread, points, 2, limits) if missing.any() else np.zeros(len(points), bool)
    if not missing.all():
        real = numbers[~missing]
        outside = (real < spread.numbers[0]) | (real > spread.numbers[-1])
        # A long range makes the wide window blur a short tail, so look through a narrow one too,
        # where that would hold several distinct values and enough records to tell.
        narrow = END / 4 * np.ptp(real)
        can_tell = len(spread.column) >= 2000 and narrow > 2 * spread.step
        thin[~missing] = outside
        if len(spread.column) >= limits.level_records:
            for part in (END, END / 4) if can_tell else (END,):
                thin[~missing] |= _windows(spread, real, limits, part)[-1]
        elif whole is not None and len(spread.column) < len(whole.column) / 10:
            thin[:] = True  # the group itself is a thin level
    return thin


def _rare(spread: Distribution, points: pd.Index, levels: int, limits: Thresholds) -> Array:
    few = min(limits.level_records, len(spread.column) / 10)
    light = min(limits.level_share, limits.thin_density / max(levels, 1))
    return (spread.gathered(spread.count, points) < few) | (spread.shares(points) < light)


def _windows(
    spread: Distribution, numbers: Array, limits: Thresholds, part: float = END
) -> tuple[Array, ...]:
    """Around each number, a window of a part of their range, and the weight in it."""
    low, high = numbers.min(), numbers.max()
    if low == high:
        reach = END * (spread.numbers[-1] - spread.numbers[0]) / 2 or 0.5
        low, high, width = low - reach, high + reach, 2 * reach
    else:
        width = part * (high - low)
    start = np.clip(numbers - width / 2, low, None)
    stop = np.clip(start + width, None, high)
    stop[numbers == high] = high
    start = np.minimum(start, high - width)
    share = spread.between(spread.running_weight, start, stop) / spread.total
    first, third = spread.numbers[spread.quantiles(np.array([0.25, 0.75]))]
    middle = (
        spread.between(spread.running_weight, first, third)
        / spread.total
        / max(third - first, width)
    )
    density = share / width / middle
    thin = (density < limits.thin_density) & (share < limits.thin_share)
    return start, stop, share, density, thin


def ends(spread: Distribution, points: pd.Index, limits: Thresholds) -> pd.DataFrame:
    """The two ends of the plotted range; for levels, the first and the last."""
    points = points.dropna() if points.notna().any() else points
    if has_levels(spread) or points.hasnans:
        tips = [0, -1]
        start = stop = points[tips]
        records = spread.gathered(spread.count, points)[tips]
        share = spread.shares(points)[tips]
        density = share * max(len(spread.present), 1)
        thin = thin_points(spread, points, limits)[tips]
    else:
        numbers = as_numbers(points)
        low, high, share, density, thin = _windows(
            spread, np.array([numbers.min(), numbers.max()]), limits
        )
        records = spread.between(spread.running_count, low, high)
        start, stop = spread.column.at(low), spread.column.at(high)
    columns = [start, stop, records.astype(int), share, density, thin]
    return pd.DataFrame(dict(zip(END_COLUMNS, columns)), index=["low", "high"])


@dataclass(frozen=True, eq=False)
class Histogram:
    """What a plot draws under a curve."""

    edges: Array
    shares: Array
    rug: Array


def histogram(spread: Distribution, bars: int = 40) -> Histogram | None:
    if has_levels(spread):
        return None
    numbers, weight = spread.numbers, spread.weight[spread.present]
    low, high, step = numbers[0], numbers[-1], np.diff(numbers).min()
    width = (high - low) / bars
    if (high - low) / step < 50 * bars:
        # Values on a lattice: every bar must cover the same number of them.
        width = step * np.ceil(width / step)
        edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    else:
        edges = np.linspace(low, high, bars + 1)
    shares = np.histogram(numbers, edges, weights=weight)[0] / spread.total
    # Quantiles alone would hide the lone records of the tails, which matter most.
    marks = np.searchsorted(numbers, np.linspace(low, high, 250)).clip(0, len(numbers) - 1)
    ticks = [spread.quantiles(np.linspace(0, 1, 200)), marks]
    return Histogram(edges, shares, numbers[np.unique(np.concatenate(ticks))])


@dataclass(frozen=True, eq=False)
class Backdrop:
    """All that a plot shows of a feature besides its curves."""

    name: str
    points: pd.Index
    levelled: bool
    shares: Array
    thin: Array
    extrapolated: Array
    histogram: Histogram | None
    weight_name: str
