import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import matplotlib
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import glmpdp as gp
from glmpdp.reports import html, model_sections
from tests.helpers import GAMMA, poisson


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


NAMES = {"age": "Driver age", "zone": "Zone", "nclaims": "claims", "expo": "policy-year"}


@pytest.fixture(scope="module")
def found(book, booster):
    formula = "nclaims ~ pd.cut(age, [17, 25, 45, 100]) * sex + np.log(power) + zone"
    data = book.assign(premium=2 * book.true_rate, year=2009 + book.policy % 2)
    holdout = gp.datasets.motor(4000, seed=5).assign(premium=lambda d: 2 * d.true_rate)
    fit = poisson(formula, data, exposure=data.expo)
    return gp.validate(fit, holdout, challenger=booster, current="premium", period="year")


def cells_of(path):
    return [
        cell for sheet in openpyxl.load_workbook(path) for row in sheet.iter_rows() for cell in row
    ]


def test_the_page_has_the_numbers_of_the_api_in_its_readers_words(found, tmp_path):
    brief = {
        "author": "Pricing",
        "purpose": "Rate review",
        "notes": {"age": "Set by law.", "tariff": "Filed."},
    }
    page = Page(gp.report(found, tmp_path / "pack.html", names=NAMES, **brief))
    zones = page.table("Zone", "Relativity")
    assert_allclose(
        zones.Relativity.astype(float), gp.tariff(found.model).table.relativity["zone"], atol=5e-4
    )
    assert_allclose(zones["A/E"][1:].astype(float), 1, atol=5e-4)
    assert_allclose(
        page.table("Term")["Rise in deviance"].astype(float),
        gp.anova(found.model).table.deviance,
        atol=0.06,
    )
    assert list(page.table("Driver age", "Relativity").index) == [
        "up to 25",
        "26 to 45",
        "46 and over",
    ]
    ids = {attributes.get("id") for _, attributes in page.tags}
    addresses = [
        v for _, attributes in page.tags for k, v in attributes.items() if k in ("src", "href")
    ]
    assert all(address.startswith("data:") or address[1:] in ids for address in addresses)
    text = (
        page.text.partition("Contents:")[2]
        .partition("Sign-off")[2]
        .replace(found.model.model.formula, "")
    )
    order = [
        "Model and data",
        "Performance",
        "Stability",
        "Factors",
        "Set by law.",
        "Challenger",
        "Filed.",
        "Impact",
        "Method",
        "Approved by",
    ]
    assert re.search(".*".join(order), text, re.DOTALL)
    assert not re.search(r"\w=|`|np\.|pd\.|nclaims|\bexpo\b|2,009|\bnan\b", text)
    assert found.verdict in page.text and "Rate review" in page.text


def test_the_calculator_recalculates_to_the_tariff(found, tmp_path):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    path, risks = gp.report(found, tmp_path / "pack.xlsx"), gp.datasets.motor(20, seed=9)
    risks.loc[:3, "age"] = [25, 26, 45, 150]
    workbook = openpyxl.load_workbook(path)
    assert len(workbook.sheetnames) <= 25
    for k, risk in risks.iterrows():
        sheet = workbook.copy_worksheet(workbook["Calculator"])
        sheet.title = f"risk {k}"
        for name, value in sheet.iter_rows(max_col=2):
            if name.value in risk:
                value.value = risk[name.value]
    workbook.save(tmp_path / "typed.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        "out",
        "typed.xlsx",
    ]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    sheets = pd.read_excel(
        tmp_path / "out" / "typed.xlsx", sheet_name=None, header=None, index_col=0
    )
    prices = [sheets[f"risk {k}"].loc["Price", 3] for k in risks.index]
    assert_allclose(prices, gp.tariff(found.model).price(risks), rtol=1e-9)


def test_users_text_stays_text(book, tmp_path):
    script = "<script>alert(1)</script>"
    levels = {"town": "=SUM(A1)", "urban": "<img src=x>", "rural": "http://a.example"}
    data = book.replace({"zone": levels}).rename(columns={"age": script, "sex": "$5_{k$"})
    fit = poisson(f"nclaims ~ zone + Q('{script}') * Q('$5_{{k$') + fuel", data, exposure=data.expo)
    brief = {
        "title": "=1+1",
        "author": script,
        "names": {"fuel": "=1+1"},
        "notes": {"zone": "=1+1", "impact": script},
    }
    page = Page(gp.report(fit, tmp_path / "pack.html", **brief))
    assert "script" not in {tag for tag, _ in page.tags} and "<img src=x>" in page.text
    cells = cells_of(gp.report(fit, tmp_path / "pack.xlsx", **brief))
    formulas = [cell for cell in cells if cell.data_type == "f"]
    assert {cell.parent.title for cell in formulas} == {"Calculator"}
    assert not any(re.search(r"1\+1|SUM\(", cell.value) for cell in formulas)
    assert {"=SUM(A1)", "=1+1"} <= {cell.value for cell in cells}
    assert not any(cell.hyperlink for cell in cells)


