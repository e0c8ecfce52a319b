"""Outcomes as a family sees them, and the sums that estimation and its errors rest on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmpdp.data.rows import Array, spans
from glmpdp.structure.families import Family
from glmpdp.structure.links import Link

BLOCK_CELLS = 2**17  # of a design that are worked on at once: few enough to stay in the cache


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A row is `frequency` records, each with variance dispersion x V(mean) / `prior`."""

    family: Family
    link: Link
    actual: Array
    prior: Array
    frequency: Array  # 0 for a row that cannot be used
    eta: Array  # the fitted linear predictor, with its offset

    @cached_property
    def mean(self) -> Array:
        with np.errstate(all="ignore"):
            return self.link.inverse(self.eta)

    @cached_property
    def weights(self) -> Array:
        return self.prior * self.frequency

    @cached_property
    def used(self) -> Array:
        return self.weights > 0

    @cached_property
    def count(self) -> float:
        return float(self.frequency.sum(where=self.used))

    def at(self, eta: Array) -> Likelihood:
        return replace(self, eta=eta)

    def take(self, rows: Array) -> Likelihood:
        parts = self.actual, self.prior, self.frequency, self.eta
        return Likelihood(self.family, self.link, *(values[rows] for values in parts))

    def only(self, kept: Array) -> Likelihood:
        return replace(self, frequency=self.frequency * kept)

    @cached_property
    def _working(self) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):
            slope = self.link.slope(self.eta, self.mean)
            ratio = self.weights * slope / self.family.variance(self.mean)
            found = ratio * slope, ratio * (self.actual - self.mean)
        if not np.isfinite(found[0] @ found[1]):
            known = self.used & np.isfinite(found[0] + found[1])
            return np.where(known, found[0], 0.0), np.where(known, found[1], 0.0)
        return found

    @property
    def information(self) -> Array:
        """Each row's weight in X'WX: expected information, at a dispersion of 1."""
        return self._working[0]

    @property
    def scores(self) -> Array:
        """Each row's part in the slope of the log-likelihood, along its own linear predictor."""
        return self._working[1]

    @property
    def observed_information(self) -> Array:
        """How fast each row's score falls along its own linear predictor."""
        step = 1e-5 * (np.abs(self.eta).mean() or 1)
        return (self.at(self.eta - step).scores - self.at(self.eta + step).scores) / (2 * step)

    @cached_property
    def pearson(self) -> Array:
        """The Pearson residual of one of a row's records; 0 where the row is not used."""
        with np.errstate(all="ignore"):
            found = (self.actual - self.mean) * np.sqrt(
                self.prior / self.family.variance(self.mean)
            )
        return np.where(self.used & np.isfinite(found), found, 0.0)

    @cached_property
    def deviances(self) -> Array:
        """Each row's part in the deviance; 0 for an outcome that the family does not allow."""
        counted = self.used & self.family.allows(self.actual)
        return np.where(counted, self.weights * self.family.deviance(self.actual, self.mean), 0.0)

    def dispersion(self, rank: float) -> float:
        """Pearson's chi-squared over its degrees of freedom."""
        df = self.count - rank
        return float(self.frequency @ self.pearson**2 / df) if df > 0 else np.nan

    def independent_scores(self) -> Array:
        """Scores whose squares add up as those of a row's records do."""
        return self.scores / np.sqrt(np.where(self.frequency > 0, self.frequency, 1))


def blocks(exog: Array) -> Iterator[tuple[slice, Array]]:
    for span in spans(len(exog), max(BLOCK_CELLS // max(exog.shape[1], 1), 512)):
        yield span, exog[span]


def gram(exog: Array, weights: Array) -> Array:
    """X'WX, for weights that are not negative."""
    root, total = np.sqrt(weights), np.zeros((exog.shape[1],) * 2)
    for span, block in blocks(exog):
        scaled = block * root[span, None]
        total += scaled.T @ scaled
    return total


def group_sums(
    parts: Iterable[tuple[slice, Array]], weights: Array, codes: Array, count: int
) -> Array:
    """The weighted sum of a design's rows within each group, as groups x columns."""
    from scipy import sparse

    total = None
    for span, block in parts:
        present, local = np.unique(codes[span], return_inverse=True)
        members = sparse.csc_array(
            (weights[span], local, np.arange(len(local) + 1)), shape=(len(present), len(local))
        )
        total = np.zeros((count, block.shape[1])) if total is None else total
        total[present] += members @ block
    assert total is not None
    return total


def meat(exog: Array, likelihood: Likelihood, clusters: Array | None) -> Array:
    """The variance of the scores as the data shows it: the middle of a sandwich covariance."""
    if clusters is None:
        return gram(exog, likelihood.independent_scores() ** 2)
    sums = group_sums(blocks(exog), likelihood.scores, clusters, int(clusters.max()) + 1)
    return sums.T @ sums
