"""Residuals, leverage and Cook's distance for every record, and a dispersion test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.rows import Array
from glmpdp.errors import require_count
from glmpdp.evidence import Evidence
from glmpdp.results import Result
from glmpdp.statistics.scores import Ranking
from glmpdp.structure.estimability import whitener
from glmpdp.structure.likelihood import Likelihood, blocks
from glmpdp.text import show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


SIGNIFICANT = 0.05
EXCESS = 1.2  # a dispersion beyond this, or under its inverse, is remarked on
SOLE = 1e-7  # the distance from a leverage of 1 that rounding explains
QQ_RECORDS = 100_000
HIGH_LEVERAGE = 3  # times the mean


@dataclass(frozen=True, eq=False, repr=False)
class Residuals(Result):
    """A row for each record. See `residuals`.

    Attributes
    ----------
    table
        `fitted` (over the record's own exposure), `deviance`, `pearson`, `quantile`, `leverage` and
        `cooks`.
    binned
        By bin of the prediction: `fitted`, `pearson`, its `std_error`, the residuals' `scale`, and
        the mean `working` residual.
    dispersion, dispersion_p
        Pearson's estimate, and the p-value of the test for overdispersion.
    cut_offs
        Three times the mean leverage; and a Cook's distance of 1 over the number of coefficients,
        at which one record moves the fit by a standard error.
    """

    dispersion: float  # Pearson's estimate
    dispersion_p: float  # of the test for overdispersion; NaN where the family has no fixed one
    binned: pd.DataFrame
    family: str
    seed: int
    rank: float
    count: float  # of records
    _normal: pd.Series

    @property
    def title(self) -> str:
        return f"Residuals of a {self.family} model for {self.context.unit}"

    def _shown(self) -> pd.DataFrame:
        table = self.table.dropna(axis=1, how="all")
        return table.quantile([0, 0.25, 0.5, 0.75, 1]).set_axis(
            ["Min", "1Q", "Median", "3Q", "Max"]
        )

    @property
    def _verdict(self) -> str:
        if self.dispersion_p < SIGNIFICANT:
            return "Outcomes vary more than that, so intervals that assume 1 are too narrow"
        if self.dispersion > EXCESS:
            return (
                "The excess rests on too few records to be significant: see the largest residuals"
            )
        if self.dispersion < 1 / EXCESS:
            return "Outcomes vary less than that, so intervals that assume 1 are on the safe side"
        return "There is no sign of overdispersion"

    @property
    def notes(self) -> list[str]:
        table, test = self.table, ""
        if not np.isnan(self.dispersion_p):
            p = "p < 0.0001" if self.dispersion_p < 1e-4 else f"p = {self.dispersion_p:.2g}"
            test = f", where the family assumes 1. {self._verdict} ({p})"
        notes = [f"Dispersion {show(self.dispersion)}{test}."]
        if table["quantile"].isna().all():
            notes.append(
                "No quantile residuals: the outcomes are not whole counts, or the family "
                "has no distribution."
            )
        else:
            notes.append(
                f"Quantile residuals are standard normal if the model is right (seed {self.seed})."
            )
        if table["leverage"].isna().all():
            notes.append(
                "Leverage and Cook's distance exist only for the records that a GLM was fitted on."
            )
        return notes

    @property
    def cut_offs(self) -> dict[str, float]:
        """Beyond which a record's leverage or Cook's distance deserves a look."""
        return {
            "leverage": HIGH_LEVERAGE * self.rank / max(self.count, 1),
            "cooks": 1 / max(self.rank, 1),
        }

    def plot(self, ax: Sequence[Axes] | None = None) -> Figure:
        """Binned residuals, Q-Q, scale-location, and leverage against Cook's distance."""
        from glmpdp.plots.calibration import residual_panels

        return residual_panels(
            self.binned, self.table, self._normal, self.cut_offs, self.context.unit, ax
        )


def residuals(model: Any, *, seed: int = 0) -> Residuals:
    """Deviance, Pearson and randomised quantile residuals (Dunn and Smyth 1996), and influence.

    Leverage and Cook's distance use expected information, as in R.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`, with outcomes.
    seed
        For the quantile residuals of counts.

    Returns
    -------
    Residuals

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)
    >>> fit = smf.poisson("nclaims ~ age + zone", book, exposure=book.expo).fit(disp=0)
    >>> round(gp.residuals(fit).table.leverage.sum())  # the number of coefficients
    5
    """
    explainer = as_explainer(model)
    require_count("seed", seed, 0)
    evidence = Evidence(explainer, "residuals")
    fit = evidence.likelihood
    evidence.require_possible(fit.family)
    scale = evidence.dispersion
    with np.errstate(all="ignore"):
        size = np.sqrt(fit.prior * fit.family.deviance(fit.actual, fit.mean))
        leverage = leverages(evidence)
        columns = {
            "deviance": np.sign(fit.actual - fit.mean) * size,
            "pearson": fit.pearson,
            "quantile": _quantile(_ends(fit, scale), fit.used, seed),
            "leverage": leverage,
            "cooks": cooks_distances(evidence, leverage),
        }
    columns = {
        "fitted": explainer.records.totals(explainer.fitted),
        **{n: np.where(fit.used, v, np.nan) for n, v in columns.items()},
    }
    is_binary = fit.family.name == "binomial" and (fit.prior == 1).all()
    is_testable = evidence.has_fixed_dispersion and fit.family.has_unit_dispersion and not is_binary
    return Residuals(
        pd.DataFrame(columns, index=explainer.records.book.index),
        explainer.context,
        evidence.pearson_dispersion,
        _overdispersion_p(fit) if is_testable else np.nan,
        _binned(evidence),
        str(fit.family),
        seed,
        evidence.rank,
        fit.count,
        _normal_sample(fit, scale, columns, seed),
    )


def _overdispersion_p(fit: Likelihood) -> float:
    """From the spread of the squared residuals: chi-squared is far too narrow for small counts."""
    from scipy.special import ndtr

    excess = fit.pearson**2 - 1
    if fit.family.name == "poisson":  # Cameron and Trivedi's (1990) statistic
        excess = fit.pearson**2 - fit.actual / fit.mean
    mean = fit.frequency @ excess / max(fit.count, 1)
    error = np.sqrt(fit.frequency @ (excess - mean) ** 2) / max(fit.count, 1)
    return float(ndtr(-mean / error)) if error > 0 else np.nan


def _ends(fit: Likelihood, scale: float) -> tuple[Array, Array] | None:
    used = fit.used
    if not used.any() or not scale > 0:
        return None
    return fit.family.probabilities(fit.actual[used], fit.mean[used], fit.prior[used], scale)


def _quantile(ends: tuple[Array, Array] | None, used: Array, seed: int) -> Array:
    from scipy.special import ndtri

    found = np.full(len(used), np.nan)
    if ends is not None:
        draw = np.random.default_rng(seed).random(len(ends[0]))
        found[used] = ndtri((ends[0] + draw * (ends[1] - ends[0])).clip(1e-300, 1 - 1e-16))
    return found


def _normal_sample(
    fit: Likelihood, scale: float, columns: dict[str, Array], seed: int
) -> pd.Series:
    """The residuals of the Q-Q plot. A row that stands for many records is drawn as many."""
    kind = "quantile" if np.isfinite(columns["quantile"]).any() else "deviance"
    values = columns[kind] / (1 if kind == "quantile" else np.sqrt(scale) or 1)
    if fit.count != fit.used.sum():
        count = int(min(fit.count, max(QQ_RECORDS, len(values))))
        marks = (np.arange(count) + 0.5) / count * fit.count
        rows = np.searchsorted(np.cumsum(fit.frequency * fit.used), marks)
        values, ends = values[rows], _ends(fit, scale)
        if ends is not None:
            at = (np.cumsum(fit.used) - 1)[rows]
            values = _quantile((ends[0][at], ends[1][at]), np.ones(count, bool), seed)
    return pd.Series(values, name=kind).dropna()


def leverages(evidence: Evidence) -> Array:
    """The diagonal of the hat matrix, for one of each row's records, from expected information."""
    training = evidence.training
    if training is None or training.likelihood is None:
        return np.full(len(evidence.weights), np.nan)
    fit, root = training.likelihood, whitener(training.information)
    parts = [((block @ root) ** 2).sum(axis=1) for _, block in blocks(training.exog)]
    return np.concatenate(parts) * fit.information / np.where(fit.used, fit.frequency, 1)


def cooks_distances(evidence: Evidence, leverage: Array) -> Array:
    """NaN for a record that alone decides a coefficient."""
    rest = np.where(leverage < 1 - SOLE, 1 - leverage, np.nan)
    with np.errstate(all="ignore"):
        return (
            evidence.likelihood.pearson**2
            * leverage
            / rest**2
            / evidence.dispersion
            / evidence.rank
        )


def _binned(evidence: Evidence) -> pd.DataFrame:
    """Bins of equal weight by prediction. Single residuals of small counts show only stripes."""
    fit, fitted, records = evidence.likelihood, evidence.explainer.fitted, evidence.records
    ranking = Ranking(fitted, evidence.weights)
    bins = int(np.clip(np.sqrt(fit.count) / 2, min(max(fit.count, 1), 5), 50))
    link = evidence.explainer.pricer.link
    with np.errstate(all="ignore"):
        # The residual of the bin's total, which a few tiny exposures cannot pull upwards.
        share = np.where(evidence.weights > 0, 1 / evidence.weights, 0.0)
        error = ranking.bin_means(evidence.actual - fitted, bins)
        variances = evidence.unit_variances(fitted)
        variance = ranking.bin_means(variances * share, bins)
        squares = (evidence.weights * (evidence.actual - fitted)) ** 2 / np.maximum(
            fit.frequency, 1
        )
        mean = ranking.bin_means(fitted, bins)
        whole = evidence.totals(np.zeros(len(records), np.intp), 1).variance[0]
        columns = {
            "fitted": mean,
            "pearson": error * np.sqrt(evidence.total / bins / variance),
            "std_error": np.sqrt(whole / variances.sum()),
            "scale": np.sqrt(
                ranking.bin_means(squares * share, bins).clip(0) / variance / evidence.dispersion
            ),
            "working": error / link.slope(link.forward(mean), mean),
        }
    return pd.DataFrame(columns, index=pd.RangeIndex(1, bins + 1, name="bin"))
