"""The covariance behind a GLM's bands: the fit's own, unless the data shows it to be wrong."""

from dataclasses import replace

import numpy as np

from glmpdp.data.agreement import SINGLE
from glmpdp.data.rows import Array
from glmpdp.errors import warn
from glmpdp.models.training import Training
from glmpdp.structure.estimability import whitener
from glmpdp.structure.glm import Glm
from glmpdp.structure.likelihood import Likelihood, gram, meat
from glmpdp.text import percent, show

WIDER = 1.10  # robust errors must exceed the fit's by this factor, at the median, to replace them
SCREEN = 1.15  # the excess of variance under which a sandwich is not even worked out
CLEAR = 2.0  # standard errors by which that excess must stand out from chance
MISCOUNT = 0.01  # a relative error in the fit's scale that is put right
ROWS_EACH = 20  # rows for each coefficient, under which a sandwich is too noisy to use
FEW_CLUSTERS = 200  # under which intervals use the t distribution


def with_covariance(glm: Glm, training: Training, clusters: Array | None) -> Glm:
    """`clusters` are those that the user stated, where the fit has others or none."""
    likelihood, how = training.likelihood, training.estimation
    is_free = how.maximises or how.penalty is not None
    if likelihood is None or not is_free or (glm.covariance is None and glm.null is None):
        if glm.null is not None and glm.covariance is not None and how.is_robust:
            warn(
                "There are no bands: the robust covariance of this fit is unsound, since its "
                "design is rank-deficient. Drop the redundant term, and fit again."
            )
            return replace(glm, covariance=None)
        return glm
    if clusters is not None:
        count = int(clusters.max()) + 1
        df = count - 1 if count < FEW_CLUSTERS else glm.df
        return replace(glm, covariance=sandwich(training, clusters), df=df, correction="clustered")
    if how.is_robust:
        if glm.null is None:
            return glm
        return replace(glm, covariance=sandwich(training, training.clusters))
    scale = training.dispersion
    if glm.null is not None:  # statsmodels then inverts a singular matrix, and may get noise
        glm = replace(glm, covariance=scale * _bread(training))
    elif abs(scale / how.scale - 1) > MISCOUNT if how.scale else False:
        why = (
            f"at a dispersion of {show(scale, 3)}, which the fit miscounts as {show(how.scale, 3)}"
        )
        glm = replace(
            glm, covariance=np.asarray(glm.covariance) * (scale / how.scale), correction=why
        )
    if how.scale_from is None and is_overdispersed(likelihood, scale):
        return _widened(glm, training, likelihood)
    return glm


def _bread(training: Training) -> Array:
    root = whitener(training.information)
    return root @ root.T


def sandwich(training: Training, clusters: Array | None) -> Array:
    likelihood = training.likelihood
    assert likelihood is not None
    bread, excess = _bread(training), likelihood.observed_information - likelihood.information
    if np.abs(excess).max() > SINGLE * likelihood.information.max():  # the link is not canonical
        parts = (gram(training.exog, side.clip(0)) for side in (excess, -excess))
        root = whitener(training.information + next(parts) - next(parts))
        bread = root @ root.T
    found = bread @ meat(training.exog, likelihood, clusters) @ bread
    if clusters is None or not training.estimation.corrects:
        return found
    count, rows = clusters.max() + 1, len(clusters)
    # The correction that statsmodels and Stata make.
    return found * count / (count - 1) * (rows - 1) / max(rows - training.estimation.rank, 1)


def is_overdispersed(likelihood: Likelihood, scale: float) -> bool:
    """Whether the scores vary clearly more than the family allows."""
    squares, assumed = likelihood.scores**2, scale * likelihood.information
    if likelihood.count != len(squares):
        squares = likelihood.independent_scores() ** 2
    if not squares.sum() > SCREEN * assumed.sum():
        return False
    excess = squares - assumed
    spread = (excess - excess.mean()) ** 2 / np.maximum(likelihood.frequency, 1)
    return bool(excess.sum() > CLEAR * np.sqrt(spread.sum()))


def _widened(glm: Glm, training: Training, likelihood: Likelihood) -> Glm:
    assert glm.covariance is not None
    rank = training.estimation.rank
    if likelihood.count < ROWS_EACH * rank:
        robust = likelihood.dispersion(rank) * _bread(training)
    else:
        robust = sandwich(training, None)
    own, other = np.diag(glm.covariance), np.diag(robust)
    ratio = np.sqrt(np.median(other[own > 0] / own[own > 0]))
    if not ratio > WIDER:
        return glm
    why = f"robust, {percent(ratio - 1)} wider than the fit's own"
    return replace(glm, covariance=_at_least(robust, glm.covariance), correction=why)


def _at_least(robust: Array, own: Array) -> Array:
    """No direction narrower than the fit's own: a level with no claims has no residual spread."""
    size = np.sqrt(np.diag(own).clip(1e-300))
    values, vectors = np.linalg.eigh(own / np.outer(size, size))
    kept = values > 1e-14 * values[-1]
    root = vectors[:, kept] * np.sqrt(values[kept])
    inverse = vectors[:, kept] / np.sqrt(values[kept]) / size[:, None]
    ratios, turned = np.linalg.eigh(inverse.T @ robust @ inverse)
    spread = size[:, None] * (root @ turned) * np.sqrt(ratios.clip(1))
    return spread @ spread.T
