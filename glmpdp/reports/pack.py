"""The content of a validation pack, apart from any file format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from glmpdp.pricing.tariff import Tariff


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A figure, a table or both, already in its readers' words."""

    title: str
    table: pd.DataFrame | None = None
    draw: Callable[[], Any] | None = None  # returns an Axes or a Figure
    notes: Sequence[str] = ()
    formats: Mapping[str, str] = field(default_factory=dict)  # by column: %, +%, g, p or x
    series: Sequence[str] = ()  # the columns that a spreadsheet's chart shows
    is_printed: bool = True  # False for a table that only the workbook has


@dataclass(frozen=True)
class Item:
    """A finding in words."""

    severity: str
    title: str
    size: float
    message: str
    remedy: str
    symptoms: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Section:
    key: Any  # by which the user's note is found
    title: str
    text: Sequence[str] = ()
    exhibits: Sequence[Exhibit] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    items: Sequence[Item] = ()
    is_feature: bool = False
    note: str | None = None  # the user's


@dataclass(frozen=True, eq=False)
class Pack:
    title: str
    verdict: str
    passed: bool
    summary: Section  # the first page
    sections: Sequence[Section]
    signatures: Mapping[str, str]  # by role, the name where it is known
    tariff: Tariff | None
    names: Mapping[Any, str]
