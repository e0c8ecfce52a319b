"""How the weight of the records is spread over one column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, as_numbers, locate
from glmpdp.data.rows import Array


@dataclass(frozen=True, eq=False)
class Distribution:
    """The weight, experience and records at each of a column's values."""

    column: Column
    weight: Array
    sizes: Array | None = None  # by row, as in `Records`
    frequency: Array | None = None

    @classmethod
    def of(
        cls,
        column: Column,
        weights: Array,
        sizes: Array | None = None,
        frequency: Array | None = None,
    ) -> Distribution:
        return cls(column, np.bincount(column.codes, weights, len(column.values)), sizes, frequency)

    @cached_property
    def count(self) -> Array:
        """Records' worth of experience, by which a value is thin or not."""
        # Rounded so that policies and their cells fall on the same side of a limit.
        return np.bincount(self.column.codes, self.sizes, len(self.column.values)).round(6)

    @cached_property
    def size(self) -> float:
        return float(self.count.sum())

    @cached_property
    def records(self) -> Array:
        """The number of records, as a table shows it."""
        return np.bincount(self.column.codes, self.frequency, len(self.column.values))

    @cached_property
    def running_weight(self) -> Array:
        """The weight before each value, and after the last."""
        return np.concatenate([[0], np.cumsum(self.weight)])

    @cached_property
    def running_count(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.count)])

    @cached_property
    def total(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def present(self) -> Array:
        """The codes of the values that are real and carry weight, in order."""
        real = ~self.column.missing if self.column.categorical else np.isfinite(self.column.numbers)
        return np.flatnonzero(real & (self.weight > 0))

    @cached_property
    def numbers(self) -> Array:
        return self.column.numbers[self.present]

    @cached_property
    def cumulative(self) -> Array:
        """The share of weight up to and including each present value."""
        running = (
            self.running_weight[1:][self.present] - self.running_weight[self.present[:1]].sum()
        )
        # Rounded so that the order in which records were summed cannot move a quantile.
        return (running / running[-1]).round(11) if len(running) else running

    @cached_property
    def step(self) -> float:
        """The usual distance between neighbouring values."""
        gaps = np.diff(self.numbers)
        return float(np.median(gaps[:: len(gaps) // 1000 + 1])) if len(gaps) else 0.0

    @property
    def has_missing(self) -> bool:
        return bool(self.column.missing[-1] and self.weight[-1] > 0)

    @property
    def is_constant(self) -> bool:
        return len(self.present) + self.has_missing < 2

    def quantiles(self, shares: Array) -> Array:
        """Positions in `present` of the weighted quantiles."""
        return np.searchsorted(self.cumulative, np.round(shares, 11)).clip(0, len(self.present) - 1)

    def _runs(self, points: pd.Index) -> tuple[Array, Array]:
        """Runs of values with one nearest point: where each starts, and that point's position."""
        size, nowhere = len(self.column.values), len(points)
        missing = np.asarray(points.isna())
        starts, found = np.array([0]), np.array([nowhere])
        if self.column.categorical:
            starts, found = np.arange(size), locate(self.column.values, points) % (nowhere + 1)
        elif not missing.all():
            numbers = as_numbers(points)
            found = np.argsort(numbers)[: (~missing).sum()]
            middles = (numbers[found[1:]] + numbers[found[:-1]]) / 2
            starts = np.append(0, np.searchsorted(self.column.numbers, middles, side="right"))
        if self.column.missing[-1]:
            starts = np.append(starts, size - 1)
            found = np.append(found, missing.argmax() if missing.any() else nowhere)
        filled = np.diff(starts, append=size) > 0
        return starts[filled], found[filled]

    def nearest(self, points: pd.Index) -> Array:
        """For each value, the position of its nearest point; len(points) where it has none."""
        starts, found = self._runs(points)
        return np.repeat(found, np.diff(starts, append=len(self.column.values)))

    def gathered(self, amounts: Array, points: pd.Index) -> Array:
        """Amounts per value, summed at the nearest point."""
        starts, found = self._runs(points)
        return np.bincount(found, np.add.reduceat(amounts, starts), len(points) + 1)[:-1]

    def shares(self, points: pd.Index) -> Array:
        return self.gathered(self.weight, points) / self.total

    def between(self, running: Array, start: Array, stop: Array) -> Array:
        """The weight or the count within closed intervals, from its running total."""
        numbers = self.column.numbers
        return (
            running[np.searchsorted(numbers, stop, side="right")]
            - running[np.searchsorted(numbers, start, side="left")]
        )


def heaviest(shares: Array) -> int:
    """The first of the largest, whatever rounding did to a tie."""
    return int(np.argmax(shares >= shares.max() * (1 - 1e-10)))


def heaviest_few(weights: Array, count: int) -> Array:
    """The positions of the `count` largest, in their own order."""
    return np.sort(np.argsort(-weights, kind="stable")[:count])
