"""Cutting a number into the fewest bands, with round edges, that keep to a tolerance."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from glmpdp.data.bins import record_bins
from glmpdp.data.column import Column, combine, holders, is_number
from glmpdp.data.edges import roundest
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array, spaced
from glmpdp.engines.sweep import Sweep
from glmpdp.errors import GlmpdpError
from glmpdp.explainer import Explainer
from glmpdp.pricing.bands import Bands
from glmpdp.structure.design import Design
from glmpdp.structure.terms import factors_of

MAX_BANDS = 1000
FILL = 2000  # values between the observed ones, at which an effect is also looked at
CELLS = 2**20  # values x partner groups that are looked at
GROUPS = 64
ROUNDNESS = (1, 0.5, 0.1, 0.05)
FLAT = 1e-12


def make_bands(explainer: Explainer, name: str, tolerance: float, edges: Array | None) -> Bands:
    """`edges` are the user's own."""
    column, distribution = explainer.records.column(name), explainer.records.distribution(name)
    if edges is not None and not is_number(column):
        raise GlmpdpError(f"{name!r} is not a number, so it has no edges. Leave it out of bands=.")
    if column.categorical:
        return Bands(name, explainer.points(name))
    if not is_number(column):
        raise GlmpdpError(f"{name!r} is a date, which a table cannot band. Make it a control.")
    numbers = distribution.numbers
    is_whole = not (numbers % 1).any()
    own, ends = _own_cuts(explainer, name, numbers)
    if edges is not None:
        ends = min(edges[0], numbers[0]), max(edges[-1], numbers[-1])
        own = np.nextafter(edges[(edges > numbers[0]) & (edges < numbers[-1])], np.inf)
    elif len(numbers) == 2:
        own = numbers[1:]
    grid, matters = _grid(numbers, own, is_whole, len(explainer.partners_of([name])))
    curves = _curves(explainer, name, grid)
    known = np.isfinite(curves).all(axis=1)
    grid, matters, curves = grid[known], matters[known], curves[known]
    weight = np.bincount(
        np.searchsorted(grid, numbers).clip(0, len(grid) - 1),
        distribution.weight[distribution.present],
        len(grid),
    )
    reach, cuts = np.log1p(tolerance), own
    for margin in 0.99 * 0.93 ** np.arange(12):
        if edges is None:
            cuts = _cuts(name, grid[matters], curves[matters], own, 2 * reach * margin, is_whole)
        values, worst = _priced_at(
            grid, matters, curves, weight, cuts, reach if edges is None else np.inf
        )
        if worst <= reach or edges is not None:
            break
    values = np.append(values, np.nan) if distribution.has_missing else values
    return Bands(
        name, pd.Index(values), cuts, (float(ends[0]), float(ends[1])), is_whole, worst < 1e-9
    )


def _own_cuts(explainer: Explainer, name: str, numbers: Array) -> tuple[Array, tuple[float, float]]:
    """The edges of the formula's own bands, and how far the outer ones reach."""
    column, cuts, low, high = explainer.records.column(name), [np.empty(0)], numbers[0], numbers[-1]
    for factor in (f for f in factors_of(explainer.terms or ()) if f.sources == (name,)):
        if (found := factor.cuts(column)) is not None:
            cuts.append(found)
            bands = [level for level in factor.levels or () if isinstance(level, pd.Interval)]
            low = max((b.left for b in bands if numbers[0] in b), default=low)
            high = min((b.right for b in bands if numbers[-1] in b), default=high)
    return np.unique(np.concatenate(cuts)), (low, high)


