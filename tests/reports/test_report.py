import re
from html.parser import HTMLParser

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmpdp as gp
from glmpdp.reports import content, html
from tests.helpers import poisson


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.tables, self.text, self.cell = [], [], "", None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.cell = ""

    def handle_data(self, data):
        self.text += data
        self.cell = None if self.cell is None else self.cell + data

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.tables[-1][-1].append(self.cell)

    def table(self, *header):
        rows = next(table for table in self.tables if tuple(table[0][: len(header)]) == header)
        return pd.DataFrame(rows[1:], columns=rows[0]).set_index(header[0])


@pytest.fixture(scope="module")
def comparison(fit, booster):
    return gp.compare({"glm": fit, "gbm": booster})


def test_the_page_has_the_numbers_of_the_api(comparison, fit, tmp_path):
    path = gp.report(comparison, str(tmp_path / "pack.html"))
    page = Page(path)
    assert_allclose(
        page.table("age", "estimate", "std_error").estimate.astype(float),
        gp.partial(fit, "age").table.estimate,
        rtol=1e-3,
    )
    assert_allclose(
        page.table("score").loc["deviance"].astype(float), comparison.table.deviance, rtol=1e-3
    )
    assert_allclose(
        page.table("zone", "weight").actual.astype(float),
        gp.actual_vs_expected(fit, "zone").table.actual,
        rtol=1e-3,
    )
    ids = {attributes.get("id") for _, attributes in page.tags}
    addresses = [
        value
        for _, attributes in page.tags
        for key, value in attributes.items()
        if key in ("src", "href")
    ]
    assert all(address.startswith("data:") or address[1:] in ids for address in addresses)
    assert (
        page.text.count("The table behind this figure")
        == sum(tag == "img" for tag, _ in page.tags)
        > 25
    )
    for words in (
        "Findings",
        "in-sample",
        "Suggested terms",
        "Double lift",
        "statsmodels",
        fit.model.formula,
    ):
        assert words in page.text


def test_the_workbook_has_the_numbers_of_the_api(comparison, fit, tmp_path):
    path = gp.report(comparison, tmp_path / "pack.xlsx")
    sheets = pd.read_excel(path, sheet_name=None)
    assert_allclose(sheets["age"].estimate, gp.partial(fit, "age").table.estimate)
    rating = sheets["Rating table"].set_index(["feature", "value"])
    assert_allclose(rating.loc["zone"].upper, gp.relativities(fit).table.loc["zone"].upper)
    assert_allclose(sheets["Overlay age"].gbm, comparison.partial("age").table.estimate["gbm"])
    sheet = openpyxl.load_workbook(path)["age"]
    assert (
        sheet.freeze_panes == "A2"
        and len(sheet._charts) == 1
        and "0.000" in sheet["B2"].number_format
    )


def test_users_text_stays_text(book, tmp_path):
    names = {
        "age": "<script>alert(1)</script>",
        "power": "=1+1",
        "sex": "$5_{k$",
        "fuel": "=1+1 ",
        "odometer": "History",
        "vehicle_age": "a" * 40,
    }
    data = book.replace(
        {"zone": {"town": "=SUM(A1)", "urban": "<img src=x>", "rural": "http://a.example"}}
    ).rename(columns=names)
    fit = poisson(
        "nclaims ~ zone + " + " + ".join(f"Q('{name}')" for name in names.values()),
        data,
        exposure=data.expo,
    )
    page = Page(gp.report(gp.explain(fit, label="</title><script>"), tmp_path / "pack.html"))
    assert "script" not in {tag for tag, _ in page.tags} and "<img src=x>" in page.text
    workbook = openpyxl.load_workbook(gp.report(fit, tmp_path / "pack.xlsx"))
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" for cell in cells) and "=SUM(A1)" in {
        cell.value for cell in cells
    }
    assert not any(cell.hyperlink for cell in cells if cell.parent.title != "Contents")
    titles = [name.lower() for name in workbook.sheetnames]
    assert len({*titles}) == len(titles) and all(
        re.fullmatch(r"[^\[\]:*?/\\]{1,31}", t) for t in titles
    )
    assert "history" not in titles


def test_no_identifier_and_reasons_for_absent_sections(book, tmp_path):
    data = book.set_axis("POL" + book.policy.astype(str)).assign(
        policy=book.policy.to_numpy() + 7_770_000
    )
    model = gp.explain(
        lambda d: np.exp(d.age / 50 + (d.policy % 2) * d.age / 100),
        data,
        features=["age", "policy"],
    )
    page = Page(gp.report(model, tmp_path / "pack.html"))
    assert "POL" not in page.text and not re.search(r"7,?77\d,?\d{3}", page.text)
    assert "Pass target=" in page.text and "two features" in page.text
    rates = Page(
        gp.report(
            gp.explain("true_rate", book, exposure="expo", target="nclaims"),
            tmp_path / "rates.html",
        )
    )
    assert "no feature that can be moved" in rates.text and "Pass family=" in rates.text


@pytest.mark.parametrize("fault", [(content, "lift"), (html, "_layout")])
def test_an_internal_error_is_raised_and_the_old_file_kept(d, tmp_path, monkeypatch, fault):
    path = tmp_path / "pack.html"
    path.write_text("earlier")
    monkeypatch.setattr(*fault, lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gp.report(poisson("n ~ age + zone", d, exposure=d.expo), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_bad_paths(d, tmp_path):
    fit = poisson("n ~ age + zone", d, exposure=d.expo)
    (tmp_path / "folder.xlsx").mkdir()
    for name, cause in [
        ("pack.pdf", r"\.html or \.xlsx"),
        ("no/pack.html", "does not exist"),
        ("folder.xlsx", "cannot be written"),
    ]:
        with pytest.raises(gp.GlmpdpError, match=cause):
            gp.report(fit, tmp_path / name)
