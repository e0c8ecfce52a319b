"""Distribution families: variance, deviance, the range of the mean, and tail probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from glmpdp.data.agreement import is_whole
from glmpdp.data.rows import Array, spans
from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.structure.links import POSITIVE, REAL, UNIT

CLASSES = {
    "gaussian": "Gaussian",
    "poisson": "Poisson",
    "gamma": "Gamma",
    "binomial": "Binomial",
    "tweedie": "Tweedie",
    "inverse_gaussian": "InverseGaussian",
    "negative_binomial": "NegativeBinomial",
}
POWERS = {0: "gaussian", 1: "poisson", 2: "gamma", 3: "inverse_gaussian"}


@dataclass(frozen=True)
class Family:
    """How an outcome's variance follows its mean, with its deviance and distribution."""

    name: str
    power: float = 1.5  # Tweedie only
    alpha: float = 1.0  # negative binomial only
    own_variance: Callable[[Array], Array] | None = None  # where the user replaced the family's

    def __str__(self) -> str:
        detail = {
            "tweedie": f" (p = {self.power:.3g})",
            "negative_binomial": f" ({self.alpha:.3g})",
        }
        return CLASSES[self.name] + detail.get(self.name, "")

    @property
    def means(self) -> tuple[float, float]:
        return {"gaussian": REAL, "binomial": UNIT}.get(self.name, POSITIVE)

    @property
    def counts(self) -> bool:
        return self.name in ("poisson", "negative_binomial")

    @property
    def has_unit_dispersion(self) -> bool:
        return self.counts or self.name == "binomial"

    @cached_property
    def _statsmodels(self) -> Any:
        # A new object, since a fitted Binomial remembers the trials of its training rows.
        from statsmodels.genmod import families

        options = {"tweedie": {"var_power": self.power}, "negative_binomial": {"alpha": self.alpha}}
        return getattr(families, CLASSES[self.name])(**options.get(self.name, {}))

    def variance(self, mean: Array) -> Array:
        if self.own_variance is not None:
            return self.own_variance(mean)
        return mean if self.name == "poisson" else self._statsmodels.variance(mean)

    def allows(self, actual: Array) -> Array:
        """Which outcomes the family's deviance can take."""
        low, high = self.means
        is_positive = self.name in ("gamma", "inverse_gaussian")
        return ((actual > low) if is_positive else (actual >= low)) & (actual <= high)

    def deviance(self, actual: Array, mean: Array) -> Array:
        """The unit deviance of each record; NaN where the mean is one that the family has not."""
        low, high = self.means
        with np.errstate(all="ignore"):
            if self.name == "poisson":  # most counts are 0, and need no logarithm
                deviance, some = 2 * (mean - actual), np.flatnonzero(actual > 0)
                deviance[some] += 2 * actual[some] * np.log(actual[some] / mean[some])
                deviance = np.where(actual < 0, np.nan, deviance.clip(0))
            else:
                deviance = self._statsmodels.resid_dev(actual, mean) ** 2
        if mean.min() <= low or mean.max() >= high:
            deviance = np.where((mean <= low) | (mean >= high), np.nan, deviance)
            deviance[actual == mean] = 0
        return deviance

    def probabilities(
        self, actual: Array, mean: Array, prior: Array, dispersion: float
    ) -> tuple[Array, Array] | None:
        """P(Y < actual) and P(Y <= actual); None where the family gives no distribution."""
        from scipy import stats

        scale = dispersion / prior
        if self.own_variance is not None:
            return None
        if self.name == "gaussian":
            below = stats.norm.cdf(actual, mean, np.sqrt(scale))
        elif self.name == "gamma":
            below = stats.gamma.cdf(actual, 1 / scale, scale=mean * scale)
        elif self.name == "inverse_gaussian":
            below = stats.invgauss.cdf(actual, mean * scale, scale=1 / scale)
        elif self.name == "tweedie":
            return _tweedie(actual, mean, scale, self.power) if 1 < self.power < 2 else None
        else:
            return self._count_probabilities(actual * prior, mean, prior, dispersion)
        return below, below

    def _count_probabilities(
        self, count: Array, mean: Array, prior: Array, dispersion: float
    ) -> tuple[Array, Array] | None:
        """A quasi-likelihood has no distribution, so the usual one of its variance stands in."""
        from scipy import stats

        whole, expected = count.round(), mean * prior
        if not is_whole(count):
            return None
        if self.name == "binomial":
            trials = prior.round()
            law = stats.binom(trials, mean)
            if dispersion > 1 and (trials > dispersion).all():
                size = (trials - dispersion) / (dispersion - 1)
                law = stats.betabinom(trials, mean * size, (1 - mean) * size)
        else:
            inflation = max(dispersion, 1.0) * self.variance(mean) / mean
            law = stats.poisson(expected)
            if (inflation > 1).all():
                law = stats.nbinom(expected / (inflation - 1), 1 / inflation)
        return law.cdf(whole - 1), law.cdf(whole)


def _tweedie(actual: Array, mean: Array, scale: Array, power: float) -> tuple[Array, Array]:
    """A Poisson number of gamma amounts, summed over the numbers that are not negligible."""
    from scipy import special

    rate = mean ** (2 - power) / (scale * (2 - power))
    shape, size = (2 - power) / (power - 1), scale * (power - 1) * mean ** (power - 1)
    at_most = np.exp(-rate)
    paid = np.flatnonzero(actual > 0)
    for rows in (paid[span] for span in spans(len(paid), 2048)):
        lam = rate[rows, None]
        reach = 8 * np.sqrt(lam) + 12
        # With very many claims the terms are so smooth that every few of them stand for the rest.
        step = np.maximum(np.floor(np.sqrt(lam) / 3), 1)
        k = np.maximum(np.floor(lam - reach), 1) + step * np.arange(int((2 * reach / step).max()))
        chance = step * np.exp(k * np.log(lam) - lam - special.gammaln(k + 1))
        amount = (actual[rows] / size[rows])[:, None]
        at_most[rows] += (chance * special.gammainc(k * shape, amount)).sum(axis=1)
    return np.where(actual > 0, at_most, 0.0), at_most


def tweedie(power: float) -> Family:
    return Family(POWERS[int(power)]) if power in POWERS else Family("tweedie", power=float(power))


def named_family(name: str | None, power: float | None = None) -> Family | None:
    if name == "tweedie" and power is not None:
        return tweedie(power)
    return None if name is None else Family(name)


def family_of(given: Any) -> Family | None:
    """The family that a statsmodels family object stands for."""
    from statsmodels.genmod import families

    name = next(
        (n for n, kind in CLASSES.items() if isinstance(given, getattr(families, kind))), ""
    )
    if not name:
        return None
    alpha = float(getattr(given, "alpha", 1.0))
    family = tweedie(given.var_power) if name == "tweedie" else Family(name, alpha=alpha)
    means = np.array([0.2, 0.7])
    if np.allclose(given.variance(means), family.variance(means)):
        return family
    return replace(family, own_variance=given.variance)


def read_family(given: Any) -> Family:
    if isinstance(given, Family):
        return given
    family = Family(given) if isinstance(given, str) and given in CLASSES else family_of(given)
    if family is None:
        raise GlmpdpError(
            f"family={given!r} is neither a known name nor a statsmodels family. "
            + did_you_mean(given, CLASSES)
        )
    return family
