"""`monotone`: does every record's own price move the right way?"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.column import band_start, is_alphabetical
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array, Rows
from glmpdp.errors import GlmpdpError, require_choice
from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.text import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 128  # of a smooth curve; a curve of steps is looked at on each of them


@dataclass(frozen=True, eq=False, repr=False)
class Monotone(Result):
    """How far prices move the wrong way. See `monotone`.

    Attributes
    ----------
    table : DataFrame
        By feature: `direction`; `pdp`, the PDP's largest relative move the wrong way; `share`, of
        the weight whose own curve does so by more than the tolerance; `worst`, of any record, and
        `at` which value; `jump`, the PDP's largest step; and `size`, the moves beyond the
        tolerance as a share of total expected.
    """

    tolerance: float

    @property
    def title(self) -> str:
        return f"Moves the wrong way in {self.context.unit}"

    @property
    def notes(self) -> list[str]:
        return [
            f"share: the weight whose own curve moves the wrong way by over "
            f"{percent(self.tolerance)}, from an earlier extreme. pdp: that move in the mean curve."
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        from glmpdp.plots.rankings import bars

        names = ["weight that reverses", "PDP's move", "worst record's move"]
        return bars(100 * self.table[["share", "pdp", "worst"]].set_axis(names, axis=1), "%", ax)


def monotone(model: Any, directions: Mapping[str, str], *, tolerance: float = 0.01) -> Monotone:
    """Look for reversals in every record's own ICE curve, which a PDP can average away.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.
    directions
        By feature, "increasing" or "decreasing". Levels must have an order: numbers, bands, or a
        categorical dtype.
    tolerance
        The relative move the wrong way that is let pass.

    Returns
    -------
    Monotone

    Examples
    --------
    >>> import glmpdp as gp, pandas as pd
    >>> data = pd.DataFrame({"bm": [0, 1, 2] * 2, "fleet": [0] * 3 + [1] * 3})
    >>> model = gp.explain(lambda d: 10 + d.bm * (3 - 4 * d.fleet), data)
    >>> gp.monotone(model, {"bm": "increasing"}).table[["pdp", "share"]].values.tolist()
    [[0.0, 0.5]]
    """
    explainer = as_explainer(model)
    if not isinstance(directions, Mapping) or not directions:
        raise GlmpdpError('directions must be a dict, as in {"bm": "increasing"}.')
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < 1:
        raise GlmpdpError(f"tolerance must be a share such as 0.01, not {tolerance!r}.")
    for name, direction in directions.items():
        require_choice(
            f"directions[{explainer.feature(name)!r}]", direction, ("increasing", "decreasing")
        )
    engine, weights = explainer.pricer, explainer.records.weights
    axes = [_ordered_points(explainer, name) for name in directions]
    signs = [1 if direction == "increasing" else -1 for direction in directions.values()]
    worst: list[list[tuple[float, int]]] = [[] for _ in axes]
    limit = tolerance + 4 * engine.rounding
    expected = weights * np.abs(explainer.fitted)

    def sums(k: int, rows: Rows, curves: Array) -> Array:
        moves = _wrong_way(curves.T, signs[k])
        largest = moves.max(axis=0)
        worst[k].append((largest.max(), -moves[:, largest.argmax()].argmax()))
        over = largest > limit
        totals = [weights[rows] @ over, expected[rows] @ (largest * over)]
        return np.append(weights[rows] @ curves, totals)

    grids = [Grid.over({name: axis}) for name, axis in zip(directions, axes)]
    rows = []
    for k, total in enumerate(engine.scan(grids, "response", sums, engine.weighted())):
        mean, (move, at) = total[:-2] / weights.sum(), max(worst[k])
        with np.errstate(all="ignore"):
            jump = np.nanmax(np.abs(np.diff(mean) / mean[:-1]), initial=0)
        is_real = move > 4 * engine.rounding
        rows.append(
            {
                "pdp": _wrong_way(mean[:, None], signs[k]).max(),
                "share": total[-2] / weights.sum(),
                "worst": move * is_real,
                "at": axes[k].tolist()[-at] if is_real else None,
                "jump": jump,
                "size": total[-1] / expected.sum(),
            }
        )
    table = pd.DataFrame(rows, pd.Index(list(directions), name="feature"))
    table.insert(0, "direction", list(directions.values()))
    return Monotone(table, explainer.context, float(tolerance))


def _wrong_way(curves: Array, sign: int) -> Array:
    """For points x records, the relative move back from the earlier extreme."""
    extreme = (np.fmax if sign > 0 else np.fmin).accumulate(curves, axis=0)
    with np.errstate(all="ignore"):
        return np.fmax(np.abs(extreme - curves) / np.abs(extreme), 0)


def _ordered_points(explainer: Explainer, name: str) -> pd.Index:
    points, column = explainer.points(name, None, POINTS).dropna(), explainer.records.column(name)
    dtype = explainer.records.book.dtype(name)
    is_ordered = isinstance(dtype, pd.CategoricalDtype) and not is_alphabetical(dtype)
    if column.is_text and not is_ordered and len(points) > 2:
        words = [value for value in points if isinstance(value, str) and band_start(value) is None]
        if words:
            raise GlmpdpError(
                f"The levels of {name!r}, such as {words[0]!r}, have no order. Give the column an "
                "ordered categorical dtype."
            )
    cuts = explainer.pricer.cuts(name) if not column.categorical else None
    if cuts is None:
        return points
    numbers = explainer.records.distribution(name).numbers
    firsts = np.unique([0, *np.searchsorted(numbers, cuts).clip(0, len(numbers) - 1)])
    return column.values[explainer.records.distribution(name).present[firsts]]
