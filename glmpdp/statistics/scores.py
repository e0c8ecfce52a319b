"""Scores of predictions against outcomes, with what is needed for their sampling error."""

from dataclasses import dataclass

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.evidence import Evidence
from glmpdp.structure.families import Family


@dataclass(frozen=True, eq=False)
class Score:
    """Differences of scores are paired: subtract these, and ask `Evidence.error`."""

    value: float
    influence: Array  # each row's part in the error
    slopes: Array  # the score's change with each row's weighted outcome

    def __sub__(self, other: Score) -> Score:
        with np.errstate(invalid="ignore"):  # a holdout with no claims has no Gini
            parts = self.influence - other.influence, self.slopes - other.slopes
            return Score(self.value - other.value, *parts)

    def error(self, evidence: Evidence) -> float:
        return evidence.error(self.influence, self.slopes)


def deviance(evidence: Evidence, family: Family, predictions: Array) -> Score:
    """The mean deviance per unit of weight."""
    losses, weights = evidence.losses(family, predictions), evidence.weights
    value, slopes = losses.sum() / evidence.total, np.zeros(len(losses))
    if evidence.records.are_cells:
        # A difference of deviances is linear in the outcome, so any two outcomes give its slope.
        some = evidence.explainer.fitted
        rise = evidence.losses(family, predictions, some)
        rise -= evidence.losses(family, predictions, some / 2)
        np.divide(rise, weights * some / 2 * evidence.total, out=slopes, where=weights * some != 0)
    with np.errstate(invalid="ignore"):
        return Score(value, (losses - value * weights) / evidence.total, slopes)


def balance(evidence: Evidence, predictions: Array) -> Score:
    """Total expected over total actual."""
    weights, actual = evidence.weights, evidence.weights @ evidence.actual
    with np.errstate(all="ignore"):
        value = weights @ predictions / actual
        influence = weights * (predictions - value * evidence.actual) / actual
        return Score(value, influence, np.full(len(weights), -value / actual))


def gini(evidence: Evidence, predictions: Array) -> Score:
    return Ranking(predictions, evidence.weights).gini(evidence.actual)


class Ranking:
    """Records in the order of a key. Ties form one group, so that row order cannot matter."""

    def __init__(self, key: Array, weights: Array) -> None:
        order = np.argsort(key)
        ordered = key[order]
        # Keys that differ only by rounding are ties too.
        rises = np.diff(ordered) > 1e-12 * np.abs(ordered[1:])
        self.group = np.empty(len(key), np.intp)
        self.group[order] = np.concatenate([[0], np.cumsum(rises)])
        self.weights = weights
        self.running_weight = self.running(np.ones(len(key)))

    def running(self, values: Array) -> Array:
        """The weighted total of `values` before each group, and after the last."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.group, self.weights * values))])

    def totals_at(self, values: Array, shares: Array) -> Array:
        """The running total at shares of the weight. A tie across a boundary is split pro rata."""
        return np.interp(
            shares * self.running_weight[-1], self.running_weight, self.running(values)
        )

    def bin_means(self, values: Array, bins: int) -> Array:
        return (
            np.diff(self.totals_at(values, np.linspace(0, 1, bins + 1)))
            * bins
            / self.running_weight[-1]
        )

    def gini(self, actual: Array) -> Score:
        """Twice the area between the Lorenz curve and the diagonal."""
        running, weight = self.running(actual), self.running_weight
        with np.errstate(all="ignore"):
            rank = ((weight[1:] + weight[:-1]) / (2 * weight[-1]))[self.group]
            above = (1 - (running[1:] + running[:-1]) / (2 * running[-1]))[self.group]
            share = self.weights * actual / running[-1]
            mean_rank = share @ rank
            influence = share * (rank - mean_rank) + self.weights / weight[-1] * (above - mean_rank)
            return Score(2 * mean_rank - 1, 2 * influence, 2 * (rank - mean_rank) / running[-1])
