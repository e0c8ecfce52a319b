"""How far ICE curves move, and how much of that movement they share.

Movement is the standard deviation along the grid, each point counting by its share of the weight,
so that a wild but empty tail does not decide it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import pandas as pd

from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer


@dataclass(frozen=True, eq=False)
class Movement:
    points: pd.Index
    shares: Array
    mean: Array  # the PDP on the response scale
    used: Array  # the points over which movement was measured
    curve: float  # the PDP's movement
    ice: float  # the mean movement of the ICE curves
    total: float  # their root mean square movement on the link scale
    unshared: float  # the part of that which is left when the link-scale PDP is taken out


def movements(
    explainer: Explainer, points: Mapping[str, pd.Index], on_link: bool = False
) -> dict[str, Movement]:
    """Where some curves have gaps, on the whole curves or the whole points: whichever show more."""
    names, axes = list(points), list(points.values())
    shares = [explainer.records.distribution(n).shares(axis) for n, axis in zip(names, axes)]
    found = _scan(explainer, names, axes, shares, on_link)
    for name, whole in found.items():
        known = np.isfinite(whole.mean)
        if not known.all() and np.count_nonzero(whole.shares[known]) > 1:
            part = _scan(explainer, [name], [whole.points[known]], [whole.shares[known]], on_link)
            size = attrgetter("unshared" if on_link else "ice")
            if not size(whole) >= size(part[name]):
                kept = {"points": whole.points, "shares": whole.shares, "mean": whole.mean}
                found[name] = replace(part[name], used=known, **kept)
    return found


def _scan(
    explainer: Explainer,
    names: Sequence[str],
    axes: list[pd.Index],
    shares: list[Array],
    on_link: bool,
) -> dict[str, Movement]:
    engine, weights = explainer.pricer, explainer.records.weights
    shares = [share / share.sum() for share in shares]

    def sums(k: int, w: Array, curves: Array) -> Array:
        curves = curves.T
        response = engine.link.inverse(curves) if on_link else curves
        everyone = mean = np.einsum("gi,i->g", response, w)
        if not np.isfinite(mean).all():
            whole = np.isfinite(response.sum(axis=0))
            w, curves, response = w[whole], curves[:, whole], response[:, whole]
            mean = response @ w
        moves = [w.sum(), w @ np.sqrt(variance(response, shares[k])), np.nan]
        if on_link:
            moves[2] = w @ variance(curves, shares[k])
        return np.concatenate([everyone, mean, curves @ w if on_link else mean, moves])

    grids = [Grid.over({name: axis}) for name, axis in zip(names, axes)]
    scale, totals = "link" if on_link else "response", {}
    for k, grid in enumerate(grids):
        if (few := engine.condensed(grid)) is not None:
            with np.errstate(all="ignore"):
                totals[k] = sums(k, few[1], engine.rescale(few[0], scale))
    rest = [k for k in range(len(grids)) if k not in totals]
    scanned = engine.scan(
        [grids[k] for k in rest],
        scale,
        lambda j, rows, curves: sums(rest[j], weights[rows], curves),
        engine.weighted(),
    )
    totals |= dict(zip(rest, scanned))
    found = {}
    for name, axis, share, total in zip(
        names, axes, shares, map(totals.__getitem__, range(len(names)))
    ):
        (everyone, mean, link_mean), (weight, ice, square) = total[:-3].reshape(3, -1), total[-3:]
        with np.errstate(all="ignore"):
            curve, shared = (_deviation(m / weight, share) for m in (mean, link_mean))
            moves = (
                ice / weight,
                np.sqrt(square / weight),
                np.sqrt(np.maximum(square / weight - shared**2, 0)),
            )
        found[name] = Movement(
            axis, share, everyone / weights.sum(), np.ones(len(axis), bool), curve, *moves
        )
    return found


def variance(curves: Array, shares: Array) -> Array:
    """Along the grid, for each column of points x records."""
    centred = curves - np.einsum("g,gi->i", shares, curves)
    return np.einsum("g,gi,gi->i", shares, centred, centred)


def _deviation(curve: Array, shares: Array) -> float:
    with np.errstate(invalid="ignore"):
        return float(np.sqrt(variance(curve[:, None], shares)[0]))
