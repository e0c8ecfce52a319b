"""Link functions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from glmpdp.data.agreement import DOUBLE
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, did_you_mean

REAL, POSITIVE, UNIT = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)
PROBES = np.array([0.3, 0.8, 1.7])  # linear predictors at which two links must agree to be one


@dataclass(frozen=True)
class Link:
    """The scale on which a model's effects add. Two links of one name are equal."""

    name: str
    forward: Callable[[Array], Array] = field(compare=False)
    inverse: Callable[[Array], Array] = field(compare=False)
    # d mean / d eta, given eta and the mean
    slope: Callable[[Array, Array], Array] = field(compare=False)
    onto: tuple[float, float] | None = None  # the means that every eta gives; None: not every eta

    def __reduce__(self) -> tuple[Any, ...]:
        if self.name in NAMES:
            return read_link, (self.name,)
        return Link, (self.name, self.forward, self.inverse, self.slope, self.onto)


def _same(values: Array) -> Array:
    return values


def _logit(mean: Array) -> Array:
    return np.log(mean / (1 - mean))


def _expit(eta: Array) -> Array:
    return 1 / (1 + np.exp(-eta))


def _probit(mean: Array) -> Array:
    from scipy.special import ndtri

    return ndtri(mean)


def _normal(eta: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(eta)


# The usual ones are written out, since statsmodels' own are several times as slow.
IDENTITY = Link("identity", _same, _same, lambda eta, mu: np.ones_like(mu), REAL)
LOG = Link("log", np.log, np.exp, lambda eta, mu: mu, POSITIVE)
LOGIT = Link("logit", _logit, _expit, lambda _, mu: mu * (1 - mu), UNIT)
PROBIT = Link(
    "probit", _probit, _normal, lambda eta, _: np.exp(eta * eta / -2) / np.sqrt(2 * np.pi), UNIT
)
INVERSE = Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda _, mu: -mu * mu)
OWN = {link.name: link for link in (IDENTITY, LOG, LOGIT, PROBIT, INVERSE)}
# The rest, with their class in statsmodels and their range.
BORROWED = {
    "cloglog": ("CLogLog", UNIT),
    "loglog": ("LogLog", UNIT),
    "cauchy": ("Cauchy", UNIT),
    "sqrt": ("Sqrt", None),
    "inverse_squared": ("InverseSquared", None),
}
NAMES = (*OWN, *BORROWED)


def read_link(given: Any) -> Link:
    """A link from its name, or from a statsmodels link."""
    if isinstance(given, Link):
        return given
    if isinstance(given, str):
        if given not in NAMES:
            raise GlmpdpError(f"link={given!r} is not known. {did_you_mean(given, NAMES)}")
        return OWN.get(given) or _borrowed(given)
    if isinstance(given, type) or not hasattr(given, "inverse_deriv"):
        raise GlmpdpError(
            f'link must be a name such as "log" or a statsmodels link, not {given!r}.'
        )
    name = f"power({given.power:g})" if hasattr(given, "power") else type(given).__name__.lower()
    return recognised(_wrapped(f"custom {name}" if name in NAMES else name, given, None))


def recognised(link: Link) -> Link:
    """The known link that behaves as this one does, whatever its class is called; else itself."""
    with np.errstate(all="ignore"):
        means = link.inverse(PROBES)
    for known in map(read_link, NAMES):
        if np.allclose(means, known.inverse(PROBES), rtol=DOUBLE, atol=0):
            return known
    return link


def _borrowed(name: str) -> Link:
    from statsmodels.genmod.families import links

    kind, onto = BORROWED[name]
    return _wrapped(name, getattr(links, kind)(), onto)


def _wrapped(name: str, link: Any, onto: tuple[float, float] | None) -> Link:
    return Link(name, link, link.inverse, partial(_slope, link), onto)


def _slope(link: Any, eta: Array, _: Array) -> Array:
    return link.inverse_deriv(eta)
