"""Indicator columns, as `get_dummies` makes them, and the one feature that they spell."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.book import Book
from glmpdp.data.column import Column
from glmpdp.data.rows import Array
from glmpdp.derivation.dependence import CHANCE
from glmpdp.derivation.derived import Derivation
from glmpdp.errors import GlmpdpError
from glmpdp.text import listing

OTHER = "other"  # the level that has no column, where the data does not name it
SEPARATOR = re.compile(r"[_=:.\[ ]")


@dataclass(frozen=True)
class OneHot:
    source: str
    levels: dict[str, Any]  # the level that each indicator marks
    is_full: bool  # whether every record has one of them, so that no level was dropped

    def derivations(self, frame: pd.DataFrame) -> list[Derivation]:
        dtypes = {self.source: frame[self.source].dtype}
        return [
            Derivation(name, (self.source,), partial(self._indicator, level), dtypes, learned=True)
            for name, level in self.levels.items()
        ]

    def _indicator(self, level: Any, columns: Any) -> Array:
        values = columns[self.source]
        return np.where(values.isna(), float(level == "nan"), _texts(values) == str(level))

    def with_source(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with the feature itself, which is spelt out from its indicators if need be."""
        if self.source in frame.columns:
            if not {*self.levels} <= {*frame.columns}:
                self._require_known(frame[self.source])
            return frame
        marks = Book(frame)
        codes = np.zeros(len(frame), np.int32)
        for k, name in enumerate(self.levels):
            codes[marks.series(name).to_numpy(dtype=float) == 1] = k + 1
        levels = [OTHER + "s" * (OTHER in self.levels.values()), *self.levels.values()]
        frame = frame.copy(deep=False)
        frame[self.source] = pd.Categorical.from_codes(codes, pd.Index(levels, dtype=object))
        return frame

    def _require_known(self, values: pd.Series) -> None:
        known = {str(level) for level in self.levels.values()}
        unmarked = sorted({*_texts(pd.Series(values.dropna().unique()))} - known)
        if len(unmarked) > (not self.is_full):
            raise GlmpdpError(
                f"The levels {listing(map(repr, unmarked))} of {self.source!r} have no indicator "
                "column in the model, which would price them all as its base level. Correct them, "
                "leave them out, or add the indicator columns to the data."
            )


def _texts(values: pd.Series) -> Array:
    return np.asarray(values.astype(object).map(str), dtype=object)


def is_indicator(column: Column) -> bool:
    values = column.values
    return values.dtype.kind in "ifb" and len(values) <= 2 and {*values.astype(float)} <= {0, 1}


def one_hots(book: Book, names: Sequence[str], columns: Sequence[Any]) -> list[OneHot]:
    """The groups among a model's inputs. `columns` are those that could be their source."""
    left = [name for name in names if is_indicator(book.column(name))]
    found = []

    def take(source: str, levels: dict[str, Any]) -> None:
        found.append(OneHot(source, levels, bool(_marked(book, list(levels)).all())))
        left[:] = [name for name in left if name not in levels]

    texts = [name for name in left if isinstance(name, str)]
    prefixes = {name[: cut.start()] for name in texts for cut in SEPARATOR.finditer(name)} - {""}
    # Those that name a column first, the longest first; then the shortest that are exclusive.
    for prefix in sorted(
        prefixes, key=lambda p: (p not in columns, len(p) * (-1) ** (p in columns), p)
    ):
        levels = {
            name: name[len(prefix) + 1 :].removesuffix("]").removeprefix("T.")
            for name in texts
            if name in left and name.startswith(prefix) and SEPARATOR.match(name[len(prefix) :])
        }
        if prefix in book:
            levels = {n: v for n, v in levels.items() if _marks(book, prefix, n) == str(v)}
        if len(levels) >= 2 - (prefix in columns) and _marked(book, list(levels)).max() <= 1:
            take(prefix, levels)
    for group in _exclusive(book, left):
        source = next((c for c in columns if c not in left and _spells(book, c, group)), None)
        if source is None:
            take(" / ".join(map(str, group)), {name: name for name in group})
        else:
            take(source, {name: _marks(book, source, name) for name in group})
    return found


def _ones(book: Book, name: str) -> Array:
    column = book.column(name)
    return (column.numbers == 1).take(column.codes)


def _marked(book: Book, names: list[str]) -> Array:
    total = np.zeros(len(book), np.int16)
    for name in names:
        total += _ones(book, name)
    return total


def _marks(book: Book, source: str, name: str) -> str | None:
    """The one level of the source that an indicator marks, as text; None if there is no such."""
    column, ones = book.column(source), _ones(book, name)
    if not ones.any():  # a level that these records lack
        return str(name)[len(str(source)) + 1 :]
    code = column.codes[ones.argmax()]
    if not (ones == (column.codes == code)).all():
        return None
    return str(book.series(source).astype(object).iloc[ones.argmax()])


def _spells(book: Book, source: Any, group: list[str]) -> bool:
    if source not in book or book.dtype(source).kind == "f":
        return False
    try:
        return all(_marks(book, source, name) is not None for name in group)
    except GlmpdpError:  # a column of lists, say
        return False


def _exclusive(book: Book, names: list[str]) -> list[list[str]]:
    """Groups of indicators of which no record has two, too many times over for chance."""
    groups, left = [], [name for name in names if len(book.column(name).values) == 2]
    ones = {name: _ones(book, name) for name in left}
    while left:
        members, taken, chance = [left[0]], ones[left[0]], 0.0
        for name in left[1:]:
            if not (ones[name][:1000] & taken[:1000]).any() and not (ones[name] & taken).any():
                size, free, count = len(taken), int((~taken).sum()), int(ones[name].sum())
                odds = math.lgamma(free + 1) - math.lgamma(free - count + 1)
                odds -= math.lgamma(size + 1) - math.lgamma(size - count + 1)
                members.append(name)
                taken, chance = taken | ones[name], chance + odds
        if chance < CHANCE:
            groups.append(members)
        left = [name for name in left if name not in members]
    return groups
