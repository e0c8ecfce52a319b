"""A linear predictor: terms, coefficients and their covariance."""

from dataclasses import dataclass

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.structure.terms import Term


@dataclass(frozen=True, eq=False)
class Glm:
    """The link-scale prediction is the design that `terms` make, times `params`."""

    terms: tuple[Term, ...]
    params: Array
    covariance: Array | None = None
    df: float = np.inf  # of the t distribution of its intervals
    null: Array | None = None  # a direction in which the data does not determine `params`
    correction: str | None = None  # why `covariance` is not the fit's own; None where it is

    def plus(self, other: Glm) -> Glm:
        """The sum of two linear predictors that were fitted independently."""
        from scipy.linalg import block_diag

        shift = len(self.params)
        terms = self.terms + tuple(term.starting(term.start + shift) for term in other.terms)
        covariance = null = None
        if self.covariance is not None and other.covariance is not None:
            covariance = block_diag(self.covariance, other.covariance)
        if self.null is not None or other.null is not None:
            first, second = (0 * g.params if g.null is None else g.null for g in (self, other))
            null = np.append(first, np.pi * second)  # unequal factors, lest two gaps cancel
        params = np.append(self.params, other.params)
        return Glm(terms, params, covariance, np.inf, null, self.correction or other.correction)
