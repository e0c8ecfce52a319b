"""The examples, the manual's code and the docstrings all run."""

import doctest
import inspect
import os
import re
import runpy
import sys
from pathlib import Path

import pytest

import glmpdp as gp

ROOT = Path(__file__).parent.parent
REFRESH = runpy.run_path(str(ROOT / "docs" / "refresh.py"))
PAGES = REFRESH["PAGES"]
RESULTS = [
    v for v in map(vars(gp).get, gp.__all__) if inspect.isclass(v) and not issubclass(v, Exception)
]
FUNCTIONS = [value for value in map(vars(gp).get, gp.__all__) if inspect.isfunction(value)]
OUTPUTS = {
    "rate_review.py": ("With changes capped at 15%", "rate_review.html"),
    "quickstart.py": ("zone is not in the model", "quickstart.png"),
    "pure_premium.py": ("pure premium per expo", "pure_premium.png"),
    "worked_examples.py": ("[cancellation]", "fan_out.png"),
    "glm_against_boosting.py": ("age:sex", "glm_against_boosting.html"),
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_prints_what_it_shows_and_its_links_lead_somewhere(page):
    def words(text):  # the last digits may differ between machines
        return re.findall(r"[A-Za-z_]{2,}", text)

    text = page.read_text(encoding="utf-8")
    assert words(REFRESH["refreshed"](page)) == words(text), "Run python docs/refresh.py"
    for target in re.findall(r"\]\(([^)#]+)[^)]*\)", text):
        assert (page.parent / target).exists(), target
    assert {*REFRESH["pictures"](text)} - {"fan_out.png", "cancellation.png"} <= {*os.listdir()}


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda s: s.name)
def test_examples(script, capsys):
    if script.name == "gate.py":
        with pytest.raises(SystemExit, match="1"):
            runpy.run_path(str(script))
        assert "zone is not in the model" in capsys.readouterr().out
    else:
        runpy.run_path(str(script))
        words, file = OUTPUTS[script.name]
        assert words in capsys.readouterr().out and Path(file).stat().st_size > 10_000


@pytest.mark.parametrize("result", RESULTS, ids=lambda result: result.__name__)
def test_a_result_describes_its_attributes(result):
    assert "Attributes\n----------" in inspect.getdoc(result)


@pytest.mark.parametrize("function", [*FUNCTIONS, gp.datasets.motor], ids=lambda f: f.__name__)
def test_docstrings_run_and_the_reference_has_every_argument(function):
    (example,) = doctest.DocTestFinder().find(function)
    outcome, text = doctest.DocTestRunner().run(example), inspect.getdoc(function)
    assert outcome.attempted and not outcome.failed
    described = re.search(r"Parameters\n-+\n(.*?)\n\nReturns\n", text, re.DOTALL)[1]
    described = re.findall(r"\w+", " ".join(re.findall(r"^\S.*", described, re.MULTILINE)))
    assert sorted(described) == sorted(inspect.signature(function).parameters)
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = re.search(rf"`(?:gp\.datasets\.)?{function.__name__}\((.*)\)`", reference)[1]
    assert list(inspect.signature(function).parameters) == re.findall(r"(?:^|, )(\w+)", listed)
