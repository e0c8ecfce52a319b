"""The curve of the average record, which is not the average of the curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, combine, holders
from glmpdp.data.grid import Grid
from glmpdp.data.rows import ALL, Array, spaced
from glmpdp.engines.sweep import Sweep
from glmpdp.explainer import Explainer
from glmpdp.structure.design import Design

MIXES = 200  # combinations of levels that stand for all
CELLS = 4000  # those x features, where each must be priced in full
ROWS = 500_000  # from which their shares are taken


def average_curves(explainer: Explainer, axes: Mapping[str, pd.Index]) -> dict[str, Array]:
    """Numbers at their weighted mean; levels, and the offset, averaged on the link scale."""
    records, engine = explainer.records, explainer.pricer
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
    if engine.follows_terms:
        return _from_terms(explainer, axes, means, rows, weights)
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


def _from_terms(
    explainer: Explainer,
    axes: Mapping[str, pd.Index],
    means: Mapping[str, pd.Index],
    rows: Array,
    weights: Array,
) -> dict[str, Array]:
    """Only the terms that hold a feature need working out again."""
    records, glm = explainer.records, explainer.model.glm
    assert glm is not None and explainer.terms is not None
    same = np.zeros(len(rows), np.uint8)
    design = Design(
        explainer.terms,
        lambda n: Column(means[n], same) if n in means else records.column(n).take(rows),
        len(rows),
    )
    with np.errstate(all="ignore"):
        eta = design.linear(glm.params) + (
            0 if records.offset is None else records.mean(records.offset)
        )
        sweeps = {n: Sweep(glm, design, eta, Grid.over({n: points})) for n, points in axes.items()}
        return {
            n: explainer.pricer.link.inverse((s.shifts(ALL) + s.rest(ALL)) @ weights)
            for n, s in sweeps.items()
        }


def _mix(explainer: Explainer, names: list[str]) -> tuple[Array, Array]:
    """A record for each combination of levels, or for an even draw of them, with its share."""
    records = explainer.records
    some = np.flatnonzero(records.weights)
    some = some[spaced(len(some), ROWS)]
    codes, count = combine([records.column(name).take(some) for name in names], len(some))
    shares = np.bincount(codes, records.weights[some], count) / records.weights[some].sum()
    most = (
        MIXES
        if explainer.pricer.follows_terms
        else min(MIXES, max(CELLS // len(explainer.inputs), 25))
    )
    if count > most:
        drawn = np.searchsorted(np.cumsum(shares), (np.arange(most) + 0.5) / most)
        shares = np.bincount(drawn, minlength=count) / most
    return some[holders(codes, count)][shares > 0], shares[shares > 0]
