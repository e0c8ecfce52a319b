"""The engine for a GLM: only the terms that use a feature change when it moves."""

from collections.abc import Sequence

import numpy as np

from glmpdp.data.grid import Grid, Replaced
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array, Rows, chunks, positions
from glmpdp.engines.averages import Chunk, cheapest_average, is_wide
from glmpdp.engines.base import Engine, Mean, Tracer
from glmpdp.engines.sweep import Sweep, partner_groups
from glmpdp.models.model import Glm
from glmpdp.progress import progress
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import TOLERANCE
from glmpdp.structure.links import IDENTITY, REAL, Link


class FormulaEngine(Engine):
    name = "formula"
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
        parts = chunks(rows, len(self.records), max(2**20 // max(width, 16), 2048))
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

    def distinct_curves(self, features: Sequence[str]) -> int:
        terms = [term for term in self.design.terms if {*features} & {*term.sources}]
        partners = {name for term in terms for name in term.sources} - {*features}
        return partner_groups(self.design, list(partners))[1]
