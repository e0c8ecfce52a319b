"""Directions in which a rank-deficient design leaves its coefficients free."""

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.structure.likelihood import gram

TOLERANCE = 1e-6  # of a row's product with the null direction, for it to be estimable
RANK = 1e-13  # of the largest eigenvalue, under which another counts as zero


def null_space(exog: Array, used: Array | None) -> Array:
    """The combinations of columns that are zero in every used row, as columns."""
    products = gram(exog, np.ones(len(exog)) if used is None else used.astype(float))
    return left_free(products / len(exog))


def left_free(products: Array) -> Array:
    """The directions in which X'WX is singular, as columns."""
    values, vectors = _spectrum(products)
    return vectors[:, values <= RANK * values[-1]]


def null_direction(free: Array) -> Array | None:
    """A random vector of the null space: a row is estimable only if it is orthogonal to it."""
    return free @ np.random.default_rng(0).uniform(1, 2, free.shape[1]) if free.size else None


def whitener(products: Array, floor: float = RANK) -> Array:
    """R with R R' a generalised inverse of X'WX, and a column for each dimension that X spans."""
    if not len(products):
        return products
    values, vectors = _spectrum(products)
    kept = values > floor * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _spectrum(products: Array) -> tuple[Array, Array]:
    """With the columns at one size, so that their units do not pass for a lack of rank."""
    size = np.sqrt(np.abs(np.diag(products)))
    size[size == 0] = 1
    values, vectors = np.linalg.eigh(products / np.outer(size, size))
    return values, vectors / size[:, None]
