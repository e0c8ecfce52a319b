"""The examples, the manual's code and the docstrings all run."""

import doctest
import inspect
import re
import runpy
import sys
from pathlib import Path

import pytest

import glmpdp as gp

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FUNCTIONS = [value for value in map(vars(gp).get, gp.__all__) if inspect.isfunction(value)]
OUTPUTS = {
    "quickstart.py": ("Diagnosis of nclaims per expo", "quickstart.png"),
    "pure_premium.py": ("pure premium per expo", "pure_premium.png"),
    "worked_examples.py": ("[cancellation]", "fan_out.png"),
    "glm_against_boosting.py": ("age:sex", "glm_against_boosting.html"),
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["script"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page):
    text, names = page.read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(compile(block, page.name, "exec"), names)
    for target in re.findall(r"\]\(([^)#]+)[^)]*\)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda s: s.name)
def test_examples(script, capsys):
    if script.name == "gate.py":
        with pytest.raises(SystemExit, match="1"):
            runpy.run_path(str(script))
        assert "[extrapolation]" in capsys.readouterr().out
    else:
        runpy.run_path(str(script))
        words, file = OUTPUTS[script.name]
        assert words in capsys.readouterr().out and Path(file).stat().st_size > 10_000


def test_the_pictures_are_those_that_the_script_draws(tmp_path):
    sys.argv.append(str(tmp_path))
    runpy.run_path(str(ROOT / "docs" / "make_pictures.py"))
    drawn, kept = (
        {p.name for p in folder.iterdir()} for folder in (tmp_path, ROOT / "docs/pictures")
    )
    assert drawn == kept


@pytest.mark.parametrize("function", [*FUNCTIONS, gp.datasets.motor], ids=lambda f: f.__name__)
def test_docstrings_run_and_the_reference_has_every_argument(function):
    runner = doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(function):
        assert not runner.run(example).failed
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    listed = re.search(rf"`(?:gp\.datasets\.)?{function.__name__}\((.*)\)`", reference)[1]
    assert list(inspect.signature(function).parameters) == re.findall(r"(?:^|, )(\w+)", listed)
