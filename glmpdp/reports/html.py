"""A pack as one self-contained HTML page."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
import pandas as pd

from glmpdp.plots.style import THEME, detached
from glmpdp.progress import progress
from glmpdp.reports.pack import Exhibit, Pack
from glmpdp.text import labels, show


def write_html(pack: Pack, path: Path) -> None:
    drawn = [e for section in pack.sections for e in section.exhibits if e.draw is not None]
    figures = {exhibit: _figure(exhibit) for exhibit in progress(drawn, len(drawn), "figures")}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("glmpdp.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("pack.html").render(
        pack=pack, figures=figures, cell=_cell, layout=_layout
    )
    path.write_text(page, encoding="utf-8")


def _figure(exhibit: Exhibit) -> dict[str, Any]:
    """As an image, in which nothing that a user wrote can be markup."""
    assert exhibit.draw is not None
    with detached(), mpl.rc_context({**THEME, "svg.fonttype": "path", "svg.hashsalt": "glmpdp"}):
        figure, image = exhibit.draw().figure, io.BytesIO()
        figure.savefig(
            image,
            format="svg",
            dpi=150,
            metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
        )
    return {
        "data": base64.b64encode(image.getvalue()).decode(),
        "width": round(figure.get_figwidth() * 96),
    }


def _layout(table: pd.DataFrame) -> dict[str, Any]:
    """The header, which columns are numbers, and the rows as text."""
    table = table.loc[:, table.notna().any().to_numpy() | (len(table) == 0)]
    index = [table.index.get_level_values(k) for k in range(table.index.nlevels)]
    keys = [labels(level) if level.is_unique else [*map(show, level)] for level in index]
    values = [[*map(_cell, column)] for _, column in table.items()]
    return {
        "header": [*(level.name or "" for level in index), *table.columns],
        "numeric": [False] * len(index) + [dtype.kind in "if" for dtype in table.dtypes],
        "rows": list(zip(*keys, *values)),
    }


def _cell(value: Any, digits: int = 4) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    return "" if pd.isna(value) else show(value, digits)
