"""Columns that are computed from other columns, and so must move with them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import agree, columns_read, is_rowwise
from glmpdp.data.book import Book
from glmpdp.data.column import Column, combine, encode, holders
from glmpdp.data.grid import Replaced
from glmpdp.data.rows import Array, Rows, spaced
from glmpdp.derivation.expression import Columns, Expression
from glmpdp.errors import GlmpdpError

NAMESPACE = {"np": np, "pd": pd, "log": np.log, "exp": np.exp, "sqrt": np.sqrt}


@dataclass(frozen=True, eq=False)
class Derivation:
    """The rule for one derived column."""

    name: str
    sources: tuple[str, ...]  # columns that are not themselves derived
    function: Callable[[Columns], Any]
    dtypes: Mapping[str, Any]
    learned: bool = False  # from the data, and not stated by the user

    def __call__(self, columns: Mapping[str, Column]) -> Column:
        """The derived column, computed once for each distinct combination of its sources."""
        given = [columns[name] for name in self.sources]
        codes, count = combine(given, len(given[0]))
        if count > len(codes):
            codes, rows = np.arange(len(codes)), np.arange(len(codes))
        else:
            rows = holders(codes, count)
        inputs = {n: columns[n].take(rows).series(self.dtypes[n]) for n in self.sources}
        return encode(self.compute(inputs)).take(codes)

    def compute(self, inputs: Columns) -> pd.Series:
        result = self.function(inputs)
        return pd.Series(getattr(result, "array", result), name=self.name)


class Derived(dict[str, Derivation]):
    """The rules of a bound model, by the column that each one makes."""

    def raw(self, names: Iterable[str]) -> tuple[str, ...]:
        """The names with each derived column replaced by its sources."""
        nested = (self[name].sources if name in self else (name,) for name in names)
        return tuple(dict.fromkeys(source for sources in nested for source in sources))

    def moved_by(self, names: Iterable[str]) -> list[Derivation]:
        moved = set(names)
        return [derivation for derivation in self.values() if moved & {*derivation.sources}]

    def expand(self, replaced: Replaced, book: Book, rows: Rows) -> Replaced:
        """The replaced features of some records, and the derived columns that follow them."""
        expanded = dict(replaced)
        for derivation in self.moved_by(replaced):
            own = {n: book.column(n).take(rows) for n in derivation.sources if n not in replaced}
            expanded[derivation.name] = derivation({**own, **replaced})
        return expanded


def read_derived(given: Any, frame: pd.DataFrame) -> Derived:
    """Read `derived=`. Statistics in an expression are fixed at their values on `frame`."""
    if not isinstance(given or {}, Mapping):
        raise GlmpdpError('derived= must be a dict, as in derived={"age2": "age**2"}.')
    direct = {name: _read(name, rule, frame) for name, rule in (given or {}).items()}
    try:
        order = list(TopologicalSorter({n: rule[0] for n, rule in direct.items()}).static_order())
    except CycleError as error:
        raise GlmpdpError(
            f"derived= is circular: {' needs '.join(error.args[1])}. Define each from raw columns."
        ) from error
    derived = Derived()
    for name in order:
        if name in direct:
            sources, function = direct[name]
            raw = derived.raw(sources)
            inner = [derived[source] for source in sources if source in derived]
            dtypes = {source: frame[source].dtype for source in raw}
            derived[name] = Derivation(name, raw, _chained(function, inner), dtypes)
    return derived


def _chained(function: Callable[[Columns], Any], inner: list[Derivation]) -> Callable[..., Any]:
    return lambda columns: function({**columns, **{d.name: d.compute(columns) for d in inner}})


def _read(name: str, rule: Any, frame: pd.DataFrame) -> tuple[tuple[str, ...], Callable[..., Any]]:
    function: Callable[[Columns], Any]
    some = frame.take(spaced(len(frame), 200))
    try:
        if callable(rule):
            sources = tuple(columns_read(rule, some))

            def function(columns: Columns) -> Any:
                return rule(pd.DataFrame({source: columns[source] for source in sources}))
        else:
            code = re.sub(r"`([^`]*)`", lambda found: f"Q({found[1]!r})", rule)
            function = expression = Expression(code, NAMESPACE, frame)
            sources = expression.sources

        def on(rows: Array) -> Array:
            return np.asarray(function(some.take(rows).reset_index(drop=True)))

        rowwise = bool(sources) and is_rowwise(on, np.argsort(encode(some[sources[0]]).codes))
    except Exception as error:
        raise GlmpdpError(
            f"derived[{name!r}] cannot be computed ({type(error).__name__}: {error}). Give an "
            'expression in the data\'s columns, such as "age**2", or a function of the frame.'
        ) from error
    if not rowwise:
        raise GlmpdpError(
            f"derived[{name!r}] must give each row a value from that row's own columns. "
            "Replace statistics of a whole column by their numbers."
        )
    return sources, function


def with_derived(frame: pd.DataFrame, derived: Derived) -> pd.DataFrame:
    """The frame with every derived column. Those that it already has must agree with their rule."""
    book, absent = Book(frame), {}
    for name, derivation in derived.items():
        if derivation.learned and name in book:
            continue
        found = derivation({source: book.column(source) for source in derivation.sources}).series()
        if name not in book:
            absent[name] = found.array
            continue
        stored = book.column(name).series()
        known = stored.notna().to_numpy()
        if not agree(found.to_numpy()[known], stored.to_numpy()[known], 1e-6):
            raise GlmpdpError(
                f"derived[{name!r}] does not give the values of column {name!r} in the data. "
                "Correct the rule, so that it is the one that made the column."
            )
    return pd.concat([frame, pd.DataFrame(absent, frame.index)], axis=1) if absent else frame