def _grid(numbers: Array, cuts: Array, is_whole: bool, partners: int) -> tuple[Array, Array]:
    """Values to price at; and which of them a record could have, and so must keep the tolerance."""
    seen = numbers[spaced(len(numbers), CELLS // (GROUPS if partners else 1))]
    fill = np.linspace(numbers[0], numbers[-1], FILL)
    middles = (seen[1:] + seen[:-1]) / 2 if len(seen) < 10 * FILL else seen[:0]
    real = np.union1d(seen, fill.round() if is_whole else fill) if len(numbers) > 2 else seen
    grid = np.unique(np.concatenate([real, fill, middles, cuts]))
    return grid, np.isin(grid, real)


def _curves(explainer: Explainer, name: str, grid: Array) -> Array:
    """The effect at each value, for each kind of partner, as values x groups."""
    records, glm = explainer.records, explainer.model.glm
    assert glm is not None and explainer.terms is not None
    rows = np.zeros(1, np.intp)
    if partners := explainer.partners_of([name]):
        codes = [
            record_bins(records.distribution(p), GROUPS if records.column(p).categorical else 6)
            for p in partners
        ]
        groups, count = combine(
            [Column(pd.RangeIndex(c.max() + 1), c) for c in codes], len(records)
        )
        extremes = [records.column(p).holders[[0, -1]] for p in partners]
        rows = np.unique(np.concatenate([holders(groups, count)[spaced(count, GROUPS)], *extremes]))
    design = Design(explainer.terms, lambda n: records.column(n).take(rows), len(rows))

    def at(values: Array) -> Array:
        points = Grid({name: Column(pd.Index(values), np.arange(len(values)))}, (len(values),))
        with np.errstate(all="ignore"):
            sweep = Sweep(replace(glm, null=None), design, np.zeros(len(rows)), points)
            return sweep.shifts(np.arange(len(rows)))

    try:
        return at(grid)
    except GlmpdpError:  # the formula takes only values like its own
        seen = np.isin(grid, records.column(name).numbers)
        values = at(grid[seen])
        found = np.full((len(grid), values.shape[1]), np.nan)
        found[seen] = values
        return found


def _reach(curves: Array, start: int, width: float) -> int:
    """The end of the longest band from `start` whose effect spans no more than `width`."""
    size = 64
    while True:
        part = curves[start : start + size]
        spans = (np.maximum.accumulate(part) - np.minimum.accumulate(part)).max(axis=1)
        if spans[-1] > width or start + size >= len(curves):
            return start + int(np.searchsorted(spans, width, side="right"))
        size *= 4


def _cuts(name: str, grid: Array, curves: Array, own: Array, width: float, is_whole: bool) -> Array:
    kept = own if len(own) else np.unique(_caps(grid, curves, is_whole))
    cuts = list(kept)
    for first, last in pairwise([0, *np.searchsorted(grid, kept), len(grid)]):
        x, y = grid[first:last], curves[first:last]
        # The roundest edges that need no more bands than the finest do.
        options = [_longest_bands(x, y, width, is_whole, part) for part in ROUNDNESS]
        cuts.extend(options[int(np.argmin([len(one) for one in options]))])
        if len(cuts) > MAX_BANDS:
            raise GlmpdpError(
                f"The effect of {name!r} needs over {MAX_BANDS:,} bands. Raise tolerance=, cap it "
                "in the formula, or give its edges in bands=."
            )
    return np.unique(cuts)


def _longest_bands(x: Array, y: Array, width: float, is_whole: bool, part: float) -> list[float]:
    """Each band as long as it can be, ending at a multiple of `part` of its own power of ten."""
    cuts, start = list[float](), 0
    while len(x) and (stop := _reach(y, start, width)) < len(x) and len(cuts) <= MAX_BANDS:
        power = int(np.floor(np.log10(x[stop] - x[start])))
        step = max(10.0**power * part, is_whole)
        cut = round(float(np.floor(x[stop] / step + 1e-9) * step), 2 - power)
        if not x[start] < cut <= x[stop]:
            cut = float(x[stop]) if is_whole else roundest(x[start], x[stop])
        cuts.append(cut)
        start = int(np.searchsorted(x, cut))
    return cuts


def _caps(grid: Array, curves: Array, is_whole: bool) -> list[float]:
    """Where an effect that is held level at an end starts to move."""
    moves = np.flatnonzero(np.abs(np.diff(curves, axis=0)).max(axis=1) > FLAT)
    found = []
    if len(moves) and moves[0] > 0:
        floor = roundest(grid[moves[0]], grid[moves[0] + 1], inclusive=True)
        found.append(grid[moves[0] + 1] if is_whole else np.nextafter(floor, np.inf))
    if len(moves) and moves[-1] < len(grid) - 2:
        cap = roundest(grid[moves[-1]], grid[moves[-1] + 1])
        found.append(grid[moves[-1] + 1] if is_whole else cap)
    return found


def _priced_at(
    grid: Array, matters: Array, curves: Array, weight: Array, cuts: Array, reach: float
) -> tuple[Array, float]:
    """In each band, the value nearest its mean effect that keeps the rest within reach."""
    values, worst = [], 0.0
    for first, last in pairwise([0, *np.searchsorted(grid, cuts), len(grid)]):
        if first == last:  # a band of the user's that the formula has no value in
            values.append(grid[min(first, len(grid) - 1)])
            continue
        y, held = curves[first:last], weight[first:last]
        real = y[matters[first:last]] if matters[first:last].any() else y
        errors = np.maximum(real.max(axis=0) - y, y - real.min(axis=0)).max(axis=1)
        mean = (
            np.log(np.average(np.exp(y - y[0]), axis=0, weights=held if held.any() else None))
            + y[0]
        )
        apart = np.abs(y - mean).mean(axis=1)
        k = int(np.where(errors <= reach, apart, 1e6 + errors).argmin())
        values.append(grid[first + k])
        worst = max(worst, errors[k])
    return np.array(values), worst
