"""The curve of the average record, which is not the average of the curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, combine, holders
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer

MIXES = 200  # combinations of levels that stand for all


def average_curves(explainer: Explainer, axes: Mapping[str, pd.Index]) -> dict[str, Array]:
    """Numbers at their weighted mean; levels, and the offset, averaged on the link scale."""
    records, engine = explainer.records, explainer.evaluator
    means, levelled = {}, []
    for name in explainer.inputs:
        distribution = records.distribution(name)
        if distribution.column.categorical or not len(distribution.present):
            levelled.append(name)
        else:
            mean = np.average(
                distribution.numbers, weights=distribution.weight[distribution.present]
            )
            means[name] = distribution.column.at(
                np.array([mean]).clip(*distribution.numbers[[0, -1]])
            )
    rows, weights = _mix(explainer, levelled)
    shift = 0.0
    if records.offset is not None:
        shift = records.mean(records.offset) - weights @ records.offset[rows]
    curves = {}
    for name, points in axes.items():
        fixed = {
            n: Column(mean, np.zeros(len(rows) * len(points), np.uint8))
            for n, mean in means.items()
        }
        replaced = {**fixed, **Grid.over({name: points}).tiled(len(rows))}
        eta = engine.predict(rows.repeat(len(points)), replaced, "link").reshape(len(rows), -1)
        with np.errstate(all="ignore"):
            curves[name] = engine.link.inverse(weights @ eta + shift)
    return curves


def _mix(explainer: Explainer, names: list[str]) -> tuple[Array, Array]:
    """A record for each combination of levels, or for an even draw of them, with its share."""
    records = explainer.records
    codes, count = combine([records.column(name) for name in names], len(records))
    shares = np.bincount(codes, records.weights, count) / records.weights.sum()
    if count > MIXES:
        drawn = np.searchsorted(np.cumsum(shares), (np.arange(MIXES) + 0.5) / MIXES)
        shares = np.bincount(drawn, minlength=count) / MIXES
    return holders(codes, count)[shares > 0], shares[shares > 0]
