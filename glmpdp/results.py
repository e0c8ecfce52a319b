"""What every result shares: a table, a summary in the manner of R, and notebook HTML."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any

import pandas as pd

from glmpdp.data.book import owned
from glmpdp.explainer import Context
from glmpdp.text import show

WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    table: pd.DataFrame
    context: Context

    def __getattribute__(self, name: str) -> Any:
        # A result cannot be changed through the tables that it hands out.
        value = object.__getattribute__(self, name)
        return owned(value) if isinstance(value, pd.DataFrame | pd.Series) else value

    @property
    def title(self) -> str:
        raise NotImplementedError

    @property
    def notes(self) -> list[str]:
        """Sentences that follow the table in the summary."""
        return []

    def _shown(self) -> pd.DataFrame:
        return self.table

    def __str__(self) -> str:
        shown = self._shown()
        table = shown.to_string(**_formats(shown)) if len(shown) else "(no rows)"
        notes = [textwrap.fill(note, WIDTH, subsequent_indent="  ") for note in self.notes]
        return "\n".join(
            [self.title, str(self.context), "", table, *([""] if notes else []), *notes]
        )

    __repr__ = __str__

    def _repr_html_(self) -> str:
        table = self._shown().to_html(**_formats(self._shown()), border=0)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<p><b>{escape(self.title)}</b><br>{escape(str(self.context))}</p>{table}{notes}"


def _formats(table: pd.DataFrame) -> dict[str, Any]:
    return {"float_format": show, "na_rep": "-", "max_rows": 120 if len(table) <= 120 else 40}


class Deferred[T]:
    """A value that is computed when first wanted, or when its owner is pickled."""

    def __init__(self, compute: Callable[[], T]) -> None:
        self._compute: Callable[[], T] | None = compute

    def __call__(self) -> T:
        if self._compute is not None:
            self._value, self._compute = self._compute(), None
        return self._value

    def __getstate__(self) -> dict[str, Any]:
        return {"_value": self(), "_compute": None}
