"""Which combinations of features do not occur.

Among the records nearest a grid value, a bin of another feature is unseen when it holds under a
tenth of what independence would give it, and significantly so. A record in an unseen bin is
unsupported at that grid value. Unlike a correlation, this sees any form of dependence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glmpdp.data.bins import record_bins, value_bins
from glmpdp.data.column import Column, as_numbers, locate
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array, Rows, spaced, spans

MIN_RECORDS = 200  # in a window, and in a book for anything to be said
MAX_LEVELS = 64
SCARCE = 0.1
SIGNIFICANCE = 1e-3
CUT_ROWS = 100_000
MAX_ROWS = 1_000_000  # that are counted
MAX_PARTNERS = 16  # of one feature, that are counted in full
SCREEN_ROWS, SCREEN_BINS = 8000, 6
NEAR = 0.75  # of the greatest unsupported share, within which partners are near equals


@dataclass(frozen=True, eq=False)
class Conflict:
    """The bins of one other feature that are unseen at each grid value."""

    partner: str
    bins: Array  # per record
    unseen: Array  # grid values x bins
    joint: bool = False  # whether the bins are of several features together


class Support:
    def __init__(self, records: Records, features: Sequence[str]) -> None:
        # A window is a fixed share of a long book, so an even spread of its rows fills it as well.
        self.kept = None
        if len(records) > MAX_ROWS:
            self.kept = spaced(len(records), MAX_ROWS)
            records = records.at(self.kept)
        self.records = records
        self.features = [f for f in features if not records.distribution(f).is_constant]
        self.window = max(min(MIN_RECORDS, records.size // 5), records.size // 200)
        self.bin_count = int(np.clip(self.window // 12, 4, 16))
        self._bins: dict[str, Array] = {}

    @property
    def enough(self) -> bool:
        return self.records.size >= MIN_RECORDS

    def one_way(self, name: str, points: pd.Index, groups: Sequence[Rows] = (ALL,)) -> pd.DataFrame:
        """`unsupported` and `partner` at each point, for each group of records in turn."""
        conflicts, kept = self.conflicts(name, points), self.kept
        if kept is not None:
            groups = [
                g if isinstance(g, slice) else np.flatnonzero(np.isin(kept, g)) for g in groups
            ]
        shares, partners = zip(*(self._measure(conflicts, len(points), rows) for rows in groups))
        return _table(np.stack(shares, axis=1), np.stack(partners, axis=1))

    def two_way(self, axes: dict[str, pd.Index]) -> pd.DataFrame:
        """A cell is wholly unsupported where its two values do not occur together."""
        shares, partners = [], []
        for name, other in zip(axes, reversed(axes)):
            conflicts = self.conflicts(name, axes[name])
            share, partner = self._measure(
                [conflict for conflict in conflicts if conflict.partner != other],
                len(axes[name]),
                ALL,
            )
            apart = np.zeros((len(axes[name]), len(axes[other])), bool)
            for conflict in conflicts:
                if conflict.partner == other and not conflict.joint:
                    apart = conflict.unseen[:, self._point_bins(other, axes[other])]
            shares.append(np.where(apart, 1.0, share[:, None]))
            partners.append(np.where(apart, np.array(other, object), partner[:, None]))
        first = shares[0] >= shares[1].T
        return _table(
            np.where(first, shares[0], shares[1].T), np.where(first, partners[0], partners[1].T)
        )

    def conflicts(self, name: str, points: pd.Index) -> list[Conflict]:
        if not self.enough:
            return []
        others = [(other, self._binned(other), False) for other in self._partners(name)]
        if name in self._numeric and len(self._numeric) > 2:
            others.append((*self._regression(name), True))
        start, stop = self._windows(name, points)
        # Windows overlap, so count the stretches between their ends once and accumulate.
        cuts = np.unique(np.concatenate([start, stop]))
        column = self.records.column(name)
        stretch = np.searchsorted(cuts, np.arange(len(column.values)), side="right")
        stretch = (stretch * (MAX_LEVELS + 1)).take(column.codes)
        first, last = np.searchsorted(cuts, start), np.searchsorted(cuts, stop)
        level = SIGNIFICANCE / (len(points) * max(len(others), 1) ** 2)
        found = []
        for partner, bins, joint in others:
            counts = np.bincount(
                stretch + bins, self.records.sizes, (len(cuts) + 1) * (MAX_LEVELS + 1)
            )
            running = counts.reshape(len(cuts) + 1, -1).cumsum(axis=0)
            unseen = _unseen(running[last] - running[first], running[-1] / self.records.size, level)
            if unseen.any():
                found.append(Conflict(partner, bins, unseen, joint))
        return found

    @property
    def caveat(self) -> str | None:
        """How the search was kept in proportion to a wide or a long book."""
        parts = [f"on {MAX_ROWS:,} evenly spaced records"] * (self.kept is not None)
        if len(self.features) > MAX_PARTNERS + 1:
            parts.append(f"against the {MAX_PARTNERS} features that each one is most related to")
        return f"Extrapolation is measured {' and '.join(parts)}." if parts else None

    def _partners(self, name: str) -> list[str]:
        if len(self.features) <= MAX_PARTNERS + 1 or name not in self.features:
            return [other for other in self.features if other != name]
        order = np.argsort(-self._relations[self.features.index(name)], kind="stable")
        return [self.features[k] for k in np.sort(order[:MAX_PARTNERS])]

    @cached_property
    def _relations(self) -> Array:
        """For each pair of features, chi-squared in a coarse table of some records."""
        rows, blocks = spaced(len(self.records), SCREEN_ROWS), []
        for name in self.features:
            distribution = self.records.distribution(name)
            bins = value_bins(distribution, SCREEN_BINS)[distribution.column.codes[rows]]
            blocks.append(bins == np.unique(bins)[:, None])
        members = np.concatenate(blocks).astype(np.float32)
        expected = np.outer(*[members.sum(axis=1)] * 2) / len(rows)
        widths = np.array([len(block) for block in blocks])
        starts, cells = np.cumsum(widths) - widths, (members @ members.T - expected) ** 2 / expected
        df = np.outer(widths - 1, widths - 1).clip(1)
        found = (np.add.reduceat(np.add.reduceat(cells, starts, 0), starts, 1) - df) / np.sqrt(df)
        np.fill_diagonal(found, -np.inf)
        return found

    def _measure(self, conflicts: list[Conflict], points: int, rows: Rows) -> tuple[Array, Array]:
        shares, partners = np.full(points, 0.0 if self.enough else np.nan), np.full(points, None)
        if not conflicts or not self.records.weights[rows].any():
            return shares, partners
        weights = self.records.weights[rows] / self.records.weights[rows].sum()
        # A record's bits say at which grid values it is unsupported.
        for span in spans(points, 64):
            bits = np.uint64(1) << np.arange(span.stop - span.start, dtype=np.uint64)
            marks = np.zeros(len(weights), np.uint64)
            for conflict in conflicts:
                marks |= (bits @ conflict.unseen[span].astype(np.uint64)).take(conflict.bins[rows])
            codes, patterns = pd.factorize(marks)
            shares[span] = np.bincount(codes, weights) @ (patterns[:, None] & bits > 0)
        # The regression repeats its leading feature, so it is named only when it adds to it.
        alone = np.array(
            [
                conflict.unseen
                @ np.bincount(conflict.bins[rows], weights, MAX_LEVELS + 1)
                / (1 + conflict.joint)
                for conflict in conflicts
            ]
        )
        # Bins are coarse, so among near equals name the partner that conflicts most along the grid.
        alone = (alone >= NEAR * alone.max(axis=0)) * alone.sum(axis=1, keepdims=True)
        names = np.array([conflict.partner for conflict in conflicts], dtype=object)
        return shares.clip(0, 1), np.where(shares > 0, names[np.argmax(alone, axis=0)], partners)

    def _count(self, name: str) -> int:
        return MAX_LEVELS if self.records.column(name).categorical else self.bin_count

    def _binned(self, name: str) -> Array:
        if name not in self._bins:
            self._bins[name] = record_bins(self.records.distribution(name), self._count(name))
        return self._bins[name]

    def _point_bins(self, name: str, points: pd.Index) -> Array:
        bins = value_bins(self.records.distribution(name), self._count(name))
        return bins[_codes_at(self.records.column(name), points).clip(0, len(bins) - 1)]

    def _windows(self, name: str, points: pd.Index) -> tuple[Array, Array]:
        """For each point, the range of codes that holds its nearest records."""
        distribution = self.records.distribution(name)
        column = distribution.column
        start = _codes_at(column, points)
        if column.categorical:
            return start.clip(0), start + 1
        numbers = column.numbers
        missing = np.asarray(points.isna())
        centre = np.where(missing, 0.0, as_numbers(points))
        if not len(distribution.present):
            return start, start + 1
        short = np.zeros(len(points))
        reach = np.abs(centre - distribution.numbers[0]) + np.abs(centre - distribution.numbers[-1])
        for _ in range(50):
            radius = (short + reach) / 2
            held = distribution.between(
                distribution.running_count, centre - radius, centre + radius
            )
            wide = held >= self.window
            short, reach = np.where(wide, short, radius), np.where(wide, radius, reach)
        low = np.searchsorted(numbers, centre - reach)
        high = np.searchsorted(numbers, centre + reach, side="right")
        last = len(numbers) - column.missing[-1]
        return np.where(missing, last, low), np.where(missing, len(numbers), high)

    @cached_property
    def _numeric(self) -> dict[str, Array]:
        """The mean and standard deviation of each numeric feature."""
        scaled = {}
        for name in self.features:
            distribution = self.records.distribution(name)
            if not distribution.column.categorical and len(distribution.present) > 1:
                weight = distribution.weight[distribution.present]
                mean = np.average(distribution.numbers, weights=weight)
                sd = np.sqrt(np.average((distribution.numbers - mean) ** 2, weights=weight))
                scaled[name] = np.array([mean, sd])
        return scaled

    def _standard(self, name: str, rows: Rows) -> Array:
        column, (mean, sd) = self.records.column(name), self._numeric[name]
        values = (column.numbers.take(column.codes[rows]) - mean) / sd
        return np.where(np.isfinite(values), values, 0.0)

    @cached_property
    def _products(self) -> Array:
        total = np.zeros((len(self._numeric),) * 2)
        for span in spans(len(self.records), 2**14):
            block = np.array([self._standard(name, span) for name in self._numeric])
            total += (block * self.records.weights[span]) @ block.T
        return total

    def _regression(self, name: str) -> tuple[str, Array]:
        """Bins of the feature's regression on the others, which sees a total and its parts."""
        names, products = list(self._numeric), self._products
        own, among = names.index(name), np.flatnonzero([other != name for other in names])
        among = np.sort(among[np.argsort(-np.abs(products[own, among]))[:MAX_PARTNERS]])
        others = [names[k] for k in among]
        slopes = np.linalg.lstsq(products[np.ix_(among, among)], products[among, own], rcond=1e-10)[
            0
        ]
        fitted = np.zeros(len(self.records))
        for other, slope in zip(others, slopes.ravel()):
            column, (mean, sd) = self.records.column(other), self._numeric[other]
            scaled = (column.numbers - mean) * (slope / sd)
            fitted += np.where(np.isfinite(scaled), scaled, 0.0).take(column.codes)
        edges = self._cuts(fitted)
        bins = np.zeros(len(fitted), np.uint8)
        for edge in edges:
            bins += fitted > edge + 1e-9
        return others[int(np.abs(slopes).argmax())], bins

    def _cuts(self, values: Array) -> Array:
        """Edges that split the weight equally, found on an even spread of a long book's rows."""
        some = spaced(len(values), CUT_ROWS)
        order = some[np.argsort(values[some])]
        running = np.cumsum(self.records.weights[order])
        shares = np.arange(1, self.bin_count) / self.bin_count
        return values[order[np.searchsorted(running, shares * running[-1])]]


def _at_most(count: Array, trials: Array, chance: Array) -> Array:
    """The binomial distribution function, for counts that need not be whole."""
    from scipy.special import betainc

    return betainc(np.maximum(trials - count, 1e-9), np.maximum(count, 0) + 1, 1 - chance)


def _codes_at(column: Column, points: pd.Index) -> Array:
    if column.categorical:
        return locate(points, column.values)
    return np.searchsorted(column.numbers, as_numbers(points))


def _unseen(counts: Array, shares: Array, level: float) -> Array:
    sizes = counts.sum(axis=1, keepdims=True)
    scarce = counts < SCARCE * sizes * shares
    at = np.nonzero(scarce)
    scarce[at] = _at_most(counts[at], sizes[at[0], 0], shares[at[1]]) < SIGNIFICANCE
    # Together, the scarce bins of a window must also survive the number of windows searched.
    together = _at_most((counts * scarce).sum(axis=1), sizes[:, 0], (scarce @ shares).clip(0, 1))
    return scarce & (together < level)[:, None]


def _table(shares: Array, partners: Array) -> pd.DataFrame:
    partner = pd.Series(partners.ravel(), dtype=object)
    return pd.DataFrame({"unsupported": shares.ravel(), "partner": partner})
