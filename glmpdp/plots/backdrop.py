"""What a plot shows of a feature besides its curves. This module does not import matplotlib."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmpdp.data.density import has_levels
from glmpdp.data.distribution import Distribution
from glmpdp.data.rows import Array


@dataclass(frozen=True, eq=False)
class Histogram:
    """What a plot draws under a curve."""

    edges: Array
    shares: Array
    rug: Array


def histogram(distribution: Distribution, bars: int = 40) -> Histogram | None:
    if has_levels(distribution):
        return None
    numbers, weight = distribution.numbers, distribution.weight[distribution.present]
    low, high, step = numbers[0], numbers[-1], np.diff(numbers).min()
    width = (high - low) / bars
    if (high - low) / step < 50 * bars:
        # Values on a lattice: every bar must cover the same number of them.
        width = step * np.ceil(width / step)
        edges = low - step / 2 + width * np.arange((high - low + step / 2) // width + 2)
    else:
        edges = np.linspace(low, high, bars + 1)
    shares = np.histogram(numbers, edges, weights=weight)[0] / distribution.total
    # Quantiles alone would hide the lone records of the tails, which matter most.
    marks = np.searchsorted(numbers, np.linspace(low, high, 250)).clip(0, len(numbers) - 1)
    ticks = [distribution.quantiles(np.linspace(0, 1, 200)), marks]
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
