"""The variance of outcomes about a model's predictions."""

from dataclasses import dataclass

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer
from glmpdp.structure.families import Family


@dataclass(frozen=True, eq=False)
class Fit:
    """Outcomes and predictions as the family sees them, with their prior weights."""

    family: Family
    actual: Array
    mean: Array
    prior: Array
    frequency: Array  # 0 for a record that cannot be used
    pearson: Array
    df: float

    @classmethod
    def of(cls, explainer: Explainer, purpose: str) -> "Fit":
        records, training = explainer.records, explainer.model.training
        rate, _ = records.observed(purpose)
        family, ones = explainer.family(purpose), np.ones(len(records))
        actual, mean = rate, explainer.fitted
        prior = ones if records.prior is None else records.prior
        if explainer.models_totals:
            actual, mean = records.totals(actual), records.totals(mean)
        else:
            prior = records.totals(prior)
        with np.errstate(all="ignore"):
            pearson = (actual - mean) * np.sqrt(prior / family.variance(mean))
        usable = np.isfinite(pearson + records.target) & (prior > 0)
        usable &= True if records.exposure is None else records.exposure > 0
        frequency = usable * (ones if records.frequency is None else records.frequency)
        df = frequency.sum()
        if training is not None and explainer.is_training:
            df -= training.rank
        return cls(family, actual, mean, prior, frequency, np.where(usable, pearson, 0.0), df)

    @property
    def estimate(self) -> float:
        """Pearson's chi-squared over its degrees of freedom."""
        return float(self.frequency @ self.pearson**2 / self.df) if self.df > 0 else np.nan

    def assumed(self, explainer: Explainer) -> float:
        """The dispersion of the model itself, where it has one."""
        if explainer.model.dispersion is not None:
            return explainer.model.dispersion
        return 1.0 if self.family.has_unit_dispersion else self.estimate

    def p_value(self) -> float:
        """Of no overdispersion, from the spread of the squared residuals themselves.

        The chi-squared reference is far too narrow when most counts are 0.
        """
        from scipy.special import ndtr

        excess = self.pearson**2 - 1
        if self.family.name == "poisson":  # Cameron and Trivedi's (1990) statistic
            with np.errstate(all="ignore"):
                excess = np.where(self.frequency > 0, self.pearson**2 - self.actual / self.mean, 0)
        count = self.frequency.sum()
        mean = self.frequency @ excess / count
        error = np.sqrt(self.frequency @ (excess - mean) ** 2) / count
        return float(ndtr(-mean / error)) if error > 0 else np.nan
