"""A design from `patsy.dmatrices` without the frame that it was made from.

A factor that is a plain column, of numbers or levels, can be read back from its own columns. Any
other, such as a spline, is locked: it keeps each record's values, and cannot follow its feature.
"""

import re
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.book import Book
from glmpdp.data.rows import Array
from glmpdp.readers.statsmodels_fits.patsy_terms import assembled, subterms
from glmpdp.structure.terms import FLOAT, CodedFactor, Factor, Term

ROW = "(row)"  # the column by which a locked term finds a record's values
PLAIN = re.compile(
    r"""(?:C\()?(?:Q\(['"](?P<quoted>[^'"]+)['"]\)|(?P<bare>[^\W\d]\w*))(?:,.*)?\)?"""
)


def recovered(design_info: Any, exog: Array, index: Any) -> tuple[Book, tuple[Term, ...]]:
    columns: dict[str, Any] = {}
    factors: dict[Any, Factor] = {}
    blocks = list(subterms(design_info))
    for _, start, subterm in blocks:
        plain = len(subterm.factors) == 1 and PLAIN.fullmatch(subterm.factors[0].name())
        if plain:
            key, name = subterm.factors[0], plain["quoted"] or plain["bare"]
            levels = design_info.factor_infos[key].categories
            block = exog[:, start : start + subterm.num_columns]
            if levels is not None:
                columns[name] = _levels(block, subterm.contrast_matrices[key].matrix, levels)
            elif subterm.num_columns == 1:
                columns[name] = block[:, 0].copy()
            else:
                continue
            dtypes = {name: FLOAT if levels is None else None}
            factors[key] = Factor(key.name(), (name,), itemgetter(name), dtypes, levels, 1, True)
    # A feature that enters any locked term cannot be moved in its other terms either.
    while tied := [key for key in factors if _is_tied(factors[key].sources[0], blocks, factors)]:
        for key in tied:
            del factors[key]
    terms = tuple(
        assembled(subterm, factors, start, name)
        if {*subterm.factors} <= factors.keys()
        else _locked(name, start, exog[:, start : start + subterm.num_columns])
        for name, start, subterm in blocks
    )
    frame = pd.DataFrame({**columns, ROW: np.arange(len(exog))})
    return Book(frame if index is None else frame.set_axis(index)), terms


def mentions(term: str, column: Any) -> bool:
    return re.search(rf"(?<![\w.]){re.escape(str(column))}(?!\w)", term) is not None


def _is_tied(column: str, blocks: list[tuple[str, int, Any]], factors: dict[Any, Factor]) -> bool:
    return any(mentions(n, column) for n, _, s in blocks if not {*s.factors} <= factors.keys())


def _levels(block: Array, contrasts: Array, levels: tuple[Any, ...]) -> pd.Categorical:
    # The nearest row of the contrast matrix, which is the very one.
    codes = (block @ contrasts.T - (contrasts**2).sum(axis=1) / 2).argmax(axis=1)
    return pd.Categorical.from_codes(codes, pd.Index(list(levels), dtype=object))


def _locked(name: str, start: int, block: Array) -> Term:
    def values(columns: Any) -> Array:
        return block[columns[ROW].to_numpy()]

    factor = Factor(name, (ROW,), values, {ROW: None}, width=block.shape[1])
    return Term((CodedFactor(factor),), start, name)
