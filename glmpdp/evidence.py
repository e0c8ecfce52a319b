"""How much the outcomes of a group of rows can say: the variance of their total.

Every interval and test of outcomes comes here, so that weights, rating cells, dispersion and
clusters are counted in one way.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, warn
from glmpdp.explainer import Explainer
from glmpdp.structure.families import Family
from glmpdp.structure.likelihood import Likelihood
from glmpdp.structure.links import IDENTITY, POSITIVE, UNIT

CLEAR = 2.0  # standard errors by which outcomes must vary more than a fixed dispersion allows
CREDIBLE = 30  # effective squares at which a group's own spread counts as much as the book's
IMPOSSIBLE = 0.05  # the share of outcomes outside the family's range that means the wrong family
FEWEST_DF = 3  # from which a dispersion is estimated


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums over each group of rows. Actual and expected are weight x the value in the unit."""

    weight: Array
    actual: Array
    expected: Array
    variance: Array  # of actual, if the model is right
    cautious: Array  # or as the group's own outcomes show it, where that is more


class Evidence:
    """The outcomes of a bound model's records, in its unit, and how much they vary."""

    def __init__(self, explainer: Explainer, purpose: str) -> None:
        self.explainer, self.records, self.purpose = explainer, explainer.records, purpose
        self.actual, self.weights = self.records.observed(purpose)
        self.total = float(self.weights.sum())
        training = explainer.model.training
        self.training = training if explainer.is_training else None
        self.rank = 0.0 if self.training is None else self.training.estimation.rank

    @cached_property
    def frequency(self) -> Array:
        """How many identical records each row stands for; 0 for one that cannot be used."""
        frequency = self.records.frequency
        return (self.weights > 0) * (1.0 if frequency is None else frequency)

    @cached_property
    def clusters(self) -> Array | None:
        records = self.records
        if records.clusters is None and records.cluster_name is not None:
            warn(
                f"The fit is clustered by {records.cluster_name}, which this data lacks, so its "
                "rows are taken as independent. Pass cluster= to explain, or cluster=False."
            )
        return records.clusters

    def as_modelled(self, rates: Array) -> Array:
        """Values in the unit as the family sees them: a record's total, or else its rate."""
        return self.records.totals(rates) if self.explainer.models_totals else rates

    @cached_property
    def prior(self) -> Array:
        records = self.records
        prior = np.ones(len(records)) if records.prior is None else records.prior
        return prior if self.explainer.models_totals else records.totals(prior)

    @cached_property
    def likelihood(self) -> Likelihood:
        """At the model's predictions."""
        explainer = self.explainer
        family, link = explainer.family(self.purpose), explainer.pricer.link
        mean = self.as_modelled(explainer.fitted)
        with np.errstate(all="ignore"):
            eta = link.forward(mean)
            if explainer.model.glm is None:
                link, eta = IDENTITY, mean
            usable = np.isfinite(eta) & (family.variance(mean) > 0) & (self.prior > 0)
        if not usable.all():
            eta = np.where(usable, eta, eta[usable].mean() if usable.any() else 0.0)
        actual = self.as_modelled(self.actual)
        return Likelihood(family, link, actual, self.prior, self.frequency * usable, eta)

    @cached_property
    def pearson_dispersion(self) -> float:
        return self.likelihood.dispersion(self.rank)

    @cached_property
    def dispersion(self) -> float:
        """The one that the model itself assumes."""
        training = self.explainer.model.training
        if training is not None and training.dispersion > 0:
            return training.dispersion
        return 1.0 if self.likelihood.family.has_unit_dispersion else self.pearson_dispersion

    @property
    def has_fixed_dispersion(self) -> bool:
        family, training = self.explainer.model.family, self.explainer.model.training
        if training is not None:
            return family is not None and training.estimation.scale_from is None
        return family is not None and family.has_unit_dispersion

    def require_possible(self, family: Family) -> None:
        """A few odd outcomes, such as a recovery, have no deviance. Many mean the wrong family."""
        actual = self.actual[self.weights > 0]
        if np.mean(~family.allows(actual)) > IMPOSSIBLE:
            raise GlmpdpError(
                f"The target runs from {actual.min():g} to {actual.max():g}, which the {family} "
                "family does not allow. Check target=, or pass another family=."
            )

    def losses(self, family: Family, predictions: Array, actual: Array | None = None) -> Array:
        """Each row's weighted deviance."""
        actual = self.as_modelled(self.actual if actual is None else actual)
        weights = self.weights
        if self.explainer.models_totals:
            weights = self.records.per_exposure(weights)
        deviances = family.deviance(actual, self.as_modelled(predictions))
        with np.errstate(invalid="ignore"):
            return np.where((weights > 0) & family.allows(actual), weights * deviances, 0.0)

    def unit_variances(self, predictions: Array) -> Array:
        """Of each row's weighted outcome, at a dispersion of 1."""
        family, records = self.explainer.model.family, self.records
        scaled = self.weights
        if self.explainer.models_totals:
            scaled = records.per_exposure(scaled)
        with np.errstate(all="ignore"):
            shape = 1.0 if family is None else family.variance(self.as_modelled(predictions))
            found = scaled**2 * shape / (self.prior * self.frequency)
        return np.where(np.isfinite(found) & (found > 0), found, 0.0)

    def squares(self, errors: Array, codes: Array | None = None) -> tuple[Array, Array]:
        """The squares of independent sums of `errors`, within groups; and the group of each."""
        codes = np.zeros(len(errors), np.intp) if codes is None else codes
        if self.clusters is None:
            return errors**2 / np.where(self.frequency > 0, self.frequency, 1), codes
        count = int(codes.max()) + 1
        cells, keys = pd.factorize(self.clusters.astype(np.int64) * count + codes)
        return np.bincount(cells, errors) ** 2, keys % count

    def error(self, influence: Array, slopes: Array | None = None) -> float:
        """The standard error of a score, from each row's part in it.

        A rating cell's part is mostly its mix of risks, which is not chance. So there the error
        comes from `slopes`, the score's change with each row's weighted outcome.
        """
        if slopes is not None and self.records.are_cells and self.clusters is None:
            variances = self.unit_variances(self.explainer.fitted)
            whole = self.totals(np.zeros(len(slopes), np.intp), 1).variance[0]
            return float(np.sqrt(slopes**2 @ variances * whole / variances.sum()))
        return float(np.sqrt(self.squares(influence)[0].sum()))

    def totals(self, codes: Array, count: int, predictions: Array | None = None) -> Totals:
        """The family's variance of each group's total, times the inflation that the data shows."""
        codes = codes.astype(np.intp, copy=False)
        predictions = self.explainer.fitted if predictions is None else predictions

        def summed(values: Array) -> Array:
            return np.bincount(codes, values, count)

        weight = summed(self.weights)
        actual, expected = summed(self.weights * self.actual), summed(self.weights * predictions)
        # About each group's own level, or a group that is mispriced would hide in its own noise.
        closer = self._levelled(predictions, codes, weight, actual, expected)
        squares, groups = self.squares(self.weights * (self.actual - closer), codes)
        units = self.frequency.sum() if self.clusters is None else len(squares)
        df = units - np.count_nonzero(weight) - self.rank * units / self.frequency.sum()
        assumed, nominal = (
            summed(self.unit_variances(closer)),
            summed(self.unit_variances(predictions)),
        )
        with np.errstate(all="ignore"):
            seen = np.bincount(groups, squares, count) * units / max(df, 1)
            fourth = squares**2
            if self.clusters is None:
                fourth = fourth / np.where(self.frequency > 0, self.frequency, 1)
            effective = np.nan_to_num(seen**2 / np.bincount(groups, fourth, count))
            pooled, own = seen.sum() / assumed.sum(), np.nan_to_num(seen / assumed, posinf=0)
            noise = np.sqrt(max(fourth.sum() / squares.sum() ** 2 - 1 / units, 0))
        has_family = self.explainer.model.family is not None
        if df < FEWEST_DF or not pooled > 0:
            inflation = self.dispersion if has_family else np.nan
            own = np.zeros(count)
        elif self.has_fixed_dispersion and pooled * (1 - CLEAR * noise) <= self.dispersion:
            inflation = self.dispersion
        else:
            trust = effective / (effective + CREDIBLE)
            inflation = trust * own + (1 - trust) * pooled
        variance = inflation * nominal
        return Totals(weight, actual, expected, variance, np.maximum(variance, own * nominal))

    def _levelled(
        self, predictions: Array, codes: Array, weight: Array, actual: Array, expected: Array
    ) -> Array:
        """The predictions, moved to each group's actual total."""
        family = self.explainer.model.family
        with np.errstate(all="ignore"):
            if family is None or family.means not in (POSITIVE, UNIT):
                return predictions + np.nan_to_num((actual - expected) / weight)[codes]
            ratio = np.nan_to_num(actual / expected, nan=1, posinf=1, neginf=1)
        return (predictions * ratio[codes]).clip(*family.means)

    def estimation_variance(self, codes: Array, count: int) -> Array:
        """Of each group's expected total on a holdout, by the delta method; else zero."""
        glm, pricer = self.explainer.model.glm, self.explainer.pricer
        is_unknown = (self.explainer.model.parts or [self.explainer.model])[0].training is None
        if glm is None or glm.covariance is None or is_unknown or self.explainer.is_in_sample:
            return np.zeros(count)
        gradients = pricer.total_gradients(self.weights, codes, count)
        if gradients is None:
            return np.zeros(count)
        return np.einsum("gp,gp->g", gradients @ glm.covariance, gradients).clip(0)
