"""Link functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, did_you_mean

REAL, POSITIVE, UNIT = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)


@dataclass(frozen=True, eq=False)
class Link:
    name: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]  # d mean / d eta, given eta and the mean
    onto: tuple[float, float] | None = None  # the means that every eta gives; None: not every eta


def _ndtr(eta: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(eta)


def _ndtri(mean: Array) -> Array:
    from scipy.special import ndtri

    return ndtri(mean)


def _expit(eta: Array) -> Array:
    return 1 / (1 + np.exp(-eta))


IDENTITY = Link("identity", lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(mu), REAL)
LOG = Link("log", np.log, np.exp, lambda eta, mu: mu, POSITIVE)
LOGIT = Link("logit", lambda mu: np.log(mu / (1 - mu)), _expit, lambda _, mu: mu * (1 - mu), UNIT)
PROBIT = Link(
    "probit", _ndtri, _ndtr, lambda eta, _: np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi), UNIT
)
CLOGLOG = Link(
    "cloglog",
    lambda mu: np.log(-np.log1p(-mu)),
    lambda eta: -np.expm1(-np.exp(eta)),
    lambda eta, _: np.exp(eta - np.exp(eta)),
    UNIT,
)
LOGLOG = Link(
    "loglog",
    lambda mu: -np.log(-np.log(mu)),
    lambda eta: np.exp(-np.exp(-eta)),
    lambda eta, _: np.exp(-eta - np.exp(-eta)),
    UNIT,
)
INVERSE = Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda _, mu: -mu * mu)
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG, LOGLOG, INVERSE)}
POWERS = {1: "identity", -1: "inverse", 0.5: "sqrt", -2: "inverse_squared"}


def read_link(link: Any) -> Link:
    """A link from its name, or from a statsmodels link."""
    if isinstance(link, str):
        if link not in LINKS:
            raise GlmpdpError(f"link={link!r} is not known. {did_you_mean(link, LINKS)}")
        return LINKS[link]
    if not hasattr(link, "inverse_deriv"):
        raise GlmpdpError(f'link must be a name such as "log" or a statsmodels link, not {link!r}.')
    # By the class's own name: probit and cloglog are subclasses of Logit, and `log` one of `Log`.
    name = type(link).__name__.lower()
    if type(link).__module__.startswith("statsmodels."):
        if hasattr(link, "power"):
            name = POWERS.get(link.power, f"power({link.power:g})")
        if name in LINKS:
            return LINKS[name]
    elif name in LINKS:
        name = f"custom {name}"
    onto = UNIT if name == "cauchy" else None
    return Link(name, link, link.inverse, lambda eta, _: link.inverse_deriv(eta), onto)
