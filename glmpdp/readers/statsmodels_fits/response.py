"""The left side of a formula: its name, the event that it models, and its values on new data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import agree
from glmpdp.data.book import Book, floats
from glmpdp.data.grid import require_levels
from glmpdp.data.rows import Array, spaced
from glmpdp.derivation.derived import NAMESPACE
from glmpdp.derivation.expression import Expression

Outcomes = tuple[Array, Array | None]  # the response, and the trials of a two-column binomial


@dataclass(frozen=True)
class Response:
    name: str
    columns: tuple[str, ...]
    event: Any
    read: Callable[[Book], Outcomes | None]


def read_response(model: Any, book: Book) -> Response:
    names = [*np.atleast_1d(model.endog_names)]
    formula = getattr(model, "formula", None)
    try:
        codes = _codes(formula)
        parts = [Expression(code, NAMESPACE, book.frame) for code in codes]
        event = _event(parts, book, names)
        response = Response(
            codes[0] if len(codes) == 1 else f"{codes[0]} / ({' + '.join(codes)})",
            tuple(source for part in parts for source in part.sources),
            event,
            lambda new: _outcomes(parts, event, new),
        )
        some = spaced(len(book), 500)
        found = response.read(Book(book.frame, book.positions[some]))
        if model.endog is None or (found and agree(found[0], model.endog[some], 1e-6)):
            return response
    except Exception:  # the caller's own functions are not kept for the left side
        pass
    columns = () if model.endog is None else tuple(book.matching(model.endog))
    matched = [Expression(f"Q({name!r})", {}, book.frame) for name in columns[:1]]
    return Response(str(names[0]), columns, None, lambda new: _outcomes(matched, None, new))


def _codes(formula: Any) -> list[str]:
    import patsy

    left = formula.split("~")[0].strip()
    if left.startswith("`") and left.endswith("`"):
        return [f"Q({left[1:-1]!r})"]
    terms = patsy.ModelDesc.from_formula(f"{left} ~ 1").lhs_termlist
    return [factor.code for term in terms for factor in term.factors]


def _evaluate(part: Expression, book: Book) -> pd.Series:
    return pd.Series(part({name: book.series(name) for name in part.sources}))


def _event(parts: list[Expression], book: Book, names: list[str]) -> Any:
    """Text and boolean responses become two indicator columns, of which the first is modelled."""
    if len(parts) > 1 or not names[0].endswith("]"):
        return None
    levels = _evaluate(parts[0], book).dropna().unique().tolist()
    return next((level for level in levels if names[0].endswith(f"[{level}]")), None)


def _outcomes(parts: list[Expression], event: Any, book: Book) -> Outcomes | None:
    if not parts or any(name not in book for part in parts for name in part.sources):
        return None
    values = [_evaluate(part, book) for part in parts]
    if event is not None:
        return as_event(values[0], event), None
    first = floats(values[0], "The response")
    if len(values) == 1:
        return first, None
    trials = first + floats(values[1], "The response")
    return np.divide(first, trials, out=np.zeros(len(first)), where=trials != 0), trials


def as_event(values: pd.Series, event: Any) -> Array:
    """1 where a two-level outcome is the modelled event."""
    codes, levels = pd.factorize(values)
    levels = pd.Index(levels, dtype=object)
    hit = np.array([level == event for level in levels], dtype=bool)
    if (~hit).sum() > 1:
        known = pd.Index([event, levels[~hit][0]], dtype=object)
        require_levels(str(values.name), levels, known, "is a third outcome")
    return np.append(hit, np.nan).take(codes)
