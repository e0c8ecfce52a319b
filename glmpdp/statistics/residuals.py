"""Residuals, leverage and Cook's distance for every record, and a dispersion test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.data.rows import Array, spans
from glmpdp.errors import require_count
from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.statistics.dispersion import Fit
from glmpdp.statistics.scores import Outcomes, Ranking
from glmpdp.structure.estimability import whitener
from glmpdp.text import show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Residuals(Result):
    """A row for each record. See `residuals`."""

    dispersion: float  # Pearson's estimate
    dispersion_p: float  # of the test for overdispersion; NaN where the family has no fixed one
    binned: pd.DataFrame
    family: str
    seed: int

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
        if self.dispersion_p < 0.05:
            return "Outcomes vary more than that, so intervals that assume 1 are too narrow"
        if self.dispersion > 1.2:
            return (
                "The excess rests on too few records to be significant: see the largest residuals"
            )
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

    def plot(self, ax: "Sequence[Axes] | None" = None) -> "Figure":
        """Binned residuals, Q-Q, scale-location, and leverage against Cook's distance."""
        from glmpdp.plots.calibration import residual_panels

        return residual_panels(self.binned, self.table, self.context.unit, ax)


def residuals(model: Any, *, seed: int = 0) -> Residuals:
    """Deviance, Pearson and randomised quantile residuals (Dunn and Smyth 1996), and influence.

    `fitted` is each record's expected outcome over its own exposure, as in `fit.fittedvalues`.
    Leverage and Cook's distance are those of statsmodels' `get_influence()`.
    """
    explainer = as_explainer(model)
    require_count("seed", seed, 0)
    fit = Fit.of(explainer, "residuals")
    Outcomes(explainer, "residuals").require_possible(fit.family)
    used, scale = fit.frequency > 0, fit.assumed(explainer)
    with np.errstate(all="ignore"):
        size = np.sqrt(fit.prior * fit.family.deviance(fit.actual, fit.mean))
        leverage, count = _leverage(explainer, fit)
        columns = {
            "deviance": np.sign(fit.actual - fit.mean) * size,
            "pearson": fit.pearson,
            "quantile": _quantile(fit, used, scale, seed),
            "leverage": leverage,
            "cooks": fit.pearson**2 / scale * leverage / (1 - leverage) ** 2 / count,
        }
    columns = {
        "fitted": explainer.records.totals(explainer.fitted),
        **{n: np.where(used, v, np.nan) for n, v in columns.items()},
    }
    is_binary = fit.family.name == "binomial" and (fit.prior == 1).all()
    p_value = fit.p_value() if fit.family.has_unit_dispersion and not is_binary else np.nan
    return Residuals(
        pd.DataFrame(columns, index=explainer.records.book.index),
        explainer.context,
        fit.estimate,
        p_value,
        _binned(explainer, fit, scale),
        str(fit.family),
        seed,
    )


def _quantile(fit: Fit, used: Array, scale: float, seed: int) -> Array:
    from scipy.special import ndtri

    found = np.full(len(used), np.nan)
    ends = fit.family.probabilities(fit.actual[used], fit.mean[used], fit.prior[used], scale)
    if ends is not None:
        draw = np.random.default_rng(seed).random(len(ends[0]))
        found[used] = ndtri((ends[0] + draw * (ends[1] - ends[0])).clip(1e-300, 1 - 1e-16))
    return found


def _leverage(explainer: Explainer, fit: Fit) -> tuple[Array, int]:
    """The diagonal of the hat matrix, in chunks; and the number of coefficients."""
    training = explainer.model.training
    if training is None or not explainer.is_training:
        return np.full(len(fit.mean), np.nan), 1
    link, exog = explainer.evaluator.link, training.exog
    slope = link.slope(link.forward(fit.mean), fit.mean)
    weights = np.nan_to_num(fit.prior * fit.frequency * slope**2 / fit.family.variance(fit.mean))
    observed = training.observed_weights()
    if observed is not None and (observed >= 0).all():
        weights = observed
    parts = spans(len(exog), 2**19 // exog.shape[1])
    root = whitener(np.asarray(sum((exog[at].T * weights[at]) @ exog[at] for at in parts)))
    leverage = np.concatenate([((exog[part] @ root) ** 2).sum(axis=1) for part in parts])
    return leverage * weights, exog.shape[1]


def _binned(explainer: Explainer, fit: Fit, scale: float) -> pd.DataFrame:
    """Bins of equal counts by prediction. Single residuals of small counts show only stripes."""
    ranking = Ranking(explainer.fitted, fit.frequency)
    count = fit.frequency.sum()
    bins = int(np.clip(np.sqrt(count) / 2, min(count, 5), 50))
    with np.errstate(all="ignore"):
        # The residual of the bin's total, which a few tiny exposures cannot pull upwards.
        error, variance = (
            ranking.bin_means(np.where(fit.frequency > 0, fit.prior * values, 0.0), bins)
            for values in (fit.actual - fit.mean, fit.family.variance(fit.mean))
        )
        columns = {
            "fitted": ranking.bin_means(explainer.fitted, bins),
            "pearson": error * np.sqrt(count / bins / variance),
            "std_error": np.sqrt(scale),
            "scale": np.sqrt(ranking.bin_means(fit.pearson**2, bins).clip(0) / scale),
        }
    return pd.DataFrame(columns, index=pd.RangeIndex(1, bins + 1, name="bin"))
