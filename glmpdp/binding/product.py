"""`product`: pure premium as one model."""

from dataclasses import replace
from typing import Any

from glmpdp.binding.balance import warn_of_imbalance
from glmpdp.binding.bind import bind
from glmpdp.binding.explain import specification_of
from glmpdp.errors import GlmpdpError
from glmpdp.explainer import Explainer
from glmpdp.specification import Sides


def product(
    frequency: Any,
    severity: Any,
    *,
    target: Any = None,
    family: Any = None,
    label: str | None = None,
) -> Explainer:
    """Pure premium, frequency x severity, as one model on the frequency model's records.

    A severity that was fitted in logs is brought back to money with Duan's smearing factor. The
    bands of two log-link GLMs take the two fits as independent.

    Parameters
    ----------
    frequency, severity
        Each a statsmodels fit or an `Explainer`. The severity is the cost of one claim.
    target
        The total cost of each record. By default the claim count times the severity's response.
    family
        For deviances and residuals. By default the Tweedie that Poisson counts of the severity
        model's gamma amounts make, or else the one with p = 1.5.
    label
        The model's name in summaries and plots.

    Returns
    -------
    Explainer

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)
    >>> fit = smf.poisson("nclaims ~ age + zone", book, exposure=book.expo).fit(disp=0)
    >>> severity = smf.ols("average ~ power", book[book.nclaims > 0]).fit()
    >>> gp.product(fit, severity).unit
    'pure premium per expo'
    """
    first, second = specification_of(frequency), specification_of(severity)
    if isinstance(first.source, Sides) or isinstance(second.source, Sides):
        raise GlmpdpError("A product cannot be one side of another. Pass two single models.")
    if first.lead is not None and first.exposure is first.target is None:  # from a comparison
        roles = ("exposure", "weights", "target", "cluster")
        first = replace(first, **{role: getattr(first.lead, role) for role in roles})
    sides = Sides(first.source, first.target, first.family, first.features, second)
    own = {"target": target, "family": family, "label": label, "features": None, "lead": None}
    held, theirs = first.controls or {}, second.controls or {}
    for name in (name for name in held if theirs.get(name, held[name]) != held[name]):
        raise GlmpdpError(
            f"The control {name!r} is {held[name]} for the frequency and {theirs[name]} for the "
            "severity. Give both the same value."
        )
    premium = bind(replace(first, source=sides, controls={**theirs, **held}, **own))
    warn_of_imbalance(premium)
    return premium
