"""A column as its distinct values and a code per record.

Formulas, tree thresholds, grids and bins all need only the distinct values, which in a book of
policies are far fewer than the records.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from glmpdp.data.rows import Array, Rows, spaced
from glmpdp.errors import GlmpdpError

DAY = pd.Timedelta(days=1)
MAX_BANDS = 500
BAND = re.compile(
    r"\s*(?P<below><=?|≤|under|up to|below)?(?:>=?|≥|over|from)?[\s(\[£$€]*"
    r"(?P<start>-?(?:inf\b|\d{1,3}(?:,\d{3})+(?![\d\])])|\d+(?:\.\d+)?(?:e[+-]\d+)?))"
    r"(?P<size>(?:k|m|bn)\b)?",
    re.IGNORECASE,
)
SIZES = {"": 1, "k": 1e3, "m": 1e6, "bn": 1e9}
NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


@dataclass(frozen=True, eq=False)
class Column:
    """Row k holds `values[codes[k]]`."""

    values: pd.Index  # from `encode`: distinct and in order, with a missing value last
    codes: Array
    categorical: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> Column:
        return self.recoded(self.codes[rows])

    def recoded(self, codes: Array) -> Column:
        return Column(self.values, codes, self.categorical)

    def compact(self) -> Column:
        """The same records, without the values that none of them has."""
        used = np.bincount(self.codes, minlength=len(self.values)) > 0
        renumber = narrow(np.cumsum(used) - used, len(used))
        return Column(plain(self.values[used]), renumber[self.codes], self.categorical)

    @cached_property
    def missing(self) -> Array:
        return np.asarray(self.values.isna())

    @cached_property
    def numbers(self) -> Array:
        """Where each value lies on an axis. Dates count days, as matplotlib does."""
        return as_numbers(self.values)

    @cached_property
    def holders(self) -> Array:
        """For each value, a record that has it."""
        return holders(self.codes, len(self.values))

    @property
    def is_text(self) -> bool:
        return types.is_object_dtype(self.values.dtype)

    def at(self, numbers: Array) -> pd.Index:
        """The inverse of `numbers`."""
        if isinstance(self.values, pd.DatetimeIndex):
            dates = pd.to_datetime(numbers, unit="D").round("s")
            return dates.tz_localize("UTC").tz_convert(self.values.tz)
        if isinstance(self.values, pd.TimedeltaIndex):
            return pd.to_timedelta(numbers, unit="D")
        return pd.Index(numbers)

    def series(self, like: Any = None) -> pd.Series:
        """The records' values, in the dtype `like` as far as that loses nothing."""
        if len(self.values) > len(self.codes):
            return pd.Series(conform(self.values.take(self.codes), like))
        return pd.Series(conform(self.values, like).take(self.codes))


def as_numbers(values: pd.Index) -> Array:
    if isinstance(values, pd.DatetimeIndex):
        values = values - pd.Timestamp(0, tz=values.tz)
    if isinstance(values, pd.TimedeltaIndex):
        values = values / DAY
    return np.asarray(values, dtype=float)


def locate(values: pd.Index, among: pd.Index) -> Array:
    """Where each value is among others, or -1. As objects, so that True finds 1 and 2.0 finds 2."""
    return among.astype(object).get_indexer(values.astype(object))


def holders(codes: Array, count: int) -> Array:
    found = np.zeros(count, np.intp)
    found[codes] = np.arange(len(codes))
    return found


def narrow(codes: Array, count: int) -> Array:
    return codes.astype(np.uint8 if count < 2**8 else np.uint16 if count < 2**16 else np.int32)


def conform(values: pd.Index, like: Any) -> pd.Index:
    """Give values the dtype that a model knows. Integers are widened and never truncated."""
    if like is None:
        return values
    if isinstance(like, pd.CategoricalDtype):
        codes = locate(values, like.categories)
        return pd.CategoricalIndex(pd.Categorical.from_codes(codes, dtype=like))
    if values.dtype.kind in "ifb" and like.kind in "iub":
        numbers = np.asarray(values, dtype=float)
        if like.kind == "b" and np.isin(numbers, (0, 1)).all():
            return values.astype(bool)
        whole = (np.abs(numbers) < 2**62).all() and (numbers == numbers.round()).all()
        return values.astype(np.int64) if whole else values
    if like.kind == "f" and (values.dtype.kind in "ib" or _is_flags(values)):
        return values.astype(float)
    if like.kind == "b" and not isinstance(like, np.dtype) and _is_flags(values):
        return values.astype(like)
    if values.dtype == object and like != np.dtype(object) and types.is_string_dtype(like):
        return values.astype(like)
    return values


def _is_flags(values: pd.Index) -> bool:
    """Booleans, which numpy holds as objects once one is missing."""
    return values.dtype == object and types.infer_dtype(values.dropna()) in ("boolean", "empty")


