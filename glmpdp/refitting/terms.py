"""A fit's terms as its formula has them, and Wald tests of them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer
from glmpdp.structure.estimability import whitener
from glmpdp.structure.glm import Glm


@dataclass(frozen=True, eq=False)
class Written:
    """One term of the formula."""

    name: str
    columns: Array
    factors: frozenset[str]
    features: tuple[str, ...]


def written_terms(explainer: Explainer) -> list[Written]:
    """All but the intercept."""
    found: dict[str, Written] = {}
    for term in explainer.terms or ():
        if term.parts or term.name not in (None, "Intercept", "const", "1"):
            columns = np.arange(term.start, term.start + term.width)
            factors = frozenset(part.factor.code for part in term.parts)
            earlier = found.get(term.label) or Written(term.label, columns[:0], factors, ())
            found[term.label] = Written(
                term.label,
                np.append(earlier.columns, columns),
                factors | earlier.factors,
                tuple(dict.fromkeys(earlier.features + term.sources)),
            )
    return [term for term in found.values() if term.factors]


def columns_of(terms: Iterable[Written]) -> Array:
    return np.concatenate([np.empty(0, int), *(term.columns for term in terms)])


def containing(term: Written, terms: Iterable[Written]) -> list[Written]:
    return [other for other in terms if term.factors < other.factors]


def wald(glm: Glm, columns: Array, absent: Array | None = None) -> tuple[float, int]:
    """Chi-squared and its degrees of freedom, given that the `absent` coefficients are zero."""
    assert glm.covariance is not None

    def statistic(which: Array) -> tuple[float, int]:
        root = whitener(np.asarray(glm.covariance)[np.ix_(which, which)], 1e-11)
        return float(np.sum((glm.params[which] @ root) ** 2)), root.shape[1]

    if absent is None or not len(absent):
        return statistic(columns)
    both, rest = statistic(np.append(columns, absent)), statistic(absent)
    return max(both[0] - rest[0], 0.0), both[1] - rest[1]


def p_value(statistic: float, df: float, residual_df: float = np.inf) -> float:
    """Of chi-squared, or of F where the dispersion rests on few degrees of freedom."""
    from scipy.special import chdtrc, fdtrc

    if not df > 0:
        return np.nan
    if np.isinf(residual_df):
        return float(chdtrc(df, statistic))
    return float(fdtrc(df, residual_df, statistic / df))
