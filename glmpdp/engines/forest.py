"""An ensemble as flat arrays over bins, which is how the kernels want it."""

from functools import cached_property

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.structure.ensemble import Ensemble

STEP_BITS = 19  # for the number of a grid point, where a run of them is packed into one word


class Forest:
    """Each feature is binned by the ensemble's own thresholds; its last bin is "missing"."""

    def __init__(self, ensemble: Ensemble) -> None:
        trees, self.encoders = ensemble.trees, list(ensemble.encoders.values())
        sizes = [len(tree.feature) for tree in trees]
        self.roots = (np.cumsum(sizes) - sizes).astype(np.int32)
        self.tree = np.repeat(np.arange(len(trees), dtype=np.int32), sizes)

        def joined(name: str, dtype: type) -> Array:
            return np.concatenate([getattr(tree, name) for tree in trees]).astype(dtype)

        self.feature, self.value = joined("feature", np.int32), joined("value", float)
        self.left = joined("left", np.int32) + self.roots[self.tree]
        self.right = joined("right", np.int32) + self.roots[self.tree]
        self.missing_left = joined("missing_left", bool)
        threshold = joined("threshold", float)
        sets = {
            root + node: codes
            for root, tree in zip(self.roots, trees)
            for node, codes in tree.categories.items()
        }
        self.splits = [np.flatnonzero(self.feature == k) for k in range(len(self.encoders))]
        # A numeric split sends bins up to `cut` left. At a categorical one, ~cut is where the
        # side of each bin starts in `sides`.
        self.cut = np.zeros(len(self.feature), np.int32)
        self.edges: list[Array] = []
        self.is_set: list[bool] = []
        sides, start = [np.zeros(0, bool)], 0
        for nodes in self.splits:
            self.is_set.append(len(nodes) > 0 and nodes[0] in sets)
            if self.is_set[-1]:
                edges = np.unique(np.concatenate([sets[node] for node in nodes]))
                side = np.zeros((len(nodes), len(edges) + 2), bool)
                for row, node in zip(side, nodes):
                    row[np.searchsorted(edges, sets[node])] = True
                self.cut[nodes] = ~(start + side.shape[1] * np.arange(len(nodes)))
                sides.append(side.ravel())
                start += side.size
            else:
                edges, self.cut[nodes] = np.unique(threshold[nodes], return_inverse=True)
            self.edges.append(edges)
        self.sides = np.concatenate(sides)
        self.missing_bin = np.array([len(edges) + 1 for edges in self.edges], np.int32)

    def bins(self, feature: int, values: pd.Index) -> Array:
        numbers, edges = self.encoders[feature](values), self.edges[feature]
        if self.is_set[feature]:
            numbers = np.trunc(numbers)
        bins = np.searchsorted(edges, numbers)
        if self.is_set[feature]:
            bins[~np.isin(numbers, edges)] = len(edges)
        return np.where(np.isnan(numbers), len(edges) + 1, bins).astype(np.int32)

    def goes_left(self, feature: int, nodes: Array, bins: Array) -> Array:
        """Nodes x bins, for splits on one feature."""
        cut = self.cut[nodes, None]
        left = self.sides[~cut + bins] if self.is_set[feature] else bins <= cut
        return np.where(bins == self.missing_bin[feature], self.missing_left[nodes, None], left)

    @cached_property
    def levels(self) -> list[Array]:
        """The nodes at each depth. Nodes that a library pruned are in none."""
        levels = [self.roots]
        while len(splits := levels[-1][self.feature[levels[-1]] >= 0]):
            levels.append(np.concatenate([self.left[splits], self.right[splits]]))
        return levels

    @cached_property
    def leaves(self) -> Array:
        nodes = np.sort(np.concatenate(self.levels))
        return nodes[self.feature[nodes] < 0]

    @cached_property
    def barred(self) -> list[Array]:
        """For each feature and bin, a bit for each leaf: set where that bin cannot reach it."""
        tables = []
        words = -(-len(self.leaves) // 64)
        for feature, splits in enumerate(self.splits):
            count = int(self.missing_bin[feature]) + 1
            left = np.packbits(self.goes_left(feature, splits, np.arange(count)), axis=1)
            barred = np.zeros((len(self.feature), left.shape[1]), np.uint8)
            barred[self.left[splits]], barred[self.right[splits]] = ~left, left
            for nodes in self.levels[:-1]:
                nodes = nodes[self.feature[nodes] >= 0]
                barred[self.left[nodes]] |= barred[nodes]
                barred[self.right[nodes]] |= barred[nodes]
            by_bin = np.ones((count, 64 * words), np.uint8)
            by_leaf = np.ascontiguousarray(barred[self.leaves].T)
            by_bin[:, : len(self.leaves)] = np.unpackbits(by_leaf, axis=0, count=count)
            tables.append(np.packbits(by_bin, axis=1, bitorder="little").view(np.uint64))
        return tables

    @cached_property
    def barred_table(self) -> Array:
        return np.concatenate(self.barred)

    @cached_property
    def nodes(self) -> Array:
        """What a walk needs of a node, side by side."""
        fields = [self.feature, self.cut, self.left, self.right, self.missing_left]
        return np.column_stack(fields).astype(np.int32)

    def unpack(self, bits: Array) -> Array:
        """Rows of leaf bits, as rows x leaves."""
        flat = np.ascontiguousarray(bits).view(np.uint8)
        return np.unpackbits(flat, axis=1, count=len(self.leaves), bitorder="little")
