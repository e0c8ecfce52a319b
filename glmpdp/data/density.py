"""Where one feature has little data: thin stretches, thin ends and rare levels."""

import numpy as np
import pandas as pd

from glmpdp.data.column import as_numbers
from glmpdp.data.distribution import Distribution
from glmpdp.data.rows import Array
from glmpdp.thresholds import Thresholds

END = 0.1  # an end is this part of the plotted range
NARROW_RECORDS = 2000  # from which a quarter of that holds enough records to be judged
END_COLUMNS = ["start", "stop", "records", "share", "relative_density", "thin"]


def has_levels(distribution: Distribution) -> bool:
    """Levels, and indicators, have no range to have ends."""
    return distribution.column.categorical or len(distribution.present) <= 2


def thin_points(
    distribution: Distribution,
    points: pd.Index,
    limits: Thresholds,
    whole: Distribution | None = None,
) -> Array:
    """`whole` is the distribution of all records, where `distribution` is that of a group."""
    if has_levels(whole or distribution) or not len(distribution.present):
        return _rare(distribution, points, len((whole or distribution).present), limits)
    numbers = as_numbers(points)
    missing = np.isnan(numbers)
    thin = _rare(distribution, points, 2, limits) if missing.any() else np.zeros(len(points), bool)
    if not missing.all():
        real = numbers[~missing]
        outside = (real < distribution.numbers[0]) | (real > distribution.numbers[-1])
        # A long range makes the wide window blur a short tail, so look through a narrow one too,
        # where that would hold several distinct values and enough records to tell.
        narrow = END / 4 * np.ptp(real)
        can_tell = distribution.size >= NARROW_RECORDS and narrow > 2 * distribution.step
        thin[~missing] = outside
        if distribution.size >= limits.level_records:
            for part in (END, END / 4) if can_tell else (END,):
                thin[~missing] |= _windows(distribution, real, limits, part)[-1]
        elif whole is not None and distribution.size < whole.size / 10:
            thin[:] = True  # the group itself is a thin level
    return thin


def _rare(distribution: Distribution, points: pd.Index, levels: int, limits: Thresholds) -> Array:
    few = min(limits.level_records, distribution.size / 10)
    light = min(limits.level_share, limits.thin_density / max(levels, 1))
    return (distribution.gathered(distribution.count, points) < few) | (
        distribution.shares(points) < light
    )


def _windows(
    distribution: Distribution, numbers: Array, limits: Thresholds, part: float = END
) -> tuple[Array, ...]:
    """Around each number, a window of a part of their range, and the weight in it."""
    low, high = numbers.min(), numbers.max()
    if low == high:
        reach = END * (distribution.numbers[-1] - distribution.numbers[0]) / 2 or 0.5
        low, high, width = low - reach, high + reach, 2 * reach
    else:
        width = part * (high - low)
    start = np.clip(numbers - width / 2, low, None)
    stop = np.clip(start + width, None, high)
    stop[numbers == high] = high
    start = np.minimum(start, high - width)
    share = distribution.between(distribution.running_weight, start, stop) / distribution.total
    first, third = distribution.numbers[distribution.quantiles(np.array([0.25, 0.75]))]
    middle = (
        distribution.between(distribution.running_weight, first, third)
        / distribution.total
        / max(third - first, width)
    )
    density = share / width / middle
    thin = (density < limits.thin_density) & (share < limits.thin_share)
    return start, stop, share, density, thin


def ends(distribution: Distribution, points: pd.Index, limits: Thresholds) -> pd.DataFrame:
    """The two ends of the plotted range; for levels, the first and the last."""
    points = points.dropna() if points.notna().any() else points
    if has_levels(distribution) or points.hasnans:
        tips = [0, -1]
        start = stop = points[tips]
        records = distribution.gathered(distribution.records, points)[tips]
        share = distribution.shares(points)[tips]
        density = share * max(len(distribution.present), 1)
        thin = thin_points(distribution, points, limits)[tips]
    else:
        numbers = as_numbers(points)
        low, high, share, density, thin = _windows(
            distribution, np.array([numbers.min(), numbers.max()]), limits
        )
        records = distribution.between(np.append(0, np.cumsum(distribution.records)), low, high)
        start, stop = distribution.column.at(low), distribution.column.at(high)
    columns = [start, stop, records.round().astype(int), share, density, thin]
    return pd.DataFrame(dict(zip(END_COLUMNS, columns)), index=["low", "high"])
