"""Two ways through a forest: leaf masks for ordinary boosters, and a walk for very large trees.

Each is prepared for some groups of free features, with the bins that they take at each grid point.
It then maps records' bins to their predictions and their ICE curves for every group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from glmpdp.data.rows import Array, spans
from glmpdp.engines.forest import STEP_BITS, Forest


@dataclass(frozen=True, eq=False)
class Free:
    bins: dict[int, Array]  # by feature, its bin at each point
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))


def suits_masks(forest: Forest) -> bool:
    """Masks cost by the number of leaves, and a walk by the depth of the trees."""
    leaves = len(forest.leaves)
    table = leaves * int(forest.missing_bin.sum())
    return table <= 2**30 and leaves * len(forest.splits) <= 40_000 * len(forest.roots)


def barred_leaves(forest: Forest, bins: dict[int, Array], count: int) -> Array:
    """For `count` records or points, the bits of the leaves that these features' bins bar."""
    nothing = np.zeros((count, forest.barred[0].shape[1]), np.uint64)
    return reduce(np.bitwise_or, (forest.barred[k][at] for k, at in bins.items()), nothing)


class Masks:
    def __init__(self, forest: Forest, groups: Sequence[Free]) -> None:
        self.forest, self.groups = forest, groups
        free = [feature for group in groups for feature in group.bins]
        fixed = [feature for feature in range(len(forest.splits)) if feature not in free]
        self.order = np.array(fixed + free)
        self.starts = np.cumsum([0, len(fixed), *(len(group.bins) for group in groups)])
        self.first_row = (np.cumsum(forest.missing_bin + 1) - forest.missing_bin - 1)[self.order]
        # Each axis has one more step than points, where the runs that reach its end stop.
        self.places = np.cumsum([0, *(np.prod(np.add(group.shape, 1)) for group in groups)])
        runs = [np.zeros(0, np.uint64), *map(self._runs, groups, self.places)]
        self.runs = np.concatenate(runs)
        self.first_run = np.cumsum([0, *map(len, runs)]).astype(np.uint64)
        spare = (0, -len(forest.leaves) % 64)  # the bits that fill the last word
        self.value = np.pad(forest.value[forest.leaves], spare)
        self.tree = np.pad(forest.tree[forest.leaves], spare).astype(np.uint32)

    def _runs(self, group: Free, place: int) -> Array:
        """A packed (start, stop, next run) for each leaf, and then the further runs of some."""
        bits, found = ~barred_leaves(self.forest, group.bins, group.size), []
        leaves = 64 * bits.shape[1]
        for span in spans(bits.shape[1], 2**17 // group.size):
            words = np.ascontiguousarray(bits[:, span]).view(np.uint8)
            change = np.unpackbits(words, axis=1, bitorder="little").view(np.int8)
            change = change.reshape(*group.shape, -1)
            for axis in range(len(group.shape)):
                change = np.diff(change, axis=axis, prepend=np.int8(0), append=np.int8(0))
            change = change.reshape(-1, change.shape[-1])
            step, leaf = np.divmod(np.flatnonzero(change), change.shape[1])
            found.append((leaf + 64 * span.start, step, change[step, leaf] > 0))
        leaf, step, rises = (np.concatenate(part) for part in zip(*found))
        order = np.argsort(leaf, kind="stable")
        leaf, step, rises = leaf[order], step[order] + place, rises[order]
        owner = leaf[rises]
        further = np.diff(owner, prepend=-1) == 0
        slot = np.where(further, leaves + np.cumsum(further) - 1, owner)
        runs = np.zeros((leaves + further.sum(), 3), np.uint64)
        runs[:, :2] = self.places[-1]  # a leaf that no point reaches writes to a spare step
        runs[slot, 0], runs[slot, 1] = step[rises], step[~rises]
        runs[slot[:-1][further[1:]], 2] = slot[further]
        return runs @ (2 ** (STEP_BITS * np.arange(3, dtype=np.uint64)))

    def __call__(self, bins: Array, offset: Array) -> tuple[Array, list[Array]]:
        from glmpdp.engines import kernels

        table, count = self.forest.barred_table, len(bins)
        totals, steps = np.empty(count), np.zeros((count, self.places[-1] + 1))
        kernels.mask_leaves(
            np.ascontiguousarray(bins[:, self.order] + self.first_row, dtype=np.uint32),
            table,
            self.starts,
            self.value,
            self.tree,
            self.runs,
            self.first_run,
            np.empty((len(self.starts) + 2, table.shape[1]), np.uint64),
            np.empty(len(self.forest.roots)),
            totals,
            steps,
        )
        totals += offset
        curves = []
        for group, place, stop in zip(self.groups, self.places, self.places[1:]):
            if len(group.shape) == 1:
                curves.append(np.empty((group.size, count)).T)
                kernels.accumulate(steps, place, totals, curves[-1].T)
            else:
                corners = steps[:, place:stop].reshape(count, *np.add(group.shape, 1))[:, :-1, :-1]
                corners[:, 0, 0] += totals
                curves.append(corners.cumsum(axis=1).cumsum(axis=2).reshape(count, -1))
        return totals, curves


class Walk:
    POINTS = 63  # of a group in one pass

    def __init__(self, forest: Forest, groups: Sequence[Free]) -> None:
        self.forest, self.groups = forest, groups
        longest = max((group.size for group in groups), default=1)
        self.passes = [self._pass(span) for span in spans(longest, self.POINTS)]

    def _pass(self, span: slice) -> tuple[slice, Array, Array]:
        forest = self.forest
        group_of = np.full(len(forest.splits), -1)
        left_points = np.zeros(len(forest.feature), np.uint64)
        for g, group in enumerate(self.groups):
            for feature, bins in group.bins.items() if span.start < group.size else ():
                nodes, group_of[feature] = forest.splits[feature], g
                # Spare bits repeat the last point, so that they open no branch of their own.
                at = bins[np.arange(span.start, span.start + 64).clip(0, group.size - 1)]
                left = np.packbits(forest.goes_left(feature, nodes, at), axis=1, bitorder="little")
                left_points[nodes] = left.view(np.uint64).ravel()
        return span, group_of, left_points

    def __call__(self, bins: Array, offset: Array) -> tuple[Array, list[Array]]:
        from glmpdp.engines import kernels

        forest, count = self.forest, len(bins)
        curves = [np.empty((group.size, count)) for group in self.groups]
        for span, group_of, left_points in self.passes:
            totals, steps = offset.copy(), np.zeros((count, 64 * len(self.groups)))
            kernels.walk_trees(
                bins,
                forest.roots,
                forest.nodes,
                forest.value,
                forest.sides,
                forest.missing_bin,
                group_of,
                left_points,
                np.full(len(self.groups), 2**self.POINTS - 1, np.uint64),
                np.empty((2 * len(forest.levels) + 2, 3), np.uint64),
                totals,
                steps,
            )
            for g, curve in enumerate(curves):
                kernels.accumulate(steps, 64 * g, totals, curve[span])
        return totals, [curve.T for curve in curves]
