"""The covariance of a statsmodels fit's coefficients."""

from typing import Any

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.errors import warn
from glmpdp.structure.estimability import whitener


def read_covariance(fit: Any, kind: str, count: int, deficient: bool) -> Array | None:
    """None for a fit that has none, as a penalised one."""
    try:
        covariance: Array | None = np.array(fit.cov_params(), dtype=float)
    except (AttributeError, ValueError):
        return None
    # These take a pseudo-inverse. The others invert a singular Hessian, and get noise.
    sound = kind in ("OLS", "WLS") or (kind in ("GLM", "GLMGam") and _type(fit) == "nonrobust")
    if deficient and not sound:
        covariance = _of_singular(fit, kind)
    if covariance is None or not np.isfinite(covariance[:count, :count]).all():
        return None
    return covariance[:count, :count]


def _type(fit: Any) -> str:
    return str(getattr(fit, "cov_type", "nonrobust")).lower()


def _of_singular(fit: Any, kind: str) -> Array | None:
    """statsmodels' own sandwich, with a generalised inverse for its bread."""
    from statsmodels.stats import sandwich_covariance as sandwich

    model, params, cov_type = fit.model, np.asarray(fit.params), _type(fit)
    groups: Any = getattr(fit, "cov_kwds", {}).get("groups")
    known = cov_type in ("nonrobust", "hc0", "hc1", "hc2", "hc3") or np.ndim(groups) == 1
    if kind in ("GEE", "GLMGam") or not known or model.endog is None:
        warn(
            f"There are no bands: statsmodels' {cov_type} covariance of this {kind} is unsound, "
            "since its design is rank-deficient. Drop the redundant term, and fit again."
        )
        return None
    root = whitener(-model.hessian(params))
    if cov_type == "nonrobust":
        return root @ root.T
    scores = model.score_obs(params)
    if groups is not None:
        codes = np.unique(groups, return_inverse=True)[1]
        corrected = fit.cov_kwds.get("use_correction", True)
        return sandwich.cov_cluster((scores, root @ root.T), codes, use_correction=corrected)
    repeats = np.sqrt(getattr(model, "freq_weights", np.ones(len(scores))))
    scores = scores / np.where(repeats > 0, repeats, 1)[:, None]
    return sandwich.cov_white_simple((scores, root @ root.T), use_correction=False)
