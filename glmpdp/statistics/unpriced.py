"""Saying why a curve has no value, or an impossible one, at some of its points."""

import numpy as np

from glmpdp.data.grid import Grid
from glmpdp.data.rows import ALL, Array, Rows, positions
from glmpdp.engines.base import Mean
from glmpdp.errors import GlmpdpError, warn
from glmpdp.explainer import Explainer
from glmpdp.statistics.scales import base_label, standard_errors
from glmpdp.structure.links import POSITIVE, UNIT
from glmpdp.text import listing


def warn_of_unpriced(
    explainer: Explainer, grid: Grid, mean: Mean, scale: str, rows: Rows = ALL
) -> None:
    lost = ~np.isfinite(mean.value)
    if lost.any():
        _report_lost(explainer, grid, lost, rows)
    unbounded = _unbounded(explainer, mean, scale)
    if unbounded.any():
        warn(
            f"The fit has no usable price at {_where(grid, unbounded)}: its interval is unbounded, "
            "as happens where no record has a claim. Merge that level with another, and fit again."
        )
    family = explainer.model.family
    if family is None or scale == "link":
        return
    low, high = family.means
    impossible = (mean.value < low) | (mean.value > high)
    if mean.impossible is not None:
        impossible |= mean.impossible
    if impossible.any():
        fault = "negative" if high > 1 else "negative or over 1"
        warn(
            f"The model's mean is {fault} for some records at {_where(grid, impossible)}, which a "
            f"{family} mean cannot be. Do not use the curve there; a "
            f"{'log' if high > 1 else 'logit'} "
            "link would keep it in range."
        )


def _unbounded(explainer: Explainer, mean: Mean, scale: str) -> Array:
    """Where a coefficient has run off towards infinity, as its standard error shows."""
    glm, link = explainer.model.glm, explainer.pricer.link
    if glm is None or mean.gradient is None or link.onto not in (POSITIVE, UNIT):
        return np.zeros(len(mean.value), bool)
    with np.errstate(all="ignore"):
        error = standard_errors(mean.gradient, np.asarray(glm.covariance))
        if scale != "link":
            error = error / link.slope(link.forward(mean.value), mean.value)
    return error > 100


def _where(grid: Grid, points: Array) -> str:
    values = list(zip(*(column.take(points).series() for column in grid.columns.values())))
    if len(grid.columns) == 1:
        return f"{next(iter(grid.columns))} = {listing(values)}"
    return listing((f"({base_label(grid.columns, value)})" for value in values), most=3)


def _report_lost(explainer: Explainer, grid: Grid, lost: Array, rows: Rows) -> None:
    engine, records, where = explainer.pricer, explainer.records, _where(grid, lost)
    at = positions(engine.weighted(rows), len(records))
    point = {name: c.take(np.full(len(at), lost.argmax())) for name, c in grid.columns.items()}
    unpriced = ~np.isfinite(engine.predict(at, point))
    if not unpriced.any():
        warn(f"The curve is NaN at {where}: some predictions there have no {explainer.link} value.")
        return
    record = at[[unpriced.argmax()]]
    partners = explainer.partners_of(grid.columns)
    values = [column.take(slice(1)).series()[0] for column in point.values()]
    values += [records.column(name).take(record).series()[0] for name in partners]
    cell = base_label([*grid.columns, *partners], tuple(values))
    glm = explainer.model.glm
    if glm is not None and glm.null is not None:
        cause = (
            f"no training record has {cell}"
            if partners or len(point) > 1
            else "it is aliased with other features"
        )
        warn(
            f"The curve is not estimable at {where}, and is NaN there: {cause}. Merge levels, drop "
            "the term, or look within groups with by=."
        )
    elif partners or explainer.model.parts:
        warn(f"The curve is NaN at {where}: the model has no value for {cell}. Narrow the grid.")
    else:
        raise GlmpdpError(
            f"The model's predictions are NaN or infinite at {where}. Narrow the grid."
        )
