"""Directions in which a rank-deficient design leaves its coefficients free."""

import numpy as np

from glmpdp.data.rows import Array, spans

TOLERANCE = 1e-6  # of a row's product with the null direction, for it to be estimable


def null_direction(exog: Array, used: Array | None) -> Array | None:
    """A random vector of the null space: a row is estimable only if it is orthogonal to it."""
    products = np.zeros((exog.shape[1],) * 2)
    for span in spans(len(exog), 2**16):
        block = exog[span] if used is None else exog[span][used[span]]
        products += block.T @ block
    size = np.sqrt(np.diag(products) / len(exog))
    size[size == 0] = 1
    values, vectors = np.linalg.eigh(products / np.outer(size, size))
    free = vectors[:, values <= 1e-13 * values[-1]]
    if not free.size:
        return None
    return free @ np.random.default_rng(0).uniform(1, 2, free.shape[1]) / size
