"""Scores of predictions against outcomes, with what is needed for their sampling error."""

from dataclasses import dataclass

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.explainer import Explainer
from glmpdp.structure.families import Family


@dataclass(frozen=True, eq=False)
class Score:
    value: float
    influence: Array  # each record's part in the error; differences of these are paired


class Outcomes:
    def __init__(self, explainer: Explainer, purpose: str) -> None:
        self.records, self.on_totals = explainer.records, explainer.models_totals
        self.actual, self.weights = self.records.observed(purpose)
        self.total = self.weights.sum()

    def losses(self, family: Family, predictions: Array) -> Array:
        """Each record's weighted deviance."""
        records, actual, weights = self.records, self.actual, self.weights
        if self.on_totals:
            actual, predictions = records.totals(actual), records.totals(predictions)
            weights = records.per_exposure(weights)
        return np.where(weights > 0, weights * family.deviance(actual, predictions), 0.0)

    def deviance(self, family: Family, predictions: Array) -> Score:
        """The mean deviance per unit of weight."""
        losses = self.losses(family, predictions)
        value = losses.sum() / self.total
        return Score(value, (losses - value * self.weights) / self.total)

    def balance(self, predictions: Array) -> Score:
        """Total expected over total actual."""
        actual = self.weights @ self.actual
        with np.errstate(all="ignore"):
            value = self.weights @ predictions / actual
            return Score(value, self.weights * (predictions - value * self.actual) / actual)

    def error(self, influence: Array) -> float:
        frequency = self.records.frequency
        squares = (
            influence**2
            if frequency is None
            else influence**2 / np.where(frequency > 0, frequency, 1)
        )
        return float(np.sqrt(squares.sum()))

    def require_possible(self, family: Family) -> None:
        low, high = family.means
        actual = self.actual[self.weights > 0]
        open_at_zero = family.name in ("gamma", "inverse_gaussian")
        if actual.min() < low or actual.max() > high or (open_at_zero and actual.min() == 0):
            raise GlmpdpError(
                f"The target runs from {actual.min():g} to {actual.max():g}, which the {family} "
                "family does not allow. Check target=, or pass another family=."
            )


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
        return Score(2 * mean_rank - 1, 2 * influence)
