"""A pack as one self-contained HTML page."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from glmpdp.plots.style import detached, themed
from glmpdp.progress import progress
from glmpdp.reports.pack import Exhibit, Pack
from glmpdp.text import decimals, percent, show

MOST_ROWS = 80  # of a table on the page; the workbook has them all
MOST_COLUMNS = 12
SPLIT = 10  # rows, beyond which a narrow table is set in two halves side by side
NARROW = 62  # characters


def write_html(pack: Pack, path: Path) -> None:
    drawn = [
        e for one in (pack.summary, *pack.sections) for e in one.exhibits if e.draw is not None
    ]
    figures = {exhibit: _figure(exhibit) for exhibit in progress(drawn, len(drawn), "figures")}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("glmpdp.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("pack.html").render(
        pack=pack, figures=figures, layout=_layout, percent=percent
    )
    path.write_text(page, encoding="utf-8")


def _figure(exhibit: Exhibit) -> str:
    """As an image, in which nothing that a user wrote can be markup."""
    assert exhibit.draw is not None
    with detached(), themed(**{"svg.fonttype": "path", "svg.hashsalt": "glmpdp"}):
        figure, image = exhibit.draw().figure, io.BytesIO()
        metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(image, format="svg", dpi=150, metadata=metadata)
    return base64.b64encode(image.getvalue()).decode()


def _layout(exhibit: Exhibit) -> dict[str, Any]:
    """A table as text, in blocks that fit the page."""
    table = exhibit.table
    assert table is not None
    table, cut = table.loc[:, table.notna().any().to_numpy()], None
    if len(table) > MOST_ROWS:
        cut = f"{MOST_ROWS} of {len(table):,} rows are shown. The workbook has them all."
        weights = table["Share"].to_numpy() if "Share" in table else -np.arange(len(table))
        table = table.iloc[np.sort(np.argsort(-weights, kind="stable")[:MOST_ROWS])]
    blocks = []
    for start in range(0, table.shape[1], MOST_COLUMNS):
        part = table.iloc[:, start : start + MOST_COLUMNS]
        columns = [[*map(show, part.index)]]
        columns += [_cells(column, exhibit.formats.get(str(name))) for name, column in part.items()]
        rows = list(zip(*columns))
        width = sum(max(map(len, column), default=0) + 2 for column in columns)
        count = 1 if len(rows) <= SPLIT or width > NARROW else 3 if width < NARROW / 2 else 2
        size = -(-len(rows) // count) or 1
        head = {
            "header": [part.index.name or "", *part.columns],
            "numeric": [False, *(dtype.kind in "if" for dtype in part.dtypes)],
        }
        blocks.append([{**head, "rows": rows[k : k + size]} for k in range(0, len(rows), size)])
    return {"blocks": blocks, "cut": cut}


def _cells(column: pd.Series, form: str | None) -> list[str]:
    """With one number of decimals down the column."""
    if column.dtype.kind not in "if":
        return ["yes" if v is True else "no" if v is False else show(v) for v in column.tolist()]
    spec = {"%": ".1%", "+%": "+.1%", "x": ",.3f"}.get(form or "", f",.{decimals(column)}f")

    def cell(value: float) -> str:
        if np.isnan(value):
            return ""
        if form == "g":
            return show(value, 3)
        if form == "p":
            return "< 0.001" if value < 0.001 else f"{value:.3f}"
        return (
            "over 1,000"
            if form == "x" and value > 1000
            else format(value, "z" + spec if form != "+%" else spec)
        )

    return [cell(value) for value in column.to_numpy(float)]
