"""The way through oblivious trees: a moved feature changes only the bits of its own questions."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.engines.traversals import Free
from glmpdp.structure.ensemble import Ensemble


class Questions:
    """An ensemble as flat arrays. Question 0 pads shallow trees, and its answer is always 0."""

    def __init__(self, ensemble: Ensemble) -> None:
        trees, self.encoders = ensemble.oblivious, list(ensemble.encoders.values())
        asked = dict.fromkeys(question for tree in trees for question in tree.questions)
        numbers = {question: k for k, question in enumerate(asked, 1)}
        depth = max(len(tree.questions) for tree in trees)
        self.asks = np.zeros((len(trees), depth), np.int32)
        self.value = np.zeros((len(trees), 2**depth))
        for asks, value, tree in zip(self.asks, self.value, trees):
            asks[: len(tree.questions)] = [numbers[question] for question in tree.questions]
            value[: len(tree.value)] = tree.value
        answers = [np.zeros(1), *(question.answers.ravel() for question in asked)]
        self.answers = np.concatenate(answers).astype(np.uint32)
        self.first_answer = np.cumsum([0, *map(len, answers)]).astype(np.uint32)
        # A record's answer lies at the question's first, plus a jump for each of its features.
        parts = [
            (numbers[question], feature, classes * (stride // question.answers.itemsize))
            for question in asked
            for (feature, classes), stride in zip(
                question.classes.items(), question.answers.strides
            )
        ]
        self.question, self.feature = (np.array([part[k] for part in parts]) for k in (0, 1))
        self.jumps = np.concatenate([part[2] for part in parts]).astype(np.uint32)
        self.first_jump = np.cumsum([0, *(len(part[2]) for part in parts)]).astype(np.uint32)
        self.first_part = np.searchsorted(self.question, np.arange(len(asked) + 2))

    def bins(self, feature: int, values: pd.Index) -> Array:
        return self.encoders[feature](values).astype(np.int32)


class Flips:
    """For each tree and group, the runs of grid points over which its questions see no change."""

    def __init__(self, forest: Questions, groups: Sequence[Free]) -> None:
        self.forest, self.groups = forest, groups
        self.places = np.cumsum([0, *(group.size + 1 for group in groups)])
        self.is_free = np.zeros((len(groups), len(forest.encoders)), bool)
        runs = [np.zeros((0, 4 + forest.asks.shape[1]), np.int64)]
        for g, group in enumerate(groups):
            self.is_free[g, list(group.bins)] = True
            runs.append(self._runs(g, group))
        joined = np.concatenate(runs)
        self.runs = joined[np.argsort(joined[:, 0], kind="stable")].astype(np.uint32)
        self.first_run = np.searchsorted(self.runs[:, 0], np.arange(len(forest.asks) + 1))

    def _runs(self, g: int, group: Free) -> Array:
        """Rows of tree, group, start, stop, and the free features' jump at each depth."""
        forest = self.forest
        jumps = np.zeros((len(forest.first_answer), group.size), np.uint32)
        moved = np.flatnonzero(self.is_free[g, forest.feature])
        for part in moved:
            bins = group.bins[forest.feature[part]]
            jumps[forest.question[part]] += forest.jumps[forest.first_jump[part] + bins]
        changes = np.diff(jumps, axis=1, prepend=-1) != 0
        trees = np.flatnonzero(np.isin(forest.asks, forest.question[moved]).any(axis=1))
        tree, start = np.nonzero(changes[forest.asks[trees]].any(axis=1))
        stop = np.where(np.diff(tree, append=-1) == 0, np.roll(start, -1), group.size)
        ends = np.column_stack([start, stop]) + self.places[g]
        at_start = jumps[forest.asks[trees[tree]], start[:, None]]
        return np.column_stack([trees[tree], np.full(len(tree), g), ends, at_start])

    def __call__(self, bins: Array, offset: Array) -> tuple[Array, list[Array]]:
        from glmpdp.engines import kernels

        forest, totals = self.forest, offset.copy()
        steps = np.zeros((self.places[-1], len(bins)))
        kernels.flip_bits(
            np.ascontiguousarray(bins.T, dtype=np.uint32),
            forest.asks,
            forest.value,
            forest.answers,
            forest.first_answer,
            forest.feature,
            forest.first_part,
            forest.jumps,
            forest.first_jump,
            self.is_free,
            self.runs,
            self.first_run,
            totals,
            steps,
        )
        curves = [steps[start : stop - 1] for start, stop in pairwise(self.places)]
        for curve in curves:
            for g in range(len(curve)):
                curve[g] += curve[g - 1] if g else totals
        return totals, [curve.T for curve in curves]
