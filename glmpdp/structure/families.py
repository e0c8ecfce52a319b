"""Distribution families: variance, deviance, the range of the mean, and tail probabilities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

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
    name: str
    power: float = 1.5  # Tweedie only
    alpha: float = 1.0  # negative binomial only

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
        return self._statsmodels.variance(mean)

    def deviance(self, actual: Array, mean: Array) -> Array:
        """The unit deviance of each record; NaN where the mean is one that the family has not."""
        low, high = self.means
        with np.errstate(all="ignore"):
            deviance = self._statsmodels.resid_dev(actual, mean) ** 2
        if mean.min() <= low or mean.max() >= high:
            deviance = np.where((mean <= low) | (mean >= high), np.nan, deviance)
            deviance[actual == mean] = 0
        return deviance

    def probabilities(
        self, actual: Array, mean: Array, prior: Array, dispersion: float
    ) -> tuple[Array, Array] | None:
        """P(Y < actual) and P(Y <= actual); None where the family gives no distribution."""
        from scipy import special

        scale = dispersion / prior
        if self.name == "gaussian":
            below = special.ndtr((actual - mean) / np.sqrt(scale))
        elif self.name == "gamma":
            below = special.gammainc(1 / scale, actual / (mean * scale))
        elif self.name == "inverse_gaussian":
            root = 1 / np.sqrt(scale * actual)
            far = 2 / (scale * mean) + special.log_ndtr(-root * (actual / mean + 1))
            below = special.ndtr(root * (actual / mean - 1)) + np.exp(far)
        elif self.name == "tweedie":
            return _tweedie(actual, mean, scale, self.power) if 1 < self.power < 2 else None
        else:
            return self._count_probabilities(actual * prior, mean, prior)
        return below, below

    def _count_probabilities(
        self, count: Array, mean: Array, prior: Array
    ) -> tuple[Array, Array] | None:
        from scipy import special

        whole = count.round()
        if np.abs(count - whole).max() > 1e-4:
            return None

        def at_most(k: Array, rows: Any) -> Array:
            size, mu = prior[rows], mean[rows]
            if self.name == "poisson":
                return special.gammaincc(k + 1, mu * size)
            if self.name == "binomial":
                return np.where(k >= size, 1.0, special.betainc(size - k, k + 1, 1 - mu))
            return special.betainc(size / self.alpha, k + 1, 1 / (1 + self.alpha * mu))

        below, some = np.zeros(len(whole)), whole > 0
        below[some] = at_most(whole[some] - 1, some)
        return below, at_most(whole, slice(None))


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


def family_of(given: Any) -> Family | None:
    """The family that a statsmodels family object stands for."""
    for name, class_name in CLASSES.items():
        if type(given).__name__ == class_name:
            if name == "tweedie":
                return tweedie(given.var_power)
            return Family(name, alpha=float(getattr(given, "alpha", 1.0)))
    return None


def read_family(given: Any) -> Family:
    family = Family(given) if isinstance(given, str) and given in CLASSES else family_of(given)
    if family is None:
        raise GlmpdpError(
            f"family={given!r} is neither a known name nor a statsmodels family. "
            + did_you_mean(given, CLASSES)
        )
    return family
