"""Writing rows down a worksheet, so that a user's text is never taken for a formula or a link."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.text import show

FIRST, OTHER, COLUMNS = 36, 14, 7  # widths in characters; and the columns that a paragraph spans


class Styles:
    """A workbook's formats, each made once, and its sheets."""

    def __init__(self, workbook: Any) -> None:
        self.workbook = workbook
        self.sheets: list[Sheet] = []
        self._made: dict[str, Any] = {}

    def __call__(self, **options: Any) -> Any:
        if repr(options) not in self._made:
            self._made[repr(options)] = self.workbook.add_format(options)
        return self._made[repr(options)]


class Sheet:
    def __init__(self, styles: Styles, name: str) -> None:
        self.styles, self.own, self.at = styles, styles.workbook.add_worksheet(name), 0
        styles.sheets.append(self)
        self.own.set_column(0, 0, FIRST)
        self.own.set_column(1, 60, OTHER)
        self.own.set_landscape()
        self.own.fit_to_pages(1, 0)

    def skip(self, rows: int = 1) -> None:
        self.at += rows

    def cell(self, column: int, value: Any, style: Any = None) -> None:
        if isinstance(value, bool | np.bool_):
            self.own.write_boolean(self.at, column, bool(value), style)
        elif isinstance(value, int | float | np.number):
            if np.isfinite(value):
                self.own.write_number(self.at, column, float(value), style)
        elif value is not None and value is not pd.NA:
            self.own.write_string(self.at, column, show(value), style)

    def row(self, values: Sequence[Any], formats: Sequence[str | None] | None = None) -> None:
        for column, (value, code) in enumerate(zip(values, formats or repeat(None))):
            self.cell(column, value, code and self.styles(num_format=code))
        self.skip()

    def header(self, names: Sequence[Any]) -> None:
        for column, name in enumerate(names):
            style = {"bold": True, "bg_color": "#F2F4F6", "bottom": 1, "text_wrap": True}
            self.cell(column, str(name), self.styles(**style, align="right" if column else "left"))
        self.skip()

    def heading(self, text: str, small: bool = False) -> None:
        self.cell(0, text, self.styles(bold=True, font_size=11 if small else 14))
        self.skip()

    def text(self, text: str, label: str | None = None) -> None:
        """A paragraph, with its height set, since not every spreadsheet works that out."""
        style, first = self.styles(text_wrap=True, valign="top"), int(label is not None)
        if label is not None:
            self.cell(0, label, self.styles(text_wrap=True, valign="top", bold=True))
        self.own.merge_range(self.at, first, self.at, COLUMNS, "", style)
        self.cell(first, text, style)
        width = OTHER * COLUMNS + FIRST * (1 - first)
        lines = max(len(text) // width + text.count("\n"), len(label or "") // (FIRST - 4)) + 1
        self.own.set_row(self.at, min(15 * lines + 2, 400))
        self.skip()
