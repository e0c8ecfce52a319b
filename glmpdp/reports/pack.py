"""The content of a validation pack, apart from any file format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A table, with the figure that is drawn from it."""

    name: str  # short, for a worksheet
    title: str
    table: pd.DataFrame
    notes: Sequence[str] = ()
    draw: Callable[[], Any] | None = None  # returns an Axes or a Figure
    series: Sequence[Any] = ()  # the columns that a spreadsheet's chart shows
    unit: str = ""


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    text: Sequence[str] = ()
    exhibits: Sequence[Exhibit] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    flags: Sequence[str] = ()
    nested: bool = False


@dataclass(frozen=True, eq=False)
class Pack:
    title: str
    overview: Sequence[str]
    findings: Sequence[str]  # the most important first
    sections: Sequence[Section]
