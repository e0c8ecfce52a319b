"""Terms and factors, in one form for patsy, formulaic and plain arrays."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, combine, encode, holders, is_number
from glmpdp.data.edges import jumps
from glmpdp.data.rows import Array, spaced, spans
from glmpdp.derivation.derived import Derived
from glmpdp.derivation.expression import Columns
from glmpdp.errors import GlmpdpError

CHUNK = 2**16
STEP_PROBES = 1500  # values at which a factor is searched for steps
FLOAT = np.dtype(float)


@dataclass(frozen=True, eq=False)
class Values:
    """A factor's value for each record: column `index` of `table`, or level `index`."""

    table: Array | None  # basis functions x distinct inputs; None for a categorical factor
    index: Array | None  # None where `table` has a column for each record


@dataclass(frozen=True, eq=False)
class Factor:
    """One function of raw columns in a formula, such as `bs(age, df=4)` or `C(zone)`."""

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
                found[span] = (
                    self._numbers(result) if self.levels is None else self.level_numbers(result)
                )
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

    def level_numbers(self, result: Any) -> Array:
        result = getattr(result, "__wrapped__", result)
        if type(result).__name__ == "_CategoricalBox":  # patsy's C() inside a user's function
            result = result.data
        column = encode(pd.Series(result))
        known = {level: k for k, level in enumerate(self.levels or ())}
        return np.array([known.get(value, -1) for value in column.values]).take(column.codes)

    def cuts(self, column: Column) -> Array | None:
        """Where each new step starts, if this is a step function of one numeric column."""
        numbers = column.numbers[np.isfinite(column.numbers)] if is_number(column) else np.empty(0)
        if len(self.sources) > 1 or self.is_column or self.bounds or len(numbers) < 2:
            return None

        def function(values: Array) -> Array:
            found = self.on_rows([Column(pd.Index(values), np.arange(len(values)))])
            return np.nan_to_num(found.reshape(len(values), -1), nan=-np.pi)

        probes = np.union1d(
            numbers[spaced(len(numbers), STEP_PROBES)],
            np.linspace(numbers[0], numbers[-1], STEP_PROBES),
        )
        try:
            return jumps(function, probes, most=STEP_PROBES // 4, exact=True)
        except GlmpdpError:  # it takes whole numbers only
            return None

    def through(self, derived: Derived) -> Factor:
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
    def coded(cls, factor: Factor, contrasts: Any) -> CodedFactor:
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
    name: str | None = None  # in the fit, where one written term can be several of these

    def starting(self, start: int) -> Term:
        return replace(self, start=start)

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
        return self.name or ":".join(part.factor.code for part in self.parts) or "Intercept"


def factors_of(terms: tuple[Term, ...]) -> list[Factor]:
    return list(dict.fromkeys(part.factor for term in terms for part in term.parts))


def through(terms: tuple[Term, ...], derived: Derived) -> tuple[Term, ...]:
    factors = {factor: factor.through(derived) for factor in factors_of(terms)}
    return tuple(
        replace(term, parts=tuple(CodedFactor(factors[p.factor], p.coding) for p in term.parts))
        for term in terms
    )


def column_term(name: str, start: int) -> Term:
    """A numeric column that enters the design as it is."""
    factor = Factor(str(name), (name,), itemgetter(name), {name: FLOAT}, is_column=True)
    return Term((CodedFactor(factor),), start)
