"""The covariance that a statsmodels fit reports, and how the fit was estimated."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.models.training import Estimation
from glmpdp.structure.families import Family
from glmpdp.structure.links import Link


def read_covariance(fit: Any, count: int) -> Array | None:
    """None for a fit that has none, as a penalised one."""
    try:
        covariance = np.array(fit.cov_params(), dtype=float)[:count, :count]
    except AttributeError, ValueError:
        return None
    return covariance if np.isfinite(covariance).all() else None


def read_clusters(fit: Any, kind: str) -> Array | None:
    """A code for each row, where the fit takes rows in groups. Of two groupings, the first."""
    groups = fit.model.groups if kind == "GEE" else None
    if _cov_type(fit) == "cluster":
        groups = fit.cov_kwds["groups"]
        groups = groups[0] if isinstance(groups, tuple) else groups
    if groups is None:
        return None
    groups = np.asarray(groups)
    return pd.factorize(groups if groups.ndim == 1 else groups[:, 0])[0]


def _cov_type(fit: Any) -> str:
    return str(getattr(fit, "cov_type", "nonrobust")).lower()


def read_estimation(
    fit: Any, kind: str, family: Family | None, link: Link, rank: float, **known: Any
) -> Estimation:
    model = fit.model
    penalty = None
    if kind == "GLMGam":
        penalty = 2 * model.penal.penalty_matrix(alpha=model.alpha)
        rank = float(np.sum(fit.edf)) if model.endog is not None else rank
    is_penalised = type(getattr(fit, "_results", fit)).__name__.startswith(("Regularized", "L1"))
    is_penalised |= getattr(fit, "regularized", False) is True
    is_working = kind == "GEE" and type(model.cov_struct).__name__ != "Independence"
    is_bound = is_penalised or is_working or hasattr(fit, "k_constr") or penalty is not None
    outcome = getattr(fit, "mle_retvals", None) or {}
    return Estimation(
        family=family,
        link=link,
        rank=rank - getattr(fit, "k_constr", 0),
        scale=float(getattr(fit, "scale", np.nan if family is None else 1.0)),
        scale_from=_scale_from(fit, kind, family),
        is_robust=_cov_type(fit) not in ("nonrobust", "naive", "fixed scale", "fixed_scale"),
        converged=bool(outcome.get("converged", getattr(fit, "converged", True))),
        maximises=family is not None and not is_bound,
        criteria=partial(_criteria, fit, kind),
        corrects=kind != "GEE"
        and (getattr(fit, "cov_kwds", None) or {}).get("use_correction", True),
        penalty=penalty,
        **known,
    )


def _criteria(fit: Any, kind: str) -> tuple[float, float]:
    """NaN for a fit that has no likelihood."""
    try:
        with np.errstate(all="ignore"):
            return float(fit.aic), float(fit.bic_llf if kind.startswith("GLM") else fit.bic)
    except AttributeError, NotImplementedError:
        return np.nan, np.nan


def _scale_from(fit: Any, kind: str, family: Family | None) -> str | None:
    if family is None or _cov_type(fit).startswith("fixed"):
        return None
    asked = getattr(fit.model, "scaling_factor" if kind == "GEE" else "scaletype", None)
    if isinstance(asked, str):
        return "deviance" if asked.lower() == "dev" else "pearson"
    if kind == "GEE":
        return None if fit.scale == 1 else "pearson"
    return "pearson" if asked is None and not family.has_unit_dispersion else None
