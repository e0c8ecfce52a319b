"""The workbook's rate tables, and a calculator whose live formulas price a risk from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter.utility import xl_range_abs

from glmpdp.data.edges import roundest, written
from glmpdp.pricing.bands import Bands
from glmpdp.pricing.tariff import Tariff
from glmpdp.reports.sheets import Sheet, Styles

TABLES = "Rate tables"
LABEL, KEY, INCLUDED, RELATIVITY = range(4)  # the columns of a one-way table


@dataclass(frozen=True)
class Block:
    """Where a table's rows lie."""

    top: int
    count: int

    def cells(self, first: int, last: int | None = None, rows: slice = slice(None)) -> str:
        some = range(self.top, self.top + self.count)[rows]
        return f"'{TABLES}'!" + xl_range_abs(
            some[0], first, some[-1], first if last is None else last
        )


def write_calculator(styles: Styles, tariff: Tariff, names: Mapping[Any, str]) -> None:
    sheet, tables = Sheet(styles, "Calculator"), Sheet(styles, TABLES)
    titles = {name: str(names.get(name, name)) for name in tariff.bands}
    tables.row(["Base rate", tariff.base_rate])
    blocks = {key: _table(tables, tariff, key, titles) for key in tariff.tables}
    sheet.heading("Price a risk")
    sheet.text("Type a value for each factor in the yellow cells. They start at the base risk.")
    sheet.header(["Factor", "Value", "Band", "Relativity", "Row"])
    first, positions = sheet.at + 1, {}
    number = styles(num_format="0.0000")
    for name, bands in tariff.bands.items():
        row, block, base = sheet.at + 1, blocks[name,], tariff.base[name]
        positions[name] = f"E{row}"
        sheet.cell(0, titles[name])
        _input(sheet, bands, block, base)
        index = f"=INDEX({block.cells(LABEL)},E{row})"
        sheet.own.write_formula(sheet.at, 2, index, styles(align="right"), bands.labels[base])
        sheet.own.write_formula(sheet.at, 3, f"=INDEX({block.cells(RELATIVITY)},E{row})", number, 1)
        sheet.own.write_formula(sheet.at, 4, _position(bands, block, f"B{row}"), None, base + 1)
        sheet.skip()
    for a, b in (key for key in tariff.tables if len(key) == 2):
        cells = blocks[a, b].cells(1, len(tariff.bands[b]))
        found = f"INDEX({cells},{positions[a]},{positions[b]})"
        sheet.cell(0, f"{titles[a]} with {titles[b]}")
        sheet.own.write_formula(sheet.at, 3, f"=IF(ISNUMBER({found}),{found},NA())", number, 1)
        sheet.skip()
    sheet.cell(0, "Base rate")
    sheet.own.write_formula(sheet.at, 3, f"='{TABLES}'!B1", number, tariff.base_rate)
    sheet.skip()
    sheet.cell(0, "Price", styles(bold=True, top=1))
    total = styles(bold=True, top=1, num_format="#,##0.0000")
    sheet.own.write_formula(sheet.at, 3, f"=PRODUCT(D{first}:D{sheet.at})", total, tariff.base_rate)
    styles.workbook.define_name("Price", f"=Calculator!$D${sheet.at + 1}")


def _key(level: Any) -> str:
    """A level as a spreadsheet spells it when it is typed in."""
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return "" if pd.isna(level) else f"{level:.15g}" if isinstance(level, float) else str(level)


def _table(sheet: Sheet, tariff: Tariff, key: tuple[str, ...], titles: Mapping[str, str]) -> Block:
    sheet.skip()
    bands, relativities = tariff.bands[key[0]], tariff.tables[key]["relativity"].to_numpy()
    if len(key) == 2:
        sheet.header([f"{titles[key[0]]} with {titles[key[1]]}", *tariff.bands[key[1]].labels])
        rows = [
            [label, *row] for label, row in zip(bands.labels, relativities.reshape(len(bands), -1))
        ]
    elif bands.cuts is None:
        sheet.header([titles[key[0]], "Type as", "", "Relativity"])
        rows = [
            [*pair, None, r]
            for *pair, r in zip(bands.labels, map(_key, bands.values), relativities)
        ]
    else:
        sheet.header([titles[key[0]], "From", "That value included", "Relativity"])
        edges = [
            (None, None),
            *((edge, int(not is_below)) for edge, is_below in map(written, bands.cuts)),
            (None, None),
        ]
        rows = [[label, *edge, r] for label, edge, r in zip(bands.labels, edges, relativities)]
    block = Block(sheet.at, len(rows))
    for row in rows:
        sheet.row(row, [None] * (3 if len(key) == 1 else 1) + ["0.0000"] * len(row))
    return block


def _input(sheet: Sheet, bands: Bands, block: Block, base: int) -> None:
    look = {"bg_color": "#FFF8D6", "border": 1, "border_color": "#D5DAE0", "align": "right"}
    if bands.cuts is None:
        sheet.cell(1, _key(bands.values[base]), sheet.styles(**look, num_format="@"))
        rule = {"validate": "list", "source": "=" + block.cells(KEY)}
        sheet.own.data_validation(sheet.at, 1, sheet.at, 1, rule)
        return
    band = bands.index[base]
    value = np.nan
    if isinstance(band, pd.Interval):
        value = roundest(band.left, band.right, band.closed_left)
        value = value if value in band else band.left if band.closed_left else band.mid
    sheet.own.write_blank(sheet.at, 1, None, sheet.styles(**look))
    sheet.cell(1, value, sheet.styles(**look))


def _position(bands: Bands, block: Block, typed: str) -> str:
    """The row of the typed value's band. MATCH would ignore case, and take * for a wildcard."""
    if bands.cuts is None:
        keys = block.cells(KEY)
        found = f'SUMPRODUCT(EXACT({keys}&"",{typed}&"")*(ROW({keys})-{block.top}))'
        return f"=IF({found}=0,NA(),{found})"
    found, inner = "1", slice(1, len(bands.cuts) + 1)
    if len(bands.cuts):
        edges, included = block.cells(KEY, rows=inner), block.cells(INCLUDED, rows=inner)
        found = f"1+SUMPRODUCT(({typed}>{edges})+({typed}={edges})*{included})"
    missing = f'IF({typed}="",{len(bands)},NA())' if bands.values.hasnans else "NA()"
    return f"=IF(ISNUMBER({typed}),{found},{missing})"
