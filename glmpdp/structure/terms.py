"""Terms and factors, in one form for patsy, formulaic and plain arrays."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, combine, encode, holders
from glmpdp.data.rows import Array, spans
from glmpdp.derivation.derived import Derived
from glmpdp.derivation.expression import Columns
from glmpdp.errors import GlmpdpError

CHUNK = 2**16


@dataclass(frozen=True, eq=False)
class Values:
    """A factor's value for each record: column `index` of `table`, or level `index`."""

    table: Array | None  # basis functions x distinct inputs; None for a categorical factor
    index: Array | None  # None where `table` has a column for each record


@dataclass(frozen=True, eq=False)
class Factor:
    code: str
    sources: tuple[str, ...]  # raw columns
    function: Callable[[Columns], Any]
    dtypes: Mapping[str, Any]  # in which `function` is given its sources
    levels: tuple[Any, ...] | None = None
    width: int = 1
    is_column: bool = False  # the source itself, untransformed
    frozen: bool = False  # uses a statistic of a whole column
    bounds: list[tuple[float, float]] = field(default_factory=list)  # of its splines

    def evaluate(self, columns: Mapping[str, Column]) -> Values:
        """Evaluate once for each distinct combination of the sources, where that saves work."""
        given = [columns[name] for name in self.sources]
        size, distinct = len(given[0]), math.prod(len(column.values) for column in given)
        index: Array | None = None
        if len(given) == 1 and distinct <= size / 2:
            index, given = given[0].codes, [given[0].recoded(np.arange(distinct))]
        elif distinct <= 4 * size and max(len(column.values) for column in given) <= size / 2:
            index, count = combine(given, size)
            given = [column.take(holders(index, count)) for column in given]
        found = self.on_rows(given)
        if self.levels is None:
            return Values(found.T, index)
        return Values(None, found if index is None else found.take(index))

    def on_rows(self, given: list[Column]) -> Array:
        """Rows x basis functions, or a level number per row; NaN or -1 where there is no value."""
        size = len(given[0])
        found = np.empty((self.width, size)).T if self.levels is None else np.empty(size, np.int32)
        for span in spans(size, CHUNK):
            inputs = {n: c.take(span).series(self.dtypes[n]) for n, c in zip(self.sources, given)}
            try:
                result = self.function(inputs)
                found[span] = self._numbers(result) if self.levels is None else self._level(result)
            except Exception as error:
                raise GlmpdpError(
                    f"The term {self.code} cannot be evaluated for these values of "
                    f"{', '.join(map(str, self.sources))} ({type(error).__name__}: {error}). "
                    "Keep to values of the kind and range that the model was fitted on."
                ) from error
        return found

    def _numbers(self, result: Any) -> Array:
        result = getattr(result, "__wrapped__", result)
        if isinstance(result, dict):  # formulaic's splines
            result = np.column_stack([v for k, v in result.items() if not str(k).startswith("__")])
        numbers = np.asarray(result, dtype=float).reshape(-1, self.width)
        return np.where(np.isinf(numbers), np.nan, numbers)

    def _level(self, result: Any) -> Array:
        result = getattr(result, "__wrapped__", result)
        if type(result).__name__ == "_CategoricalBox":  # patsy's C() inside a user's function
            result = result.data
        column = encode(pd.Series(result))
        known = {level: k for k, level in enumerate(self.levels or ())}
        return np.array([known.get(value, -1) for value in column.values]).take(column.codes)

    def through(self, derived: Derived) -> "Factor":
        """The same factor as a function of the raw columns behind its derived sources."""
        inner = [derived[name] for name in self.sources if name in derived]
        if not inner:
            return self

        def function(columns: Columns) -> Any:
            made = {d.name: encode(d.compute(columns)).series(self.dtypes[d.name]) for d in inner}
            return self.function({**columns, **made})

        dtypes = {**self.dtypes, **{n: t for d in inner for n, t in d.dtypes.items()}}
        sources = derived.raw(self.sources)
        return replace(self, sources=sources, function=function, dtypes=dtypes, is_column=False)


@dataclass(frozen=True, eq=False)
class CodedFactor:
    """A factor in one term, with the contrasts that it has there."""

    factor: Factor
    coding: Array | None = None  # contrasts x levels, and a last column of NaN for level -1

    @classmethod
    def coded(cls, factor: Factor, contrasts: Any) -> "CodedFactor":
        matrix = np.asarray(contrasts, dtype=float).T
        return cls(factor, np.column_stack([matrix, np.full(len(matrix), np.nan)]))

    @property
    def width(self) -> int:
        return self.factor.width if self.coding is None else len(self.coding)


@dataclass(frozen=True, eq=False)
class Term:
    """Columns of the design that are products of one column from each part, the first fastest."""

    parts: tuple[CodedFactor, ...]
    start: int

    @property
    def width(self) -> int:
        return math.prod(part.width for part in self.parts)

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.width)

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.parts for name in part.factor.sources))

    @property
    def label(self) -> str:
        return ":".join(part.factor.code for part in self.parts) or "Intercept"


def factors_of(terms: tuple[Term, ...]) -> list[Factor]:
    return list(dict.fromkeys(part.factor for term in terms for part in term.parts))


def through(terms: tuple[Term, ...], derived: Derived) -> tuple[Term, ...]:
    factors = {factor: factor.through(derived) for factor in factors_of(terms)}
    return tuple(
        Term(
            tuple(CodedFactor(factors[part.factor], part.coding) for part in term.parts), term.start
        )
        for term in terms
    )
