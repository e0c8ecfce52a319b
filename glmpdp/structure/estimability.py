"""Directions in which a rank-deficient design leaves its coefficients free."""

import numpy as np

from glmpdp.data.rows import Array, spans

TOLERANCE = 1e-6  # of a row's product with the null direction, for it to be estimable
RANK = 1e-13  # of the largest eigenvalue, under which another counts as zero


def null_direction(exog: Array, used: Array | None) -> Array | None:
    """A random vector of the null space: a row is estimable only if it is orthogonal to it."""
    products = np.zeros((exog.shape[1],) * 2)
    for span in spans(len(exog), 2**16):
        block = exog[span] if used is None else exog[span][used[span]]
        products += block.T @ block
    values, vectors = _spectrum(products / len(exog))
    free = vectors[:, values <= RANK * values[-1]]
    return free @ np.random.default_rng(0).uniform(1, 2, free.shape[1]) if free.size else None


def whitener(products: Array, floor: float = RANK) -> Array:
    """R with R R' a generalised inverse of X'WX, and a column for each dimension that X spans."""
    values, vectors = _spectrum(products)
    kept = values > floor * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _spectrum(products: Array) -> tuple[Array, Array]:
    """With the columns at one size, so that their units do not pass for a lack of rank."""
    size = np.sqrt(np.diag(products))
    size[size == 0] = 1
    values, vectors = np.linalg.eigh(products / np.outer(size, size))
    return values, vectors / size[:, None]
