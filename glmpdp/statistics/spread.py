"""How far ICE curves move, and how much of that movement they share.

Movement is the standard deviation along the grid, each point counting by its share of the weight,
so that a wild but empty tail does not decide it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array, Rows
from glmpdp.explainer import Explainer


@dataclass(frozen=True, eq=False)
class Spread:
    points: pd.Index
    shares: Array
    mean: Array  # the PDP on the response scale
    curve: float  # its movement
    ice: float  # the mean movement of the ICE curves
    total: float = np.nan  # their root mean square movement on the link scale
    unshared: float = np.nan  # the part of that which is left when the link-scale PDP is taken out


def spreads(explainer: Explainer, names: Sequence[str], on_link: bool = False) -> dict[str, Spread]:
    axes = [explainer.points(name) for name in names]
    shares = [explainer.records.distribution(n).shares(axis) for n, axis in zip(names, axes)]
    found = _scan(explainer, names, axes, shares, on_link)
    for k, name in enumerate(names):
        # Points that are not estimable must not hide the rest.
        known = np.isfinite(found[name].mean)
        if not known.all() and shares[k][known].any():
            again = _scan(explainer, [name], [axes[k][known]], [shares[k][known]], on_link)[name]
            found[name] = replace(again, points=axes[k], shares=shares[k], mean=found[name].mean)
    return found


def _scan(
    explainer: Explainer,
    names: Sequence[str],
    axes: list[pd.Index],
    shares: list[Array],
    on_link: bool,
) -> dict[str, Spread]:
    engine, weights = explainer.evaluator, explainer.records.weights
    shares = [share / share.sum() for share in shares]

    def sums(k: int, rows: Rows, curves: Array) -> Array:
        w, curves = weights[rows], curves.T
        response = engine.link.inverse(curves) if on_link else curves
        parts = [np.einsum("gi,i->g", response, w), [w @ np.sqrt(variance(response, shares[k]))]]
        if on_link:
            parts += [np.einsum("gi,i->g", curves, w), [w @ variance(curves, shares[k])]]
        return np.concatenate(parts)

    grids = [Grid.over({name: axis}) for name, axis in zip(names, axes)]
    totals = engine.scan(grids, "link" if on_link else "response", sums, engine.weighted())
    found = {}
    for name, axis, share, total in zip(names, axes, shares, totals):
        mean, ice, link_mean, square = np.split(
            total / weights.sum(), np.cumsum([len(axis), 1, len(axis)])
        )
        found[name] = Spread(axis, share, mean, movement(mean, share), float(ice[0]))
        if on_link:
            unshared = np.sqrt(np.maximum(square[0] - movement(link_mean, share) ** 2, 0))
            found[name] = replace(found[name], total=np.sqrt(square[0]), unshared=unshared)
    return found


def variance(curves: Array, shares: Array) -> Array:
    """Along the grid, for each column of points x records."""
    centred = curves - np.einsum("g,gi->i", shares, curves)
    return np.einsum("g,gi,gi->i", shares, centred, centred)


def movement(curve: Array, shares: Array) -> float:
    with np.errstate(invalid="ignore"):
        return float(np.sqrt(variance(curve[:, None], shares)[0]))
