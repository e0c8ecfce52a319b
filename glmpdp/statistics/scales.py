"""The three scales of a curve, their base values, and confidence bands."""

from typing import Any

import numpy as np
import pandas as pd

from glmpdp.binding.home import at_home
from glmpdp.data.distribution import heaviest
from glmpdp.data.rows import Array
from glmpdp.engines.base import Mean
from glmpdp.errors import GlmpdpError, require_choice
from glmpdp.explainer import Context, Explainer
from glmpdp.structure.links import IDENTITY, LOG, LOGIT, POSITIVE, REAL, UNIT, Link
from glmpdp.text import show

POINTS = 50  # of a default grid
SCALES = ("response", "link", "relativity")


def computed_on(scale: str) -> str:
    """The scale on which the engine works."""
    require_choice("scale", scale, SCALES)
    return "link" if scale == "link" else "response"


def axis_label(context: Context, scale: str, base: str = "") -> str:
    if scale == "relativity":
        return f"relativity to {base}" if base else "relativity"
    if scale == "link" and context.link != "identity":
        return f"{context.link}({context.unit})"
    return context.unit


def base_label(names: Any, values: Any) -> str:
    values = values if isinstance(values, tuple) else (values,)
    return ", ".join(f"{name} = {show(value)}" for name, value in zip(names, values))


def home_of(explainer: Explainer, name: str) -> Explainer:
    """The model on the records that settle a feature's base and bands."""
    home = at_home(explainer)
    is_known = name in home.inputs and not home.is_constant(name) and not home.model.locked
    return home if is_known else explainer


def base_point(explainer: Explainer, name: str, points: pd.Index, base: Any) -> pd.Index:
    """The base as a grid of one point.

    By default it is the level that the formula names, or else the grid value with most weight in
    the training records, so that a holdout has the same one.
    """
    stated = explainer.model.inputs.get(name)
    base = stated.base if base is None and stated is not None else base
    if base is None:
        home, count = home_of(explainer, name), max(len(points), POINTS)
        is_default = home is not explainer and not explainer.is_constant(name)
        if is_default and points.equals(explainer.points(name, None, count)):
            points = home.points(name, None, count)
        return points[[heaviest(home.records.distribution(name).shares(points))]]
    if pd.api.types.is_list_like(base):
        raise GlmpdpError(f"base must be one value of {name!r}, not {base!r}.")
    return explainer.points(name, [base])


def relative(mean: Mean, base: Mean) -> Mean:
    """A curve over its value at the base, with the gradient of that ratio."""
    with np.errstate(all="ignore"):
        ratio = mean.value / base.value
        if mean.gradient is None or base.gradient is None:
            return Mean(ratio, None, mean.impossible)
        gradient = (mean.gradient - ratio[:, None] * base.gradient) / base.value
    return Mean(ratio, gradient, mean.impossible)


def at(mean: Mean, position: int) -> Mean:
    return Mean(
        mean.value[[position]], None if mean.gradient is None else mean.gradient[[position]]
    )


def bands(explainer: Explainer, mean: Mean, scale: str, level: float) -> dict[str, Array]:
    """The delta method, applied on a scale that keeps the band within the mean's range."""
    value = np.where(np.isfinite(mean.value), mean.value, np.nan)
    glm = explainer.model.glm
    if glm is None or glm.covariance is None or mean.gradient is None:
        nothing = np.full(len(value), np.nan)
        return {"estimate": value, "std_error": nothing, "lower": nothing, "upper": nothing}
    error = np.where(np.isnan(value), np.nan, standard_errors(mean.gradient, glm.covariance))
    reach, link = critical(level, glm.df) * error, _band_link(explainer, scale)
    with np.errstate(all="ignore"):
        centre = link.forward(value)
        half = reach / link.slope(centre, value)
        ends = [link.inverse(centre + sign * half) for sign in (-1, 1)]
    lower, upper = (
        np.where(np.isfinite(centre), e, value + s * reach) for e, s in zip(ends, (-1, 1))
    )
    return {"estimate": value, "std_error": error, "lower": lower, "upper": upper}


def standard_errors(gradient: Array, covariance: Array) -> Array:
    return np.sqrt(np.einsum("gp,gp->g", gradient @ covariance, gradient).clip(0))


def critical(level: float, df: float = np.inf) -> float:
    from scipy.special import ndtri, stdtrit

    return float(ndtri((1 + level) / 2) if np.isinf(df) else stdtrit(df, (1 + level) / 2))


def _band_link(explainer: Explainer, scale: str) -> Link:
    link, family = explainer.pricer.link, explainer.model.family
    if scale != "response":
        return IDENTITY if scale == "link" else LOG
    means = REAL if family is None else family.means
    if link.onto is not None and means[0] <= link.onto[0] and link.onto[1] <= means[1]:
        return link
    return {UNIT: LOGIT, POSITIVE: LOG}.get(means, IDENTITY)


def odds_against(explainer: Explainer) -> float:
    """Scales what is material: a retention of 90% is judged as a lapse rate of 10% would be."""
    family, mean = explainer.model.family, explainer.records.mean(explainer.fitted)
    return (
        (1 - mean) / mean
        if family is not None and family.name == "binomial" and mean > 0.5
        else 1.0
    )
