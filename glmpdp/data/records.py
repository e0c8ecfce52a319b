"""Records with their weights, exposure, offset and target."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from glmpdp.data.book import Book
from glmpdp.data.column import Column
from glmpdp.data.distribution import Distribution
from glmpdp.data.rows import ALL, Array, Rows
from glmpdp.errors import GlmpdpError, warn
from glmpdp.text import counted

VECTORS = ("weights", "exposure", "offset", "target", "prior", "frequency", "sizes", "clusters")


@dataclass(frozen=True, eq=False)
class Records:
    """The rows that a model is examined on, with what each one weighs, stands for and shows.

    A row is not always a record: it may be a rating cell of many policies, or one month of one.
    """

    book: Book
    weights: Array  # of each row in every mean
    exposure: Array | None = None  # prediction x exposure is the expected target
    offset: Array | None = None  # on the link scale, with exposure taken out
    target: Array | None = None
    prior: Array | None = None  # the target's variance is divided by this
    frequency: Array | None = None  # how many identical records a row stands for
    sizes: Array | None = None  # how many records' worth of experience a row holds; None: one
    are_cells: bool = False  # whether a row's outcome is the total of several records
    clusters: Array | None = None  # a code shared by rows that are not independent
    per: str | None = None  # the name of the exposure, where predictions are rates
    weight_names: tuple[str, ...] = ()  # of the factors of the weight
    cluster_name: str | None = None  # set with no `clusters` where they could not be found
    roles: frozenset[str] = frozenset()  # the columns behind all of these
    left_out: Mapping[str, int] = field(default_factory=dict)  # by reason

    @property
    def weight_name(self) -> str:
        return " x ".join(self.weight_names) or "records"

    @cached_property
    def size(self) -> float:
        """How many records' worth of experience there is in all."""
        return float(len(self) if self.sizes is None else self.sizes.sum())

    def __len__(self) -> int:
        return len(self.weights)

    def column(self, name: str) -> Column:
        return self.book.column(name)

    @cached_property
    def _distributions(self) -> dict[str, Distribution]:
        return {}

    def distribution(self, name: str) -> Distribution:
        if name not in self._distributions:
            self._distributions[name] = self.spread(self.column(name))
        return self._distributions[name]

    def spread(self, column: Column, rows: Rows = ALL) -> Distribution:
        """How some rows are spread over any column that has a value for every row."""
        sizes, frequency = (None if v is None else v[rows] for v in (self.sizes, self.frequency))
        return Distribution.of(column.take(rows), self.weights[rows], sizes, frequency)

    def mean(self, values: Array) -> float:
        return float(np.einsum("i,i", self.weights, values) / self.weights.sum())

    def without(self, unwanted: Array, reason: str, remedy: str = "") -> Records:
        """Leave records out, and say how many and why."""
        count = int(unwanted.sum())
        if not count:
            return self
        kept = ~unwanted
        if not self.weights[kept].any():
            raise GlmpdpError(f"No record is left to use: {reason}. {remedy}".strip())
        warn(f"{counted(count)} of {len(self):,} left out: {reason}. {remedy}".strip())
        return self.keep(kept, reason)

    def keep(self, kept: Array, reason: str) -> Records:
        if kept.all():
            return self
        count = self.left_out.get(reason, 0) + int((~kept).sum())
        return replace(self.at(kept), left_out={**self.left_out, reason: count})

    def at(self, rows: Array) -> Records:
        """Some of the records, with nothing said to be left out."""
        vectors = {name: getattr(self, name) for name in VECTORS}
        some = {name: values[rows] for name, values in vectors.items() if values is not None}
        return replace(self, book=self.book.keep(rows), **some)

    def observed(self, purpose: str) -> tuple[Array, Array]:
        """The target in the unit of the predictions, and weights that are 0 where it is missing."""
        if self.target is None:
            raise GlmpdpError(
                f"{purpose} needs the actual outcomes, and none are known for this data. "
                "Name their column: explain(model, data, target=...), or product(..., target=...)."
            )
        known = np.isfinite(self.target)
        weights = self.weights * known
        if not weights.any():
            raise GlmpdpError("The target is missing for every record. Pass another target=.")
        lost = int((weights != self.weights).sum())
        if lost:
            warn(f"{counted(lost)} with no target left out of {purpose}.")
        unexposed = (
            0
            if self.exposure is None
            else np.count_nonzero(self.target[known & (self.exposure == 0)])
        )
        if unexposed:
            warn(
                f"{counted(int(unexposed))} with an outcome but no exposure left out of {purpose}."
            )
        return self.per_exposure(np.where(known, self.target, 0.0)), weights

    def per_exposure(self, totals: Array) -> Array:
        if self.exposure is None:
            return totals
        return np.divide(totals, self.exposure, out=np.zeros(len(self)), where=self.exposure > 0)

    def totals(self, rates: Array) -> Array:
        return rates if self.exposure is None else rates * self.exposure
