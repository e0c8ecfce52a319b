"""The engine for a GLM: only the terms that use a feature change when it moves."""

from collections.abc import Sequence

import numpy as np

from glmpdp.data.grid import Grid, Replaced
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array, Rows, chunks, positions, spans
from glmpdp.engines.averages import Chunk, cheapest_average, is_wide
from glmpdp.engines.base import Engine, Mean, Tracer
from glmpdp.engines.sweep import Sweep, partner_groups
from glmpdp.progress import progress
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import TOLERANCE
from glmpdp.structure.glm import Glm
from glmpdp.structure.likelihood import group_sums
from glmpdp.structure.links import IDENTITY, LOG, REAL, Link
from glmpdp.structure.terms import factors_of

DESIGN_CELLS, FEWEST_ROWS = 2**20, 2048  # of a chunk whose design is built once for every grid


class FormulaEngine(Engine):
    name = "formula"
    follows_terms = True
    cells = 2**17

    def __init__(
        self,
        glm: Glm,
        design: Design,
        eta: Array,
        records: Records,
        link: Link,
        means: tuple[float, float] = REAL,
    ) -> None:
        super().__init__(records, link, link)
        self.glm, self.design, self.possible = glm, design, means
        self.eta = eta if records.offset is None else eta + records.offset

    def evaluate(self, rows: Rows, replaced: Replaced) -> Array:
        terms = [term for term in self.design.terms if replaced.keys() & {*term.sources}]
        if not terms:
            return self.eta[rows].copy()
        changed = self.design.replaced(terms, rows, replaced)

        def change(params: Array) -> Array:
            return changed.linear(params) - self.design.linear(params, rows, terms)

        eta = self.eta[rows] + change(self.glm.params)
        if self.glm.null is not None:
            eta[np.abs(change(self.glm.null)) > TOLERANCE] = np.nan
        return eta

    def tracer(self, grids: Sequence[Grid]) -> Tracer:
        sweeps = [Sweep(self.glm, self.design, self.eta, grid) for grid in grids]
        return lambda rows: [(sweep.shifts(rows) + sweep.rest(rows)).T for sweep in sweeps]

    def means(
        self, grids: Sequence[Grid], scale: str, rows: Rows = ALL, gradient: bool = False
    ) -> list[Mean]:
        link = IDENTITY if scale == "link" else self.link
        gradient = gradient and self.glm.covariance is not None
        weights, rows = self.records.weights, self.weighted(rows)
        width = sum(term.width for term in self.design.terms if not is_wide(term))
        parts = chunks(rows, len(self.records), max(DESIGN_CELLS // max(width, 16), FEWEST_ROWS))
        with np.errstate(all="ignore"):
            sweeps = [Sweep(self.glm, self.design, self.eta, grid) for grid in grids]
            averages = [cheapest_average(sweep, link, rows, gradient) for sweep in sweeps]
            for part in progress(parts, len(parts), "curves (formula engine)"):
                chunk = Chunk(self.design, part, weights)
                for average in averages:
                    average.add(chunk)
            total = weights[rows].sum()
            return [
                Mean(
                    sums / total,
                    None if slopes is None else slopes / total,
                    None if scale == "link" else self._impossible(sweep, rows),
                )
                for sweep, (sums, slopes) in zip(sweeps, (a.totals() for a in averages))
            ]

    def _impossible(self, sweep: Sweep, rows: Rows) -> Array | None:
        """Where some record's mean leaves its family's range, as an inverse link allows."""
        low, high = self.possible
        onto = self.link.onto or REAL
        if onto[0] >= low and onto[1] <= high:
            return None
        found = np.zeros(sweep.grid.size, bool)
        if sweep.table is not None:  # only the extremes of each group can be the first to leave
            (codes, count), rest = sweep.groups, sweep.rest(rows)
            extremes = np.full((2, count), [[np.inf], [-np.inf]])
            np.minimum.at(extremes[0], codes[rows], rest)
            np.maximum.at(extremes[1], codes[rows], rest)
            rows = positions(rows, len(self.records))[
                (rest == extremes[:, codes[rows]]).any(axis=0)
            ]
        for part in chunks(rows, len(self.records), self.cells // sweep.grid.size):
            mean = self.link.inverse(sweep.shifts(part) + sweep.rest(part))
            found |= ((mean < low) | (mean > high)).any(axis=1)
        return found

    def refitted(self, glm: Glm, eta: Array) -> Engine:
        return FormulaEngine(glm, self.design, eta, self.records, self.link)

    def total_gradients(self, weights: Array, codes: Array, count: int) -> Array:
        slopes = weights * self.link.slope(self.eta, self.link.inverse(self.eta))
        parts = spans(len(slopes), DESIGN_CELLS // len(self.glm.params))
        return group_sums(((s, self.design.matrix(s).T) for s in parts), slopes, codes, count)

    def condensed(self, grid: Grid) -> tuple[Array, Array] | None:
        # Under these links, curves with the same partners are multiples or shifts of one another.
        with np.errstate(all="ignore"):
            sweep = Sweep(self.glm, self.design, self.eta, grid)
            if self.link not in (LOG, IDENTITY) or sweep.table is None:
                return None
            (codes, count), weights = sweep.groups, self.records.weights
            sums = np.zeros((2, count))
            for rows in spans(len(weights), 2**16):
                parts = weights[rows], weights[rows] * self.link.inverse(sweep.rest(rows))
                sums += [
                    np.bincount(codes[rows], p, count) if count > 1 else [p.sum()] for p in parts
                ]
            held = sums[0] > 0
            return (sweep.table + self.link.forward(sums[1] / sums[0])).T[held], sums[0][held]

    def cuts(self, name: str) -> Array | None:
        factors = [f for f in factors_of(self.design.terms) if name in f.sources]
        found = [factor.cuts(self.records.column(name)) for factor in factors]
        if not found or any(cuts is None for cuts in found):
            return None
        return np.unique(np.concatenate([cuts for cuts in found if cuts is not None]))

    def link_curve(self, name: str) -> Array | None:
        column, weights = self.records.column(name), self.records.weights
        grid = Grid({name: column.recoded(np.arange(len(column.values)))}, (len(column.values),))
        with np.errstate(all="ignore"):
            return Sweep(self.glm, self.design, self.eta, grid).mean_shift(weights / weights.sum())

    def distinct_curves(self, features: Sequence[str]) -> int:
        terms = [term for term in self.design.terms if {*features} & {*term.sources}]
        partners = {name for term in terms for name in term.sources} - {*features}
        return partner_groups(self.design, list(partners))[1]
