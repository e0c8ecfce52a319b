"""`anova`: Type II tests of a GLM's terms, with its coefficients and criteria."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.binding.home import at_home
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.explainer import Explainer
from glmpdp.refitting.refit import Fit, obstacle, without_columns
from glmpdp.refitting.terms import Written, columns_of, containing, p_value, wald, written_terms
from glmpdp.results import Result
from glmpdp.statistics.scales import critical
from glmpdp.text import show, show_p

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}
LEVEL = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Anova(Result):
    """Tests of each term. See `anova`.

    Attributes
    ----------
    table : DataFrame
        By term: `df`, `deviance` (its rise without the term, not scaled), `statistic`, `p_value`,
        `aic` (the change on dropping it) and `gvif`.
    coefficients : DataFrame
        `estimate`, `std_error`, `statistic` and `p_value`; under a log link also `relativity`,
        with its 95% interval, `lower` and `upper`.
    deviance, null_deviance, aic, bic, dispersion, rank, residual_df : float
    converged : bool
    """

    coefficients: pd.DataFrame
    deviance: float
    null_deviance: float
    aic: float
    bic: float
    dispersion: float
    rank: float
    residual_df: float
    converged: bool
    is_wald: bool  # whether the tests are Wald's, on the covariance of the bands

    @property
    def title(self) -> str:
        return f"Analysis of deviance (Type II tests) for {self.context.unit}"

    def _shown(self) -> pd.DataFrame:
        table = self.table
        stars = [next((s for p, s in STARS.items() if value < p), "") for value in table["p_value"]]
        table["p_value"] = [f"{show_p(p)} {s:<3}" for p, s in zip(table["p_value"], stars)]
        return table.rename_axis(None)

    @property
    def notes(self) -> list[str]:
        tests = (
            "Wald chi-squared, on the covariance of the bands"
            if self.is_wald
            else "deviance over dispersion"
        )
        return [
            "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1",
            f"statistic: {tests}. aic: the change on dropping the term.",
            f"Null deviance {show(self.null_deviance, 6)}; residual deviance "
            f"{show(self.deviance, 6)} on {self.residual_df:,.0f} degrees of freedom.",
            f"AIC {show(self.aic, 6)}; BIC {show(self.bic, 6)}; dispersion "
            f"{show(self.dispersion)}; "
            f"rank {self.rank:g} of {len(self.coefficients)}. "
            + ("The fit converged." if self.converged else "The fit has NOT converged."),
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        from glmpdp.plots.rankings import bars

        ranked = self.table[["statistic"]].sort_values("statistic", ascending=False)
        return bars(ranked, "chi-squared of the term", ax)


def anova(model: Any) -> Anova:
    """Test each term given all others but those that contain it, as R's `car::Anova` does.

    Each deviance is that of a true refit on the fit's own records. Where the covariance is robust
    or clustered, or the outcomes are overdispersed, the test is Wald's.

    Parameters
    ----------
    model
        A statsmodels fit, or an `Explainer` of one.

    Returns
    -------
    Anova

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(5000)
    >>> fit = smf.poisson("nclaims ~ age + zone", book, exposure=book.expo).fit(disp=0)
    >>> gp.anova(fit).table.df.to_dict()
    {'zone': 3, 'age': 1}
    """
    explainer = at_home(as_explainer(model))
    glm, training, why = explainer.model.glm, explainer.model.training, obstacle(explainer)
    if (
        glm is None
        or training is None
        or training.likelihood is None
        or (why and glm.covariance is None)
    ):
        raise GlmpdpError(f"anova cannot test this model: {why}. Pass one plain statsmodels fit.")
    how, terms = training.estimation, written_terms(explainer)
    given = Fit(training.exog, glm.params, training.likelihood)
    fit, scale = given if why else given.maximised(), training.dispersion
    is_wald = bool(why or how.is_robust or glm.correction) and glm.covariance is not None
    is_wald &= bool(why) or glm.null is None
    if (how.is_robust or glm.correction) and not is_wald:
        scale = fit.scale
    rows = []
    for term, (rise, before, df) in zip(terms, _rises(fit, terms, refits=not why)):
        statistic = rise / scale
        if is_wald:
            statistic, df = wald(glm, term.columns, columns_of(containing(term, terms)))
        change = rise / training.dispersion
        if given.likelihood.family.name == "gaussian":
            change = given.likelihood.count * np.log1p(rise / before) if before else np.nan
        rows.append((df, rise, statistic, p_value(statistic, df, glm.df), change - 2 * df))
    index = pd.Index([term.name for term in terms], name="term")
    table = pd.DataFrame(rows, index, ["df", "deviance", "statistic", "p_value", "aic"])
    ones = np.ones((len(fit.exog), 1))
    own = given.likelihood
    offset = own.eta - training.eta
    level = np.average(training.eta, weights=own.information)
    is_quasi = how.scale_from is not None and own.family.has_unit_dispersion
    aic, bic = (np.nan, np.nan) if is_quasi else how.criteria()
    return Anova(
        table.assign(gvif=_inflation(fit, terms)),
        explainer.context,
        coefficients(explainer),
        given.deviance,
        Fit(ones, np.zeros(1), own.at(offset + level)).maximised().deviance,
        aic,
        bic,
        training.dispersion,
        how.rank,
        own.count - how.rank,
        how.converged,
        is_wald,
    )


def _rises(fit: Fit, terms: list[Written], refits: bool) -> list[tuple[float, float, int]]:
    """For each term: the rise in deviance without it, the deviance with it, and its rank."""
    if not refits or not terms:
        return [(np.nan, np.nan, 0)] * len(terms)
    above = [tuple(columns_of(containing(term, terms))) for term in terms]
    pairs = [(tuple(sorted(a)), tuple(sorted([*a, *t.columns]))) for a, t in zip(above, terms)]
    sets = [one for one in dict.fromkeys(one for pair in pairs for one in pair) if one]
    deviances, ranks = without_columns(fit, [np.array(one) for one in sets])
    known = {(): (fit.deviance, fit.rank), **dict(zip(sets, zip(deviances, ranks)))}
    return [
        (max(known[b][0] - known[a][0], 0.0), known[a][0], known[a][1] - known[b][1])
        for a, b in pairs
    ]


def _inflation(fit: Fit, terms: list[Written]) -> Array:
    """Fox and Monette's (1992) GVIF, as det(V_tt) det(V^-1_tt), without the intercept."""
    columns = columns_of(terms)
    if fit.rank < len(fit.params) or not len(columns):
        return np.full(len(terms), np.nan)
    covariance = (fit.root @ fit.root.T)[np.ix_(columns, columns)]
    size = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(size, size)
    inverse, start, found = np.linalg.pinv(correlation, hermitian=True), 0, []
    for term in terms:
        own = slice(start, start := start + len(term.columns))
        found.append(
            np.linalg.slogdet(correlation[own, own])[1] + np.linalg.slogdet(inverse[own, own])[1]
        )
    with np.errstate(over="ignore"):
        return np.exp(found)


def coefficients(explainer: Explainer) -> pd.DataFrame:
    glm, training = explainer.model.glm, explainer.model.training
    assert glm is not None and training is not None
    with np.errstate(all="ignore"):
        error = np.nan * glm.params if glm.covariance is None else np.sqrt(np.diag(glm.covariance))
        ratio, reach = glm.params / error, critical(LEVEL, glm.df) * error
        columns = {"estimate": glm.params, "std_error": error, "statistic": ratio}
        columns["p_value"] = np.array([p_value(z**2, 1, glm.df) for z in ratio])
        if explainer.link == "log":
            ends = {"relativity": 0, "lower": -reach, "upper": reach}
            columns |= {name: np.exp(glm.params + shift) for name, shift in ends.items()}
    return pd.DataFrame(columns, pd.Index(training.estimation.names, name="coefficient"))
