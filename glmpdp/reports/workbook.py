"""A pack as an Excel workbook: a sheet for each table, with real numbers and native charts."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xlsxwriter

from glmpdp.reports.pack import Exhibit, Pack
from glmpdp.text import show

COLOURS = ["#0173B2", "#D55E00", "#029E73", "#CC78BC", "#DE8F05", "#56B4E9", "#CA9161", "#949494"]
PERCENT = ("share", "unsupported", "gap", "difference")


def write_workbook(pack: Pack, path: Path) -> None:
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        writer = _Writer(workbook)
        summary = [("Summary", text) for text in pack.overview]
        summary += [(f"Finding {k + 1}", text) for k, text in enumerate(pack.findings)]
        writer.text("Findings", ["Item", pack.title], summary)
        contents = writer.sheet("Contents", ["Sheet", "Table", "Notes"], [32, 70, 100])
        row = 1
        for section in pack.sections:
            if section.facts or (section.text and not section.exhibits):
                rows = [*(("Note", text) for text in section.text), *section.facts.items()]
                writer.link(
                    contents,
                    row,
                    writer.text(section.title, ["Item", section.title], rows),
                    section.title,
                    [],
                )
                row += 1
            for exhibit in (exhibit for exhibit in section.exhibits if exhibit.name):
                writer.link(contents, row, writer.table(exhibit), exhibit.title, exhibit.notes)
                row += 1


def sheet_name(wanted: str, taken: set[str]) -> str:
    """At most 31 characters, none that Excel forbids, and distinct whatever their case."""
    clean = re.sub(r"[\[\]:*?/\\'\x00-\x1f\U00010000-\U0010ffff]", "_", wanted).strip() or "_"
    name, count = clean[:31].strip(), 1
    while name.lower() in taken:
        count += 1
        name = f"{clean[: 28 - len(str(count))]} ({count})"
    taken.add(name.lower())
    return name


class _Writer:
    def __init__(self, workbook: Any) -> None:
        self.workbook, self.taken = workbook, {"history"}  # a name that Excel keeps for itself
        style = {"bold": True, "bg_color": "#F2F4F6", "bottom": 1}
        self.header = workbook.add_format(style)
        self.over_numbers = workbook.add_format({**style, "align": "right"})
        self.wrapped = workbook.add_format({"text_wrap": True, "valign": "top", "align": "left"})
        self._formats: dict[str, Any] = {}

    def number_format(self, code: str) -> Any:
        if code not in self._formats:
            self._formats[code] = self.workbook.add_format({"num_format": code})
        return self._formats[code]

    def sheet(self, name: str, header: list[Any], widths: list[int], numeric: Any = ()) -> Any:
        sheet = self.workbook.add_worksheet(sheet_name(name, self.taken))
        for k, (text, width) in enumerate(zip(header, widths)):
            sheet.write_string(0, k, str(text), self.over_numbers if k in numeric else self.header)
            sheet.set_column(k, k, width)
        sheet.freeze_panes(1, 0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def cell(self, sheet: Any, row: int, column: int, value: Any, style: Any = None) -> None:
        """Never through `write`, which would take a user's text for a formula or a link."""
        if isinstance(value, bool | np.bool_):
            sheet.write_boolean(row, column, bool(value))
        elif isinstance(value, int | float | np.number):
            if np.isfinite(value):
                sheet.write_number(row, column, float(value), style)
        elif isinstance(value, pd.Timestamp):
            sheet.write_datetime(
                row, column, value.tz_localize(None), self.number_format("yyyy-mm-dd")
            )
        elif value is not None:
            sheet.write_string(row, column, show(value), style)

    def link(self, contents: Any, row: int, sheet: Any, title: str, notes: Any) -> None:
        contents.write_url(row, 0, f"internal:'{sheet.name}'!A1")
        contents.write_string(row, 0, sheet.name, self.workbook.get_default_url_format())
        contents.set_row(row, max(_height(title, 70), _height(" ".join(notes), 100)))
        self.cell(contents, row, 1, title, self.wrapped)
        self.cell(contents, row, 2, " ".join(notes), self.wrapped)

    def text(self, name: str, header: list[str], rows: list[tuple[str, Any]]) -> Any:
        sheet = self.sheet(name, header, [30, 110])
        for row, values in enumerate(rows, 1):
            sheet.set_row(row, _height(values[1], 110))
            for column, value in enumerate(values):
                self.cell(sheet, row, column, value, self.wrapped)
        return sheet

    def table(self, exhibit: Exhibit) -> Any:
        table = exhibit.table
        keys = [table.index.get_level_values(k) for k in range(table.index.nlevels)]
        columns = [
            (key.name or "", ["missing" if pd.isna(v) else v for v in key], None) for key in keys
        ]
        columns += [(n, c.tolist(), self._style(n, c)) for n, c in table.items()]
        widths = [
            min(
                max(12, len(str(name)) + 2, *(len(v) + 1 for v in values if isinstance(v, str)), 0),
                100,
            )
            for name, values, _ in columns
        ]
        numeric = [k for k, (_, v, _) in enumerate(columns) if v and isinstance(v[0], int | float)]
        sheet = self.sheet(exhibit.name, [name for name, _, _ in columns], widths, numeric)
        for column, (_, values, style) in enumerate(columns):
            for row, value in enumerate(values, 1):
                self.cell(sheet, row, column, value, style)
        if any(name in exhibit.series and values.notna().any() for name, values in table.items()):
            sheet.insert_chart(1, len(columns) + 1, self._chart(exhibit, sheet.name))
        return sheet

    def _style(self, name: Any, column: pd.Series) -> Any:
        if column.dtype.kind == "i":
            return self.number_format("#,##0")
        if column.dtype.kind != "f":
            return None
        if name in PERCENT:
            return self.number_format("0.00%")
        sizes = np.abs(column[np.isfinite(column) & (column != 0)])
        digits = int(np.clip(3 - np.floor(np.log10(sizes.median())), 0, 10)) if len(sizes) else 0
        return self.number_format(
            "0.00E+00" if name == "p_value" else ("#,##0." + "0" * digits).rstrip(".")
        )

    def _chart(self, exhibit: Exhibit, sheet: str) -> Any:
        table = exhibit.table
        count = len(table)
        is_number = table.index.dtype.kind in "if" and count > 2
        kind = {"type": "scatter", "subtype": "straight"} if is_number else {"type": "line"}
        count -= is_number and table.index.hasnans  # text would turn the whole axis into 1, 2, 3
        chart, colours = self.workbook.add_chart(kind), iter(COLOURS * len(exhibit.series))
        for column, (name, values) in enumerate(table.items(), 1):
            if name not in exhibit.series or values.isna().all():
                continue
            is_bound = name in ("lower", "upper")
            colour = "#949494" if is_bound else next(colours)
            line = {
                "color": colour,
                "width": 1 if is_bound else 2,
                "dash_type": "dash" if is_bound else "solid",
            }
            marker = {
                "type": "long_dash" if is_bound else "circle",
                "size": 7,
                "fill": {"color": colour},
                "border": {"color": colour},
            }
            chart.add_series(
                {
                    "name": [sheet, 0, column],
                    "categories": [sheet, 1, 0, count, 0],
                    "values": [sheet, 1, column, count, column],
                    "line": line if is_number else {"none": True},
                    "marker": {"type": "none"} if is_number else marker,
                }
            )
        # A title that looks like a cell reference would become one; a zero-width space prevents it.
        chart.set_title({"name": _literal(exhibit.title), "name_font": {"size": 11}})
        ends = {"min": np.nanmin(table.index), "max": np.nanmax(table.index)} if is_number else {}
        chart.set_x_axis(
            {"name": _literal(table.index.name or ""), "label_position": "low", **ends}
        )
        grid = {"visible": True, "line": {"color": "#E4E7EA"}}
        chart.set_y_axis({"name": _literal(exhibit.unit), "major_gridlines": grid})
        chart.set_legend({"position": "bottom"})
        chart.set_size({"width": 680, "height": 380})
        return chart


def _height(text: Any, width: int) -> int:
    """Of a row of wrapped text, which not every spreadsheet works out on opening."""
    return min(15 * (len(str(text)) // (width - 5) + 1), 400)


def _literal(text: Any) -> str:
    return str(text).replace("!", "!\u200b")
