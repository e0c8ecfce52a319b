"""Which other feature splits a feature's ICE curves."""

import numpy as np

from glmpdp.data.bins import value_bins
from glmpdp.data.distribution import heaviest_few
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer
from glmpdp.statistics.movement import Movement

RECORDS = 3000
POINTS = 200  # the heaviest of a long list of levels
DIRECTIONS = 8


def find_partner(
    explainer: Explainer, name: str, movement: Movement, scale: str, rows: Array
) -> str | None:
    """The feature whose bins explain most of how the centred curves differ."""
    records = explainer.records
    others = [other for other in explainer.inputs if other != name]
    if explainer.terms is not None:
        others = explainer.partners_of([name]) or others
    if len(others) < 2:
        return next(iter(others), None)
    rows = rows[records.weights[rows] > 0]
    used = np.flatnonzero(movement.used)
    used = used[heaviest_few(movement.shares[used], POINTS)]
    shares = movement.shares[used] / movement.shares[used].sum()
    curves = explainer.pricer.curves(Grid.over({name: movement.points[used]}), scale, rows)
    whole = np.isfinite(curves.sum(axis=1))
    if not whole.any():
        return others[0]
    rows, curves, weights = rows[whole], curves[whole], records.weights[rows[whole]]
    curves = (curves - (curves @ shares)[:, None]) * np.sqrt(shares)
    curves -= np.average(curves, axis=0, weights=weights)
    # A few directions hold nearly all the ways in which the curves differ.
    curves = curves @ np.linalg.eigh(curves.T @ curves)[1][:, -DIRECTIONS:]
    weighted = curves * weights[:, None]
    total = weights @ (curves**2).sum(axis=1)

    def explained(other: str) -> float:
        distribution = records.distribution(other)
        count = 200 if distribution.column.categorical else int(np.clip(len(rows) // 10, 2, 16))
        bins = np.unique(
            value_bins(distribution, count)[distribution.column.codes[rows]], return_inverse=True
        )[1]
        sums = ((bins == np.arange(bins.max() + 1)[:, None]) @ weighted).T
        left = total - ((sums**2).sum(axis=0) / np.bincount(bins, weights)).sum()
        # Per degree of freedom, or a feature with many levels would win by chance.
        return -left / (len(rows) - bins.max() - 1) if len(rows) > bins.max() + 1 else -total

    return max(others, key=explained)