def plain(values: pd.Index) -> pd.Index:
    """Nullable, Arrow and object values in the numpy dtype that they amount to."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fbMm":
        return values
    if values.dtype.kind in "iu" and not values.hasnans:
        return values.astype(np.int64)
    objects = np.array(values, dtype=object)
    missing = pd.isna(objects)
    objects[missing] = np.nan
    kind = types.infer_dtype(objects[~missing])
    if kind in NUMBERS:
        return pd.Index(objects.astype(int if kind == "integer" and not missing.any() else float))
    if kind == "boolean" and not missing.any():
        return pd.Index(objects.astype(bool))
    if kind in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(objects)
    if kind in ("timedelta", "timedelta64"):
        return pd.TimedeltaIndex(objects)
    return pd.Index(objects, dtype=object, tupleize_cols=False)


def encode(series: pd.Series, categorical: bool = False) -> Column:
    if isinstance(series.dtype, pd.CategoricalDtype):
        categories = series.cat.categories
        if is_alphabetical(series.dtype):  # so bands go by their numbers, as they do in text
            categories = categories.take(_order(categories.astype(object)))
            series = series.cat.reorder_categories(categories)
        values = pd.Index([*categories, np.nan], dtype=object, tupleize_cols=False)
        codes = series.cat.codes.to_numpy().astype(np.int32) % len(values)
        return Column(values, codes, True).compact()
    if (
        isinstance(series.dtype, np.dtype)
        and series.dtype.kind in "iuf"
        and _mostly_distinct(series)
    ):
        distinct, codes = np.unique(series.to_numpy(), return_inverse=True)
        return Column(plain(pd.Index(distinct)), narrow(codes, len(distinct)), categorical)
    try:
        codes, distinct = pd.factorize(series)
    except TypeError as error:
        raise GlmpdpError(
            f"Column {series.name!r} holds lists or other containers. Give it one value a row."
        ) from error
    values = plain(pd.Index(distinct))
    order = _order(values)
    rank = np.append(np.argsort(order), len(order))
    values = values.take(order)
    is_level = categorical or values.dtype.kind in "Ob"
    if codes.min(initial=0) < 0:
        values = plain(values.astype(object).append(pd.Index([np.nan], dtype=object)))
    return Column(values, narrow(rank, len(rank)).take(codes), is_level)


def is_alphabetical(dtype: pd.CategoricalDtype) -> bool:
    """Whether the levels are text in the order that pandas gives when nobody states one."""
    levels = dtype.categories
    return not dtype.ordered and levels.inferred_type == "string" and levels.is_monotonic_increasing


def _mostly_distinct(series: pd.Series) -> bool:
    """Whether sorting the records will beat hashing them and then sorting what is distinct."""
    some = series.to_numpy()[spaced(len(series), 2000)]
    return len(pd.unique(some)) > 0.97 * len(some)


def _order(values: pd.Index) -> Array:
    bands = [band_start(value) for value in values[:MAX_BANDS]] if values.dtype == object else []
    if len(bands) == len(values) > 1 and sum(start is None for start in bands) <= len(bands) // 3:
        starts = [np.inf if start is None else start for start in bands]  # "unknown" goes last
        return np.lexsort((values.astype(str), starts))
    try:
        return values.argsort()
    except TypeError:  # numbers among text
        return values.astype(str).argsort()


def band_start(value: Any) -> float | None:
    """Where a band that is held as text, such as "(50, 100]", "<25" or "65+", starts."""
    found = BAND.match(value) if isinstance(value, str) else None
    if found is None:
        return None
    size = SIZES[(found["size"] or "").lower()]
    return -np.inf if found["below"] else float(found["start"].replace(",", "")) * size


def combine(columns: Sequence[Column], size: int) -> tuple[Array, int]:
    """Number the distinct combinations of some columns: a code per record, and their count."""
    if not columns:
        return np.zeros(size, np.uint8), 1
    codes, count = columns[0].codes, len(columns[0].values)
    for column in columns[1:]:
        codes, distinct = pd.factorize(codes.astype(np.int64) * len(column.values) + column.codes)
        count = len(distinct)
    return narrow(codes, count), count


def determines(source: Column, column: Column) -> bool:
    """Whether records with one value of `source` all have one value of `column`."""
    return bool((column.codes[source.holders].take(source.codes) == column.codes).all())


def is_number(column: Column) -> bool:
    """Whether the values are plain numbers with an order: no levels, and no dates."""
    return not column.categorical and column.values.dtype.kind in "if"


def at_values(column: Column, curve: pd.Series, outside: float | None = None) -> Array:
    """A curve at each of a column's values: interpolated, and by default level beyond its ends."""
    found = np.append(curve, np.nan)[locate(column.values, curve.index)]
    real = curve[curve.index.notna()].sort_index() if not column.categorical else curve[:0]
    if not len(real):
        return found
    between = np.interp(column.numbers, as_numbers(real.index), real, outside, outside)
    return np.where(column.missing, found, between)
