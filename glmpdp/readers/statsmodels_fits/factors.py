"""Making a `Factor` of a formula's code, and refusing code that has no value on a grid."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import is_rowwise
from glmpdp.data.book import Book
from glmpdp.data.rows import Array, spaced
from glmpdp.derivation.expression import Expression
from glmpdp.errors import GlmpdpError
from glmpdp.structure.terms import FLOAT, Factor


class StaleFrame(GlmpdpError):
    """The frame is not the one that the model was fitted on."""

    def __init__(self, sign: str) -> None:
        super().__init__(
            f"The training frame no longer gives the fitted design: {sign}. It was probably "
            "edited, sorted or shortened in place after the fit, or a function in the formula has "
            "changed. Fit again, or pass the frame as it was with data=."
        )


def make_factor(
    label: str,
    code: str,
    namespace: Mapping[str, Any],
    stateful: Collection[str],
    book: Book,
    **known: Any,
) -> Factor:
    try:
        expression = Expression(code, namespace, book.frame, stateful)
    except Exception as error:
        raise _unreadable(label, error) from error
    if not expression.sources:
        raise GlmpdpError(
            f"The term {label} reads no column of the training frame, so it cannot follow a "
            "feature. Name columns bare in the formula (age, not d.age), and put outside arrays "
            "in the frame. If the column was removed after the fit, the frame no longer gives the "
            "fitted design: pass the frame as it was with data=."
        )
    dtypes = {name: book.frame[name].dtype for name in expression.sources}
    options = {"is_column": expression.is_column, "frozen": expression.frozen, **known}
    factor = Factor(label, expression.sources, expression, dtypes, **options)
    return factor if factor.is_column else _probed(factor, book)


def _probed(factor: Factor, book: Book) -> Factor:
    columns = [book.column(name) for name in factor.sources]
    rows = spaced(len(book), 22)
    rows = np.append(rows, [columns[0].codes.argmin(), columns[0].codes.argmax()])
    rows = rows[np.argsort(columns[0].codes[rows], kind="stable")]

    def holds(trial: Factor) -> bool:
        def on(some: Array) -> Array:
            return trial.on_rows([column.take(some) for column in columns])

        return is_rowwise(on, rows)

    # Floats cannot overflow, but code that indexes or formats with an integer needs one.
    floats = {n: FLOAT if t.kind in "iu" else t for n, t in factor.dtypes.items()}
    trials = [replace(factor, dtypes=floats), factor] if factor.levels is None else [factor]
    for trial in trials:
        try:
            if holds(trial):
                return trial
            break
        except GlmpdpError as error:
            if trial is factor:
                raise _unreadable(factor.code, error.__cause__) from error
    raise GlmpdpError(
        f"The term {factor.code} gives a record a value that depends on the other records, so it "
        "has no value for a grid, and fit.predict is wrong on new data. Write it with fixed "
        "numbers, or compute it as a column of its own and fit again."
    )


def _unreadable(label: str, error: BaseException | None) -> GlmpdpError:
    if isinstance(error, NameError):
        return GlmpdpError(
            f"The term {label} uses a name that the fit did not keep ({error}). formulaic keeps "
            "none of the caller's functions or constants: fit with patsy, or compute the term as "
            "a column and describe it with derived=."
        )
    return StaleFrame(f"the term {label} fails on it ({type(error).__name__}: {error})")


def nan_outside(transform: Callable[..., Any], low: float, high: float) -> Callable[..., Any]:
    """A spline that is NaN beyond its boundary knots, where the original refuses every value."""

    def basis(x: Any, *args: Any, **options: Any) -> Array:
        x = np.asarray(x, dtype=float).ravel()
        inside = (x >= low) & (x <= high)
        found = transform(np.where(inside, x, low), *args, **options)
        if isinstance(found, dict):
            found = pd.DataFrame(dict(found))
        return found if inside.all() else np.where(inside[:, None], found, np.nan)

    return basis
