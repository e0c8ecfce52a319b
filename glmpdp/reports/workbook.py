"""A pack as an Excel workbook: a sheet for each section, with real numbers and native charts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from glmpdp.reports.calculator import write_calculator
from glmpdp.reports.pack import Exhibit, Pack, Section
from glmpdp.reports.sheets import Sheet, Styles
from glmpdp.text import decimals

FORMATS = {"%": "0.0%", "+%": "+0.0%;-0.0%;0.0%", "x": "0.000", "p": "0.0000", "g": "General"}
COLOURS = ["#0173B2", "#D55E00", "#029E73", "#CC78BC"]
CHART_ROWS = 13


def write_workbook(pack: Pack, path: Path) -> None:
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        styles = Styles(workbook)
        sheet = Sheet(styles, "Summary")
        sheet.heading(pack.title)
        sheet.heading(pack.verdict)
        _write(sheet, pack.summary)
        if pack.tariff is not None:
            write_calculator(styles, pack.tariff, pack.names)
        for section in pack.sections:
            if section.key != "findings" or section.is_feature:
                sheet = sheet if section.is_feature else Sheet(styles, section.title)
                sheet.heading(section.title)
                _write(sheet, section)
            else:
                summary = styles.sheets[0]
                summary.heading(section.title)
                _write(summary, section)
        sheet.heading("Sign-off")
        sheet.header(["", "Name", "Signature", "Date"])
        for role, name in pack.signatures.items():
            sheet.row([role, name])


def _write(sheet: Sheet, section: Section) -> None:
    for name, value in section.facts.items():
        sheet.text(str(value), name)
    for paragraph in section.text:
        sheet.text(paragraph)
    for item in section.items:
        stake = "" if pd.isna(item.size) else f" ({item.size:.1%} at stake)"
        text = " ".join([item.message, *item.symptoms, item.remedy])
        sheet.text(text, f"{item.severity.capitalize()}: {item.title}{stake}")
    if section.note:
        sheet.text(section.note, "Commentary")
    for exhibit in section.exhibits:
        if exhibit.table is not None:
            _table(sheet, exhibit, exhibit.table)
    sheet.skip()


def _table(sheet: Sheet, exhibit: Exhibit, table: pd.DataFrame) -> None:
    if exhibit.title:
        sheet.skip()
        sheet.heading(exhibit.title, small=True)
    formats = [
        FORMATS.get(exhibit.formats.get(str(name), ""))
        or ("#,##0." + "0" * decimals(column)).rstrip(".")
        if column.dtype.kind in "if"
        else None
        for name, column in table.items()
    ]
    top = sheet.at
    sheet.header([table.index.name or "", *table.columns])
    for values in table.itertuples():
        sheet.row(values, [None, *formats])
    if exhibit.series and len(table) > 1:
        columns = [k for k, name in enumerate(table, 1) if name in exhibit.series]
        chart = _chart(sheet, top, len(table), columns)
        sheet.own.insert_chart(top, table.shape[1] + 2, chart)
        sheet.skip(max(CHART_ROWS - len(table), 0))
    for note in exhibit.notes:
        sheet.text(note)


def _chart(sheet: Sheet, top: int, count: int, columns: Sequence[int]) -> Any:
    chart, name = sheet.styles.workbook.add_chart({"type": "line"}), sheet.own.name
    for column, colour in zip(columns, COLOURS):
        paint = {"color": colour}
        chart.add_series(
            {
                "name": [name, top, column],
                "categories": [name, top + 1, 0, top + count, 0],
                "values": [name, top + 1, column, top + count, column],
                "line": {**paint, "width": 1.5},
                "marker": {"type": "circle", "size": 5, "fill": paint, "border": paint},
            }
        )
    chart.set_title({"none": True})
    chart.set_y_axis({"major_gridlines": {"visible": True, "line": {"color": "#E4E7EA"}}})
    chart.set_legend({"position": "top"})
    chart.set_size({"width": 560, "height": 20 * CHART_ROWS})
    return chart
