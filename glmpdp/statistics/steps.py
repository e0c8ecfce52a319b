"""The curves of bands and trees, at the true edges of their steps."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from glmpdp.data.column import is_number
from glmpdp.data.grid import Grid
from glmpdp.engines.base import Mean
from glmpdp.explainer import Explainer
from glmpdp.statistics import scales

MOST = 300  # steps, beyond which a line is drawn through the grid


def step_tables(
    explainer: Explainer,
    all_axes: Sequence[Mapping[str, pd.Index]],
    scale: str,
    divisors: Mapping[tuple[str, ...], Mean],
    level: float,
) -> dict[str, pd.DataFrame]:
    """For each one-way curve that is made of steps, a row at both edges of each step."""
    edges, grids = {}, []
    for name, points in (next(iter(axes.items())) for axes in all_axes if len(axes) == 1):
        if name not in explainer.inputs or not is_number(explainer.records.column(name)):
            continue
        cuts, low, high = explainer.pricer.cuts(name), points.min(), points.max()
        numbers = explainer.records.distribution(name).numbers
        if cuts is not None and len(cuts) <= MOST and numbers[0] <= low < high <= numbers[-1]:
            edges[name] = np.concatenate([[low], cuts[(cuts > low) & (cuts <= high)], [high]])
            grids.append(Grid.over({name: pd.Index(edges[name][:-1])}))
    means = explainer.pricer.means(grids, scales.computed_on(scale), gradient=True) if grids else []
    found = {}
    for (name, at), mean in zip(edges.items(), means):
        mean = scales.relative(mean, divisors[name,]) if scale == "relativity" else mean
        table = pd.DataFrame(scales.bands(explainer, mean, scale, level))
        found[name] = table.iloc[np.arange(len(table)).repeat(2)].set_axis(at.repeat(2)[1:-1])
    return found