def test_no_identifier_is_shown(book, tmp_path):
    data = book[:40].assign(holder=[f"HOLDER-{k}" for k in range(40)])
    data = data.loc[data.index.repeat(12)].set_axis([f"ROW-{k}" for k in range(480)])
    function = gp.explain(lambda d: 0.1 + d.age / 1000, data, target="nclaims")
    for model in (function, poisson("nclaims ~ holder", data[["nclaims", "holder"]])):
        text = Page(gp.report(model, tmp_path / "pack.html")).text
        text += " ".join(
            str(cell.value) for cell in cells_of(gp.report(model, tmp_path / "pack.xlsx"))
        )
        assert "HOLDER-" not in text and "ROW-" not in text


def test_a_fault_comes_first_and_the_scores_that_it_spoils_are_withheld(book, tmp_path):
    data = book.assign(nclaims=book.nclaims * (book.zone != "island"))
    found = gp.validate(poisson("nclaims ~ zone", data, exposure=data.expo), book)
    text = Page(gp.report(found, tmp_path / "pack.html")).text
    assert re.search("Fault|Concern", text)[0] == "Fault" and "Mean deviance" not in text
    assert "withheld" in text and "must not be used" in text and "no usable price" in text


def test_a_product_a_comparison_and_models_with_little_to_show(book, fit, booster, tmp_path):
    from sklearn.tree import DecisionTreeRegressor

    def text(model, **options):
        return Page(gp.report(model, tmp_path / "pack.html", **options)).text

    severity = smf.glm("average ~ power", book[book.nclaims > 0], family=GAMMA).fit()
    assert re.search(
        "The frequency model.*The severity model.*Tariff",
        text(gp.product(fit, severity), features=["age"]),
        re.DOTALL,
    )
    compared = text(gp.compare({"GLM: old": fit, "GBM: new": booster}), features=["age"])
    assert "GBM: new fits better than GLM: old" in compared and "in-sample" in compared
    assert "nothing here tests" in text(gp.explain(lambda d: d.age / 100, book))
    assert "no factor that can be varied" in text(
        gp.explain("true_rate", book, exposure="expo", target="nclaims")
    )
    exact = DecisionTreeRegressor().fit(book[["true_rate"]][:300], book.nclaims[:300])
    assert "Performance" in text(gp.explain(exact, book[:300], target="nclaims"))


def test_two_at_once_leave_matplotlib_as_it_was(d, tmp_path):
    model, before = (
        gp.explain(poisson("n ~ age + zone", d, exposure=d.expo)),
        dict(matplotlib.rcParams),
    )
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda k: gp.report(model, tmp_path / f"{k}.html"), range(2)))
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("fault", [(model_sections, "lift"), (html, "_layout")])
def test_an_internal_error_is_raised_and_the_old_file_kept(d, tmp_path, monkeypatch, fault):
    path = tmp_path / "pack.html"
    path.write_text("earlier")
    monkeypatch.setattr(*fault, lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gp.report(poisson("n ~ age + zone", d, exposure=d.expo), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "options",
    [
        {"notes": {"agee": "x"}},
        {"names": ["age"]},
        {"features": ["agee"]},
        {"thresholds": {"material": 0.5}},
    ],
)
def test_bad_options(found, tmp_path, options):
    with pytest.raises(gp.GlmpdpError):
        gp.report(found, tmp_path / "pack.xlsx", **options)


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


def test_the_pack_holds_the_users_own_tariff_and_its_capped_impact(book, tmp_path):
    book = book.assign(premium=300.0)
    fit = poisson("nclaims ~ age + zone", book)
    rates, found = gp.tariff(fit, bands={"age": [30, 50]}), gp.validate(fit, current="premium")
    page = Page(gp.report(found, tmp_path / "a.html", tariff=rates, cap=0.2))
    assert list(page.table("age", "Relativity").index) == rates.bands["age"].labels
    assert f"{rates.base_rate:.6g}" in page.text
    counts = page.table("Change", "Records").Records.str.replace(",", "").astype(int)
    assert counts.tolist() == gp.impact("premium", rates, cap=0.2).table.records.tolist()
    with pytest.raises(gp.GlmpdpError, match="the model that is validated"):
        gp.report(found, tmp_path / "a.html", tariff=gp.tariff(poisson("nclaims ~ age", book)))
    with pytest.raises(gp.GlmpdpError, match="current="):
        gp.report(fit, tmp_path / "a.html", cap=0.2)


def test_a_long_list_of_levels_is_traced_at_its_largest_and_the_pack_says_so(book, tmp_path):
    data = book.assign(district=(book.policy**0.7 // 2).astype(str))[["age", "district", "nclaims"]]

    def rate(d):
        return 0.1 + d.age / 2000 + d.district.astype(float) / 9000

    model = gp.explain(rate, data, target="nclaims")
    found = gp.validate(model)
    curve = found.diagnosis.effects["district"].table.estimate
    assert len(curve) == 100
    assert_allclose(curve, [rate(data.assign(district=level)).mean() for level in curve.index])
    page = Page(gp.report(found, tmp_path / "a.html"))
    assert f"100 largest of {data.district.nunique()} levels" in page.text
