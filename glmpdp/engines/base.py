"""The interface of an engine, and all that follows from its one operation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmpdp.data.agreement import DOUBLE
from glmpdp.data.grid import Grid, Replaced
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array, Rows, chunks, length, positions, spans
from glmpdp.progress import progress
from glmpdp.structure.glm import Glm
from glmpdp.structure.links import Link

Tracer = Callable[[Rows], list[Array]]  # records to their curves: records x points, for each grid
Summary = Callable[[int, Rows, Array], Any]  # a grid's number, records and curves, to a sum


@dataclass(frozen=True, eq=False)
class Mean:
    """A weighted mean over records at each point of a grid."""

    value: Array
    gradient: Array | None = None  # points x coefficients
    impossible: Array | None = None  # points where some record's mean is outside its family's


class Engine:
    """Prices records with some features replaced.

    A subclass need only define `evaluate`. Curves and means follow from it, and are overridden
    where the model's structure gives a shorter way to the same numbers.
    """

    name: str  # for summaries only: code asks for the attributes below
    cost = 0  # the rank of its cost for each point
    follows_terms = False  # whether features that share no term are sure to add on the link scale
    rounding = DOUBLE  # the relative error of the model's own predictions
    noise = 1e-13  # and of this engine's, which is what is left of an exact zero
    cells = 2**18  # records x points that are held at once

    def __init__(self, records: Records, link: Link, native: Link) -> None:
        self.records, self.link = records, link
        self.native = native  # the scale on which `evaluate` and the tracers work

    def evaluate(self, rows: Rows, replaced: Replaced) -> Array:
        """Predictions on the native scale for some records, with some features replaced."""
        raise NotImplementedError

    def predict(
        self, rows: Rows = ALL, replaced: Replaced | None = None, scale: str = "response"
    ) -> Array:
        with np.errstate(all="ignore"):
            return self.rescale(self.evaluate(rows, replaced or {}), scale)

    def is_unchanged(self) -> bool:
        """Whether the model still predicts what it did, where the engine calls it."""
        return True

    def rescale(self, values: Array, scale: str) -> Array:
        if scale == "link" and self.native == self.link:
            return values
        mean = self.native.inverse(values)
        return self.link.forward(mean) if scale == "link" else mean

    def tracer(self, grids: Sequence[Grid]) -> Tracer:
        def trace(rows: Rows) -> list[Array]:
            at = positions(rows, len(self.records))
            return [
                self.evaluate(at.repeat(grid.size), grid.tiled(len(at))).reshape(len(at), -1)
                for grid in grids
            ]

        return trace

    def batches(self, grids: Sequence[Grid]) -> list[list[int]]:
        """Which grids are traced together."""
        return [[k] for k in range(len(grids))]

    def map[T](self, work: Callable[[Rows], T], parts: Iterable[Rows]) -> Iterator[T]:
        return map(work, parts)

    def scan(
        self, grids: Sequence[Grid], scale: str, summary: Summary, rows: Rows = ALL
    ) -> list[Any]:
        """For each grid, the sum of `summary` over chunks of the records' ICE curves."""
        totals: list[Any] = [0] * len(grids)
        for batch in self.batches(grids):
            with np.errstate(all="ignore"):
                trace = self.tracer([grids[k] for k in batch])

            def work(part: Rows, batch: list[int] = batch, trace: Tracer = trace) -> list[Any]:
                with np.errstate(all="ignore"):
                    curves = zip(batch, trace(part))
                    return [summary(k, part, self.rescale(values, scale)) for k, values in curves]

            parts = chunks(rows, len(self.records), self.cells // sum(grids[k].size for k in batch))
            names = ", ".join(str(name) for k in batch for name in grids[k].columns)
            task = f"{names[:40]} ({self.name} engine)"
            for found in progress(self.map(work, parts), len(parts), task):
                for k, value in zip(batch, found):
                    totals[k] = totals[k] + value
        return totals

    def curves(self, grid: Grid, scale: str, rows: Array) -> Array:
        """The ICE curves of records that are given in order, as records x points."""
        curves = np.empty((len(rows), grid.size))

        def keep(_: int, part: Any, values: Array) -> int:
            start = np.searchsorted(rows, part[0])
            curves[start : start + len(part)] = values
            return 0

        self.scan([grid], scale, keep, rows)
        return curves

    def means(
        self, grids: Sequence[Grid], scale: str, rows: Rows = ALL, gradient: bool = False
    ) -> list[Mean]:
        """Partial dependence: the weighted mean of the ICE curves."""
        weights, rows = self.records.weights, self.weighted(rows)

        def total(_: int, part: Rows, curves: Array) -> Array:
            return np.einsum("i,ig->g", weights[part], curves)

        return [Mean(s / weights[rows].sum()) for s in self.scan(grids, scale, total, rows)]

    def refitted(self, glm: Glm, eta: Array) -> Engine:
        """With other coefficients for the same terms, where the engine follows terms."""
        raise NotImplementedError

    def total_gradients(self, weights: Array, codes: Array, count: int) -> Array | None:
        """Of each group's weighted total of predictions, as groups x coefficients."""
        return None

    def condensed(self, grid: Grid) -> tuple[Array, Array] | None:
        """A few link-scale curves, with weights, that move as all the records' curves do."""
        return None

    def cuts(self, name: str) -> Array | None:
        """Where each new step starts, if every curve of this numeric feature is made of steps."""
        return None

    def link_curve(self, name: str) -> Array | None:
        """The link-scale PDP at each distinct value, up to a constant, where that is cheap."""
        return None

    def weighted(self, rows: Rows = ALL) -> Rows:
        """The rows that carry weight. The others must not turn a mean into NaN."""
        counts = self.records.weights[rows] > 0
        return rows if counts.all() else positions(rows, len(self.records))[counts]

    def distinct_curves(self, features: Sequence[str]) -> int:
        """At most how many shapes the features' link-scale ICE curves take."""
        return len(self.records)

    def in_chunks(self, rows: Rows, replaced: Replaced, step: int) -> list[tuple[Rows, Replaced]]:
        parts = chunks(rows, len(self.records), step)
        cuts = spans(length(rows, len(self.records)), step)
        return [(p, {n: c.take(cut) for n, c in replaced.items()}) for p, cut in zip(parts, cuts)]
