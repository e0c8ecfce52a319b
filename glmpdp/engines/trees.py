"""The engine for tree ensembles: every record's ICE curves, for all features, in one pass."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, is_number
from glmpdp.data.edges import jumps
from glmpdp.data.grid import Grid, Replaced
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array, Rows, length, spans
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine, Mean, Tracer
from glmpdp.engines.forest import Forest
from glmpdp.engines.oblivious import Flips, Questions
from glmpdp.engines.traversals import Free, Masks, Walk, barred_leaves, suits_masks
from glmpdp.structure.ensemble import Ensemble
from glmpdp.structure.links import Link

MAX_STEPS = 1000  # beyond which a curve is as good as smooth
CORES = os.process_cpu_count() or 1


class TreeEngine(Engine):
    name = "trees"
    cost = 1
    cells = 2**19

    def __init__(
        self, ensemble: Ensemble, records: Records, link: Link, native: Link, derived: Derived
    ) -> None:
        super().__init__(records, link, native)
        forest: Any = Questions(ensemble) if ensemble.oblivious else Forest(ensemble)
        self.forest = forest
        self.derived = derived
        self.rounding = max(ensemble.tolerance / 5, self.rounding)
        self.traversal = Flips if ensemble.oblivious else Masks if suits_masks(forest) else Walk
        self.sources = [ensemble.sources.get(name, name) for name in ensemble.encoders]
        self.columns = [records.column(name) for name in self.sources]
        self.value_bins = [self.forest.bins(k, c.values) for k, c in enumerate(self.columns)]
        if records.offset is None:
            self.base = np.broadcast_to(ensemble.base, len(records))
        else:
            start = 0.0 if ensemble.offset_replaces_base else ensemble.base
            self.base = start + ensemble.offset_scale * records.offset

    def _bins(self, rows: Rows, replaced: Replaced | None = None) -> Array:
        bins = np.empty((length(rows, len(self.records)), len(self.columns)), np.int32)
        new = self._replaced_bins(replaced or {})
        for k, column in enumerate(self.columns):
            bins[:, k] = new[k] if k in new else self.value_bins[k].take(column.codes[rows])
        return bins

    def _replaced_bins(self, replaced: Replaced) -> dict[int, Array]:
        found = {}
        for k, column in ((k, replaced[n]) for k, n in enumerate(self.sources) if n in replaced):
            known = column.values is self.columns[k].values
            bins = self.value_bins[k] if known else self.forest.bins(k, column.values)
            found[k] = bins.take(column.codes)
        return found

    @cached_property
    def _plain(self) -> Masks | Walk | Flips:
        return self.traversal(self.forest, [])

    def evaluate(self, rows: Rows, replaced: Replaced) -> Array:
        plain = self._plain

        def work(part: tuple[Rows, Replaced]) -> Array:
            rows, replaced = part
            return plain(self._bins(rows, replaced), np.array(self.base[rows]))[0]

        replaced = self.derived.expand(replaced, self.records.book, rows)
        return np.concatenate(list(self.map(work, self.in_chunks(rows, replaced, 2**13))))

    def cuts(self, name: str) -> Array | None:
        column = self.records.column(name)
        if not is_number(column) or self.derived.moved_by([name]):
            return None

        def bins(values: Array) -> Array:
            new = self._replaced_bins({name: Column(pd.Index(values), np.arange(len(values)))})
            return np.column_stack([np.zeros(len(values)), *new.values()])

        return jumps(bins, column.numbers[np.isfinite(column.numbers)], most=MAX_STEPS)

    def _free(self, grid: Grid) -> Free | None:
        """None where a derived column moves differently for each record."""
        following = self.derived.moved_by(grid.columns)
        if any(not {*derivation.sources} <= grid.columns.keys() for derivation in following):
            return None
        bins = self._replaced_bins(self.derived.expand(grid.columns, self.records.book, ALL))
        return Free(bins, (grid.size,) if following else grid.shape)

    def batches(self, grids: Sequence[Grid]) -> list[list[int]]:
        """As many grids together as move no feature in common."""
        batches: list[list[int]] = []
        taken: set[Any] | None = None
        for k, grid in enumerate(grids):
            following = self.derived.moved_by(grid.columns)
            moved = {*grid.columns, *(derivation.name for derivation in following)}
            full = batches and sum(grids[j].size for j in [*batches[-1], k]) > 2**14
            if taken is None or following or moved & taken or full:
                batches.append([])
                taken = set()
            batches[-1].append(k)
            taken = None if following else taken | moved
        return batches

    def tracer(self, grids: Sequence[Grid]) -> Tracer:
        groups = [free for grid in grids if (free := self._free(grid)) is not None]
        if len(groups) < len(grids):
            return super().tracer(grids)
        traverse = self.traversal(self.forest, groups)
        return lambda rows: traverse(self._bins(rows), np.array(self.base[rows]))[1]

    def map[T](self, work: Callable[[Any], T], parts: Iterable[Any]) -> Iterator[T]:
        parts = list(parts)
        if len(parts) == 1:
            yield work(parts[0])
            return
        pool = ThreadPoolExecutor(CORES)
        try:
            yield from pool.map(work, parts)
        finally:
            pool.shutdown(cancel_futures=True)

    def means(
        self, grids: Sequence[Grid], scale: str, rows: Rows = ALL, gradient: bool = False
    ) -> list[Mean]:
        additive = scale == "link" and self.native == self.link and self.traversal is Masks
        if not additive or self.derived or length(rows, len(self.records)) > 2000:
            return super().means(grids, scale, rows)
        # On the link scale a leaf counts by the weight of the records that can reach it. For a
        # sample and many scattered points, as in Friedman's H, that beats tracing curves.
        forest, bins = self.forest, self._bins(rows)
        weights = self.records.weights[rows] / self.records.weights[rows].sum()

        def mean(grid: Grid) -> Mean:
            free = self._replaced_bins(grid.columns)
            fixed = {k: bins[:, k] for k in range(bins.shape[1]) if k not in free}
            cover = sum(
                np.einsum("i,il->l", weights[span], reached)
                for span, reached in self._reached(fixed, len(bins))
            )
            worth = cover * forest.value[forest.leaves]
            value = [np.einsum("gl,l->g", r, worth) for _, r in self._reached(free, grid.size)]
            return Mean(np.concatenate(value) + weights @ self.base[rows])

        return list(self.map(mean, grids))

    def _reached(self, bins: dict[int, Array], count: int) -> Iterator[tuple[slice, Array]]:
        """In chunks, which leaves each of `count` rows can reach as far as these features go."""
        for span in spans(count, 2**21 // len(self.forest.leaves)):
            some = {k: at[span] for k, at in bins.items()}
            yield (
                span,
                self.forest.unpack(~barred_leaves(self.forest, some, span.stop - span.start)),
            )
