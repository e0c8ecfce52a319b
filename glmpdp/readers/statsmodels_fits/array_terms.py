"""Terms that no formula describes: the columns of an array fit, and the smooths of a GAM."""

from typing import Any

import numpy as np

from glmpdp.data.book import Book
from glmpdp.data.rows import Array
from glmpdp.derivation.expression import Columns
from glmpdp.errors import GlmpdpError
from glmpdp.readers.statsmodels_fits.factors import StaleFrame, nan_outside
from glmpdp.structure.terms import FLOAT, CodedFactor, Factor, Term, column_term


def column_terms(names: list[str], exog: Array, book: Book) -> tuple[Term, ...]:
    terms = []
    for k, name in enumerate(names):
        if exog[0, k] == 1 and (exog[:, k] == 1).all():
            terms.append(Term((), k))
        elif name in book:
            terms.append(column_term(name, k))
        else:
            raise StaleFrame(f"it has no column {name!r}")
    return tuple(terms)


def smooth_terms(smoother: Any, start: int, book: Book) -> tuple[Term, ...]:
    terms = []
    for smooth, given_name in zip(smoother.smoothers, smoother.variable_names):
        names = (
            book.matching(np.asarray(smooth.x, dtype=float)) if len(smooth.x) == len(book) else []
        )
        if not names or not hasattr(smooth, "transform"):
            raise GlmpdpError(
                f"The GLMGam smooth of {given_name!r} matches no column of the training frame, or "
                "cannot be evaluated at new values. Use BSplines on columns of the fit's own data."
            )
        terms.append(_smooth_term(smooth, given_name if given_name in names else names[0], start))
        start += terms[-1].width
    return tuple(terms)


def _smooth_term(smooth: Any, name: str, start: int) -> Term:
    bounds = (smooth.x.min(), smooth.x.max())
    transform = nan_outside(smooth.transform, *bounds)

    def basis(columns: Columns) -> Array:
        return transform(columns[name])

    width = smooth.basis.shape[1]
    factor = Factor(f"s({name})", (name,), basis, {name: FLOAT}, width=width, bounds=[bounds])
    return Term((CodedFactor(factor),), start)
