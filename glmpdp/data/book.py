"""The rows of a user's frame that are in use, with their columns coded on demand."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, encode
from glmpdp.data.rows import Array, spaced
from glmpdp.errors import GlmpdpError, did_you_mean

SAME = 2e-6  # relative; loose enough for the logarithm of a float32 column


def as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        frame = data
    elif type(data).__module__.startswith("polars") and hasattr(data, "get_columns"):
        frame = pd.DataFrame({series.name: series.to_numpy() for series in data.get_columns()})
    elif isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
        try:
            frame = pd.DataFrame(data)
        except ValueError as error:
            raise GlmpdpError(
                f"data does not make a table ({error}). Give each column a list of one length."
            ) from error
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        frame = pd.DataFrame(data, columns=[f"x{k}" for k in range(data.shape[1])])
    else:
        raise GlmpdpError(
            f"data must be a pandas or polars DataFrame, not {type(data).__name__}. "
            "Read or collect it first."
        )
    if not len(frame):
        raise GlmpdpError("data has no rows. Check the filter that made it.")
    return frame


def owned[T: (pd.DataFrame, pd.Series)](frame: T) -> T:
    """A frame that later edits to the original do not reach: pandas copies on writing."""
    return frame.copy(deep=False)


class Book:
    """Some rows of a frame. Each column is coded when it is first wanted, and only once."""

    def __init__(
        self, frame: pd.DataFrame, rows: Array | None = None, categorical: Iterable[str] = ()
    ) -> None:
        self.frame = frame
        self.rows = rows if rows is not None and len(rows) < len(frame) else None
        self.categorical = frozenset(categorical)  # numbers that a model takes as levels
        self.key = object()  # shared by books of the very same records
        self._columns: dict[str, Column] = {}

    def widened(self, frame: pd.DataFrame, same: Iterable[str]) -> Book:
        """The same records in a frame with other columns, of which `same` are unchanged."""
        book = Book(frame, self.rows, self.categorical)
        book.key = self.key
        book._columns = {name: self._columns[name] for name in same if name in self._columns}
        return book

    def agrees_with(self, frame: pd.DataFrame, names: Iterable[str]) -> bool:
        """Whether a frame has this one's rows, with the same values in these columns."""

        def same(own: pd.Series, other: pd.Series) -> bool:
            if own.ndim > 1 or other.ndim > 1 or own.dtype == other.dtype:
                return own.equals(other)
            return own.astype(object).equals(other.astype(object))

        return self.frame.index.equals(frame.index) and all(
            name in frame.columns and same(self.frame[name], frame[name]) for name in names
        )

    def __len__(self) -> int:
        return len(self.frame if self.rows is None else self.rows)

    def __contains__(self, name: Any) -> bool:
        return name in self.frame.columns

    @property
    def positions(self) -> Array:
        return np.arange(len(self.frame)) if self.rows is None else self.rows

    @property
    def index(self) -> pd.Index:
        return self.frame.index if self.rows is None else self.frame.index[self.rows]

    def series(self, name: str) -> pd.Series:
        if name not in self:
            raise GlmpdpError(
                f"The data has no column {name!r}. {did_you_mean(name, self.frame.columns)}"
            )
        series = self.frame[name]
        if series.ndim > 1:
            raise GlmpdpError(f"The data has several columns named {name!r}. Keep one of them.")
        return series if self.rows is None else series.take(self.rows)

    def dtype(self, name: str) -> Any:
        series = self.frame[name] if name in self else None
        return (self.series(name) if series is None or series.ndim > 1 else series).dtype

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = encode(self.series(name), name in self.categorical)
        return self._columns[name]

    def declare(self, names: Iterable[str]) -> None:
        """Take these columns as levels, whatever their dtype."""
        self.categorical |= frozenset(names)
        for name in self.categorical & self._columns.keys():
            column = self._columns[name]
            self._columns[name] = Column(column.values, column.codes, True)

    def keep(self, wanted: Array) -> Book:
        book = Book(self.frame, self.positions[wanted], self.categorical)
        book._columns = {name: c.take(wanted).compact() for name, c in self._columns.items()}
        return book

    def aligned(self, given: Any, argument: str) -> pd.Series:
        """A column name or values, as one value per record. A Series aligns by index."""
        if isinstance(given, str):
            return self.series(given)
        if isinstance(given, pd.Series):
            if given.index.equals(self.frame.index):
                return given if self.rows is None else given.take(self.rows)
            if given.index.equals(self.index):
                return given
            if given.index.is_unique and self.frame.index.is_unique:
                where = given.index.get_indexer(self.index)
                if (where >= 0).all():
                    return given.take(where)
            raise GlmpdpError(
                f"{argument}= is a Series whose index does not match the data's, label for label. "
                "Pass a column name, or an array in the order of the rows."
            )
        values = np.asarray(given)
        if values.ndim == 0:
            return pd.Series(np.full(len(self), values))
        if values.ndim == 1 and len(values) == len(self):
            return pd.Series(values)
        if values.ndim == 1 and len(values) == len(self.frame):
            return pd.Series(values[self.positions])
        raise GlmpdpError(
            f"{argument}= has shape {values.shape}, but the data has {len(self.frame):,} rows. "
            "Pass a column name, or one value for each row."
        )

    def numbers_at(self, some: Array) -> pd.DataFrame:
        """Every numeric column at a few records, as floats."""
        frame = self.frame
        single = ~frame.columns.duplicated(keep=False)
        names = frame.columns[single & np.array([dtype.kind in "iufb" for dtype in frame.dtypes])]
        head = frame.take(some if self.rows is None else self.rows[some])[names]
        return pd.DataFrame(head.to_numpy(dtype=float, na_value=np.nan), columns=names)

    def matching(self, values: Array) -> list[str]:
        """The numeric columns that equal `values`."""
        some = spaced(len(self), 16)
        head = self.numbers_at(some)
        likely = head.columns[_same(head.to_numpy(), values[some, None])]
        return [name for name in likely if _same(floats(self.series(name)), values)]


def _same(found: Array, wanted: Array) -> Any:
    return (np.abs(found - wanted) <= SAME * np.abs(wanted)).all(axis=0)


def floats(series: pd.Series, role: str = "The value") -> Array:
    """A fresh array of floats, or an error that names the column and a value at fault."""
    if series.dtype.kind in "iufb":
        return series.to_numpy(dtype=float, na_value=np.nan, copy=True)
    column = encode(series)
    require_numbers(column, series.name, role)
    return column.numbers[column.codes]


def require_numbers(column: Column, name: Any, role: str) -> None:
    if column.is_text and not column.missing.all() and not _has_numbers(column):
        words = [value for value in column.values[:1000] if isinstance(value, str)]
        awkward = pd.to_numeric(pd.Series(words, dtype=object), errors="coerce").isna()
        example = words[int(awkward.argmax())] if words else column.values[0]
        raise GlmpdpError(
            f"{role} must be numbers, but column {name!r} holds text such as {example!r}. "
            "Convert it, for example with pd.to_numeric, or read the file with decimal=','."
        )


def _has_numbers(column: Column) -> bool:
    return all(isinstance(value, bool | int | float | np.number) for value in column.values)
