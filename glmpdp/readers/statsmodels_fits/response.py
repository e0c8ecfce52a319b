"""The left side of a formula: its name, the event that it models, and its values on new data."""

import ast
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import agree, is_whole
from glmpdp.data.book import Book, floats
from glmpdp.data.grid import require_levels
from glmpdp.data.rows import Array, spaced
from glmpdp.derivation.derived import NAMESPACE
from glmpdp.derivation.expression import Expression
from glmpdp.models.training import Outcomes, Response

ALIKE = 3.0  # a column whose mean is further from the response's than this factor is not it
UNDO: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log1p": np.expm1,
    "log2": np.exp2,
    "log10": partial(np.power, 10.0),
}


def read_response(model: Any, book: Book) -> Response:
    names = [*np.atleast_1d(model.endog_names)]
    try:
        codes = _codes(model)
        parts = [Expression(code, NAMESPACE, book.frame) for code in codes]
        event = _event(parts, book, names)
        response = Response(
            codes[0] if len(codes) == 1 else f"{codes[0]} / ({' + '.join(codes)})",
            tuple(source for part in parts for source in part.sources),
            event,
            lambda new: _outcomes(parts, event, new),
            _ratio(codes[0]),
            _undo_log(codes[0]) or _logged_column(model, book),
        )
        some = spaced(len(book), 500)
        found = response.read(Book(book.frame, book.positions[some]))
        if model.endog is None or (found and agree(found[0], model.endog[some], 1e-6)):
            return response
    except Exception:  # the caller's own functions are not kept for the left side
        pass
    columns = () if model.endog is None else tuple(book.matching(model.endog))
    if not columns and model.endog is not None and names[0] not in book:
        return Response(str(names[0]), (names[0],), None, _by_name(names[0], model.endog))
    matched = [Expression(f"Q({name!r})", {}, book.frame) for name in columns[:1]]
    read = partial(_outcomes, matched, None)
    return Response(str(names[0]), columns, None, read, None, _logged_column(model, book))


def _by_name(name: str, endog: Array) -> Callable[[Book], Outcomes | None]:
    """For a fit of arrays: the column that is called as its response was, if it looks like it."""
    mean = endog.mean()

    def read(book: Book) -> Outcomes | None:
        if name == "y" or name not in book or book.dtype(name).kind not in "iufb":
            return None  # "y" is what statsmodels calls a response that has no name
        values = floats(book.series(name))
        return (values, None) if mean and 1 / ALIKE < np.nanmean(values) / mean < ALIKE else None

    return read


def _codes(model: Any) -> list[str]:
    import patsy

    if not hasattr(model, "formula"):
        terms = model.data.orig_endog.design_info.terms
    else:
        left = model.formula.split("~")[0].strip()
        if left.startswith("`") and left.endswith("`"):
            return [f"Q({left[1:-1]!r})"]
        terms = patsy.ModelDesc.from_formula(f"{left} ~ 1").lhs_termlist
    return [factor.code for term in terms for factor in term.factors]


def _ratio(code: str) -> tuple[str, str] | None:
    found = re.fullmatch(r"I\(\s*(\w+)\s*/\s*(\w+)\s*\)", code)
    return (found[1], found[2]) if found else None


def _undo_log(code: str) -> Callable[[Array], Array] | None:
    call = ast.parse(code, mode="eval").body
    if not isinstance(call, ast.Call) or len(call.args) != 1:
        return None
    name, inner = ast.unparse(call.func).rpartition(".")[2], ast.unparse(call.args[0])
    if name == "I":
        return _undo_log(inner)
    return UNDO.get("log1p" if name == "log" and re.search(r"^1 \+|\+ 1$", inner) else name)


def _logged_column(model: Any, book: Book) -> Callable[[Array], Array] | None:
    """Where the response was worked out beforehand, as the logarithm of another column."""
    if model.endog is None or is_whole(model.endog[:1000]):
        return None
    with np.errstate(over="ignore"):
        head = Book(book.frame, book.positions[:50])
        return next((undo for undo in UNDO.values() if head.matching(undo(model.endog[:50]))), None)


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
