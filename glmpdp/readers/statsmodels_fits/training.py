"""Finding the records of a statsmodels fit, and proving that they give its stored design."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import DOUBLE, agree, is_monotone
from glmpdp.data.book import Book, as_frame, floats
from glmpdp.data.rows import Array, spaced, spans
from glmpdp.errors import GlmpdpError
from glmpdp.readers.statsmodels_fits import array_terms, bare_design, formulaic_terms, patsy_terms
from glmpdp.readers.statsmodels_fits.factors import StaleFrame
from glmpdp.structure.design import Design
from glmpdp.structure.terms import Term, Values, factors_of


def formula_spec(model: Any) -> Any:
    """patsy's or formulaic's description of the design."""
    if not _has_formula(model):  # patsy.dmatrices leaves it on the matrix
        return getattr(getattr(model.data, "orig_exog", None), "design_info", None)
    linear = getattr(model, "model_spec_linear", None)  # a GAM's, without its smooth terms
    return getattr(model.data, "model_spec", None) if linear is None else linear


def _has_formula(model: Any) -> bool:
    return getattr(model.data, "frame", None) is not None


def stored_design(model: Any) -> Array:
    exog = model.exog if model.exog is not None else getattr(model.data, "orig_exog", None)
    if exog is None:
        raise GlmpdpError("The fit's data were removed with remove_data(). Fit it again.")
    return np.asarray(exog, dtype=float)


@dataclass(frozen=True, eq=False)
class Found:
    book: Book
    design: Design
    eta: Array
    has_frame: bool


def find_training(model: Any, params: Array, data: pd.DataFrame | None) -> Found:
    """The first frame at hand that rebuilds the fit. A fit of arrays can do without one."""
    exog = stored_design(model)
    own = as_frame(model.data.frame) if _has_formula(model) else None
    failures = []
    for frame in (f for f in (own, data) if f is not None):
        try:
            book = _kept(model, frame, len(exog))
            _require_response(model, book)
            return Found(book, *_rebuild(book, read_terms(model, book), exog, params), True)
        except GlmpdpError as error:
            failures.append(error)
    if own is not None:
        raise failures[0]
    index, spec = getattr(model.data, "row_labels", None), formula_spec(model)
    if spec is None:
        book = Book(pd.DataFrame(exog, index=index, columns=_array_names(model), copy=False))
        terms = read_terms(model, book)
    else:
        book, terms = bare_design.recovered(spec, exog, index)
    return Found(book, *_rebuild(book, terms, exog, params), False)


def _require_response(model: Any, book: Book) -> None:
    """Another year's rating cells have the design of the training cells, but not their outcomes."""
    name: Any = getattr(getattr(model.data, "orig_endog", None), "name", None)
    if not _has_formula(model) and name in book and model.endog is not None:
        series = book.series(name)
        if series.dtype.kind in "iufb" and not is_monotone(floats(series), model.endog):
            raise StaleFrame(f"its {name!r} is not the response")


def _array_names(model: Any) -> list[str]:
    given = getattr(model.data, "orig_exog", None)
    return list(given.columns if isinstance(given, pd.DataFrame) else model.data.xnames)


def _kept(model: Any, frame: pd.DataFrame, count: int) -> Book:
    if len(frame) == count:
        return Book(frame)
    dropped = np.asarray(getattr(model.data, "missing_row_idx", None) or [], dtype=int)
    if len(frame) - len(dropped) == count:
        return Book(frame, np.delete(np.arange(len(frame)), dropped))
    # GEE and dmatrices drop rows without saying which, but keep the labels of the rest.
    labels = getattr(model.data, "row_labels", None)
    if labels is not None and frame.index.is_unique:
        kept = frame.index.isin(labels)
        if frame.index[kept].equals(labels) and frame[~kept].isna().any(axis=1).all():
            return Book(frame, np.flatnonzero(kept))
    raise StaleFrame(f"it has {len(frame):,} rows, and had {count + len(dropped):,}")


def read_terms(model: Any, book: Book) -> tuple[Term, ...]:
    spec, exog = formula_spec(model), stored_design(model)
    smoother = getattr(model, "smoother", None)
    linear = exog.shape[1] - (0 if smoother is None else smoother.basis.shape[1])
    if spec is None:
        terms = array_terms.column_terms(_array_names(model)[:linear], exog, book)
    elif hasattr(spec, "factor_infos"):
        terms = patsy_terms.read_terms(spec, book)
    else:
        terms = formulaic_terms.read_terms(spec, book)
    if sum(term.width for term in terms) != linear:
        raise GlmpdpError(
            "The formula's columns are not those of the fit, as happens when drop_cols= removes "
            "part of a term. Merge the level in the data, and fit without drop_cols=."
        )
    return terms if smoother is None else terms + array_terms.smooth_terms(smoother, linear, book)


def _rebuild(
    book: Book, terms: tuple[Term, ...], exog: Array, params: Array
) -> tuple[Design, Array]:
    levelled = [f.sources[0] for f in factors_of(terms) if f.is_column and f.levels is not None]
    book.declare(levelled)
    design = Design(terms, book.column, len(book))
    for term in terms:
        _share_stored(design, term, exog)
    # Every record is compared, each factor having been evaluated on other rows than in the fit.
    eta, stored = design.linear(params), exog @ params
    size = np.abs(exog[spaced(len(exog), 1000)]) @ np.abs(params)
    if not (np.abs(eta - stored) <= DOUBLE * size.max()).all():
        raise _mismatch(design, book, exog, params)
    return design, eta


def _share_stored(design: Design, term: Term, exog: Array) -> None:
    """Let a basis with a row for each record be the fit's own copy, so as not to hold two.

    Not a raw column: there the fit's copy can be the user's own array, which may yet be edited.
    """
    if len(term.parts) == 1 and not term.parts[0].factor.is_column and len(exog) > 500_000:
        factor, stored = term.parts[0].factor, exog[:, term.columns].T
        table, index = design.basis(term.parts[0], slice(None))
        parts = spans(len(exog), 2**16)
        if index is None and all(np.array_equal(table[:, s], stored[:, s]) for s in parts):
            design.known[factor] = Values(stored, None)


def _mismatch(design: Design, book: Book, exog: Array, params: Array) -> GlmpdpError:
    def gap(term: Term) -> float:
        found = design.linear(params, terms=[term])
        stored = exog[:, term.columns] @ params[term.columns]
        return (
            0
            if agree(found, stored, DOUBLE)
            else np.nan_to_num(abs(found - stored), nan=1e99).max()
        )

    term = max(design.terms, key=gap)
    for factor in (part.factor for part in term.parts if not part.factor.is_column):
        own = {name: book.series(name) for name in factor.sources}
        if factor.levels is None and any(series.dtype.kind in "iu" for series in own.values()):
            as_fitted = np.asarray(factor.function(own), dtype=float).reshape(len(book), -1)
            if not agree(as_fitted, factor.on_rows([book.column(n) for n in own]), DOUBLE):
                return GlmpdpError(
                    f"The term {factor.code} overflowed the integer type of its column when the "
                    "model was fitted, so the fit itself is wrong. Convert the column to float "
                    "and fit again."
                )
    return StaleFrame(
        f"the term {term.label} has other values now, or depends on other rows than its own"
    )
