"""The shape of a feature's ICE curves: what theory expects, and what the model's `predict` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.bins import value_bins
from glmpdp.data.column import encode, holders
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array, sample, spaced
from glmpdp.engines.batched import BatchedEngine
from glmpdp.engines.sweep import Sweep
from glmpdp.explainer import Explainer
from glmpdp.structure.design import Design

SHAPES = ("parallel", "proportional", "parallel_on_link", "interacting", "flat")
PROBES = 100  # random records, beside one for each bin of each feature
POINTS = 60
CELLS = 40_000  # probes x points, of all features together
FEWEST = 8
SEARCHED = 200_000  # records among which one of each bin is sought


@dataclass(frozen=True, eq=False)
class Observed:
    shape: str
    departure: dict[str, float]  # from each shape, as a part of the curves' movement; 0 if it holds
    misfit: float  # of their mean from the fitted effect, likewise; NaN with no formula


def additive_shape(link: str) -> str:
    """The shape of a feature that interacts with nothing."""
    return {"identity": "parallel", "log": "proportional"}.get(link, "parallel_on_link")


def expected_shape(explainer: Explainer, name: str) -> str | None:
    if explainer.terms is None:
        return None
    return "interacting" if explainer.partners_of([name]) else additive_shape(explainer.link)


def probe_rows(explainer: Explainer, count: int) -> Array:
    """Random records, and one for each bin of each feature, so that no rare level is missed."""
    records = explainer.records
    rows, some = [sample(len(records), count, seed=0)], spaced(len(records), SEARCHED)
    for name in explainer.inputs:
        distribution = records.distribution(name)
        column = distribution.column
        bins = value_bins(distribution, 200 if column.categorical else 4)[column.codes[some]]
        found: list[Any] = [
            holders(bins, int(bins.max()) + 1),
            [column.codes[some].argmin(), column.codes[some].argmax()],
        ]
        rows += [some[at] for at in found]
    return np.unique(np.concatenate(rows))


def observe(
    explainer: Explainer, names: Sequence[str], wanted: dict[str, str | None]
) -> dict[str, Observed]:
    """Trace the probes with the model's own `predict`, all features in one call."""
    records, engine = explainer.records, explainer.pricer
    rows = probe_rows(explainer, PROBES)
    axes = {name: explainer.points(name) for name in names}
    # `predict` costs more with every feature, so a wide model gets fewer probes of each.
    wanted_cells = len(rows) * sum(min(len(axis), POINTS) for axis in axes.values())
    count = max(round(POINTS * np.sqrt(min(CELLS / wanted_cells, 1))), FEWEST)
    axes = {name: axis[spaced(len(axis), count)] for name, axis in axes.items()}
    rows = rows[spaced(len(rows), max(CELLS // sum(map(len, axes.values())), FEWEST))]
    sizes = [len(rows) * len(axis) for axis in axes.values()]
    starts = np.cumsum([0, *sizes])
    everyone = np.concatenate([rows.repeat(len(axis)) for axis in axes.values()])
    replaced = {}
    for (name, axis), start, stop in zip(axes.items(), starts, starts[1:]):
        probes = records.column(name).take(rows).series()
        values = encode(pd.concat([probes, pd.Series(axis)], ignore_index=True))
        codes = values.codes[np.searchsorted(rows, everyone)]
        codes[start:stop] = np.tile(values.codes[len(rows) :], len(rows))
        replaced[name] = values.recoded(codes)
    own = BatchedEngine(explainer.model.caller, records, engine.link, explainer.derived)
    predictions = own.predict(everyone, replaced)
    found = {}
    for (name, axis), start, stop in zip(axes.items(), starts, starts[1:]):
        fitted = None
        if explainer.model.glm is not None:
            fitted = _fitted_effect(explainer, Grid.over({name: axis}), rows)
        curves = predictions[start:stop].reshape(len(rows), -1)
        found[name] = _classify(explainer, curves, fitted, wanted[name])
    return found


def _fitted_effect(explainer: Explainer, grid: Grid, rows: Array) -> Array:
    """The probes' link-scale curves as the formula and the coefficients give them."""
    glm = explainer.model.glm
    assert glm is not None and explainer.terms is not None
    design = Design(
        explainer.terms, lambda name: explainer.records.column(name).take(rows), len(rows)
    )
    with np.errstate(all="ignore"):
        return Sweep(glm, design, np.zeros(len(rows)), grid).shifts(np.arange(len(rows))).T


def _classify(
    explainer: Explainer, curves: Array, fitted: Array | None, wanted: str | None
) -> Observed:
    link, precision = explainer.pricer.link, explainer.pricer.rounding
    if fitted is not None:
        fitted = np.broadcast_to(fitted, curves.shape)
        known = np.isfinite(fitted.sum(axis=0))
        if known.sum() > 1:
            curves, fitted = curves[:, known], fitted[:, known]
    with np.errstate(all="ignore"):
        on_link = link.forward(curves)
        # How far rounding in a prediction moves it on each scale.
        blur = precision * np.abs(curves) / np.abs(link.slope(on_link, curves))
        scales = {
            "parallel": (curves, precision * np.abs(curves)),
            "proportional": (np.log(np.abs(curves)), np.full(curves.shape, precision)),
            "parallel_on_link": (on_link, blur + precision * np.abs(on_link)),
        }
    departure = {shape: _departure(*scales[shape]) for shape in scales}
    if not ((curves > 0).all() or (curves < 0).all()):
        departure["proportional"] = _multiples_departure(curves, precision)
    moves = np.nanmax(np.abs(curves - curves[:, :1]) - 4 * scales["parallel"][1], initial=0) > 0
    departure["flat"] = float(moves)
    order = ["flat", wanted, additive_shape(link.name), "parallel", "proportional"]
    shape = next((s for s in order if s is not None and departure.get(s) == 0), "interacting")
    misfit = np.nan
    if fitted is not None:
        values, blur = scales["parallel_on_link"]
        misfit = _departure(values, blur, fitted)
    return Observed(shape, departure, misfit)


def _departure(curves: Array, blur: Array, effect: Array | None = None) -> float:
    """How far curves are from one effect plus a constant each; 0 within their rounding."""
    usable = np.isfinite(curves).all(axis=1) & (
        blur.max(axis=1) < 1e-3 * max(np.abs(curves[np.isfinite(curves)]).max(initial=0), 1)
    )
    if not usable.any():
        return 1.0
    centred = curves[usable] - curves[usable].mean(axis=1, keepdims=True)
    if effect is None:
        shared = centred[[blur[usable].max(axis=1).argmin()]]
    else:
        shared = effect[usable] - effect[usable].mean(axis=1, keepdims=True)
    if (
        np.abs(centred - shared)
        <= 4 * blur[usable].max(axis=1, keepdims=True) + blur[usable].max(axis=1).min()
    ).all():
        return 0.0
    shared = centred.mean(axis=0) if effect is None else shared
    return float(
        np.linalg.norm(centred - shared) / max(np.linalg.norm(centred), np.linalg.norm(shared))
    )


def _multiples_departure(curves: Array, precision: float) -> float:
    """Curves that touch zero have no logarithm, but may be positive multiples of one another."""
    with np.errstate(all="ignore"):
        unit = curves / np.linalg.norm(curves, axis=1, keepdims=True)
    gap = float(np.nan_to_num(np.abs(unit - unit[0]), nan=1.0).max())
    return 0.0 if gap <= 4 * precision else gap
